"""Pages of frames from the log, for subscribers who are catching up."""

import asyncio
from collections.abc import Callable, Set
from typing import NamedTuple
from weakref import WeakValueDictionary

from api.streams.feed import Feed
from infra.concurrency import Lane, SharedCall, Turnstile
from infra.log.log import Log
from projections.frames import Frame, render

FIRST_PAGE_EVENTS, MAX_PAGE_EVENTS = 128, 1024
PAGE_BYTES = 256 * 1024


class Page(NamedTuple):
    frames: list[Frame]
    """The feed must still pick those that are due to it."""
    next_limit: int
    reached: int
    is_last: bool


class Pages:
    def __init__(self, log: Log, passed: Callable[[], int], turnstile: Turnstile) -> None:
        """No page goes beyond `passed`, so that access is judged on state at least as new."""
        self._log, self._passed, self._lane = log, passed, Lane("replays", threads=1)
        self._turnstile = turnstile
        self._turns = asyncio.Semaphore(4)
        """Bounds how many pages of raw rows are in memory at once."""
        self._shared: WeakValueDictionary[tuple[str, int, int], SharedCall[Page]] = (
            WeakValueDictionary()
        )

    async def after(self, position: int, upto: int, limit: int, feed: Feed) -> Page:
        """`upto` is where the feed's topics were last checked. A thread's page may go further."""
        if feed.thread_id is None:
            return await self._read(position, limit, feed, feed.topics, upto)
        # After an outage, a thread's subscribers all want the same page, and share one read.
        if (read := self._shared.get(key := (feed.thread_id, position, limit))) is None:
            read = self._shared[key] = SharedCall(
                lambda: self._read(position, limit, feed, None, self._passed())
            )
        page = await read()
        await self._turnstile.pass_through()
        return page

    async def _read(
        self, after: int, limit: int, feed: Feed, topics: Set[str] | None, upto: int
    ) -> Page:
        async with self._turns:
            rows, reached = await self._lane.run(feed.rows, self._log.recorder, after, upto, limit)
            frames = await render(self._log, self._lane, rows, topics, replay=True)
        size = 0
        for count, frame in enumerate(frames, 1):
            if (size := size + len(frame.data)) >= PAGE_BYTES:
                return Page(
                    [f for f in frames if f.position <= frame.position],
                    count,
                    frame.position,
                    False,
                )
        return Page(frames, min(2 * limit, MAX_PAGE_EVENTS), reached, reached == upto)
