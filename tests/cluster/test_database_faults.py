"""PostgreSQL and Redis go away, come back, and come back with less than they had."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.harness.auditing import fences
from tests.harness.deployment import Deployment
from tests.harness.load import posts, send_all
from tests.harness.people import data, position, refused
from tests.harness.proxy import Proxy
from tests.harness.services import Postgres, Redis
from tests.harness.waiting import wait_for


@pytest.fixture
def fragile(tmp_path, processes):
    """A cluster whose services are the test's own to break."""
    with Postgres() as postgres, Redis() as redis, Deployment(tmp_path, postgres, redis) as own:
        own.redis = redis
        yield own


def test_a_connection_that_is_lost_on_its_way_back_to_the_pool_logs_no_error(cluster, caplog):
    with cluster.store() as store:
        with store.database.connect() as connection:
            driver = connection.connection.driver_connection
            driver.execute("BEGIN")
            cluster.postgres.execute(
                f"SELECT pg_terminate_backend({driver.info.backend_pid}, 9000)"
            )
        assert store.database.rows("SELECT 1") == [(1,)]
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_postgresql_is_killed_under_load(fragile):
    node = fragile.serve()
    owner, children = node.bootstrap(), node.children()
    channel, killed = owner.new_channel(), threading.Event()

    def contents():
        for number in range(1000):
            if number == 300:
                fragile.postgres.kill()
                killed.set()
            yield str(number)

    with owner.follow(channel) as stream, ThreadPoolExecutor() as pool:
        stream.ready()
        sending = pool.submit(send_all, node.port, posts(owner, channel, contents()))
        assert killed.wait(60)
        down = wait_for(lambda: (a := owner.get("/health")).status_code == 503 and a)
        assert down.json() == {"status": "unavailable"}
        assert refused(owner.get(channel.messages)) == (503, "STORE_UNAVAILABLE")
        assert node.metric("threadlog_store_up") == 0
        fragile.postgres.start()
        answers = sending.result()
        wait_for(lambda: owner.get(channel.messages).is_success)
        owner.say(channel, "recovered")
        listed = owner.history(channel)
        assert [frame.data for frame in stream.take(len(listed))] == listed
    assert {answer.status for answer in answers} <= {201, 503}
    stored = [message["content"] for message in listed]
    assert len(stored) == len(set(stored))
    for number, answer in enumerate(answers):
        if b"OUTCOME_UNKNOWN" not in answer.body:
            assert (str(number) in stored) == (answer.status == 201)
    assert node.children() == children
    assert "fenced" not in node.output


def test_an_event_arrives_after_the_listening_connection_is_dropped(cluster, postgres):
    writer, reader = cluster.serve(), cluster.serve("--api-only")
    owner = writer.bootstrap()
    channel = owner.new_channel()
    listeners = f"FROM pg_stat_activity WHERE datname = '{cluster.database}' AND query ^@ 'LISTEN'"
    with owner.on(reader).follow(channel) as stream:
        stream.ready()
        assert len(postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) {listeners}")) == 3
        assert owner.say(channel, "once") == next(stream).data
    wait_for(lambda: postgres.execute(f"SELECT count(*) {listeners}") == [(3,)])


def test_connections_are_bounded_under_load(cluster, postgres):
    node = cluster.serve(
        "--api-only", database_url=f"{postgres.url(cluster.database)}?application_name=n"
    )
    cluster.start("worker")
    owner = node.bootstrap()
    channel = owner.new_channel()
    node.wait_until_ready()
    with ThreadPoolExecutor(40) as pool:
        pool.submit(send_all, node.port, posts(owner, channel, ["x"] * 1000), 64)
        assert all(
            a.is_success for a in pool.map(owner.get, [channel.messages, "/api/audit-log"] * 100)
        )
    ours = f"datname = '{cluster.database}' AND application_name = 'n'"
    assert 3 < postgres.execute(f"SELECT count(*) FROM pg_stat_activity WHERE {ours}")[0][0] <= 12


def test_a_rebuild_that_is_owed_outlives_an_emptied_redis(fragile):
    node = fragile.serve()
    owner = node.bootstrap()
    channel = owner.new_channel()
    message = owner.say(channel, "true")
    owner.history(channel)  # This waits for the row.
    fragile.tamper("messages", content="false")
    fragile.redis.kill()
    data(owner.post("/api/ops/projections/messages/rebuild"), 202)
    wait_for(lambda: node.metric("threadlog_job_age_seconds") > 1)
    assert owner.history(channel) != [message]
    fragile.redis.start()
    wait_for(lambda: owner.history(channel) == [message])
    wait_for(lambda: node.metric("threadlog_job_age_seconds") == 0)


@pytest.mark.parametrize("how", ["files put back under a running node", "a standby is promoted"])
def test_a_log_that_lost_its_end_is_fenced_by_itself(fragile, how):
    postgres, node = fragile.postgres, fragile.serve()
    owner = node.bootstrap()
    member = owner.new_user()
    channel = owner.new_channel("private")
    kept = owner.try_say(channel, "kept")
    copy = fragile.directory / "copy"
    postgres.stop()
    subprocess.run(["cp", "-a", postgres.directory, copy], check=True)
    postgres.start()
    data(owner.refresh().post(f"{channel.path}/members", json={"userId": member.id}))
    lost = position(member.try_say(channel, "lost"))
    stream = owner.follow(channel).ready()

    if promoted := "promoted" in how:
        node.stop()
        (copy / "standby.signal").touch()
    postgres.stop()
    shutil.rmtree(postgres.directory)
    subprocess.run(["cp", "-a", copy, postgres.directory], check=True)
    postgres.start()
    if promoted:
        assert postgres.execute("SELECT pg_promote()") == [(True,)]
        node = fragile.serve()
        owner, member = owner.on(node), member.on(node)

    # No login ends, but the node forgets the membership that the log no longer has.
    assert refused(member.try_say(channel, "no longer a member")) == (404, "NOT_FOUND")
    assert promoted or next(stream).event == "reset"
    after = owner.refresh().try_say(channel, "after")
    assert position(after) > 10**15
    assert promoted or next(stream).data["content"] == "after"
    wait_for(lambda: owner.get(channel.messages).is_success)
    assert [message["content"] for message in owner.history(channel)] == ["kept", "after"]
    assert [frame.event for frame in owner.replay(channel, lost)] == ["reset"]
    assert [frame.data["content"] for frame in owner.replay(channel, position(kept))] == ["after"]
    (fence,) = fences(owner)
    assert (fence["metadata"]["lastPosition"], fence["metadata"]["cause"]) == (
        position(kept),
        "automatic",
    )
    wait_for(lambda: not any(row["lag"] for row in fragile.status()), what="every read model")


def test_a_replay_that_waited_while_the_log_was_fenced_is_reset(cluster, postgres):
    with Proxy(postgres.port) as proxy, cluster.store() as store:
        url = postgres.url(cluster.database, through=proxy)
        node = cluster.serve("--api-only", database_url=url)
        owner = node.bootstrap()
        channel = owner.new_channel()
        lost, _ = (position(owner.try_say(channel, "lost")) for _ in range(2))
        with proxy.holding(b"WHERE thread = ", reply=True) as is_held:
            reading = owner.follow(channel, lost)
            wait_for(is_held)
            waiting = owner.follow(channel, lost)
            wait_for(lambda: node.metric("threadlog_open_streams") == 2)
            with store.database.transaction() as connection:
                connection.exec_driver_sql(f"DELETE FROM events WHERE position >= {lost}")
            wait_for(lambda: "fenced" in node.output)
            with owner.follow(channel) as live:
                live.ready()
                assert owner.say(channel, "after") == next(live).data
        with reading, waiting:
            news = (f for f in waiting if f.event == "reset" or f.data.get("content") == "after")
            assert next(news).event == "reset"


def test_sigterm_works_while_postgresql_is_frozen(fragile):
    worker, node = fragile.start("worker"), fragile.serve("--api-only")
    owner, postmaster = node.bootstrap(), psutil.Process(fragile.postgres.process.pid)
    postmaster.suspend()
    frozen = [postmaster, *postmaster.children()]
    try:
        for process in frozen:
            process.suspend()
        assert refused(owner.get("/api/auth/me")) == (503, "STORE_UNAVAILABLE")
        worker.popen.terminate()
        assert node.stop() == worker.stop() == 0
    finally:
        for process in frozen:
            process.resume()
