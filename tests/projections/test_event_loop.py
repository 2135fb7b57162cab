"""SQLite is read on the event loop only for as long as that holds up no one."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from infra.database import sqlite

COUNT_TO = (
    "WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < ?1)"
    " SELECT max(n) FROM up"
)


class Clock:
    """Each look at it takes a tenth of the time that a query may have on the event loop."""

    now, is_waiting, ru_inblock = 0.0, False, 0

    def thread_time(self):
        return 0.0 if self.is_waiting else self.now

    def monotonic(self):
        self.now += sqlite.LOOP_SECONDS / 10
        return self.now


@pytest.fixture
def reading(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "time", clock := Clock())
    monkeypatch.setattr(sqlite, "getrusage", lambda _: clock)
    database = sqlite.SqliteDatabase(tmp_path / "a.db", connections=1, durable=False)

    def takes_a_thread(rows):
        handed_over = []

        async def run(work, *arguments):
            handed_over.append(work)
            return await asyncio.to_thread(work, *arguments)

        assert asyncio.run(database.query(COUNT_TO, [rows], SimpleNamespace(run=run))) == [(rows,)]
        return bool(handed_over)

    with closing(database):
        database.create()
        yield SimpleNamespace(takes_a_thread=takes_a_thread, clock=clock)


def test_a_slow_query_moves_to_a_thread_and_for_a_while_so_do_others(reading):
    assert not reading.takes_a_thread(rows=25)
    began = reading.clock.now
    assert reading.takes_a_thread(rows=100_000)
    assert reading.clock.now - began < 2 * sqlite.LOOP_SECONDS
    assert reading.takes_a_thread(rows=25)
    reading.clock.now += 2 * sqlite.LOOP_SECONDS * sqlite.OFF_LOOP_FACTOR
    assert not reading.takes_a_thread(rows=25)


def test_after_a_query_that_waited_for_the_disk_others_take_a_thread(reading):
    reading.clock.is_waiting = True  # So far it has only been preempted.
    assert [reading.takes_a_thread(rows=25) for _ in range(2)] == [False, False]
    reading.clock.ru_inblock += 8
    assert [reading.takes_a_thread(rows=25) for _ in range(2)] == [False, True]
