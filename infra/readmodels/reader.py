"""Querying a read model's live build, once that has caught up with a position in the log."""

import threading
import time
from contextlib import suppress
from typing import TypeVar

from infra.database.base import StoreUnavailable
from infra.database.signals import CATCH_UP, Signals
from infra.errors import Unavailable
from infra.log.tail import FRESH_SECONDS
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.catalog import Catalog
from infra.readmodels.projection import Projection
from infra.readmodels.query import NOTHING, Query
from infra.runtime.concurrency import Executor, SingleFlight
from infra.runtime.waiting import wait_until

T = TypeVar("T")

CATALOG_SECONDS = 0.5


class ProjectionBehind(Unavailable):
    code = "PROJECTION_BEHIND"


class Reader:
    def __init__(
        self, projection: Projection, catalog: Catalog, signals: Signals, executor: Executor
    ) -> None:
        self._projection = projection
        self._catalog = catalog
        self._signals = signals
        self._executor = executor
        self._build: Build | None = None
        self._switching = threading.Lock()
        self._known_position = -1
        self._wanted = 0
        self._next_catalog_look = 0.0
        self._probe = SingleFlight(self._learn_position)

    async def read(
        self, query: Query[T], at_least: int, executor: Executor | None = None
    ) -> tuple[T, int]:
        """Return the query's result, and the position that it reflects, from one snapshot.

        Wait until the build has folded the log up to `at_least`, and raise `ProjectionBehind` if
        that takes too long. If the query needs a thread, it takes one from `executor`, or else one
        of the reader's own.
        """
        deadline = time.monotonic() + FRESH_SECONDS

        async def attempt() -> tuple[T, int] | None:
            if self._known_position < at_least:
                self._wanted = max(self._wanted, at_least)
                await self._probe()
            if self._known_position >= at_least:
                found = await self._on_live_build(query, executor or self._executor)
                if found and found[1] >= at_least:
                    return found
            # The deadline is checked here, so that it never cuts off a query that is only slow.
            if time.monotonic() > deadline:
                raise ProjectionBehind(f"The {self._projection.name} read model is behind the log.")
            return None

        return await wait_until(attempt)

    def close(self) -> None:
        if self._build:
            self._build.close()

    async def _learn_position(self) -> None:
        await self._on_live_build(NOTHING, self._executor)
        if self._build and self._known_position < self._wanted:
            await self._executor.run(self._hurry, self._build)

    def _hurry(self, build: Build) -> None:
        self._signals.send(CATCH_UP, build.entry.number)
        # A frozen leader can keep a replaced build from being marked as retired.
        if time.monotonic() > self._next_catalog_look:
            self._next_catalog_look = time.monotonic() + CATALOG_SECONDS
            if self._catalog.find(self._projection, State.LIVE) != build.entry:
                self._switch(build)

    async def _on_live_build(self, query: Query[T], executor: Executor) -> tuple[T, int] | None:
        """Run the query on the live build. Return None if there is none, or it cannot be used."""
        build = self._build or await self._executor.run(self._switch, None)
        if build is None:
            return None
        try:
            result, position = await build.read(query, executor)
        except StoreUnavailable as error:
            await self._executor.run(self._abandon, build, error)
            return None
        self._known_position = position
        return result, position

    def _abandon(self, build: Build, error: StoreUnavailable) -> None:
        with suppress(StoreUnavailable), self._catalog.retiring_if_damaged(build):
            raise error
        # If the whole store is unavailable, the look in the catalog raises that error.
        self._switch(build)

    def _switch(self, unusable: Build | None) -> Build | None:
        with self._switching:
            if self._build is unusable:
                entry = self._catalog.find(self._projection, State.LIVE)
                self._build = self._open(entry) if entry else None
                self._known_position = -1
                if unusable:
                    unusable.close()
            return self._build

    def _open(self, entry: Entry) -> Build | None:
        build, declared = self._catalog.open(entry), self._projection.declaration
        if declared is None:
            return build
        build.use_one_connection()
        stored = None
        with suppress(StoreUnavailable):  # It may just have been replaced.
            stored = build.declaration()
        if stored == declared:
            return build
        # A build may hold private values that the package no longer says that it has.
        build.close()
        if stored:
            raise ProjectionBehind(
                f"The read model {entry.name} has changed since it was built. Raise its version."
            )
        return None
