"""Webhooks through outages, kills, rebuilds, restores and a move to the other engine."""

import json
import os
import re
import sys
from pathlib import Path
from subprocess import PIPE, Popen

import psutil
import pytest

from tests.harness.deployment import is_gone
from tests.harness.feeds import follow_entries
from tests.harness.load import post_all
from tests.harness.people import data, position
from tests.harness.receiver import Receiver
from tests.harness.seeding import seed_messages
from tests.harness.services import free_port
from tests.harness.waiting import wait_for

EVENTS = 10_000


@pytest.fixture
def receiver():
    with Receiver() as own:
        yield own


def test_an_outage_of_the_receiver_and_two_kills_of_the_worker(deployment, receiver):
    def kill_the_worker():
        """The server starts another."""
        (worker,) = wait_for(server.children)
        worker.kill()
        wait_for(lambda: is_gone(worker))

    server = deployment.serve(run_lease=1)
    owner = server.bootstrap()
    channel, texts = owner.new_channel(), [str(number) for number in range(EVENTS)]
    receiver.subscribe(owner, batchSize=100)
    with deployment.store() as store:
        seed_messages(store, ((owner, channel, text) for text in texts))
    receiver.shown_once(lambda view: view["failures"])

    # The first kill comes while the receiver is down, and the second in the middle of a request.
    kill_the_worker()
    receiver.allowed = 30
    receiver.start()
    wait_for(lambda: len(receiver.deliveries) > 30, 90)
    kill_the_worker()
    receiver.allowed = EVENTS
    receiver.shown_once(lambda view: view["lag"] == 0)

    assert receiver.texts == texts
    assert receiver.deliveries[31] == receiver.deliveries[30]
    assert len(receiver.deliveries) == len({one.id for one in receiver.deliveries}) + 1


def test_a_frozen_worker_loses_its_webhook_to_another(cluster, receiver):
    server, first = cluster.serve("--api-only"), cluster.start("worker", run_lease=1)
    server.wait_until_ready()
    owner = server.bootstrap()
    channel = owner.new_channel()
    receiver.subscribe(owner).start()
    sent = position(owner.try_say(channel, "one"))
    receiver.shown_once(lambda view: view["position"] >= sent)

    cluster.start("worker")  # With a short lease, a busy machine could lose it the webhook too.
    cluster.freeze(frozen := psutil.Process(first.pid))
    owner.say(channel, "two")
    wait_for(lambda: "two" in receiver.texts)
    frozen.resume()
    post_all(server, owner, channel, later := [str(number) for number in range(200)], 1)
    receiver.shown_once(lambda view: view["lag"] == 0)

    assert receiver.texts == ["one", "two", *later] and len(receiver.deliveries) == 202


def test_a_rebuild_sends_nothing_again_and_a_restore_pauses(embedded, receiver):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    receiver.subscribe(owner).start()
    owner.say(channel, "one")
    embedded.run("projections", "rebuild", "governance", "messages")
    kept = position(owner.try_say(channel, "two"))
    receiver.shown_once(lambda view: view["position"] >= kept)
    embedded.run("backup", backup := embedded.directory / "backup")
    lost = position(owner.try_say(channel, "lost"))
    wait_for(lambda: "lost" in receiver.texts)
    server.stop()

    restored = {"data_dir": embedded.directory / "restored"}
    key = embedded.run("key", "show").stdout.strip()
    embedded.run("restore", backup, secret_key=key, **restored)
    (server := embedded.serve(secret_key=key, **restored)).wait_until_ready()
    owner = server.stranger().sign_in(owner.email)
    owner.say(channel, "three")
    assert data(owner.get(receiver.path))["pausedBecause"] == "restored"
    assert data(owner.post(f"{receiver.path}/resume"))["status"] == "active"
    wait_for(lambda: "three" in receiver.texts)

    assert len(receiver.deliveries) == 5 and receiver.texts == ["one", "two", "lost", "three"]
    reset = receiver.events[3]
    assert reset["type"] == "reset" and kept <= reset["data"]["lastPosition"] < lost
    # The revision log's stream also goes on from the restore, and not from the log's end.
    since = owner.everything("/api/audit-log", after=lost)
    with follow_entries(owner, lost) as stream:
        first, *entries, _ = stream.until("ready")
    assert first[:2] == (reset["position"], "reset") and [one.data for one in entries] == since


def test_a_webhook_keeps_its_position_and_secret_in_a_move(embedded, cluster, receiver):
    server = embedded.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    receiver.subscribe(owner).start()
    sent = position(owner.try_say(channel, "before"))
    receiver.shown_once(lambda view: view["position"] >= sent)
    server.stop()

    embedded.run("log", "export", export := embedded.directory / "log.jsonl")
    cluster.settings["secret_key"] = embedded.run("key", "show").stdout.strip()
    cluster.run("log", "import", export)
    (server := cluster.serve()).wait_until_ready()
    owner = server.stranger().sign_in(owner.email)
    data(owner.post(f"{receiver.path}/resume"))
    owner.say(channel, "after")

    wait_for(lambda: "after" in receiver.texts)
    types = [one.payload["type"] for one in receiver.deliveries]
    assert types == ["message.new", "reset", "message.new"]


def test_the_manuals_receiver(embedded):
    text, port = Path("docs/webhooks.md").read_text(), free_port()
    (program,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    wanted = json.loads(re.search(r"-d '(.*)'", text)[1].replace("8080", str(port)))
    owner = embedded.serve().bootstrap()
    secret = data(owner.post("/api/webhooks", json=wanted))["secret"]
    at = position(owner.try_say(owner.new_channel(), "hello"))

    environment = os.environ | {"WEBHOOK_SECRET": secret, "PORT": str(port)}
    with Popen([sys.executable, "-c", program], env=environment, stdout=PIPE) as running:
        try:
            assert running.stdout.readline().decode() == f"{at} message.new hello\n"
        finally:
            running.kill()
