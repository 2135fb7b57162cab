"""The frames of the log's latest events, rendered once for a crowd that reconnects."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from operator import attrgetter

from commands.chat.alert import AlertCreated, AlertingCompleted, AlertingRequested, AlertsRead
from commands.chat.marker import ThreadRead
from commands.chat.message import MessagePosted
from commands.chat.reactions import Reacted
from commands.identity.login import LoginStarted, TokenRotated
from infra.log.log import Log
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor
from projections.frames.feeds.feed import Feed
from projections.frames.render import FRAMED, Frame, render

MAX_EVENTS, READ_EVENTS = 4096, 128
KEEP_SECONDS = 5
HARMLESS = {
    event.TOPIC
    for event in (
        *(MessagePosted, Reacted, ThreadRead, LoginStarted, TokenRotated),
        *(AlertingRequested, AlertingCompleted, AlertCreated, AlertsRead),
    )
}
"""The common events that change no earlier frame. Any other event may, by an edit or a new name."""
_position = attrgetter("position")


class _Window:
    """Each topic's frames, in order, for the positions past `after` and up to `upto`."""

    def __init__(self, position: int) -> None:
        self.after = self.upto = position
        self.frames: defaultdict[str, dict[str | None, list[Frame]]] = defaultdict(dict)
        """By topic and then by private channel, since one topic has all private channels."""
        self.growing: asyncio.Task[None] | None = None

    def add(self, after: int, upto: int, frames: list[Frame]) -> None:
        """Add the frames of a range that adjoins the window, on either side."""
        is_earlier = after < self.after
        for frame in reversed(frames) if is_earlier else frames:
            for topic in frame.topics:
                its = self.frames[topic].setdefault(frame.private_channel, [])
                its.insert(0 if is_earlier else len(its), frame)
        self.after, self.upto = min(after, self.after), max(upto, self.upto)

    def between(self, after: int, upto: int, feed: Feed) -> list[Frame]:
        found: list[Frame] = []
        for topic in feed.topics:
            for channel, its in self.frames.get(topic, {}).items():
                if channel is None or channel in feed.channels:
                    start, end = (bisect_right(its, edge, key=_position) for edge in (after, upto))
                    found += its[start:end]
        return sorted(found, key=_position)


class RecentFrames:
    """After an outage, subscribers resume from different positions near the end of the log.

    They share one window of frames, which grows to cover what each asks for. It is dropped at any
    event that could change what it holds, so a replay from it is the same as one from the log.
    """

    def __init__(self, log: Log) -> None:
        self._log, self._executor = log, BoundedExecutor("recent frames", threads=1)
        self._window: _Window | None = None
        log.tail.listen(self._on_rows)

    async def between(self, after: int, upto: int, feed: Feed) -> list[Frame] | None:
        """Return a feed's frames by position, or None if the subscriber must read the log."""
        if upto - after > MAX_EVENTS:
            return None
        if (window := self._window) is None:
            window = self._window = _Window(upto)
            asyncio.get_running_loop().call_later(KEEP_SECONDS, self._drop, window)
        while window is self._window:
            if window.after <= after and upto <= window.upto:
                return window.between(after, upto, feed)
            if window.growing is None or window.growing.done():
                window.growing = asyncio.create_task(self._grow(window, after, upto))
            await asyncio.shield(window.growing)
        return None

    async def _grow(self, window: _Window, after: int, upto: int) -> None:
        if upto > window.upto:
            span = window.upto, min(upto, window.upto + READ_EVENTS)
        else:
            span = max(0, window.after - READ_EVENTS), window.after
        if max(upto, window.upto) - min(after, window.after) <= 2 * MAX_EVENTS:
            # One organization's damaged event must not fail another's streams. Whoever it concerns
            # will meet it again in the log.
            with suppress(Exception):
                rows = await self._executor.run(self._log.recorder.between, *span, FRAMED)
                window.add(*span, await render(self._log, self._executor, rows, None, replay=True))
                return
        self._drop(window)

    def _drop(self, window: _Window) -> None:
        if window is self._window:
            self._window = None

    def _on_rows(self, rows: list[Row]) -> None:
        if self._window and any(row.name not in HARMLESS for row in rows):
            self._window = None
