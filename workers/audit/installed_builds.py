"""Erasure for installed read models.

A fold of someone else's may have put a private value anywhere, so each build that was given one is
replaced by a build from the scrubbed log. One that cannot be replaced is dropped, so that no
package can hold up an erasure.
"""

import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress

from infra.database.base import StoreUnavailable
from infra.readmodels.build import Entry, State
from infra.readmodels.catalog import Catalog
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import logger
from projections.registry import PROJECTIONS

STALLED_SECONDS = 60
"""How long an erasure waits for a rebuild that does not move."""


class InstalledBuilds:
    """The builds that may hold erased values. Methods block.

    Make this once the values have been removed from the log, since a build that begins later never
    sees them. `erased` has the names of their events, if they are known.
    """

    def __init__(
        self,
        catalog: Catalog,
        installed: Mapping[str, Projection],
        erased: Collection[str] | None,
        stalled_seconds: float = STALLED_SECONDS,
    ) -> None:
        self._catalog, self._erased, self._stalled_seconds = catalog, erased, stalled_seconds
        self._ours = {(projection.name, projection.version) for projection in installed.values()}
        self._tainted = {e.number for e in catalog.entries() if e.name not in PROJECTIONS}
        self._reached_at: dict[tuple[Entry, int], float] = {}

    def are_clean(self) -> bool:
        """Take the next step with each build, and return whether none is left. Poll this."""
        entries = self._catalog.entries()
        self._tainted &= {entry.number for entry in entries}
        for entry in entries:
            if entry.number in self._tainted:
                # A build may just have been dropped. If the whole store is unavailable, the next
                # poll raises that.
                with suppress(StoreUnavailable):
                    if self._is_clean(entry):
                        self._tainted.remove(entry.number)
                    elif entry.state is not State.RETIRED:
                        self._replace_or_retire(entry, entries)
        return not self._tainted

    def _is_clean(self, entry: Entry) -> bool:
        with closing(self._catalog.open(entry)) as build, self._catalog.retiring_if_damaged(build):
            # A build has its declaration before it reads its first event.
            declaration = build.declaration()
            given = declaration.private.keys() if declaration else set[str]()
            if not given or (self._erased is not None and given.isdisjoint(self._erased)):
                return True
            return entry.state is State.RETIRED and build.delete_rows()

    def _replace_or_retire(self, entry: Entry, entries: list[Entry]) -> None:
        building = next((e for e in entries if e[1:] == (*entry[1:3], State.BUILDING)), None)
        if entry[1:3] not in self._ours and self._catalog.is_unled(entry):
            self._retire(entry, "no worker has this version")
        elif building is None:
            self._catalog.replace(entry)
        elif (checkpoint := self._catalog.checkpoint(building)).error:
            self._retire(entry, "its rebuild has halted")
        else:
            now = time.monotonic()
            since = self._reached_at.setdefault((building, checkpoint.position), now)
            if now - since > self._stalled_seconds:
                self._retire(entry, "its rebuild is not moving")

    def _retire(self, entry: Entry, cause: str) -> None:
        if self._catalog.retire(entry):
            logger.warning("an erasure drops a read model", build=entry.label, cause=cause)
