"""Read models are disposable, and rebuilding one is invisible to clients."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from projections.registry import PROJECTIONS
from tests.harness.deployment import is_gone
from tests.harness.load import post_all
from tests.harness.people import data, position, refused
from tests.harness.waiting import wait_for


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


def test_rebuilding_under_load_fails_no_read_and_repeats_no_frame(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    post_all(server, owner, channel, map(str, range(5000)), connections=64)
    done = threading.Event()

    def write_and_read():
        said = []
        while not done.is_set():
            said.append(owner.say(channel, "during"))
            listed = owner.get(channel.messages, params={"limit": 1})
            assert data(listed, 200)[0]["id"] == said[-1]["id"]
            assert listed.json()["meta"]["total"] == 5000 + len(said)
        return said

    with owner.follow(channel) as stream, ThreadPoolExecutor() as pool:
        stream.ready()
        load = pool.submit(write_and_read)
        try:
            for _ in range(2):
                deployment.run("projections", "rebuild", "--all")
        finally:
            done.set()
        said = [*load.result(), owner.say(channel, "last")]
        assert [frame.data for frame in stream.take(len(said))] == said


def test_status_shows_a_frozen_worker_and_a_dead_one_is_replaced(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel, (worker,) = owner.new_channel(), server.children()
    wait_for(lambda: {row["lag"] for row in embedded.status()} == {0})
    worker.suspend()
    head = position(owner.try_say(channel, "unprojected"))
    assert {"name": "messages", "version": 1, "position": head - 1, "head": head} | {
        "lag": 1,
        "state": "live",
        "error": None,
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
    for arguments in (["mesages"], []):
        line = embedded.refusal("projections", "rebuild", *arguments)
        assert all(name in line for name in PROJECTIONS)
