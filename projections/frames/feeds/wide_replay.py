"""Finding, in log order, the events of a feed that covers more than one thread.

The log is indexed by audience, so a feed reads only the index entries of what it may see.
"""

import asyncio
from array import array
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import cast

from cachetools import LRUCache

from commands.chat.channel import ChannelCreated, Visibility
from infra.log.codec import decode
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.replay import Selection, positions_of, rows_at
from infra.log.row import MAX_POSITION
from infra.runtime.concurrency import Executor

MAX_FOUND = 8192
"""The most index entries that one query reads."""
CHANNELS_AT_ONCE = 1000
CACHED_CHANNELS = 100_000

Find = Callable[[int, int, int], Awaitable[list[int]]]
"""Runs `positions_of` for one selection, given its `after`, `upto` and `limit`."""


class Scan:
    """One reader's way through the positions of a selection.

    The index has each audience's positions in order, and a feed needs those of all its audiences in
    one order. So we take everything in a window of the log, and sort it. A query costs one seek for
    each audience, however quiet, so a window is sized to hold enough for several pages.
    """

    __slots__ = ("_found", "_searched", "_width")

    def __init__(self) -> None:
        self._found = array("q")
        self._searched = 0
        self._width = MAX_POSITION

    async def after(
        self, find: Find, after: int, upto: int, limit: int
    ) -> tuple[Sequence[int], int]:
        """Return the next positions, and the position up to which they leave out none.

        The latter is either one of them or `upto`, so it is never in the gap below a fence.
        """
        found = self._found
        del found[: bisect_right(found, after)]
        while not found and (start := max(after, self._searched)) < upto:
            end = min(start + self._width, upto)
            positions = sorted(await find(start, end, MAX_FOUND))
            if len(positions) == MAX_FOUND:
                # The window holds too many. These are a sample of them, which shows where to cut.
                self._width = positions[MAX_FOUND // 4] - start
            else:
                found.extend(dict.fromkeys(positions))
                self._searched = end
                self._width = (end - start) * (MAX_FOUND // 2) // len(found) if found else upto
        is_last = len(found) <= limit and max(after, self._searched) >= upto
        return (page := found[:limit]), upto if is_last else page[-1]


@dataclass(slots=True)
class _Listed:
    ids: frozenset[str] = frozenset()
    reached: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class PublicChannels:
    """Each organization's public channels, from the log, since streams rely on no read model.

    A channel's visibility never changes, so a list only grows.
    """

    def __init__(self, log: Log) -> None:
        self._log, self._database = log, log.recorder.database
        self._cached: LRUCache[tuple[str, str], _Listed] = LRUCache(
            CACHED_CHANNELS, lambda listed: min(10 + len(listed.ids), CACHED_CHANNELS // 2)
        )

    async def of(self, executor: Executor, organization: str, upto: int) -> Set[str]:
        """Return the ids of the public channels, including all that exist at the position."""

        def find(after: int, upto: int, limit: int) -> Awaitable[list[int]]:
            return executor.run(positions_of, self._database, created, after, upto, limit)

        # A restore may lose channels and starts a new epoch, so the key includes the epoch.
        key = ((await history_of(self._log.aggregates)).epoch_id, organization)
        listed = self._cached.setdefault(key, _Listed())
        created, scan = Selection((), None, organization, [ChannelCreated.TOPIC]), Scan()
        async with listed.lock:
            while listed.reached < upto:
                positions, reached = await scan.after(find, listed.reached, upto, CHANNELS_AT_ONCE)
                if positions:
                    listed.ids = listed.ids.union(await executor.run(self._public_at, positions))
                    self._cached[key] = listed  # This makes the cache measure it again.
                listed.reached = reached
        return listed.ids

    def _public_at(self, positions: Sequence[int]) -> list[str]:
        events = cast("Iterable[ChannelCreated]", map(decode, rows_at(self._database, positions)))
        return [event.id for event in events if event.visibility == Visibility.PUBLIC]
