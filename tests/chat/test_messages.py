import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tests.harness.people import as_framed, data, position, refused
from tests.harness.seeding import seed_messages


@pytest.mark.sqlite_only
def test_a_message_has_one_shape_in_answers_lists_and_frames(member, channel):
    answer = member.try_say(channel, "  as sent\t\n", key="k1")
    message = data(answer, 201)["message"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", message["createdAt"])
    assert data(answer)["pendingAgentInvites"] == []
    assert message == {
        "id": message["id"],
        "threadId": channel.thread_id,
        "channelId": channel.id,
        "role": "user",
        "content": "  as sent\t\n",
        "createdAt": message["createdAt"],
        "userId": member.id,
        "agentId": None,
        "hookId": None,
        "runId": None,
        "editedAt": None,
        "deletedAt": None,
        "rootMessageId": None,
        "clientMessageId": "k1",
        "author": {"id": member.id, "displayName": "member"},
        "attachments": [],
    }
    assert data(member.get(channel.messages)) == [message | {"replyCount": 0, "reactions": []}]
    assert data(member.get(f"{channel.messages}/{message['id']}")) == message
    assert member.replay(channel) == [(position(answer), "message.new", message)]


@pytest.mark.sqlite_only
def test_authors_edit_and_admins_also_delete(owner, member, channel):
    other, message = owner.new_user(), member.say(channel, "first")
    assert refused(owner.edit(channel, message, "mine now")) == (403, "FORBIDDEN")
    assert refused(other.remove(channel, message)) == (403, "FORBIDDEN")
    assert refused(member.remove(owner.new_channel(), message)) == (404, "NOT_FOUND")
    edited = data(member.edit(channel, message, "second"), 200)
    assert (edited["content"], edited["editedAt"] >= message["createdAt"]) == ("second", True)
    deleted = data(owner.remove(channel, message), 200)
    assert deleted == edited | {"content": "", "deletedAt": deleted["deletedAt"]}
    assert deleted["deletedAt"]
    assert data(member.remove(channel, message), 200) == deleted
    assert refused(member.edit(channel, message, "third")) == (409, "MESSAGE_DELETED")
    assert member.history(channel) == [deleted]


@pytest.mark.sqlite_only
def test_the_limits_of_content(member, channel):
    message = member.say(channel, "🙂" * 4000)
    assert refused(member.try_say(channel, "x" * 4001)) == (413, "MESSAGE_TOO_LARGE")
    assert refused(member.edit(channel, message, " \n")) == (400, "VALIDATION_ERROR")
    assert member.history(channel) == [message]


@pytest.mark.sqlite_only
def test_a_retry_gives_the_first_message_as_it_now_stands(member, channel):
    first = member.try_say(channel, "once", key="k")
    message = data(first, 201)["message"]
    same, different = (member.try_say(channel, text, key="k") for text in ("once", "twice"))
    assert data(same, 200) == data(different, 200) == data(first)
    assert position(same) == position(first)
    assert "idempotency-mismatch" not in same.headers
    assert different.headers["idempotency-mismatch"] == "true"
    edited = data(member.edit(channel, message, "edited"))
    retry = member.try_say(channel, "once", key="k")
    assert (data(retry)["message"], retry.headers.get("idempotency-mismatch")) == (edited, None)
    assert refused(member.try_say(channel, "x", key="k" * 256)) == (400, "VALIDATION_ERROR")


def test_racing_posts_of_one_key_make_one_message(member, channel):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: member.try_say(channel, "once", key="k"), range(20)))
    assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
    assert [data(answer)["message"] for answer in answers] == member.history(channel) * 20


def test_a_write_is_in_the_very_next_read(member, channel):
    for number in range(50):
        answer = member.try_say(channel, str(number))
        listed = member.get(channel.messages, params={"limit": 1})
        assert as_framed(data(listed)[0]) == data(answer)["message"]
        assert position(listed) >= position(answer)


def post_in_one_millisecond(deployment, person, channel, count):
    frozen_clock = mock.patch("infra.clock.now", return_value="2026-01-01T00:00:00.000Z")
    with deployment.store() as store, frozen_clock:
        seed_messages(store, [(person, channel, str(number)) for number in range(count)])


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_paging_both_ways_during_writes_gives_each_once(server, member, channel, order):
    post_in_one_millisecond(server.deployment, member, channel, 101)
    expected = [str(number) for number in range(101)][:: 1 if order == "asc" else -1]

    def walk(direction, cursor, onward):
        pages = []
        while True:
            query = {"limit": 7, "order": order, "direction": direction, "cursor": cursor}
            answer = member.get(channel.messages, params=query).json()
            member.say(channel, "meanwhile")
            pages.append([message["content"] for message in answer["data"]])
            cursor = answer["meta"][onward]
            assert answer["meta"]["hasMore"] == bool(cursor)
            if not cursor:
                return pages, answer["meta"]

    def ours(pages):
        return [content for page in pages for content in page if content != "meanwhile"]

    forward, meta = walk("forward", "", "nextCursor")
    assert ours(forward) == expected
    backward, _ = walk("backward", meta["prevCursor"], "prevCursor")
    assert backward[0] == forward[-2]
    assert ours([*reversed(backward), forward[-1]]) == expected


def test_limits_totals_and_filters(server, owner, member, channel):
    assert member.get(channel.messages).json() == {
        "data": [],
        "meta": {"hasMore": False, "nextCursor": None, "prevCursor": None, "total": 0},
    }
    post_in_one_millisecond(server.deployment, member, channel, 120)
    own = owner.say(channel, "mine")
    first = member.get(channel.messages).json()
    assert (len(first["data"]), first["data"][0]["id"]) == (25, own["id"])
    assert (first["meta"]["total"], first["meta"]["prevCursor"]) == (121, None)
    assert len(data(member.get(channel.messages, params={"limit": 10**30}))) == 100
    by_owner = member.everything(channel.messages, senderId=f" {owner.id.upper()} ")
    assert [message["id"] for message in by_owner] == [own["id"]]


@pytest.mark.sqlite_only
def test_a_damaged_cursor_is_refused(member, channel):
    for text in "ab":
        member.say(channel, text)
    cursor = member.get(channel.messages, params={"limit": 1}).json()["meta"]["nextCursor"]
    flipped = [cursor[:i] + "AB"[cursor[i] == "A"] + cursor[i + 1 :] for i in range(len(cursor))]
    queries = [{"cursor": bad} for bad in (*flipped, cursor[:-1], cursor + "A", "é", "0", "[1]")]
    for query in [*queries, {"cursor": cursor, "order": "asc"}]:
        answer = member.get(channel.messages, params=query)
        assert refused(answer) == (400, "VALIDATION_ERROR")
        assert list(answer.json()["error"]["details"]["fieldErrors"]) == ["cursor"]
    assert refused(member.get("/api/channels", params={"cursor": cursor})) == (
        400,
        "VALIDATION_ERROR",
    )


def test_the_first_page_shows_every_change(owner, member, channel):
    def page():
        owner.get(channel.messages)
        answer = owner.get(channel.messages)
        assert position(answer) >= position(changed)
        return data(answer)[0]

    message = data(changed := member.try_say(channel, "first"))["message"]
    assert page()["content"] == "first"
    changed = member.edit(channel, message, "second")
    assert page()["content"] == "second"
    changed = member.put(f"{channel.messages}/{message['id']}/reactions/👍")
    assert len(page()["reactions"]) == 1
    changed = member.try_say(channel, "reply", rootMessageId=message["id"])
    assert page()["replyCount"] == 1
    changed = owner.remove(channel, message)
    assert page()["content"] == ""
