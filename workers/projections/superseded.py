"""Retires an older version of a read model once no process of its release looks after it."""

import time
from collections.abc import Mapping

from infra.readmodels.build import Entry, State
from infra.readmodels.catalog import Catalog
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import logger

UNUSED_SECONDS = 300
"""This is long enough for the older release's last worker to be restarted."""
LOOKS = 20


class Superseded:
    def __init__(
        self,
        catalog: Catalog,
        projections: Mapping[str, Projection],
        unused_seconds: float = UNUSED_SECONDS,
    ) -> None:
        self._catalog = catalog
        self._current = {(p.name, p.version, State.LIVE) for p in projections.values()}
        self._unused_seconds = unused_seconds
        self._unled_since: dict[Entry, float] = {}
        self._next_look = 0.0

    def retire_unused(self, entries: list[Entry]) -> None:
        now = time.monotonic()
        if now < self._next_look:
            return
        self._next_look = now + self._unused_seconds / LOOKS
        live = {entry.name: entry.version for entry in entries if entry[1:] in self._current}
        self._unled_since = {
            entry: self._unled_since.get(entry, now)
            for entry in entries
            if entry.state is not State.RETIRED
            and entry.version < live.get(entry.name, 0)
            and self._catalog.is_unled(entry)
        }
        for entry, since in self._unled_since.items():
            if now - since >= self._unused_seconds:
                self._catalog.retire(entry)
                logger.info("an older version is no longer used", build=entry.label)
