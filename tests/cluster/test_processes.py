"""Starting, stopping, freezing and killing a cluster's processes."""

import re
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from infra.database.base import StoreUnavailable
from infra.readmodels.build import State
from infra.readmodels.checkpoint import CHECKPOINT
from projections.registry import PROJECTIONS
from tests.harness.deployment import is_gone, led_by
from tests.harness.forks import FOLDER_VARIABLE
from tests.harness.load import post_all
from tests.harness.people import Person, data
from tests.harness.releases import ROOT
from tests.harness.services import accepts, free_port
from tests.harness.waiting import wait_for


def test_concurrent_first_starts_are_safe(deployment):
    starts = [deployment.start("migrate") for _ in range(4)]
    assert [start.popen.wait(60) for start in starts] == [0] * 4, [s.output for s in starts]
    rows = [(row["name"], row["state"]) for row in deployment.status()]
    assert rows == [(name, "live") for name in sorted(PROJECTIONS)]


def test_cluster_options_are_refused_when_embedded(embedded):
    for options in (["--api-only"], ["--processes", 2]):
        assert "need a cluster" in embedded.refusal("serve", *options)


def test_a_node_is_not_ready_until_its_read_models_exist(cluster):
    node = cluster.serve("--api-only")
    answer = node.stranger().get("/readyz")
    assert (answer.status_code, node.children()) == (503, [])
    assert {"name": "projection:messages", "ready": False} in answer.json()["checks"]
    assert {row["state"] for row in cluster.status()} == {"missing"}
    cluster.start("worker")
    node.wait_until_ready()


def test_the_command_line_loads_without_the_metrics_library(processes):
    """Otherwise the first process keeps its counts in memory, where no scrape finds them."""
    script = "import sys, api.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "api.cli.serve" in imported and "prometheus_client" not in imported


def test_several_processes_share_a_port_their_metrics_and_their_end(cluster):
    server = cluster.serve("--processes", 3)
    wait_for(lambda: server.output.count('"event": "serving"') == 3)
    owner = server.bootstrap()
    channel = owner.new_channel()
    sibling = next(child for child in server.children() if "--inherited" in child.cmdline())
    sibling.kill()
    wait_for(lambda: server.output.count('"event": "serving"') == 4)
    children, parent = server.children(), psutil.Process(server.pid)
    with ExitStack() as stack:
        streams = [stack.enter_context(owner.follow(channel)).ready() for _ in range(10)]
        parent.suspend()  # So that these are surely taken by its siblings.
        streams += [
            stack.enter_context(owner.on(server).follow(channel)).ready() for _ in range(10)
        ]
        parent.resume()
        post_all(server, owner, channel, map(str, range(100)))
        assert [stream.take(100) for stream in streams] == [owner.replay(channel)] * 20
        wait_for(lambda: server.metric("threadlog_open_streams") == 20)
        route = "/api/threads/{threadId}/messages"
        assert server.metric("threadlog_request_seconds_count", route=route, status="201") == 100
        assert server.stop() == 0
        assert [next(stream).data for stream in streams] == [{"reason": "shutdown"}] * 20
    assert len(children) == 3
    wait_for(lambda: all(map(is_gone, children)))


def test_a_frozen_leader_is_replaced_and_nothing_is_applied_twice(cluster):
    first = cluster.start("worker")
    node = cluster.serve("--api-only")
    owner = node.bootstrap()
    channel, frozen = owner.new_channel(), psutil.Process(first.pid)

    def contents():
        for number in range(1000):
            if number == 500:
                frozen.suspend()
            yield str(number)

    post_all(node, owner, channel, contents())
    assert node.metric("threadlog_projection_lag_events", name="messages") >= 400
    second = cluster.start("worker")
    wait_for(lambda: owner.get(channel.messages).is_success, what="the other worker to take over")
    wait_for(lambda: second.output.count('"leading"') == len(PROJECTIONS))
    frozen.resume()
    post_all(node, owner, channel, map(str, range(200)))
    wait_for(lambda: "projection paused" in first.output)
    assert (
        owner.get(channel.messages).json()["meta"]["total"] == len(owner.history(channel)) == 1200
    )
    cluster.run("projections", "verify")
    assert first.stop() == second.stop() == 0


def test_workers_share_the_read_models_out_while_people_post_and_read(cluster):
    workers, node = [cluster.start("worker")], cluster.serve("--api-only")
    owner = node.bootstrap()
    channel = owner.new_channel()

    def are_shared_out():
        posted = owner.say(channel, "meanwhile")
        assert data(owner.get(channel.messages))[0]["id"] == posted["id"]
        shares = [led_by(worker) for worker in workers]
        sizes = sorted(map(len, shares))
        is_whole = sorted(name for share in shares for name in share) == sorted(PROJECTIONS)
        each_folds_posts = all(one & {"audit", "channels", "messages", "search"} for one in shares)
        return is_whole and sizes[-1] - sizes[0] <= 1 and each_folds_posts

    wait_for(are_shared_out)
    workers += [cluster.start("worker") for _ in range(2)]
    wait_for(are_shared_out, 60)
    assert workers.pop(0).stop() == 0
    wait_for(are_shared_out, 60)
    cluster.run("projections", "verify")


@pytest.mark.parametrize("frozen_in", ["a transaction", "a COPY"])
def test_a_leader_frozen_amid_a_write_is_ousted_and_its_write_refused(cluster, frozen_in):
    projection = PROJECTIONS["messages"]
    with (
        cluster.store() as store,
        closing(store.catalog.open(store.catalog.begin(projection))) as build,
    ):

        def another_leads():
            with build.lead() as successor:
                return successor is not None

        def freeze():
            assert not another_leads()
            wait_for(another_leads, what="a takeover")
            yield ("thread", 1)

        with pytest.raises(StoreUnavailable), build.lead() as connection:
            build.create_tables(connection, projection)
            with build.database.transaction(connection):
                connection.execute(CHECKPOINT.update().values(position=99))
                rows = freeze() if frozen_in == "a COPY" else list(freeze())
                build.insert_many(connection, projection.tables.tables["totals"], rows)
        assert build.checkpoint().position == 0


def test_the_throwaway_cluster(postgres, redis, monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE)  # Forks would not be its children.
    ports = [free_port(), free_port()]
    command = [sys.executable, "-m", "examples.cluster", "--ports", *map(str, ports)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += (line := process.stdout.readline())
                assert line, printed
            family = psutil.Process(process.pid).children()
            first, second = (Person(f"http://127.0.0.1:{port}") for port in ports)
            first.bootstrap(re.search(r'"bootstrapToken":"(\w+)"', printed)[1])
            assert second.sign_in(first.email).get("/api/channels").is_success
        finally:
            process.terminate()
    assert (process.returncode, len(family)) == (0, 6)
    assert all(map(is_gone, family)) and not any(map(accepts, ports))


def test_a_swap_goes_past_a_leader_that_is_frozen_in_its_transaction(cluster):
    cluster.run("migrate")
    owner = cluster.serve("--api-only").bootstrap()
    channel, projection = owner.new_channel(), PROJECTIONS["messages"]
    assert owner.get(channel.messages, headers={"X-Consistency": "eventual"}).is_success
    with cluster.store() as store, suppress(StoreUnavailable):
        live = store.catalog.open(store.catalog.find(projection, State.LIVE))
        with live.lead() as connection, live.database.transaction(connection):
            connection.execute(CHECKPOINT.update().values(position=0))
            cluster.run("projections", "rebuild", "messages")
            cluster.start("worker")
            wait_for(lambda: owner.get(channel.messages).is_success)
            wait_for(lambda: len(store.catalog.entries()) == len(PROJECTIONS))
