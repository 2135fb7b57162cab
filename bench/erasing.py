"""The time that erasing one message takes, and the bytes that it writes, at ten times the data."""

import statistics
import time
from contextlib import ExitStack
from pathlib import Path

from bench.rig import at_most, wait_until_caught_up
from bench.searching import SIZES, Grown, compare
from commands.chat.message import MessagePosted
from tests.harness.people import data
from tests.harness.waiting import wait_for

ERASURES = 5


class Erasing:
    def __init__(self, grown, size):
        self.grown, store = grown, grown.store
        rows = store.recorder.at(range(1000, size, size // 50))
        self.ids = [
            row.aggregate.partition(":")[2]
            for row in rows
            if (row.name, row.organization) == (MessagePosted.TOPIC, grown.owner.organization)
        ]
        self.erase()  # The first also flushes what the seeding left in each WAL.

    def erase(self):
        path = f"/api/messages/{self.ids.pop(len(self.ids) // 3)}/erase"
        wait_for(lambda: data(self.grown.owner.post(path))["status"] == "completed", 600)

    def milliseconds(self):
        def once():
            began = time.perf_counter()
            self.erase()
            return (time.perf_counter() - began) * 1000

        return statistics.median(once() for _ in range(ERASURES))

    def kilobytes(self):
        if self.grown.deployment.postgres:
            # The first change to a page after a checkpoint logs all of it. Both sizes must pay
            # that.
            with self.grown.store.database.connect() as connection:
                connection.exec_driver_sql("CHECKPOINT")
        before = self._bytes_written()
        for _ in range(ERASURES):
            self.erase()
        wait_until_caught_up(self.grown.store)
        return (self._bytes_written() - before) / ERASURES / 1000

    def _bytes_written(self):
        """On PostgreSQL this is its WAL. On SQLite it is all that the server's processes write."""
        if self.grown.deployment.postgres:
            sql = "SELECT (pg_current_wal_insert_lsn() - '0/0')::int8"
            return self.grown.store.database.rows(sql)[0][0]
        server = self.grown.server
        counters = (Path(f"/proc/{one.pid}/io").read_text() for one in (server, *server.children()))
        return sum(int(text.split("wchar:")[1].split()[0]) for text in counters)


def measure(grown):
    both = [Erasing(*pair) for pair in zip(grown, SIZES, strict=True)]
    compare("erasing a message", Erasing.milliseconds, *both, at_most(3))
    compare("bytes that it writes", Erasing.kilobytes, *both, at_most(3), unit=" kB")


def run(engine, chat):
    with ExitStack() as stack:
        measure([Grown(stack, engine, chat, size) for size in SIZES])
