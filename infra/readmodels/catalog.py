"""The catalog, which records the builds that exist and which of them are live."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from sqlalchemy import Connection

from infra.database.base import Database, StoreDamaged, StoreUnavailable
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.checkpoint import Checkpoint
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import logger


class Catalog:
    """The list of builds. Each version of a projection has at most one live and one building."""

    def __init__(
        self,
        database: Database,
        open_build: Callable[[Entry], Build],
        max_installed: int | None = None,
    ) -> None:
        self._database = database
        self.open = open_build
        self.max_installed = max_installed
        """How many installed read models may run, if a process has few connections to spare."""

    def entries(self) -> list[Entry]:
        found = self._database.rows("SELECT number, name, version, state FROM builds ORDER BY 1")
        return [Entry(number, name, version, State(s)) for number, name, version, s in found]

    def find(self, projection: Projection, state: State) -> Entry | None:
        wanted = (projection.name, projection.version, state)
        return next((entry for entry in self.entries() if entry[1:] == wanted), None)

    @contextmanager
    def leading(self, build: Build) -> Iterator[Connection | None]:
        """Try to lead a build, and yield the connection to write it with.

        Yield None if the build has another leader, or is retired. A retired build is then dropped.
        """
        # Leading makes files, which must not go into a directory that is no longer this store's.
        self._database.check_files()
        with self.retiring_if_damaged(build), build.lead() as connection:
            if connection is not None:
                # The entry is read again, since the last leader may have finished the build, or it
                # may have been replaced.
                known = {entry.number: entry for entry in self.entries()}
                retired = build.entry._replace(state=State.RETIRED)
                build.entry = known.get(build.entry.number, retired)
            yield None if build.entry.state is State.RETIRED else connection
        if build.entry.state is State.RETIRED:
            self.drop(build.entry)

    @contextmanager
    def retiring_if_damaged(self, build: Build) -> Iterator[None]:
        """Retire the build if the block finds it damaged, so that a worker builds another."""
        try:
            yield
        except StoreDamaged as damaged:
            # A build that has just been replaced looks damaged too, but is already retired.
            if damaged.database is build.database and self.retire(build.entry):
                logger.warning(
                    "a read model is damaged", build=build.entry.label, cause=damaged.cause
                )
            raise

    def is_unled(self, entry: Entry) -> bool:
        """Return whether no process leads the build at this moment."""
        with (
            closing(self.open(entry)) as build,
            self.retiring_if_damaged(build),
            build.lead() as connection,
        ):
            return connection is not None

    def check(self, build: Build, projection: Projection) -> None:
        """Retire a live build that has lost its file or a table."""
        with suppress(StoreUnavailable), self.retiring_if_damaged(build):
            build.snapshot(lambda connection: build.check(connection, projection))

    def begin(self, projection: Projection) -> Entry:
        """Start a new build, or return the one that is under way."""
        while (entry := self.find(projection, State.BUILDING)) is None:
            if added := self._add(projection, unless=State.BUILDING):
                return added
        return entry

    def begin_if_missing(self, projection: Projection) -> None:
        self._add(projection, unless=State.LIVE)

    def promote(self, build: Build) -> None:
        """Make a finished build live, and retire the one that it replaces, in one commit."""
        number, name, version, _ = build.entry
        with self._database.transaction() as connection:
            replaced = self._database.fetch(
                connection,
                "UPDATE builds SET state = 'retired' WHERE name = ? AND version = ?"
                " AND state = 'live' AND EXISTS"
                " (SELECT 1 FROM builds WHERE number = ? AND state = 'building') RETURNING number",
                (name, version, number),
            )
            self._database.fetch(
                connection,
                "UPDATE builds SET state = 'live' WHERE number = ? AND state = 'building'"
                " RETURNING number",
                (number,),
            )
            build.update_views(connection)
        build.entry = build.entry._replace(state=State.LIVE)
        for (old,) in replaced:
            # If the old build is still in use, the projector drops it later.
            with suppress(StoreUnavailable):
                self.drop(Entry(old, name, version, State.RETIRED))

    def erasure_check(
        self, projections: list[Projection], position: int, erased: Sequence[int] | None = None
    ) -> Callable[[], bool]:
        """Return a function to poll until no build of these projections holds erased values.

        Call this once the values have been removed from the log, since a build that begins later
        never sees them. `erased` has the positions of their events, if they are known. Polling
        purges each build that has folded the log up to `position`. If a build cannot be purged,
        polling starts the rebuild that replaces it.
        """
        by_name = {projection.name: projection for projection in projections}
        tainted = {entry.number for entry in self.entries() if entry.name in by_name}

        def clean(entry: Entry) -> bool:
            if entry.state is State.RETIRED:
                return False  # It is about to be dropped.
            projection = by_name[entry.name]
            with closing(self.open(entry)) as build:
                if build.can_purge(projection):
                    # A build may be locked by its leader, have no tables yet, or just have been
                    # dropped. If the whole store is unavailable, the next poll raises that.
                    with suppress(StoreUnavailable), self.retiring_if_damaged(build):
                        is_past = build.checkpoint().position >= position
                        return is_past and build.purge(projection, erased)
                elif entry[2:] == (projection.version, State.LIVE):
                    self.replace(entry)
            return False

        def is_clean() -> bool:
            left = {e.number for e in self.entries() if e.number in tainted and not clean(e)}
            tainted.intersection_update(left)
            return not left

        return is_clean

    def replace(self, live: Entry) -> None:
        """Start a rebuild of a live build, unless it is already replaced or being rebuilt."""
        self._database.rows(
            "INSERT INTO builds (name, version, state) SELECT name, version, 'building' FROM builds"
            " WHERE number = ? AND state = 'live' ON CONFLICT DO NOTHING RETURNING 1",
            live.number,
        )

    def resume(self, name: str) -> None:
        """Let each halted build of this name try its event again."""
        for entry in self.entries():
            if entry.name == name and self.checkpoint(entry).error:
                with closing(self.open(entry)) as build:
                    build.mark(halted_at=None, error=None)

    def checkpoint(self, entry: Entry) -> Checkpoint:
        with closing(self.open(entry)) as build:
            try:
                return build.checkpoint()
            except StoreUnavailable:
                if entry.state is State.LIVE:
                    raise
                return Checkpoint()  # No leader has made its tables yet.

    def retire(self, entry: Entry) -> bool:
        """Mark a build as retired. Return False if it already was, or is not in the catalog.

        The name and version must match too, since a restored catalog may have given the number to
        another build.
        """
        sql = (
            "UPDATE builds SET state = 'retired' WHERE number = ? AND name = ? AND version = ?"
            " AND state != 'retired' RETURNING 1"
        )
        return bool(self._database.rows(sql, entry.number, entry.name, entry.version))

    def drop(self, entry: Entry) -> None:
        with closing(self.open(entry)) as build:
            build.drop()
        self._database.rows("DELETE FROM builds WHERE number = ? RETURNING 1", entry.number)

    def _add(self, projection: Projection, unless: State) -> Entry | None:
        identity = (projection.name, projection.version)
        added = self._database.rows(
            "INSERT INTO builds (name, version, state) SELECT ?, ?, 'building' WHERE NOT EXISTS ("
            "SELECT 1 FROM builds WHERE name = ? AND version = ? AND state IN ('building', ?)"
            ") ON CONFLICT DO NOTHING RETURNING number",
            *(*identity, *identity, unless.value),
        )
        return Entry(added[0][0], *identity, State.BUILDING) if added else None
