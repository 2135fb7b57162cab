"""The page around a message, from which a reader can go on both ways."""

import pytest

from tests.harness.people import data, refused


def contents(response):
    return [int(message["content"]) for message in data(response, 200)]


def in_both_directions(person, channel, first, **query):
    """Follow a page's cursors to both ends, and return the whole list."""
    found = contents(first)
    for cursor, direction in (("prevCursor", "backward"), ("nextCursor", "forward")):
        page = first
        while at := page.json()["meta"][cursor]:
            page = person.get(
                channel.messages, params=query | {"cursor": at, "direction": direction}
            )
            assert contents(page), "a cursor led to an empty page"
            found = contents(page) + found if direction == "backward" else found + contents(page)
    return found


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_the_page_is_full_and_its_cursors_reach_every_message_once(member, channel, order):
    posted = [member.say(channel, str(number)) for number in range(9)]
    whole = sorted(range(9), reverse=order == "desc")
    for limit in (1, 4, 5, 9, 20):
        for number, message in enumerate(posted):
            query = {"limit": limit, "order": order}
            page = member.get(channel.messages, params=query | {"around": message["id"]})
            start = max(0, min(whole.index(number) - limit // 2, 9 - limit))
            assert contents(page) == whole[start : start + limit]
            meta = page.json()["meta"]
            assert (meta["total"], meta["hasMore"]) == (9, start + limit < 9)
            if limit == 4:
                assert in_both_directions(member, channel, page, **query) == whole


def test_around_a_reply_is_a_page_of_its_roots_replies(member, channel):
    root, other = member.say(channel, "100"), member.say(channel, "101")
    replies = [member.say(channel, str(n), rootMessageId=root["id"]) for n in range(7)]
    query = {"limit": 3, "order": "asc"}
    around = {"around": replies[3]["id"]}
    page = member.get(channel.messages, params=query | around)
    assert contents(page) == [2, 3, 4]
    # A client may go on with the parameters that it began with, or with the root's id.
    for same_list in (around, {"rootMessageId": root["id"]}):
        assert in_both_directions(member, channel, page, **query, **same_list) == [*range(7)]
    elsewhere = member.get(channel.messages, params=around | {"rootMessageId": other["id"]})
    assert refused(elsewhere) == (400, "VALIDATION_ERROR")


@pytest.mark.sqlite_only
def test_the_message_must_be_in_the_thread_but_may_be_deleted(owner, member, channel):
    hidden = owner.say(owner.new_channel("private"), "0")
    assert refused(member.get(channel.messages, params={"around": hidden["id"]})) == (
        404,
        "NOT_FOUND",
    )
    deleted = data(member.remove(channel, member.say(channel, "1")))
    (listed,) = data(member.get(channel.messages, params={"around": deleted["id"]}))
    assert (listed["id"], listed["content"]) == (deleted["id"], "")
