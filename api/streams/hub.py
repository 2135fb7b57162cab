"""The one hub. It writes each new frame straight to every subscriber that is caught up.

There is no queue for a subscriber. One that cannot take a write at once, or whose access may have
changed, is released with its position, and comes back by way of the log.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, cast

from starlette.types import Message, Send

from api.instruments import OPEN_STREAMS
from api.streams import sse
from infra.concurrency import Lane, Watermark, resolve
from infra.log.history import LogRestored
from infra.log.log import Log
from infra.log.row import Row
from infra.logs import logger
from projections.frames import Frame, render

HEARTBEAT_SECONDS = 15
LONGEST_REST = 0.05
SWEEP_ROWS = 256
MAX_PENDING_ROWS = 20_000
MAX_RECENT_BYTES = 512 * 1024


@dataclass(eq=False, slots=True)
class Topic:
    """One thread's followers.

    A busy thread moves on during every read of the log. So while anyone is catching up, the frames
    after `floor` are kept, to carry them across that last gap.
    """

    floor: int
    followers: int = 0
    live: set["Subscriber"] = field(default_factory=set)
    recent: deque[Frame] = field(default_factory=deque)
    recent_bytes: int = 0

    def remember(self, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.position > self.floor:
                self.recent.append(frame)
                self.recent_bytes += len(frame.data)
        allowed = MAX_RECENT_BYTES if self.followers > len(self.live) else 0
        while self.recent_bytes > allowed:
            oldest = self.recent.popleft()
            self.floor = oldest.position
            self.recent_bytes -= len(oldest.data)

    def since(self, position: int) -> bytes:
        """This is replay too, so each frame shows its resource as it now stands."""
        missed = [frame for frame in self.recent if frame.position > position]
        newest = {frame.resource: frame.data for frame in missed}
        return b"".join(sse.encode(frame._replace(data=newest[frame.resource])) for frame in missed)


@dataclass(eq=False, slots=True)
class Subscriber:
    send: Send
    topic: Topic
    position: int
    """It has every frame up to here. Not kept current while it is in the hub."""
    watching: Collection[str] = ()
    released: asyncio.Future[None] | None = None


class Hub:
    def __init__(self, log: Log) -> None:
        self.closing = False
        self.replays = Lane("replays", threads=1)
        self.replay_turns = asyncio.Semaphore(4)
        """Bounds how many pages of raw rows are in memory at once."""
        self._log = log
        self._lane = Lane("live frames", threads=1)
        self._passed = Watermark(log.tail.position)
        self._topics: dict[str, Topic] = {}
        self._watchers: defaultdict[str, set[Subscriber]] = defaultdict(set)
        self._pending: deque[Row] = deque()
        self._woken = asyncio.Event()
        self._sweeping = False
        log.tail.listen(self._take)

    @property
    def position(self) -> int:
        return self._passed.position

    async def reach(self, position: int) -> None:
        await self._passed.reach(position)

    @contextmanager
    def following(self, thread_id: str, send: Send, position: int) -> Iterator[Subscriber]:
        topic = self._topics.setdefault(thread_id, Topic(floor=self._log.tail.position))
        topic.followers += 1
        subscriber = Subscriber(send, topic, position)
        OPEN_STREAMS.inc()
        try:
            yield subscriber
        finally:
            self.release(subscriber)
            topic.followers -= 1
            if topic.followers == 0:
                del self._topics[thread_id]
            OPEN_STREAMS.dec()

    def join(
        self, subscriber: Subscriber, watching: Collection[str], greeting: bytes
    ) -> asyncio.Future[None] | None:
        """Go live, until the future is done. None if it is too far behind, or its socket is full.

        `watching` names the aggregates that its access rests on.
        """
        topic = subscriber.topic
        if subscriber.position < topic.floor:
            return None
        if not _offer(subscriber, _chunk(topic.since(subscriber.position) + greeting)):
            return None
        topic.live.add(subscriber)
        subscriber.watching = watching
        for key in watching:
            self._watchers[key].add(subscriber)
        subscriber.released = asyncio.get_running_loop().create_future()
        return subscriber.released

    def release(self, subscriber: Subscriber) -> None:
        if subscriber.released is None:
            return
        resolve(subscriber.released, None)
        subscriber.released = None
        subscriber.position = self.position
        subscriber.topic.live.remove(subscriber)
        for key in subscriber.watching:
            self._watchers[key].remove(subscriber)
            if not self._watchers[key]:
                del self._watchers[key]

    def pass_on(self, thread_id: str, text: str) -> None:
        """A model's words as they come, to those who are caught up. They are never replayed."""
        if topic := self._topics.get(thread_id):
            self._write(topic, sse.unnumbered("assistant_delta", {"text": text}))

    def close(self) -> None:
        self.closing = True
        self._release_all()

    async def run(self) -> None:
        next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            if not self._pending:
                self._woken.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(next_heartbeat - time.monotonic()):
                        await self._woken.wait()
            began = time.monotonic()
            if began >= next_heartbeat:
                next_heartbeat = began + HEARTBEAT_SECONDS
                for topic in self._topics.values():
                    self._write(topic, sse.HEARTBEAT)
            if self._pending:
                await self._sweep()
                # Resting lets a burst gather into one write for each subscriber.
                rest = 0 if self._pending else min(time.monotonic() - began, LONGEST_REST)
                await asyncio.sleep(rest)

    def _take(self, rows: list[Row]) -> None:
        if self._topics or self._pending or self._sweeping:
            self._pending += rows
            self._woken.set()
        else:
            self._passed.advance(rows[-1].position)

    async def _sweep(self) -> None:
        overwhelmed = len(self._pending) > MAX_PENDING_ROWS
        count = len(self._pending) if overwhelmed else min(len(self._pending), SWEEP_ROWS)
        rows = [self._pending.popleft() for _ in range(count)]
        self._sweeping = True
        # Rows before a fence may be among those that the restore lost.
        distrusted = overwhelmed or any(row.name == LogRestored.TOPIC for row in rows)
        frames = None if distrusted else await self._frames_by_thread(rows)
        self._sweeping = False
        # Nothing below suspends, so no one joins or leaves halfway through.
        if frames is None:
            self._release_all()
            for topic in self._topics.values():
                topic.floor = max(topic.floor, rows[-1].position)
                topic.recent, topic.recent_bytes = deque(), 0
        for row in rows:
            for subscriber in list(self._watchers.get(row.aggregate, ())):
                self.release(subscriber)
        for thread_id, in_thread in (frames or {}).items():
            if followed := self._topics.get(thread_id):
                self._write(followed, b"".join(map(sse.encode, in_thread)))
                followed.remember(in_thread)
        self._passed.advance(rows[-1].position)

    async def _frames_by_thread(self, rows: list[Row]) -> dict[str, list[Frame]] | None:
        followed = [row for row in rows if row.thread in self._topics]
        by_thread = defaultdict(list)
        try:
            for frame in await render(self._log, self._lane, followed, replay=False):
                by_thread[frame.thread].append(frame)
        except Exception:
            logger.exception("live frames failed, so subscribers will read the log")
            return None
        return by_thread

    def _write(self, topic: Topic, data: bytes) -> None:
        message = _chunk(data)
        for subscriber in [s for s in topic.live if not _offer(s, message)]:
            self.release(subscriber)

    def _release_all(self) -> None:
        for topic in self._topics.values():
            for subscriber in list(topic.live):
                self.release(subscriber)


def _chunk(data: bytes) -> Message:
    return {"type": "http.response.body", "body": data, "more_body": True}


def _offer(subscriber: Subscriber, message: Message) -> bool:
    """Write it all now, or none of it: uvicorn waits for a full socket before it writes."""
    sending = cast("Coroutine[Any, Any, None]", subscriber.send(message))
    try:
        sending.send(None)
    except StopIteration:
        return True
    except Exception:
        return False  # Its own task meets the same error.
    sending.close()
    return False
