"""Reading pages of frames from the log, for subscribers that are catching up.

The work for one page is bounded, and pages are read in order of arrival, so replays take turns.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Sequence, Set
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from commands.chat.message import MessagePosted
from infra.log.log import Log
from infra.log.replay import Batch, batch_at, batch_in_thread, positions_of
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor, Executor, Pacer, SingleFlight
from projections.audit.index import actions_matching
from projections.frames.entries import EntryScope, render_entries
from projections.frames.feeds.feed import Feed
from projections.frames.feeds.read_ahead import ReadAhead
from projections.frames.feeds.recent import RecentFrames
from projections.frames.feeds.wide_replay import PublicChannels, Scan
from projections.frames.render import FRAMED, Frame, render, render_posts

FIRST_PAGE_EVENTS, MAX_PAGE_EVENTS = 128, 1024
PAGE_BYTES = 256 * 1024
WALKED_EVENTS = 8192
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
    def __init__(
        self,
        log: Log,
        passed: Callable[[], int],
        pacer: Pacer,
        is_crowded: Callable[[], bool] = lambda: False,
    ) -> None:
        """Create the reader. `passed` returns the hub's position.

        No page goes beyond it, so access is always checked on state at least as new as the page.
        `is_crowded` returns whether many streams are opening, which then share the latest frames.
        """
        self._log, self._passed, self._pacer = log, passed, pacer
        self._is_crowded, self._recent = is_crowded, RecentFrames(log)
        self._database, self._public = log.recorder.database, PublicChannels(log)
        self._ahead: ReadAhead[tuple[Batch, int]] = ReadAhead(log.tail)
        # Most replays are one page long, and must not wait behind the few long ones.
        self._first, self._later = _Queue("replays"), _Queue("long replays")
        self._shared: WeakValueDictionary[tuple[str, int, int | None], SingleFlight[Page]] = (
            WeakValueDictionary()
        )

    async def after(
        self, position: int, upto: int, limit: int | None, feed: Feed, scan: Scan
    ) -> Page:
        """Read the next page. `limit` is the last page's `next_limit`, or None for the first.

        `upto` is the position at which the feed's topics were last checked. A page for a single
        thread may go beyond it.
        """
        if self._is_crowded() and feed.caller and not feed.entry_scope:
            if limit:
                await self._pacer.wait_for_turn()
            if (frames := await self._recent.between(position, upto, feed)) is not None:
                return _page(frames, len(frames), limit or FIRST_PAGE_EVENTS, upto, upto)
        if feed.thread_id is None:
            return await self._read(position, limit, feed, scan, upto)
        # After a long outage, a thread's subscribers all want the same page, and share one read.
        if (read := self._shared.get(key := (feed.thread_id, position, limit))) is None:
            read = self._shared[key] = SingleFlight(
                lambda: self._read(position, limit, feed, scan, self._passed())
            )
        page = await read()
        await self._pacer.wait_for_turn()
        return page

    async def _read(self, after: int, limit: int | None, feed: Feed, scan: Scan, upto: int) -> Page:
        is_first = limit is None
        queue, limit = (self._later, limit) if limit else (self._first, FIRST_PAGE_EVENTS)
        executor, thread = queue.executor, feed.thread_id
        topics = None if thread else feed.topics
        async with queue.turns:
            if scope := feed.entry_scope:
                rows, reached = await executor.run(self._in_scope, scope, after, upto, limit)
                frames = await render_entries(self._log.aggregates, rows, feed.topics)
                return _page(frames, len(rows), limit, reached, upto)
            if thread:
                ahead = self._ahead.take((thread, after))
                span = (thread, after, upto, limit)
                batch, reached = await (ahead or executor.run(self._in_thread, *span))
            elif feed.caller and feed.interests:
                positions, reached = await self._find(executor, feed, scan, after, upto, limit)
                if not positions:
                    return Page([], limit, upto, True)
                wanted = (MessagePosted, feed.caller.organization, FRAMED, positions)
                batch = await executor.run(batch_at, self._database, *wanted)
            else:
                return Page([], limit, upto, True)
            # These come first, since their queries would wait behind the next page's.
            frames = await render(self._log, executor, batch.rows, topics, replay=True)
            if thread and reached < upto and not is_first:
                read_next = partial(self._in_thread, thread, reached, upto, limit)
                await self._ahead.start((thread, reached), executor, read_next)
            frames += await render_posts(self._log, batch, topics)
        frames.sort(key=attrgetter("position"))
        return _page(frames, len(batch.positions) + len(batch.rows), limit, reached, upto)

    def _in_scope(
        self, scope: EntryScope, after: int, upto: int, limit: int
    ) -> tuple[list[Row], int]:
        """Read a page of an organization's events, and return it with the position that it reaches.

        No index has them, so this walks the log, and only so far at once.
        """
        recorder, (organization, wanted) = self._log.recorder, scope
        end = min(upto, recorder.batch_end(after, WALKED_EVENTS))
        names = actions_matching(wanted.action)
        rows = recorder.in_organization(organization, names, after, end, limit)
        return rows, rows[-1].position if len(rows) == limit else end

    def _in_thread(self, thread: str, after: int, upto: int, limit: int) -> tuple[Batch, int]:
        """Read a page of a thread, and return it with the position that it reaches."""
        batch = batch_in_thread(self._database, MessagePosted, thread, after, upto, limit)
        positions = batch.positions + [row.position for row in batch.rows]
        return batch, max(positions) if len(positions) == limit else upto

    async def _find(
        self, executor: Executor, feed: Feed, scan: Scan, after: int, upto: int, limit: int
    ) -> tuple[Sequence[int], int]:
        """Return the next positions that may hold a wide feed's frames, as `Scan.after` does."""
        assert feed.caller
        public: Set[str] = frozenset()
        if feed.named_channels is None:
            public = await self._public.of(executor, feed.caller.organization, upto)
            # Most who reconnect have missed a few events, which cost less than a seek per channel.
            if upto - after <= min(limit, (len(public) + len(feed.channels)) // SEEKS_FOR_A_ROW):
                return range(after + 1, upto + 1), upto

        def find(start: int, end: int, most: int) -> Awaitable[list[int]]:
            selection = feed.selection(public)
            return executor.run(positions_of, self._database, selection, start, end, most)

        return await scan.after(find, after, upto, limit)


def _page(frames: list[Frame], events: int, limit: int, reached: int, upto: int) -> Page:
    """Make a page of the frames that `events` became, leaving out any past `PAGE_BYTES`."""
    sizes = list(accumulate(len(frame.data) for frame in frames))
    next_limit = _next_limit(limit, events, sizes[-1] if sizes else 0)
    if (last := bisect_left(sizes, PAGE_BYTES)) < len(frames):
        reached = frames[last].position
        frames = [frame for frame in frames if frame.position <= reached]
    return Page(frames, next_limit, reached, reached == upto)


def _next_limit(limit: int, events: int, size: int) -> int:
    """Return how many events to read next, given that `events` have just made `size` bytes.

    This aims a little below `PAGE_BYTES`, since the frames past that are rendered in vain.
    """
    fitting = events * PAGE_BYTES * 7 // 8 // size if size else MAX_PAGE_EVENTS
    return max(1, min(fitting, 2 * limit, MAX_PAGE_EVENTS))
