"""A streaming replica is promoted while the nodes and workers run, and people post."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness.deployment import Deployment
from tests.harness.load import posts, send_all
from tests.harness.people import data, position
from tests.harness.proxy import Proxy
from tests.harness.services import Postgres
from tests.harness.waiting import wait_for

CONNECTIONS = 8


class Pair:
    """The cluster reaches the primary through an address that a failover moves."""

    def __init__(self, stack, directory, redis):
        self.primary = primary = stack.enter_context(Postgres())
        self.cluster = Deployment(directory, primary, redis)
        self._address, self._link = (stack.enter_context(Proxy(primary.port)) for _ in range(2))
        self.replica = stack.enter_context(Postgres(replica_of=primary.url(through=self._link)))
        url = primary.url(self.cluster.database, through=self._address)
        stack.enter_context(self.cluster).settings["database_url"] = url
        self.nodes = self.cluster.start_cluster()

    def make_synchronous(self):
        self.primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.execute("SELECT pg_reload_conf()")
        state = "SELECT sync_state FROM pg_stat_replication"
        wait_for(lambda: self.primary.execute(state) == [("sync",)])

    def stop_replicating(self):
        ((written,),) = self.primary.execute("SELECT pg_current_wal_flush_lsn()::text")
        has_it = f"SELECT pg_last_wal_receive_lsn() >= '{written}'"
        wait_for(lambda: self.replica.execute(has_it) == [(True,)])
        self._link.__exit__()
        self._link.cut_all()
        wait_for(lambda: not self.primary.execute("SELECT 1 FROM pg_stat_replication"))

    def promote(self):
        assert self.replica.execute("SELECT pg_promote()") == [(True,)]
        self._address.target_port = self.replica.port

    def assert_is_whole(self, owner):
        assert data(wait_for(lambda: (a := owner.get("/api/audit-log/verify")).is_success and a))[
            "valid"
        ]
        self.cluster.run("projections", "verify", "--all")


@pytest.fixture
def pair(tmp_path, redis):
    with ExitStack() as stack:
        yield Pair(stack, tmp_path, redis)


def say_once_it_is_back(person, channel, text):
    return wait_for(lambda: (a := person.try_say(channel, text, key=text)).is_success and a, 60)


def test_a_synchronous_replica_loses_nothing_and_resets_no_one(pair):
    pair.make_synchronous()
    one, other = pair.nodes
    owner = one.bootstrap()
    channel, is_over, sent = owner.new_channel(), False, []

    def texts():
        while not is_over and len(sent) < 100_000:
            sent.append(str(len(sent)))
            yield sent[-1]

    with owner.on(other).follow(channel).ready() as stream, ThreadPoolExecutor() as pool:
        sending = pool.submit(send_all, one.port, posts(owner, channel, texts()), CONNECTIONS)
        seen = stream.take(300)
        pair.primary.kill()
        # A quick promotion may fail no post, so it waits until a later one has had its answer.
        enough = len(sent) + CONNECTIONS
        wait_for(lambda: len(sent) > enough, 60, "a post to be refused")
        pair.promote()
        say_once_it_is_back(owner, channel, "after")
        is_over = True
    answers = sending.result()
    assert {answer.status for answer in answers} == {201, 503}

    listed = [message["id"] for message in owner.history(channel)]
    assert {a.data["message"]["id"] for a in answers if a.status == 201} <= set(listed)
    resumed = owner.on(other).replay(channel, seen[-1].id)
    assert [frame.data["id"] for frame in seen + resumed] == listed
    pair.assert_is_whole(owner)


def test_an_asynchronous_replica_forgets_its_end_everywhere_and_says_so(pair):
    owner = pair.nodes[0].bootstrap()
    member, channel = owner.new_user(), owner.new_channel("private")
    kept = position(owner.try_say(channel, "kept"))
    pair.stop_replicating()
    data(owner.post(f"{channel.path}/members", json={"userId": member.id}))
    lost = position(owner.try_say(channel, "lost", key="lost"))
    for node in pair.nodes:
        assert [one["content"] for one in member.on(node).history(channel)] == ["kept", "lost"]

    pair.primary.kill()
    pair.promote()
    again = say_once_it_is_back(owner, channel, "lost")
    assert (again.status_code, position(again) > lost) == (201, True)
    for node in pair.nodes:
        there = owner.on(node)
        wait_for(lambda there=there: there.get(channel.messages).is_success)
        assert [one["id"] for one in there.history(channel)][1:] == [data(again)["message"]["id"]]
        assert [frame.event for frame in there.replay(channel, lost)] == ["reset"]
        assert [frame.data["content"] for frame in there.replay(channel, kept)] == ["lost"]
        assert member.on(node).get(channel.messages).status_code == 404
    pair.assert_is_whole(owner)
