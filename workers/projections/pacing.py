"""Holding back a command or a job that writes in bulk, so that a server's lists stay fresh."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from infra.database.base import StoreUnavailable
from infra.log.tail import FRESH_SECONDS
from infra.readmodels.build import State
from infra.store.monitor import Monitor
from projections.registry import PROJECTIONS

MAX_LAG_SECONDS = FRESH_SECONDS / 2
CHECK_SECONDS = 0.2
STALLED_SECONDS = 3


class ReadModelPacer:
    """A list fails if its read model is too far behind, so a writer must not outrun the workers."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._heads = deque([(time.monotonic(), 0)])
        """The log's head at each recent check."""
        self._moved: dict[str, tuple[int, float]] = {}
        """Each build's position, and when it was last seen to move or to be up to date."""

    async def wait(self) -> None:
        """Wait while a read model is behind, unless it has halted or no worker runs."""
        if time.monotonic() > self._heads[-1][0] + CHECK_SECONDS:
            while await asyncio.to_thread(self._is_catching_up):  # noqa: ASYNC110
                await asyncio.sleep(CHECK_SECONDS / 2)

    def _is_catching_up(self) -> bool:
        now, heads = time.monotonic(), self._heads
        heads.append((now, self._monitor.head()))
        while heads[1][0] < now - MAX_LAG_SECONDS:
            heads.popleft()
        due, waiting = heads[0][1], False
        for name, position in self._positions().items():
            if position >= due or position != self._moved.get(name, (None, 0))[0]:
                self._moved[name] = position, now
            waiting |= position < due and now < self._moved[name][1] + STALLED_SECONDS
        return waiting

    def _positions(self) -> dict[str, int]:
        positions = {}
        for entry in self._monitor.entries():
            # An installed read model may be slow, and must not set the pace for everyone.
            if entry.state is State.LIVE and entry.name in PROJECTIONS:
                with suppress(StoreUnavailable), self._monitor.opening(entry) as build:
                    positions[entry.label] = build.checkpoint().position
        return positions
