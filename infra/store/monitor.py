"""The queries behind health checks, metrics and the status of read models."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from infra import clock
from infra.database.base import WAIT_SECONDS, Database, StoreUnavailable
from infra.log.codec import decode
from infra.log.history import HISTORY_ID, History
from infra.log.model import A
from infra.log.recorder import HEAD
from infra.log.row import COLUMNS, DAMAGE, INSTANCE, Row
from infra.proofs.tree import sealed_upto
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.catalog import Catalog
from infra.readmodels.projection import Projection
from infra.runtime.concurrency import FairSemaphore


class Space(NamedTuple):
    """The bytes that the log and the read models take. Uploaded files are too many to add up."""

    used: int
    disk_free: int | None = None
    disk_size: int | None = None


def space_in(directory: Path, *patterns: str) -> Space:
    """Measure an embedded store. No file is opened, since closing it would drop SQLite's locks."""
    used = 0
    try:
        for file in (file for pattern in patterns for file in directory.glob(pattern)):
            with suppress(FileNotFoundError):  # A retired build may be deleted meanwhile.
                used += file.stat().st_size
        disk = shutil.disk_usage(directory)
    except OSError as error:
        raise StoreUnavailable(str(error)) from None
    return Space(used, disk.free, disk.total)


def space_of(database: Database) -> Space:
    """Measure a PostgreSQL database, which takes no lock. Its server does not show its disk."""
    return Space(database.rows("SELECT pg_database_size(current_database())")[0][0])


class SealerLag(NamedTuple):
    events: int
    since: float | None
    """The Unix time of the oldest unsealed event, or None if there is none or it is damaged."""


class Monitor:
    """A read-only view of the store, on connections that no user's query can take.

    Methods block.
    """

    def __init__(
        self, reserved: Database, open_build: Callable[[Entry], Build], space: Callable[[], Space]
    ) -> None:
        self._database, self.space = reserved, space
        self._catalog = Catalog(reserved, open_build)
        self._one_at_a_time = FairSemaphore(1)

    def head(self) -> int:
        self._database.check_files()
        return int(self._database.rows(HEAD)[0][0])

    def history(self) -> History:
        history = History(HISTORY_ID, INSTANCE)
        sql = f"SELECT {COLUMNS} FROM events WHERE aggregate = ? ORDER BY version"
        for fence in self._database.rows(sql, history.key):
            history = decode(Row._make(fence)).mutate(history)
        return history

    def sealer_lag(self) -> SealerLag:
        sealed, since = sealed_upto(self._database), None
        sql = "SELECT body FROM events WHERE position > ? ORDER BY position LIMIT 1"
        with suppress(*DAMAGE):
            since = clock.to_seconds(orjson.loads(self._database.rows(sql, sealed)[0][0])["at"])
        head, history = self.head(), self.history()
        return SealerLag(history.events_upto(head) - history.events_upto(sealed), since)

    def latest(self, kind: type[A], id: str) -> A | None:
        """Load an aggregate whose last event sets its whole state."""
        assert kind.LAST_EVENT_SUFFICES
        sql = f"SELECT {COLUMNS} FROM events WHERE aggregate = ? ORDER BY version DESC LIMIT 1"
        found = self._database.rows(sql, f"{kind.KIND}:{id}")
        return decode(Row._make(found[0])).mutate(None) if found else None

    def entries(self) -> list[Entry]:
        """Return the catalog's entry for every build that has not been retired."""
        return [entry for entry in self._catalog.entries() if entry.state is not State.RETIRED]

    def built(self, projections: Iterable[Projection]) -> set[str]:
        """Return the names of the projections that have a live build.

        No build's contents are read, so a busy build cannot delay this.
        """
        wanted = {(projection.name, projection.version, State.LIVE) for projection in projections}
        live = (self._catalog.open(entry) for entry in self.entries() if entry[1:] in wanted)
        return {build.entry.name for build in live if build.exists()}

    @contextmanager
    def opening(self, entry: Entry) -> Iterator[Build]:
        """Open a build for the block. Callers take turns, so together they use one connection."""
        if not self._one_at_a_time.acquire(WAIT_SECONDS):
            raise StoreUnavailable("no connection became free in time")
        try:
            with closing(self._catalog.open(entry)) as build:
                yield build
        finally:
            self._one_at_a_time.release()
