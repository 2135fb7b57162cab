"""The log's mechanisms, in this process, on both real engines."""

import asyncio
import functools
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import orjson
import pytest
from eventsourcing.application import LocalNotificationLog

from infra.database.sqlite import SqliteDatabase
from infra.errors import Conflict
from infra.ids import new_id
from infra.log.cache import AggregateCache
from infra.log.codec import EventMetadata, UnknownEvent, decode
from infra.log.log import following
from infra.log.model import Aggregate, Event, private
from infra.log.recorder import StaleVersions
from infra.log.row import MAX_POSITION, Row, private_digest
from infra.log.unit import CommitThenRaise
from tests.harness.waiting import wait_for


class Jar(Aggregate, kind="test_jar"):
    beans = 0


class BeansAdded(Event[Jar], name="test.beans_added", version=2):
    beans: int
    note: str | None = private()

    @staticmethod
    def upcast_v1_v2(fields):
        fields["beans"] = fields.pop("dozens") * 12

    def apply(self, jar):
        jar.beans += self.beans


def with_log(test):
    """Run an async test, and give it a `Log` on the store."""

    @functools.wraps(test)
    def run(store, **fixtures):
        async def main():
            async with following(store.recorder, store.signals) as log, asyncio.timeout(60):
                await test(log, **fixtures)

        asyncio.run(main())

    names = ["store", *list(inspect.signature(test).parameters)[1:]]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    run.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    return run


async def add(unit, jar_id, beans=1, note=None):
    jar = await unit.find(Jar, jar_id) or Jar(jar_id, "tenant")
    return unit.record(jar, BeansAdded(beans=beans, note=note))


async def execute(log, decide):
    return await log.execute(
        decide, EventMetadata(new_id(), "127.0.0.1", "agent", "actor", "user", "login")
    )


def raw_row(jar_id, version, fields=None, name_version=2, command="c", last=True):
    body = orjson.dumps({"at": "2026-01-01T00:00:00.000Z", "fields": fields or {"beans": 1}})
    keys = ("tenant", "organization:tenant", None, None, None)
    identity = (f"test_jar:{jar_id}", version, "test.beans_added", name_version)
    return Row(0, command, last, *identity, *keys, body.decode(), "{}")


class Gate:
    """Holds up the first call of a recorder's method, before or after it does its work."""

    def __init__(self, recorder, name, *, after=False):
        self.reached, self.opened = threading.Event(), threading.Event()
        real = getattr(recorder, name)

        def gated(*arguments, **named):
            setattr(recorder, name, real)
            result = real(*arguments, **named) if after else None
            self.reached.set()
            assert self.opened.wait(30)
            return result if after else real(*arguments, **named)

        setattr(recorder, name, gated)

    async def holding(self):
        assert await asyncio.to_thread(self.reached.wait, 30)


@with_log
async def test_an_aggregate_is_created_with_no_load_and_only_once(log):
    async def create(unit, refuses=False):
        if earlier := await unit.find_before_creating(Jar, "a"):
            return "found", earlier.beans
        if refuses:
            raise Conflict("This would be the answer if there were no jar.")
        return "made", unit.record(Jar("a", "tenant"), BeansAdded(beans=3, note=None)).beans

    with mock.patch.object(log.recorder, "load", wraps=log.recorder.load) as load:
        assert await execute(log, create) == (("made", 3), 1)
    assert mock.call(Jar, "a") not in load.call_args_list
    for repeat in (create, functools.partial(create, refuses=True)):
        assert await execute(log, repeat) == (("found", 3), 0)
    assert len(log.recorder.between(0, MAX_POSITION)) == 1


@with_log
async def test_a_row_is_stamped_and_keeps_private_values_out_of_its_body(log):
    async def decide(unit):
        await add(unit, "a", 2, note="a secret\u2028note")
        await add(unit, "a", 3)

    assert await execute(log, decide) == (None, 2)
    first, second = log.recorder.between(0, MAX_POSITION)
    assert first.command_id == second.command_id
    assert [(r.position, r.version, bool(r.ends_command)) for r in (first, second)] == [
        (1, 1, False),
        (2, 2, True),
    ]
    assert (first.aggregate, first.organization, first.actor) == ("test_jar:a", "tenant", "actor")
    body, hidden = orjson.loads(first.body), orjson.loads(first.private)
    assert (body["fields"], body["login"]) == ({"beans": 2}, "login")
    assert {name: entry[2] for name, entry in hidden.items()} == {
        "note": "a secret\u2028note",
        "@address": "127.0.0.1",
        "@user_agent": "agent",
    }
    assert body["digests"] == {name: private_digest(*entry) for name, entry in hidden.items()}
    assert len({entry[1] for entry in hidden.values()}) == 3
    assert "secret" not in first.body
    assert decode(first._replace(private="{}")).note is None


@with_log
async def test_waiting_commands_share_a_commit(log):
    sizes, append = [], log.recorder.append
    log.recorder.append = lambda rows, *rest: sizes.append(len(rows)) or append(rows, *rest)

    async def create(unit):
        unit.record(Jar(new_id(), "tenant"), BeansAdded(beans=1, note=None))

    done = await asyncio.gather(*(execute(log, create) for _ in range(200)))
    assert sorted(position for _, position in done) == list(range(1, 201))
    assert sizes == [200]


@with_log
async def test_racing_commands_are_each_decided_on_the_state_that_they_follow(log):
    done = await asyncio.gather(*(execute(log, lambda unit: add(unit, "a")) for _ in range(30)))
    assert sorted(jar.beans for jar, _ in done) == list(range(1, 31))


@with_log
async def test_a_command_that_relied_on_a_changed_aggregate_is_decided_again_alone(log):
    async def needs_empty_jar(unit):
        if await unit.find(Jar, "guard"):
            raise Conflict("The guard is there.")
        await add(unit, "dependent")

    for name in ("guard", "dependent", "neighbour"):
        await log.aggregates.find(Jar, name)
    gate = Gate(log.recorder, "append")
    dependent = asyncio.create_task(execute(log, needs_empty_jar))
    neighbour = asyncio.create_task(execute(log, lambda unit: add(unit, "neighbour")))
    await gate.holding()
    log.recorder.append([raw_row("guard", 1)], [])
    gate.opened.set()
    with pytest.raises(Conflict):
        await dependent
    await neighbour
    written = [row.aggregate for row in log.recorder.between(0, MAX_POSITION)]
    assert written == ["test_jar:guard", "test_jar:neighbour"]


@with_log
async def test_a_refusal_writes_nothing_unless_it_is_on_record(log):
    async def refuse(unit, wrap):
        await add(unit, "a")
        raise wrap(Conflict("No."))

    with pytest.raises(Conflict):
        await execute(log, lambda unit: refuse(unit, lambda refusal: refusal))
    assert log.recorder.head() == 0
    with pytest.raises(Conflict):
        await execute(log, lambda unit: refuse(unit, CommitThenRaise))
    assert log.recorder.head() == 1


@with_log
async def test_the_barrier_shows_a_write_that_this_process_was_not_told_of(log, deployment):
    assert await log.aggregates.find(Jar, "a") is None
    with deployment.store() as other:
        for version in (1, 2, 3):
            other.recorder.append([raw_row("a", version)], [])
            await log.barrier()
            assert (await log.aggregates.find(Jar, "a")).beans == version


@with_log
async def test_an_event_that_lands_during_a_load_is_not_lost(log):
    log.recorder.append([raw_row("a", 1)], [])
    gate = Gate(log.recorder, "select_events", after=True)
    loading = asyncio.create_task(log.aggregates.find(Jar, "a"))
    await gate.holding()
    log.recorder.append([raw_row("a", 2)], [])
    await log.barrier()
    gate.opened.set()
    assert (await loading).beans == 2
    assert (await log.aggregates.find(Jar, "a")).beans == 2


@with_log
async def test_the_cache_is_bounded_and_reloads_what_it_dropped(log):
    cache = AggregateCache(log.recorder, log.tail, capacity=2000)
    log.recorder.append([raw_row(name, 1) for name in "abc"], [])
    first = await cache.find(Jar, "a")
    assert await cache.find(Jar, "a") is first
    for name in "bc":
        await cache.find(Jar, name)
    reloaded = await cache.find(Jar, "a")
    assert reloaded is not first
    assert reloaded.beans == 1


@pytest.mark.parametrize(("count", "length"), [(1, 45_000), (400, 100), (1, 500_000)])
@with_log
async def test_the_cache_counts_text_that_is_deep_inside_an_aggregate(log, count, length):
    def apply(_, jar):
        jar.inbox = tuple({"prompt": str(number).zfill(length)} for number in range(count))

    cache = AggregateCache(log.recorder, log.tail, capacity=100_000)
    log.recorder.append([raw_row(name, 1) for name in "abc"], [])
    with mock.patch.object(BeansAdded, "apply", apply):
        first, _, last = [await cache.find(Jar, name) for name in "abc"]
        assert await cache.find(Jar, "c") is last
        assert await cache.find(Jar, "a") is not first


@with_log
async def test_preloading_reads_only_long_or_unsound_aggregates_one_by_one(log):
    short = [str(number) for number in range(450)]
    rows = [raw_row(name, version) for name in short for version in (1, 2)]
    rows += [raw_row("long", version) for version in range(1, 71)]
    log.recorder.append([*rows, raw_row("newer", 1, name_version=3)], [])
    await log.barrier()
    with mock.patch.object(log.recorder, "load", wraps=log.recorder.load) as load:
        await log.aggregates.preload(Jar, [*short, "long", "newer", "absent"])
        assert {(await log.aggregates.find(Jar, name)).beans for name in short} == {2}
        assert (await log.aggregates.find(Jar, "long")).beans == 70
        assert await log.aggregates.find(Jar, "absent") is None
        assert sorted(call.args[1] for call in load.call_args_list) == ["absent", "long", "newer"]
    with pytest.raises(UnknownEvent):
        await log.aggregates.find(Jar, "newer")


@with_log
async def test_an_older_event_is_upcast_and_a_newer_one_is_never_misread(log):
    log.recorder.append([raw_row("a", 1, {"dozens": 2}, name_version=1)], [])
    assert (await log.aggregates.find(Jar, "a")).beans == 24
    unknown_name = raw_row("b", 1)._replace(name="test.beans_counted")
    log.recorder.append([raw_row("a", 2, name_version=3), unknown_name, raw_row("c", 1)], [])
    await log.barrier()
    for name in "ab":
        with pytest.raises(UnknownEvent):
            await log.aggregates.find(Jar, name)
    assert (await log.aggregates.find(Jar, "c")).beans == 1


@with_log
async def test_the_tail_gives_every_row_once_in_order_and_whole_commands(log, deployment):
    batches = []
    log.tail.listen(batches.append)

    def write(store, writer):
        for number, size in enumerate([1, 1500 if writer < 2 else 3, 1, 40, 2]):
            name = f"{writer}-{number}"
            rows = [raw_row(name, v, command=name, last=v == size) for v in range(1, size + 1)]
            store.recorder.append(rows, [(rows[0].aggregate, 0)])

    with deployment.store() as one, deployment.store() as two, ThreadPoolExecutor(16) as pool:
        writes = [pool.submit(write, (one, two)[writer % 2], writer) for writer in range(16)]
        while not all(done.done() for done in writes):
            await execute(log, lambda unit: add(unit, "local"))
        assert [done.result() for done in writes] == [None] * 16
    await log.barrier()
    seen = [row for batch in batches for row in batch]
    assert seen == log.recorder.between(0, MAX_POSITION)
    assert len(seen) > 3000
    assert all(batch[-1].ends_command for batch in batches)


def test_a_stale_append_writes_none_of_its_rows(store):
    store.recorder.append([raw_row("a", 1)], [("test_jar:a", 0)])
    with pytest.raises(StaleVersions) as stale:
        store.recorder.append([raw_row("b", 1)], [("test_jar:b", 0), ("test_jar:a", 0)])
    assert stale.value.versions == {("test_jar:a", 0)}
    assert store.recorder.head() == 1


def test_the_library_can_read_the_log(store):
    store.recorder.append([raw_row("a", version) for version in (1, 2, 3)], [])
    section = LocalNotificationLog(store.recorder).select(start=2, limit=5)
    assert [(item.id, item.topic) for item in section] == [(n, "test.beans_added") for n in (2, 3)]
    latest = store.recorder.select_events("test_jar:a", lte=2, desc=True, limit=1)
    assert [event.originator_version for event in latest] == [2]
    assert store.recorder.max_notification_id() == 3


def test_a_long_history_is_read_by_its_ends(store):
    store.recorder.append(
        [
            raw_row(n, v)
            for n, size in zip("abc", (9, 2, 1), strict=True)
            for v in range(1, size + 1)
        ],
        [],
    )
    for known, expected in {0: ["a1", "a8", "a9", "b1", "b2", "c1"], 1: ["a8", "a9", "b2"]}.items():
        rows = store.recorder.first_and_last_two([(f"test_jar:{name}", known) for name in "abc"])
        assert [f"{row.aggregate[-1]}{row.version}" for row in rows] == expected


def test_busy_threads_starve_no_other_of_a_connection():
    database, turns = SqliteDatabase(None, connections=1, durable=False), []

    def take_turns(name):
        for _ in range(20):
            with database.connect():
                wait_for(lambda: len(database._connection_slots._waiting) == 2 or len(turns) >= 57)
                turns.append(name)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(take_turns, "abc"))
    assert turns == turns[:3] * 20
