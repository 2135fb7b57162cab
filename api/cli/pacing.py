"""Holding back a command that writes in bulk, so that a server's lists stay fresh."""

import asyncio
import time

from infra.store.store import Store
from projections.ops.status import projection_statuses
from projections.registry import PROJECTIONS

MAX_LAG_EVENTS = 4000
CHECK_SECONDS = 0.1
STALLED_SECONDS = 2


class ReadModelPacer:
    """A list fails if its read model is too far behind, so a writer must not outrun the workers."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._checked_at = self._moved_at = time.monotonic()
        self._positions: list[int] = []

    async def wait(self) -> None:
        """Wait while a read model is far behind, unless no worker is moving any of those on."""
        if time.monotonic() > self._checked_at + CHECK_SECONDS:
            while await asyncio.to_thread(self._is_catching_up):  # noqa: ASYNC110
                await asyncio.sleep(CHECK_SECONDS)
            self._checked_at = time.monotonic()

    def _is_catching_up(self) -> bool:
        statuses = projection_statuses(self._store, PROJECTIONS.values())
        behind = [
            one["position"]
            for one in statuses
            if one["state"] == "live" and one["lag"] > MAX_LAG_EVENTS
        ]
        if behind != self._positions:
            self._positions, self._moved_at = behind, time.monotonic()
        return bool(behind) and time.monotonic() < self._moved_at + STALLED_SECONDS
