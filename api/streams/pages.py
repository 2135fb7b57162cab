"""Reading pages of frames from the log, for subscribers that are catching up.

The work for one page is bounded, and pages are read in order of arrival, so replays take turns.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence, Set
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakValueDictionary

from api.streams.feed import Feed
from api.streams.search import PublicChannels, Search
from infra.log.log import Log
from infra.log.replay import positions_of, rows_at
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor, Executor, Pacer, SingleFlight
from projections.frames.render import FRAMED, Frame, render

FIRST_PAGE_EVENTS, MAX_PAGE_EVENTS = 128, 1024
PAGE_BYTES = 256 * 1024
SEEKS_FOR_A_ROW = 8
"""Reading and discarding a row costs about as much as this many seeks in an index."""


class Page(NamedTuple):
    frames: list[Frame]
    """The frames that were read. They must still be filtered by `Feed.admitted`."""
    next_limit: int
    reached: int
    is_last: bool


class _Queue:
    def __init__(self, name: str) -> None:
        self.executor = BoundedExecutor(name, threads=1)
        self.turns = asyncio.Semaphore(4)
        """Bounds how many pages of raw rows are in memory at once."""


class Pages:
    def __init__(self, log: Log, passed: Callable[[], int], pacer: Pacer) -> None:
        """Create the reader. `passed` returns the hub's position.

        No page goes beyond it, so access is always checked on state at least as new as the page.
        """
        self._log, self._passed, self._pacer = log, passed, pacer
        self._public = PublicChannels(log)
        # Most replays are one page long, and must not wait behind the few long ones.
        self._first, self._later = _Queue("replays"), _Queue("long replays")
        self._shared: WeakValueDictionary[tuple[str, int, int | None], SingleFlight[Page]] = (
            WeakValueDictionary()
        )

    async def after(
        self, position: int, upto: int, limit: int | None, feed: Feed, search: Search
    ) -> Page:
        """Read the next page. `limit` is the last page's `next_limit`, or None for the first.

        `upto` is the position at which the feed's topics were last checked. A page for a single
        thread may go beyond it.
        """
        if feed.thread_id is None:
            return await self._read(position, limit, feed, search, upto)
        # After an outage, a thread's subscribers all want the same page, and share one read.
        if (read := self._shared.get(key := (feed.thread_id, position, limit))) is None:
            read = self._shared[key] = SingleFlight(
                lambda: self._read(position, limit, feed, search, self._passed())
            )
        page = await read()
        await self._pacer.wait_for_turn()
        return page

    async def _read(
        self, after: int, limit: int | None, feed: Feed, search: Search, upto: int
    ) -> Page:
        queue, limit = (self._later, limit) if limit else (self._first, FIRST_PAGE_EVENTS)
        executor, topics = queue.executor, None if feed.thread_id else feed.topics
        async with queue.turns:
            if feed.thread_id:
                in_thread = self._log.recorder.in_thread
                rows = await executor.run(in_thread, feed.thread_id, after, upto, limit)
                reached = rows[-1].position if len(rows) == limit else upto
            else:
                rows, reached = await self._wide_rows(executor, feed, search, after, upto, limit)
            frames = await render(self._log, executor, rows, topics, replay=True)
        sizes = list(accumulate(len(frame.data) for frame in frames))
        # The next page aims a little below the bound, since frames past it are rendered in vain.
        fitting = limit * PAGE_BYTES * 7 // 8 // sizes[-1] if frames else MAX_PAGE_EVENTS
        next_limit = max(1, min(fitting, 2 * limit, MAX_PAGE_EVENTS))
        if (last := bisect_left(sizes, PAGE_BYTES)) < len(frames):
            reached = frames[last].position
            frames = [frame for frame in frames if frame.position <= reached]
        return Page(frames, next_limit, reached, reached == upto)

    async def _wide_rows(
        self, executor: Executor, feed: Feed, search: Search, after: int, upto: int, limit: int
    ) -> tuple[list[Row], int]:
        """Return the rows that may hold a wide feed's frames, and the position that they reach."""
        caller, database = feed.caller, self._log.recorder.database
        if not (caller and feed.interests):
            return [], upto

        public: Set[str] = frozenset()
        if feed.named_channels is None:
            public = await self._public.of(executor, caller.organization, upto)

        def find(after: int, upto: int, limit: int) -> Awaitable[list[int]]:
            return executor.run(positions_of, database, feed.selection(public), after, upto, limit)

        # Most who reconnect have missed a few events, which cost less than a seek in each channel.
        channels = len(public) + len(feed.channels) if feed.named_channels is None else 0
        positions: Sequence[int]
        if upto - after <= min(limit, channels // SEEKS_FOR_A_ROW):
            positions, reached = range(after + 1, upto + 1), upto
        else:
            positions, reached = await search.after(find, after, upto, limit)
        rows = await executor.run(rows_at, database, positions) if positions else []
        wanted = [r for r in rows if r.organization == caller.organization and r.name in FRAMED]
        return wanted, reached
