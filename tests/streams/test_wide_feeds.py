"""A feed of many channels reads only its own events, and holds little for each channel."""

import asyncio
import random
import threading
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import orjson
import pytest

from api.streams.members import BUCKETS, Members
from infra.ids import new_id
from infra.log.replay import Selection, positions_of
from infra.log.row import Row
from projections.frames.feeds.feed import Feed, Interest
from projections.frames.feeds.wide_replay import MAX_FOUND, Scan
from projections.frames.notices import ORGANIZATION_WIDE, RENDERERS
from tests.harness.feeds import Socket, follow_everything
from tests.harness.governance import new_bot
from tests.harness.model import Say
from tests.harness.people import position

READ_BY_POSTGRESQL = """
    SELECT sum(pg_stat_get_xact_tuples_fetched(oid) + pg_stat_get_xact_tuples_returned(oid))
    FROM pg_class WHERE relname LIKE 'events%%'
"""


def work_of(database, monkeypatch, call):
    """What the call returns, and the tuples that PostgreSQL read or the steps that SQLite took."""
    fetch, work = database.fetch, []

    def counting_fetch(connection, sql, values):
        if database.engine.name == "postgresql":
            ((before,),) = fetch(connection, READ_BY_POSTGRESQL, ())
            rows = fetch(connection, sql, values)
            work.append(fetch(connection, READ_BY_POSTGRESQL, ())[0][0] - before)
            return rows
        driver = connection.connection.driver_connection
        driver.set_progress_handler(lambda: work.append(1), 1)
        try:
            return fetch(connection, sql, values)
        finally:
            driver.set_progress_handler(None, 0)

    with monkeypatch.context() as patch:
        patch.setattr(database, "fetch", counting_fetch)
        return call(), int(sum(work))


def test_finding_events_costs_the_same_past_ten_times_as_many_others(store, monkeypatch):
    def row(audience, name="posted", subject=None, thread=None, organization="ours"):
        scope = (organization, audience, subject, thread)
        return Row(0, new_id(), True, new_id(), 1, name, 1, *scope, None, "{}", "{}")

    def work_past(count):
        hidden = [
            make()
            for make in (
                lambda: row("channel:hidden", thread="a"),
                lambda: row("user:other", subject="other"),
                lambda: row("organization:ours", "not framed"),
                lambda: row("organization:theirs", "renamed", organization="theirs"),
            )
            for _ in range(count // 4)
        ]
        own = [row("channel:b", thread="b"), row("user:me", subject="me"), row("", "renamed")]
        after = store.recorder.append(hidden + own, [])
        if store.database.engine.name == "postgresql":
            with store.database.connect() as connection:
                connection.exec_driver_sql("ANALYZE events")
        selection = Selection(["channel:a", "channel:b"], "me", "ours", ["renamed"])
        span = (after, after + count + 3, MAX_FOUND)
        found, work = work_of(
            store.database, monkeypatch, lambda: positions_of(store.database, selection, *span)
        )
        assert sorted(found) == [after + count + n for n in (1, 2, 3)]
        return work

    few = work_past(200)
    assert 0 < work_past(2000) <= 1.5 * few


@pytest.mark.parametrize("order", [1, -1])
def test_a_search_gives_each_position_once_however_they_are_spread(order):
    choose, fence = random.Random(1), 10**15
    audiences = [
        sorted(choose.sample(range(1, 60_000), 200)),
        list(range(20_000, 45_000)),
        list(range(44_000, 46_000)),
        list(range(fence, fence + 3 * MAX_FOUND, 2)),
    ][::order]
    wanted, upto, read = sorted(set().union(*audiences)), fence + 10**6, []

    async def find(after, upto, limit):
        found = [at for its in audiences for at in its if after < at <= upto][:limit]
        read.extend(found)
        return found

    async def everything():
        scan, after, given = Scan(), 0, []
        while after < upto:
            page, reached = await scan.after(find, after, upto, 500)
            assert reached in (*page, upto)
            # A page may be cut short after it is read.
            after = choose.choice([reached, *page[-200:][:1]])
            given += [at for at in page if at <= after]
        return given

    assert asyncio.run(everything()) == wanted
    assert len(read) < 5 * len(wanted)


def test_a_replay_can_find_every_event_that_becomes_a_frame():
    samples = Path(__file__).parents[1] / "log" / "samples.jsonl"
    rows = [Row(**orjson.loads(line)) for line in samples.read_bytes().splitlines()]
    rendered = [r for r in rows if r.name in RENDERERS and not r.audience.startswith("session:")]
    by_name = [row for row in rendered if not row.audience.startswith(("channel:", "user:"))]
    assert {(row.name, row.thread) for row in by_name} == {(n, None) for n in ORGANIZATION_WIDE}
    assert all(r.audience == f"user:{r.subject}" for r in rendered if r.audience[:5] == "user:")


def test_a_few_missed_events_show_nothing_hidden_to_someone_in_many_channels(owner, outsider):
    """So few events are read by position, without the index."""
    member = owner.new_user()
    own = [member.new_channel("private") for _ in range(48)]
    hidden, foreign = owner.new_channel("private"), outsider.new_channel()
    start = position(member.try_say(own[0], "before"))
    owner.mark(hidden, owner.say(hidden, "hidden"))
    outsider.say(foreign, "foreign")
    message = member.say(own[-1], "mine")
    with follow_everything(member, start) as stream:
        assert [frame.data for frame in stream.until("ready")[:-1]] == [message]


def test_a_public_channel_is_replayed_though_it_is_newer_than_the_last_replay(owner, member):
    for _ in range(2):
        start = position(owner.try_say(owner.new_channel("private"), "hidden"))
        message = owner.say(owner.new_channel(), "for all")
        with follow_everything(member, start) as stream:
            created, *_, posted, _ = stream.until("ready")
        assert (created.data["channelId"], posted.data) == (message["channelId"], message)


@pytest.mark.sqlite_only
def test_a_reply_in_a_private_channel_streams_to_its_members_alone(owner, member, model):
    gate, private = threading.Event(), owner.new_channel("private")
    bot = new_bot(owner, model, private, Say("first half|other half", gate=gate))
    elsewhere = member.new_channel("private")

    def feeds_of(person):
        socket = Socket(person).subscribe({"kind": "agent", "agentId": bot.id})
        return [stack.enter_context(one).ready() for one in (follow_everything(person), socket)]

    with ExitStack() as stack:
        inside, outside = feeds_of(owner), feeds_of(member)
        bot.ask(owner)
        for feed in inside:
            feed.until("stream.delta")
        late, outside = feeds_of(owner), outside + feeds_of(member)
        gate.set()
        for feed in late:
            texts = [frame.data.get("text", "") for frame in feed.until("stream.done")]
            assert "".join(texts) == "first half|other half"
        late[0].until("message.new")
        message = member.say(elsewhere, "mine")
        assert [next(feed).data for feed in outside[::2]] == [message] * 2
        for socket in outside[1::2]:
            socket.say({"type": "ping"})
            assert socket.hear() == {"type": "pong"}


@pytest.mark.parametrize("kind", ["organization", "agent"])
def test_a_feed_has_no_topic_for_each_channel(kind):
    def topics_in(count):
        membership = SimpleNamespace(channels=dict.fromkeys(map(str, range(count)), 0))
        caller = SimpleNamespace(id="me", organization="ours", membership=membership)
        return Feed(caller, Interest(kind, "ours")).topics

    assert topics_in(2000) == topics_in(0)


def test_members_are_found_exactly_and_take_a_few_bytes_each():
    channels = [new_id() for _ in range(BUCKETS // 2)]  # Many of these share a bucket.
    members, own = Members(), [set(channels[:2000]), set(channels[1000:3000])]
    tracemalloc.start()
    try:
        for subscriber in range(30):
            members.put(subscriber, own[subscriber % 2])
        assert tracemalloc.get_traced_memory()[0] < 30 * 2000 * 8
    finally:
        tracemalloc.stop()
    expected = {subscriber: own[subscriber % 2] for subscriber in range(30)}
    for subscriber, its in (
        (3, ()),
        (4, own[1]),
        (8, ()),
        (30, own[0]),
        (31, own[1]),
        (32, own[0]),
    ):
        members.put(subscriber, its)
        expected[subscriber] = its
    for channel in channels:
        assert sorted(members.of(channel)) == [s for s, its in expected.items() if channel in its]
