"""The revision log as a stream, and the list's `after`."""

import sqlite3
from contextlib import ExitStack, closing

import pytest

from projections.frames.feeds.pages import WALKED_EVENTS
from tests.harness.feeds import follow_entries, try_follow_entries
from tests.harness.people import data, position, refused
from tests.harness.seeding import seed_messages

LIST = "/api/audit-log"


def test_each_filter_gives_the_lists_entries_live_and_replayed(owner, member, channel, outsider):
    auditor, first = owner.new_user("auditor"), owner.try_say(channel, "first")
    message, began = data(first)["message"], position(first)
    filters = [
        {},
        {"action": "message.posted"},
        {"action": "channel.*"},
        {"action": "message.*", "userId": member.id},
        {"actorId": member.id},
        {"userId": member.id},
        {"resourceType": "channel"},
        {"resourceId": message["id"]},
        {"channelId": channel.id, "actorId": owner.id},
        {"outcome": "denied"},
        {"from": "2000-01-01", "to": "2999-01-01"},
    ]
    with ExitStack() as stack:
        live = [stack.enter_context(follow_entries(auditor, began, **one)) for one in filters]
        early = [stream.until("ready")[:-1] for stream in live]
        outsider.say(outsider.new_channel(), "of another organization")
        member.say(channel, "second")
        owner.edit(channel, message, "edited")
        owner.new_channel("private", [member])
        assert refused(member.get(LIST)) == (403, "FORBIDDEN")
        for one, stream, frames in zip(filters, live, early, strict=True):
            listed = auditor.everything(LIST, after=began, **one)
            expected = [(entry["position"], "audit.entry", entry) for entry in listed]
            assert expected and frames + stream.take(len(listed) - len(frames)) == expected, one
            with follow_entries(auditor, began, **one) as replayed:
                assert replayed.take(len(listed)) == expected, one
    with follow_entries(auditor, began, to="2000-01-01") as stream:
        stream.ready()


def test_a_long_replay_passes_what_it_does_not_want_and_records_nothing(in_process):
    owner = in_process.serve().bootstrap()
    busy, quiet = owner.new_channel(), owner.new_channel()
    with in_process.store() as store:
        seed_messages(store, [(owner, busy, "noise")] * (WALKED_EVENTS + 1000))
    last = position(owner.try_say(quiet, "signal"))
    with follow_entries(owner, 0, channelId=quiet.id, action="message.posted") as stream:
        assert [(frame.event, frame.id) for frame in stream.take(2)] == [
            ("audit.entry", last),
            ("ready", last),
        ]
    with follow_entries(owner, 0) as stream:
        ids = [frame.id for frame in stream.until("ready")]
    assert ids[:-1] == sorted(set(ids)) and ids[-1] == last and len(ids) > WALKED_EVENTS


@pytest.mark.sqlite_only
def test_it_has_the_lists_access_rule_for_as_long_as_it_is_open(owner, member):
    auditor = owner.new_user("auditor")
    for person, filters in [(member, {}), (auditor, {"organizationId": "instance"})]:
        assert try_follow_entries(person, **filters).status_code == 403
    assert try_follow_entries(auditor, action="message.psoted").status_code == 400
    with follow_entries(owner, organizationId="instance") as stream:
        stream.ready()
        owner.new_user()
        assert next(stream).data["organizationId"] == "instance"
    with follow_entries(auditor, action="user.role_changed") as stream:
        stream.ready()
        data(owner.patch(f"/api/users/{auditor.id}", json={"role": "member"}))
        assert next(stream)[1:] == ("closed", {"reason": "forbidden"})


def test_a_replay_stops_at_a_damaged_event(in_process):
    owner = in_process.serve().bootstrap()
    at = position(owner.try_say(owner.new_channel(), "words"))
    with closing(sqlite3.connect(in_process.data_dir / "log.db")) as log, log:
        log.execute("UPDATE events SET body = '[]' WHERE position = ?", [at])
    with follow_entries(owner, at - 1) as stream:
        assert next(stream)[1:] == ("closed", {"reason": "damaged"})


def test_a_poller_gets_what_came_after_a_position_oldest_first(owner, channel):
    first, *later = (position(owner.try_say(channel, text)) for text in "abcd")

    def positions(**query):
        found = owner.everything(LIST, channelId=channel.id, after=first, limit=2, **query)
        return [entry["position"] for entry in found]

    assert positions() == later and positions(order="desc") == later[::-1]
    assert "total" not in owner.get(LIST, params={"after": first}).json()["meta"]
