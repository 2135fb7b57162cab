import asyncio
import threading
import time
from unittest import mock

import pytest

from commands.audit import retention
from commands.audit.erasure import Erasure
from commands.audit.hold import Scope
from commands.audit.holds import place_hold as place
from commands.audit.holds import release_hold
from commands.audit.retention_policy import DAY_SECONDS, Periods
from infra import clock
from infra.log.log import following
from infra.readmodels.build import State
from projections.chat.messages import messages
from tests.harness.agents import Agent, body
from tests.harness.auditing import AUDIT
from tests.harness.deployment import everything_stored
from tests.harness.governance import new_bot, new_page, new_space
from tests.harness.holds import HOLDS, direct_channel, place_hold, try_erase
from tests.harness.invitations import invite
from tests.harness.model import call
from tests.harness.people import data, position, refused
from tests.harness.retention import (
    RETENTION,
    retain,
    seed_old_message,
    seed_old_messages,
    try_retain,
    wait_for_retention,
)
from tests.harness.slack import SlackExport
from tests.harness.waiting import wait_for
from workers.audit.eraser import Eraser
from workers.audit.sweeper import BATCH_MESSAGES, Sweeper

MARKER = "zqxjmarker"


def texts(person, channel):
    return [message["content"] for message in person.history(channel)]


def counted(answer):
    """What a dry run would erase and what is held, without the zeros, and if it is refused."""
    found = data(answer, 200)
    counts = ({kind: n for kind, n in found[part].items() if n} for part in ("erased", "held"))
    return *counts, found["refusedByHold"]


def test_what_is_past_its_period_goes_unless_it_is_held(auditor):
    owner, deployment = auditor.person, auditor.deployment
    member, held = owner.new_user(), owner.new_user()
    usual, short, endless = (owner.new_channel() for _ in range(3))
    direct, file = direct_channel(member, held), member.upload(MARKER, MARKER.encode())
    outsider = deployment.new_organization(auditor.server)
    with deployment.store() as store:
        old = seed_old_message(store, member, usual, MARKER, 31, [file])
        seed_old_message(store, member, usual, "young", 29)
        seed_old_message(store, member, short, MARKER, 3)
        seed_old_message(store, member, endless, "for ever", 5000)
        seed_old_message(store, member, direct, f"{MARKER} held", 31)
        seed_old_message(store, outsider, elsewhere := outsider.new_channel(), "theirs", 31)
    data(member.edit(usual, old, f"{MARKER} edited"))
    member.say(usual, "a reply", rootMessageId=old["id"])
    hold, earlier = place_hold(owner, [held]), auditor.get("checkpoint")
    exceptions = {short: 2, endless: None}

    rehearsed = try_retain(owner, 30, exceptions, dryRun=True)
    assert counted(rehearsed) == ({"messages": 2, "files": 1}, {"messages": 1}, False)
    assert data(owner.get(RETENTION))["days"] is None
    with owner.follow(usual).ready() as stream:
        retain(owner, 30, exceptions)
        assert (next(stream).event, texts(owner, usual)) == ("message.deleted", ["", "young"])
    assert [texts(member, one) for one in (short, endless, direct)] == [
        [""],
        ["for ever"],
        [f"{MARKER} held"],
    ]
    assert texts(outsider, elsewhere) == ["theirs"]
    assert owner.everything(usual.messages, order="asc")[0]["replyCount"] == 1

    data(owner.post(f"{hold}/release"))
    wait_for_retention(owner)
    assert MARKER not in everything_stored(deployment) + str(auditor.sql("SELECT * FROM events"))
    assert refused(owner.get(f"{AUDIT}/attachments/{file['id']}")) == (404, "NOT_FOUND")
    erasures = owner.everything(AUDIT, action="message.erased")
    assert [entry["actorType"] for entry in erasures] == ["retention"] * 3
    assert len(auditor.get(f"revisions/retention/{owner.organization}")) == 3
    assert auditor.get("verify")["valid"]
    export = auditor.export(include="content")
    assert auditor.offline(export, earlier, against=True).startswith("Valid")


def test_a_sweep_that_is_cut_off_resumes_as_one_erasure(in_process, monkeypatch):
    remove, calls, has_failed = Eraser._remove, [], threading.Event()

    def fail_after_first(self, erased):
        if calls:
            has_failed.set()
            raise asyncio.CancelledError
        calls.append(erased)
        return remove(self, erased)

    server = in_process.serve()
    owner = server.bootstrap()
    channel, count = owner.new_channel(), 2 * BATCH_MESSAGES + 1
    with in_process.store() as store:
        seed_old_messages(store, [(owner, channel, f"{MARKER} {n}", 9) for n in range(count)])
    with monkeypatch.context() as patch:
        patch.setattr(Eraser, "_remove", fail_after_first)
        data(try_retain(owner, 1))
        assert has_failed.wait(30)
        server.stop()
    assert f"{MARKER} {BATCH_MESSAGES}" in everything_stored(in_process)

    wait_for_retention(owner := owner.on(in_process.serve()))
    assert MARKER not in everything_stored(in_process)
    assert len(owner.everything(AUDIT, action="retention.applied")) == 3
    assert len(owner.everything(AUDIT, action="erasure.completed")) == 1


def test_two_workers_erase_each_message_once(cluster):
    owner = cluster.start_cluster()[0].bootstrap()
    channel, count = owner.new_channel(), 2 * BATCH_MESSAGES + 1
    with cluster.store() as store:
        seed_old_messages(store, [(owner, channel, MARKER, 9)] * count)
        retain(owner, 1)
        rows = store.recorder.between(0, store.recorder.head())
    names = [row.name for row in rows]
    assert (names.count("message.erased"), names.count("erasure.completed")) == (count, 1)
    assert MARKER not in str(rows)


def test_held_messages_are_read_once_and_an_import_behind_them_expires(in_process, tmp_path):
    owner = in_process.serve().bootstrap()
    held, export = owner.new_channel(), SlackExport()
    place_hold(owner, channels=[held])
    data(try_retain(owner, 1))

    async def rows_read_by_two_looks(store):
        async def read(query):
            await asyncio.to_thread(wait_for, lambda: build.checkpoint().position >= seeded)
            found, _ = build.read_blocking(query)
            counts[-1] += len(found) if isinstance(found, list) else 0
            return found

        counts, seeded = [], store.recorder.head()
        build = store.catalog.open(store.catalog.find(messages, State.LIVE))
        async with following(store.recorder, store.signals) as log:
            sweeper = Sweeper(log, read, store.monitor)
            for _ in range(2):
                counts.append(0)
                await sweeper.start_if_due(owner.organization)
        build.close()
        return counts

    with in_process.store() as store:
        seed_old_messages(store, [(owner, held, "evidence", 9)] * 20)
        seed_old_message(store, owner, owner.new_channel(), MARKER, 5)
        wait_for_retention(owner)
        assert asyncio.run(rows_read_by_two_looks(store)) == [20, 0]

    ann = export.person("ann")
    export.say(export.conversation([ann]), ann, 0, MARKER)
    for _ in range(2):
        in_process.run("import", "slack", export.zipped(tmp_path))
        wait_for_retention(owner)
        assert MARKER not in everything_stored(in_process)
    assert len(owner.everything(AUDIT, action="message.erased")) == 2


def test_agents_runs_expire_with_or_without_a_reply(in_process, model):
    owner = in_process.serve().bootstrap()
    channel, space = owner.new_channel(), new_space(owner)
    drafting = call("draft_page", space_id=space, title="Draft", body=MARKER)
    answering = new_bot(owner, model, channel, drafting, MARKER)
    publishing = call("publish_page", page_id=new_page(owner, space)["id"], revision=1)
    cancelled = new_bot(owner, model, channel, drafting, publishing)
    with mock.patch.object(clock, "now", lambda: clock.from_seconds(time.time() - 2 * DAY_SECONDS)):
        answering.answer(owner)
        run_id = cancelled.ask(owner)
        cancelled.approval()
        data(owner.post(f"/api/runs/{run_id}/cancel"))

    expected = {"messages": 3, "agentSessions": 2, "pages": 2, "approvals": 1}
    assert counted(try_retain(owner, 1, dryRun=True)) == (expected, {}, False)
    retain(owner, 1)
    assert MARKER not in everything_stored(in_process)


def test_each_batch_obeys_the_policy_and_the_holds_as_they_are_then(world):
    channel = world.new_channel(world.owner)
    organization = channel.organization
    with mock.patch.object(clock, "now", lambda: clock.from_seconds(time.time() - 5 * DAY_SECONDS)):
        first, second = (world.post(world.owner, channel).message for _ in range(2))

    def keep_for(days):
        return world.when(lambda unit: retention.set_periods(unit, organization, Periods(days, {})))

    def recorded_by_next_batch():
        async def decide(unit):
            policy = await retention.policy_of(unit, organization)
            erasure = await unit.get(Erasure, policy.erasure_id)
            await retention.continue_sweep(unit, erasure, [second.key])

        world.when(decide)
        assert {f"retention:{organization}", f"hold_roster:{organization}"} <= {
            *world.unit.expected
        }
        return [event.TOPIC for event, _ in world.unit.events]

    keep_for(1)
    world.when(lambda unit: retention.start_sweep(unit, organization, [first.key]))
    world.when(lambda unit: retention.start_sweep(unit, organization, [second.key]))
    assert world.unit.events == []
    keep_for(6)
    assert recorded_by_next_batch() == []
    keep_for(4)
    scope = Scope(channel_ids=frozenset([channel.id]))
    hold = world.when(lambda unit: place(unit, organization, "A case", scope, []))
    assert recorded_by_next_batch() == []
    world.when(lambda unit: release_hold(unit, hold))
    assert recorded_by_next_batch() == ["message.deleted", "message.erased", "retention.applied"]


@pytest.mark.sqlite_only
def test_a_dry_run_of_an_erasure_counts_and_records_nothing(server, owner, member, channel):
    server.deployment.run("user", "grant-super-admin", member.email)
    message = member.say(channel, "one", attachmentIds=[member.upload("a", b"a")["id"]])
    member.say(owner.new_channel(), "two")
    new_page(member, new_space(member))
    session = body(member.post("/sessions", json={"behavior": "direct"}))["metadata"]["session_id"]
    body(Agent(member, session).send("POST", "/inbox", delivery="queue", prompt="mine"))
    invitation = invite(owner, "rehearsed@example.com")["invitation"]["id"]

    def rehearse(path):
        return counted(owner.post(f"{path}/erase?dryRun=true"))

    one = {"messages": 1, "files": 1}
    everything = {"messages": 2, "files": 1, "pages": 1, "agentSessions": 1}
    assert rehearse(f"/api/invitations/{invitation}") == ({"invitations": 1}, {}, False)
    assert counted(try_erase(owner, message, dryRun=True)) == (one, {}, False)
    assert rehearse(member.path) == (everything, {}, False)
    place_hold(owner, channels=[channel])
    assert counted(try_erase(owner, message, dryRun=True)) == ({}, one, True)
    assert rehearse(member.path) == ({}, everything, True)
    assert texts(member, channel) == ["one"]
    assert owner.everything(AUDIT, action="invitation.erased", resourceId=invitation) == []


@pytest.mark.sqlite_only
def test_a_dry_run_that_is_asked_for_wrongly_is_refused(owner, member, channel):
    message = member.say(channel, "kept")
    invitation = invite(owner, "misspelt@example.com")["invitation"]["id"]
    paths = (member.path, f"/api/messages/{message['id']}", f"/api/invitations/{invitation}")
    for method, path, sent in (
        ("PUT", RETENTION, {"days": 1}),
        *(("POST", f"{path}/erase", {}) for path in paths),
    ):
        for query in ("dryrun=true", "dry_run=1", "dryRun", "dryRun=ture", "dryRun=1&dryRun=0"):
            assert refused(owner.request(method, f"{path}?{query}", json=sent))[0] == 400
        assert refused(owner.request(method, path, json=sent | {"dryRun": True}))[0] == 400
    assert texts(member, channel) == ["kept"]


def test_setting_a_policy(in_process):
    owner = in_process.serve().bootstrap()
    channel, admin = owner.new_channel(), owner.new_user("admin")
    exception = {"channelId": channel.id, "days": None}
    for sent, cause in (
        ({}, "days"),
        *(({"days": days}, "at least one day") for days in (0, 0.5, -1)),
        *(({"days": days}, "days") for days in (True, "30", 1.5, 10**9)),
        ({"days": 1, "channels": [exception | {"days": 0}]}, "at least one day"),
        ({"days": 1, "channels": [{"channelId": channel.id}]}, "days"),
        ({"days": 1, "channels": [exception] * 2}, "twice"),
        ({"days": 1, "channels": [exception | {"channelId": owner.id}]}, "not a channel"),
        ({"days": 1, "chanels": [exception]}, "Did you mean channels"),
    ):
        answer = owner.put(RETENTION, json=sent)
        assert refused(answer)[0] == 400 and cause in answer.text, sent
    assert refused(try_retain(admin, 30))[0] == refused(owner.new_user().get(RETENTION))[0] == 403

    first = try_retain(owner, 30, {channel: None})
    assert data(first) == data(admin.get(RETENTION)) and data(first)["updatedBy"] == owner.id
    assert position(try_retain(owner, 30, {channel: None})) == position(first)
    assert data(try_retain(owner, 60))["channels"] == [exception]
    assert data(try_retain(owner, None, {}))["channels"] == []


def test_a_dry_run_never_makes_a_real_change(auditor):
    owner = auditor.person
    held, channel = owner.new_user(), owner.new_channel()
    with auditor.deployment.store() as store:
        seed_old_message(store, held, channel, "evidence")
    hold = place_hold(owner, [held])
    retain(owner, 30)
    assert counted(owner.post(f"{hold}/release?dryRun=true")) == ({"messages": 1}, {}, False)
    for answer in (
        owner.post(f"{hold}/release", json={"dryRun": True}),
        owner.post(f"{held.path}/deactivate?dry_run=1"),
        owner.post(f"{HOLDS}?dryRun=true", json={"name": "Another", "userIds": [held.id]}),
    ):
        assert refused(answer) == (400, "VALIDATION_ERROR")
    assert [len(owner.everything(HOLDS, status=it)) for it in ("active", "released")] == [1, 0]
    assert data(owner.get(held.path))["active"] and texts(owner, channel) == ["evidence"]
