"""Answers in people's terms: names, a channel's past members, time zones and prefixes."""

import csv
import io
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from api.audit.revisions import PAGE_MEMBERS
from commands.chat.channel import Channel, ChannelDescribed
from infra import clock
from infra.readmodels.build import State
from infra.readmodels.pager import Pager
from projections.audit.index import AuditFilter, audit, list_positions, list_revisions
from projections.audit.members import list_members_at
from tests.harness.auditing import AUDIT, Auditor, lines_of
from tests.harness.feeds import follow_entries
from tests.harness.holds import direct_channel, held_texts, place_hold
from tests.harness.hooks import new_hook
from tests.harness.people import data, position, refused
from tests.harness.seeding import seed_events, seed_members


def named(entries):
    fields = ("actorName", "targetName", "channelLabel")
    return [tuple(entry[field] or None for field in fields) for entry in entries]


def spreadsheet(person, **query):
    export = Auditor(None, None, person).export(format="csv", **query)
    return list(csv.DictReader(io.StringIO(export.decode("utf-8-sig"), newline="")))


def counts(person, **query):
    return [tuple(group.values()) for group in person.everything(f"{AUDIT}/summary", **query)]


def test_names_are_everywhere_and_follow_a_renaming_and_an_erasure(owner):
    ann, bob = owner.new_user(name="=Ann"), owner.new_user("admin", name="Bob")
    channel = owner.new_channel()
    label, message = data(owner.get(channel.path))["label"], ann.say(channel, "words")
    bob.remove(channel, message)
    wanted = {"resourceId": message["id"]}

    def assert_named(person, label, in_a_cell):
        entries = owner.everything(AUDIT, order="asc", **wanted)
        assert named(entries) == [(person, None, label), ("Bob", person, label)]
        assert entries[1]["targetId"] == ann.id
        assert data(owner.get(f"{AUDIT}/{entries[1]['id']}")) == entries[1]
        revisions = owner.everything(f"{AUDIT}/revisions/message/{message['id']}")
        assert named(revisions) == named(entries)
        with follow_entries(owner, entries[0]["position"] - 1, **wanted) as stream:
            assert [frame.data for frame in stream.take(2)] == entries
        assert named(spreadsheet(owner, **wanted))[1] == ("Bob", in_a_cell, label)
        assert (ann.id, 1, person) in counts(owner, groupBy="actorId", **wanted)
        assert counts(owner, groupBy="channelId", **wanted) == [(channel.id, 2, label)]

    assert_named("=Ann", label, "'=Ann")
    data(ann.patch("/api/auth/me", json={"displayName": "Anne"}))
    data(owner.patch(channel.path, json={"label": f"{label}-2"}))
    assert_named("Anne", f"{label}-2", "Anne")
    data(owner.post(f"/api/users/{ann.id}/erase"))
    assert "Ann" not in str(named(owner.everything(AUDIT, userId=ann.id)))
    assert named(owner.everything(AUDIT, actorId=bob.id, **wanted))[0][1] == "Erased user"


@pytest.mark.sqlite_only
def test_a_private_channels_label_and_hooks_are_named_only_to_its_readers(owner):
    admin, auditor = owner.new_user("admin", name="Ann"), owner.new_user("auditor", name="Bob")
    private = admin.new_channel("private")
    label = data(admin.get(private.path))["label"]
    began = position(new_hook(admin, private, "Merger bot").say("hello"))
    wanted = {"channelId": private.id, "action": "message.posted"}
    shown, withheld = [("Merger bot", None, label)], [(None, None, None)]
    for person, expected in ((admin, shown), (auditor, withheld), (owner, withheld)):
        assert named(person.everything(AUDIT, **wanted)) == expected
        assert named(spreadsheet(person, **wanted)) == expected
        assert counts(person, groupBy="actorId", **wanted)[0][2] == expected[0][0]
        assert counts(person, groupBy="channelId", **wanted)[0][2] == expected[0][2]
    assert named(spreadsheet(owner, include="content", **wanted)) == shown
    assert named(spreadsheet(auditor, include="content", **wanted)) == withheld
    with follow_entries(admin, began - 1, **wanted) as stream:
        assert named([next(stream).data]) == withheld
    direct = direct_channel(admin, auditor)
    assert {e["channelLabel"] for e in owner.everything(AUDIT, channelId=direct.id)} == {"Ann, Bob"}


@pytest.mark.sqlite_only
def test_entries_of_a_hold_name_only_who_acted(owner, member, channel):
    auditor = owner.new_user("auditor")
    began = position(member.try_say(channel, "held"))
    hold = place_hold(owner, [member], [channel], investigators=[auditor])
    held_texts(auditor, hold, senderId=member.id)
    data(owner.post(f"{hold}/release"))
    entries = [one for one in owner.everything(AUDIT, after=began) if "hold" in one["action"]]
    assert {one["actorId"] for one in entries} == {owner.id, auditor.id}
    assert {(e["targetId"], e["targetName"], e["channelLabel"]) for e in entries} == {(None,) * 3}


def test_who_could_read_a_channel_then(owner, channel):
    ann, bob = owner.new_user("admin", name="Ann"), owner.new_user(name="Bob")
    auditor, private = owner.new_user("auditor"), ann.new_channel("private")

    def access(channel=private, **query):
        found = data(auditor.get(f"{AUDIT}/state/channel/{channel.id}", params=query))["access"]
        assert found["memberCount"] == len(found["members"])
        return found["readableBy"], {one["displayName"]: one["active"] for one in found["members"]}

    def add():
        return ann.post(f"{private.path}/members", json={"userId": bob.id})

    history = [
        (add(), {"Bob": True}),
        (owner.post(f"{bob.path}/deactivate"), {"Bob": False}),
        (owner.post(f"{bob.path}/reactivate"), {"Bob": True}),
        (ann.delete(f"{private.path}/members/{bob.id}"), {}),
        (add(), {"Bob": True}),
    ]
    for answer, others in history:
        assert access(at=position(answer)) == ("members", {"Ann": True} | others)
    assert access(at=position(history[0][0]) - 1)[1] == {"Ann": True}
    changes = auditor.everything(AUDIT, channelId=private.id, userId=bob.id)
    for at in (changes[1]["createdAt"], "2999-01-01"):
        last = next(one for one in changes if one["createdAt"] <= at)
        assert ("Bob" in access(at=at)[1]) == (last["action"] == "channel.member_added")
    left = ann.delete(f"{private.path}/members/{bob.id}")
    day = auditor.everything(AUDIT, action="channel.member_removed")[0]["createdAt"][:10]
    assert "Bob" in access(at=day)[1] and "Bob" not in access(at=position(left))[1]
    add()
    assert access(direct_channel(ann, owner.new_user(name="Cy")))[1] == {"Ann": True, "Cy": True}
    assert access(channel)[0] == "organization"
    data(owner.post(f"/api/users/{bob.id}/erase"))
    assert access()[1] == {"Ann": True, "Erased user": False}
    assert access(at=position(history[0][0]))[1] == {"Ann": True, "Erased user": True}


def test_members_come_in_pages_and_queries_stay_on_their_indexes(in_process):
    owner = in_process.serve().bootstrap()
    channel, pager = owner.new_channel("private"), Pager(b"key", 25)
    with in_process.store() as store:
        ids = seed_members(store, owner, channel, PAGE_MEMBERS)
        owner.everything(AUDIT, action="channel.created")
        path = f"{AUDIT}/state/channel/{channel.id}"
        first = data(owner.get(path))["access"]
        rest = data(owner.get(path, params={"cursor": first["nextCursor"]}))["access"]
        assert [one["userId"] for one in first["members"] + rest["members"]] == sorted(
            [owner.id, *ids]
        )
        assert (first["memberCount"], rest["nextCursor"]) == (PAGE_MEMBERS + 1, None)

        def plan(query):
            sql, values = query.bound("sqlite")
            with closing(store.catalog.open(store.catalog.find(audit, State.LIVE))) as build:
                return str(build.database.rows(f"EXPLAIN QUERY PLAN {sql}", *values))

        of_members = plan(list_members_at(pager, owner.organization, channel.id, 9))
        assert "entries_by_channel_id_action" in of_members
        assert "entries_by_action" in of_members
        by_index = {
            (): ["organization"],
            ("channel_id",): ["channel_id"],
            ("user_id",): ["actor_id", "done_to"],
            ("resource_id", "user_id"): ["resource_id", "whole_id"],
            ("actor_id", "action", "channel_id"): ["actor_id_action"],
        }
        for given, indexes in by_index.items():
            wanted = AuditFilter(**dict.fromkeys(given, "any"))
            its = plan(list_positions(pager, owner.organization, wanted, newest_first=True))
            assert all(f"entries_by_{name} (<expr>=?" in its for name in indexes), its
        of_revisions = plan(list_revisions(pager, owner.organization, "channel", channel.id, True))
        assert "SCAN entries" not in of_revisions
        for period in ({}, {"since": "2001"}):
            wanted = AuditFilter(action="message.*", **period)
            of_prefix = plan(list_positions(pager, owner.organization, wanted, newest_first=True))
            assert "entries_by_noun" in of_prefix and "TEMP B-TREE" not in of_prefix


def test_a_damaged_person_loses_only_their_name(in_process):
    owner = in_process.serve().bootstrap()
    channel = owner.new_channel()
    with in_process.store() as store:
        (id,) = seed_members(store, owner, channel, 1)
    owner.everything(AUDIT, action="channel.created")
    with closing(sqlite3.connect(in_process.data_dir / "log.db")) as log, log:
        log.execute("UPDATE events SET body = '[]' WHERE subject = ? AND version = 1", [id])
    (entry,) = owner.everything(AUDIT, userId=id, action="channel.*")
    assert (entry["targetId"], entry["targetName"]) == (id, None)


def test_days_and_dates_of_a_time_zone(server, owner, channel, monkeypatch):
    # Berlin's 25 October lasted 25 hours, and Kathmandu's days begin at 18:15 UTC.
    times = ["24T18:14", "24T18:15", "24T21:59", "24T22:00", "25T22:59", "25T23:00"]

    with server.deployment.store() as store, monkeypatch.context() as patch:
        stamps = (f"2026-10-{time}:00.000Z" for time in times)
        patch.setattr("infra.log.unit.clock", SimpleNamespace(now=stamps.__next__))
        events = [ChannelDescribed(topic=time, description=None) for time in times]
        seed_events(store, store.recorder.load(Channel, channel.id), events)
    wanted = {"channelId": channel.id, "action": "channel.described"}
    for zone, days in {
        "UTC": [("2026-10-24", 4), ("2026-10-25", 2)],
        "Europe/Berlin": [("2026-10-24", 3), ("2026-10-25", 2), ("2026-10-26", 1)],
        "Asia/Kathmandu": [("2026-10-24", 1), ("2026-10-25", 3), ("2026-10-26", 2)],
    }.items():
        assert counts(owner, groupBy="day", timeZone=zone, limit=1, **wanted) == days
        for day, count in days:
            that_day = {"from": day, "to": day, "timeZone": zone}
            assert len(owner.everything(AUDIT, **that_day, **wanted)) == count

    that_day = {"from": "2026-10-25", "to": "2026-10-25", "timeZone": "Europe/Berlin"}
    header, *entries, _ = lines_of(Auditor(None, None, owner).export(**that_day, **wanted))
    applied = {"from": "2026-10-24T22:00:00.000Z", "to": "2026-10-25T22:59:59.999Z"}
    assert (header["filters"], len(entries)) == (wanted | applied, 2)


@pytest.mark.sqlite_only
def test_a_state_at_a_local_time(owner, channel):
    hour_ago = clock.from_seconds(clock.to_seconds(clock.now()) - 3600).removesuffix("Z")
    path = f"{AUDIT}/state/channel/{channel.id}"
    assert refused(owner.get(path, params={"at": hour_ago})) == (404, "NOT_FOUND")
    assert data(owner.get(path, params={"at": hour_ago, "timeZone": "America/Lima"}))["state"]


def test_a_prefix_of_actions(owner, channel):
    began = position(owner.try_say(channel, "first"))
    message = owner.say(channel, "words")
    owner.new_channel()
    owner.edit(channel, message, "more")
    owner.say(channel, "last")
    expected = ["message.posted", "message.edited", "message.posted"]
    for more in ({}, {"channelId": channel.id}, {"userId": owner.id}, {"order": "desc"}):
        found = owner.everything(AUDIT, action="Message.*", after=began, limit=2, **more)
        assert [entry["action"] for entry in found] == expected
    assert counts(owner, action="message.*", channelId=channel.id) == [
        ("message.edited", 1),
        ("message.posted", 3),
    ]
    export = Auditor(None, None, owner).export(action="message.*", channelId=channel.id)
    header, *entries, _ = lines_of(export)
    assert (header["filters"]["action"], len(entries)) == ("message.*", 4)
    for wrong in ("mesage.*", "message", "message*", "message.x*"):
        answer = owner.get(AUDIT, params={"action": wrong})
        assert answer.status_code == 400 and "Did you mean message.*?" in answer.text
    assert owner.get(AUDIT, params={"action": "*"}).status_code == 400
