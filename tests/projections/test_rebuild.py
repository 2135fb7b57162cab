"""Read models are disposable, and rebuilding one is invisible to clients."""

import json
import os
import re
import shutil
from functools import partial
from unittest import mock

import pytest

from infra.readmodels.build import State
from projections.registry import PROJECTIONS
from tests.harness.deployment import is_gone
from tests.harness.manual import run_section
from tests.harness.people import data, position, refused
from tests.harness.releases import make_release
from tests.harness.seeding import seed_messages
from tests.harness.traffic import traffic
from tests.harness.waiting import wait_for
from workers.projections.runner import FIRST_BATCH_EVENTS

OPS = "/api/ops/projections"
INSERT = "    yield Insert("
WAIT = """\
    while event.content == "halfway" and __import__("os").path.exists("gate"):
        __import__("time").sleep(0.01)
"""
# A rebuild commits its first batch before it reaches the gate, and has more to do after it.
OLD = ["old"] * 3 * FIRST_BATCH_EVENTS + ["halfway"] + ["old"] * 3 * FIRST_BATCH_EVENTS


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """Its fold waits halfway for as long as the working directory has a file `gate`."""
    changes = [("projections/chat/messages.py", INSERT, WAIT + INSERT)]
    return make_release(tmp_path_factory.mktemp("gated"), changes)


def test_a_rebuild_repairs_rows_at_once_and_keeps_cursors(deployment):
    owner = deployment.serve().bootstrap()
    channel = owner.new_channel()
    messages = [owner.say(channel, text) for text in "abc"]
    query = {"limit": 1, "order": "asc"}
    cursor = owner.get(channel.messages, params=query).json()["meta"]["nextCursor"]
    deployment.tamper("messages", content="damaged")
    assert owner.history(channel) != messages
    assert "messages: rebuilt" in deployment.run("projections", "rebuild", " Messages").stdout
    assert owner.history(channel) == messages
    assert data(owner.get(channel.messages, params=query | {"cursor": cursor}))[0]["content"] == "b"
    assert [row["name"] for row in deployment.status()] == sorted(PROJECTIONS)


def test_several_processes_rebuild_all_and_one_that_fails_is_reported(deployment, tmp_path):
    server = deployment.serve()
    owner = server.bootstrap()
    message = owner.say(channel := owner.new_channel(), "kept")
    before = max(row["build"] for row in owner.everything(OPS))
    printed = deployment.run("projections", "rebuild", "--all", "--jobs", 3).stdout
    assert sorted(re.findall(r"^(\w+): rebuilt", printed, re.M)) == sorted(PROJECTIONS)
    assert min(row["build"] for row in owner.everything(OPS)) > before
    assert owner.history(channel) == [message]

    server.stop()
    changes = [("projections/chat/messages.py", INSERT, "    raise ValueError\n" + INSERT)]
    arguments = ("projections", "rebuild", "audit", "messages", "--jobs", 2)
    said = deployment.refusal(*arguments, program=make_release(tmp_path / "faulty", changes))
    assert said.startswith("threadlog: messages halted, at position")


def test_rebuilding_twice_under_load_with_a_kill_halfway(deployment, gated):
    server = deployment.serve(program=gated)
    owner = server.bootstrap()
    channel = owner.new_channel()
    with deployment.store() as store:
        seed_messages(store, [(owner, channel, text) for text in OLD])
        wait_for(lambda: all(row["lag"] == 0 for row in data(owner.get(OPS))), 120)

        def building():
            entry = store.catalog.find(PROJECTIONS["messages"], State.BUILDING)
            return entry and store.catalog.checkpoint(entry).position > 0 and entry

        with owner.follow(channel) as stream:
            stream.ready()
            with traffic(channel, owner) as flowing:
                (gate := deployment.directory / "gate").touch()
                command = deployment.start("projections", "rebuild", "messages", program=gated)
                entry = wait_for(building)
                command.kill()
                gate.unlink()
                # The server's worker takes the same build over.
                wait_for(lambda: entry._replace(state=State.LIVE) in store.catalog.entries(), 60)
                run_section("docs/operations.md", "Rebuild after a migration", deployment)
            said = [*flowing.said, owner.say(channel, "last")]
            assert [frame.data for frame in stream.take(len(said))] == said


def test_a_killed_rebuild_goes_on_from_where_it_was_and_shows_its_progress(embedded, gated):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    server.stop()
    with embedded.store() as store:
        seed_messages(store, [(owner, channel, text) for text in OLD])
        (embedded.directory / "gate").touch()
        command = embedded.start("projections", "rebuild", "messages", program=gated)
        entry = wait_for(lambda: store.catalog.find(PROJECTIONS["messages"], State.BUILDING))
        wait_for(lambda: store.catalog.checkpoint(entry).position)
        command.kill()
        reached = store.catalog.checkpoint(entry).position
    with mock.patch.dict(os.environ, TTY_COMPATIBLE="1", TERM="xterm"):
        resumed = embedded.run("projections", "rebuild", "messages")
    assert 0 < reached < len(OLD) and f"going on from position {reached}" in resumed.stdout
    assert re.search(r"100%.*\d:\d\d:\d\d", resumed.stderr)
    assert "no differing rows" in embedded.run("projections", "verify", "messages").stdout


def test_verify_prints_the_rows_that_differ_and_a_requested_rebuild_repairs_them(deployment):
    owner = deployment.serve().bootstrap()
    channel = owner.new_channel()
    message = owner.say(channel, "true")
    stored = partial(owner.history, channel)
    assert stored() == [message]
    for damage, sides in [
        ({"content": "false"}, [("false", "true")]),
        ({"id": "z"}, [(None, "true"), ("false", None)]),
    ]:
        deployment.tamper("messages", **damage)
        done = deployment.run("projections", "verify", check=False)
        rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        found = [
            tuple(r[side] and r[side]["content"] for side in ("live", "rebuilt")) for r in rows
        ]
        assert (done.returncode, found) == (1, sides)
        assert done.stderr.strip().endswith("rebuild messages")
    assert stored() != [message]
    assert refused(owner.new_user("owner").post(f"{OPS}/messages/rebuild")) == (403, "FORBIDDEN")
    assert "messages" in owner.post(f"{OPS}/nothing/rebuild").json()["error"]["message"]
    data(owner.post(f"{OPS}/messages/rebuild"), 202)
    wait_for(lambda: stored() == [message])
    query = {"organizationId": "instance", "resourceType": "projection", "order": "asc"}
    entries = wait_for(lambda: (e := data(owner.get("/api/audit-log", params=query)))[1:] and e)
    assert [e["action"] for e in entries] == [
        "projection.rebuild_requested",
        "projection.rebuild_started",
    ]


def test_status_shows_a_frozen_worker_and_a_dead_one_is_replaced(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel, (worker,) = owner.new_channel(), server.children()
    wait_for(lambda: {row["lag"] for row in embedded.status()} == {0})
    embedded.freeze(worker)
    head = position(owner.try_say(channel, "unprojected"))
    assert {"name": "messages", "version": 2, "position": head - 1, "head": head} | {
        "lag": 1,
        "state": "live",
        "error": None,
        "haltedAt": None,
        "build": mock.ANY,
    } in embedded.status()
    assert "lag" in embedded.run("projections", "status").stdout
    behind = owner.get(channel.messages)
    assert (refused(behind), behind.headers["retry-after"]) == ((503, "PROJECTION_BEHIND"), "1")
    worker.kill()
    wait_for(lambda: is_gone(worker) and owner.get(channel.messages).is_success)
    assert [message["content"] for message in owner.history(channel)] == ["unprojected"]


def test_deleted_read_models_come_back(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    message = owner.say(channel, "kept")
    server.stop()
    shutil.rmtree(embedded.data_dir / "read-models")
    assert owner.on(embedded.serve()).history(channel) == [message]


def test_an_unknown_name_lists_the_known_ones(embedded):
    for arguments in ("rebuild", "rebuild x", "verify x", "retry x", "skip x 1"):
        line = embedded.refusal("projections", *arguments.split())
        assert all(name in line for name in PROJECTIONS)


def test_a_damaged_read_model_shows_and_is_built_again(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    message = owner.say(channel, "kept")
    server.stop()
    for file in embedded.data_dir.glob("read-models/messages*.db*"):
        file.write_text("junk " * 1000)
    (row,) = [row for row in embedded.status() if row["name"] == "messages"]
    assert (row["state"], "not a database" in row["error"]) == ("missing", True)
    server = embedded.serve()
    server.wait_until_ready()
    assert owner.on(server).history(channel) == [message]
