"""The hub, which writes each new frame straight to every subscriber that is caught up.

Such a subscriber is called live. No subscriber has a queue. If one cannot take a write at once, or
if its access may have changed, the hub releases it: it stops being live, catches up from the log,
and joins again.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from api.instruments import OPEN_STREAMS
from api.streams.members import Members
from api.streams.replies import Replies
from api.streams.sink import HEARTBEAT, PROGRESS, FrameSink, at_position, unnumbered
from api.streams.topic import Topic
from commands.sessions.model.run_events import ENDINGS
from infra.live import broadcast
from infra.log.erasures import ERASED
from infra.log.history import LogRestored
from infra.log.log import Log
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor, ConcurrencyLimit, Pacer, Watermark, resolve
from infra.runtime.diagnostics import logger
from projections.frames.entries import is_of_entries, render_entries
from projections.frames.feeds.pages import Pages
from projections.frames.render import Frame, in_order, render
from projections.frames.topics import is_for_members, of_thread

HEARTBEAT_SECONDS = 15
PACE_SECONDS = 0.001
CROWD, MAX_OPENING = 16, 16_384
MAX_PAUSE_SECONDS = 0.05
SWEEP_ROWS = 256
MAX_PENDING_ROWS = 20_000
_RUN_ENDINGS = {ending.TOPIC for ending in ENDINGS}


@dataclass(eq=False, slots=True)
class Subscriber:
    sink: FrameSink
    position: int
    """It has been sent every frame up to this position. This is not updated while it is live."""
    last_id: int
    """The id that its client would resume from."""
    takes_progress: bool
    topics: dict[str, Topic["Subscriber"]] = field(default_factory=dict)
    channels: Collection[str] = ()
    """The channels that it is a member of."""
    watching: Collection[str] = ()
    released: asyncio.Future[None] | None = None

    @property
    def floor(self) -> int:
        """Return the earliest position from which it can join the hub."""
        return max((topic.floor for topic in self.topics.values()), default=0)

    def needs_progress(self, position: int) -> bool:
        return self.takes_progress and position > self.last_id


_Delivery = tuple[Collection[Subscriber], list[Frame]]


class Hub:
    def __init__(self, log: Log) -> None:
        self.closing = False
        self._pacers = [Pacer(PACE_SECONDS) for _ in range(3)]
        self._open_pacer, self.close_pacer, page_pacer = self._pacers
        self._opening = ConcurrencyLimit("new streams", MAX_OPENING)
        self.pages = Pages(log, lambda: self.position, page_pacer, self._is_crowded)
        self._log = log
        self._executor = BoundedExecutor("live frames", threads=1)
        self._passed = Watermark(log.tail.position)
        self._topics: dict[str, Topic[Subscriber]] = {}
        self._of_entries: set[str] = set()
        """The names of those topics that are of the revision log."""
        self._members: Members[Subscriber] = Members()
        self._subscribers: set[Subscriber] = set()
        self._live: set[Subscriber] = set()
        self._watchers: defaultdict[str, set[Subscriber]] = defaultdict(set)
        self._pending: deque[Row] = deque()
        self._woken = asyncio.Event()
        self._sweeping = False
        self._replies = Replies(self._send_unlogged)
        log.tail.listen(self._on_rows)

    @property
    def position(self) -> int:
        return self._passed.position

    async def wait_for_position(self, position: int) -> None:
        await self._passed.wait_for_position(position)

    async def wait_to_open(self) -> None:
        """Wait for a new stream's turn to open, so that a burst of them cannot starve requests."""
        with self._opening:
            await self._open_pacer.wait_for_turn()

    @contextmanager
    def subscribing(
        self, sink: FrameSink, position: int, takes_progress: bool
    ) -> Iterator[Subscriber]:
        subscriber = Subscriber(sink, position, position, takes_progress)
        self._subscribers.add(subscriber)
        OPEN_STREAMS.inc()
        try:
            yield subscriber
        finally:
            self.release(subscriber)
            self.follow(subscriber, frozenset(), ())
            self._subscribers.remove(subscriber)
            OPEN_STREAMS.dec()

    def follow(self, subscriber: Subscriber, names: Set[str], channels: Collection[str]) -> None:
        """Change the topics and the channels of a subscriber that is not live."""
        subscriber.channels = channels
        self._members.put(subscriber, channels if any(map(is_for_members, names)) else ())
        for name in subscriber.topics.keys() - names:
            topic = subscriber.topics.pop(name)
            topic.followers -= 1
            if topic.followers == 0:
                del self._topics[name]
                self._of_entries.discard(name)
        for name in names - subscriber.topics.keys():
            topic = self._topics.get(name) or Topic(floor=self._log.tail.position)
            subscriber.topics[name] = self._topics[name] = topic
            topic.followers += 1
            if is_of_entries(name):
                self._of_entries.add(name)

    def join(
        self,
        subscriber: Subscriber,
        watching: Collection[str],
        admitted: Callable[[Iterable[Frame]], list[Frame]],
        greeting: list[Frame],
    ) -> asyncio.Future[None] | None:
        """Send a subscriber the frames that it has just missed, and make it live.

        Return a future that completes when it is released, or None if it is too far behind or its
        socket is full. `watching` has the keys of the aggregates that its access depends on. An
        event on any of them releases it.
        """
        if subscriber.position < subscriber.floor:
            return None
        topics = subscriber.topics.values()
        missed = admitted(chain.from_iterable(t.since(subscriber.position) for t in topics))
        replies = self._replies.so_far(subscriber.topics.keys(), subscriber.channels)
        if not self._write([subscriber], missed + greeting + replies):
            return None
        self._live.add(subscriber)
        for topic in topics:
            topic.add_live(subscriber)
        subscriber.watching = watching
        for key in watching:
            self._watchers[key].add(subscriber)
        subscriber.released = asyncio.get_running_loop().create_future()
        return subscriber.released

    def release(self, subscriber: Subscriber) -> None:
        """Take a live subscriber out of the hub, note its position, and wake its task."""
        if subscriber.released is None:
            return
        resolve(subscriber.released, None)
        subscriber.released = None
        subscriber.position = self.position
        self.mute(subscriber)
        for key in subscriber.watching:
            self._watchers[key].remove(subscriber)
            if not self._watchers[key]:
                del self._watchers[key]

    def mute(self, subscriber: Subscriber) -> None:
        """Stop writing new frames to a subscriber, without waking its task."""
        self._live.discard(subscriber)
        for topic in subscriber.topics.values():
            topic.live.discard(subscriber)

    def forward_delta(self, address: str, text: str) -> None:
        """Forward a piece of a model's output to live subscribers. It is never replayed."""
        if address.startswith(broadcast.PREFIX):
            self._replies.add(broadcast.Piece.parse(address, text))
        else:
            session = address.removeprefix(broadcast.REASONING)
            name = "assistant_delta" if session == address else "reasoning_delta"
            self._send_unlogged((of_thread(session),), [unnumbered(name, {"text": text})])

    def close(self) -> None:
        self.closing = True
        for pacer in self._pacers:
            pacer.open()
        self._release_all()

    def send_heartbeats(self) -> None:
        """Send a heartbeat to every subscriber, whether or not it is live.

        A subscriber whose position has moved past its last frame gets a `progress` frame instead,
        so that its client can resume from there.
        """
        by_progress: defaultdict[int | None, list[Subscriber]] = defaultdict(list)
        for subscriber in self._subscribers:
            position = self.position if subscriber in self._live else subscriber.position
            by_progress[position if subscriber.needs_progress(position) else None].append(
                subscriber
            )
        for progress, subscribers in by_progress.items():
            self._write(subscribers, [at_position(PROGRESS, progress) if progress else HEARTBEAT])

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
                self.send_heartbeats()
                self._replies.drop_silent()
            if self._pending:
                await self._sweep()
                # The pause lets a burst of events gather into one write for each subscriber.
                pause = 0 if self._pending else min(time.monotonic() - began, MAX_PAUSE_SECONDS)
                await asyncio.sleep(pause)

    def _is_crowded(self) -> bool:
        return self._open_pacer.waiting >= CROWD

    def _on_rows(self, rows: list[Row]) -> None:
        if self._topics or self._live or self._pending or self._sweeping:
            self._pending += rows
            self._woken.set()
        else:
            self._passed.advance(rows[-1].position)

    async def _sweep(self) -> None:
        """Render the next batch of pending rows, and write the frames to live subscribers.

        If the hub is too far behind, or the log was restored, or rendering fails, release every
        subscriber instead, so that each reads the log for itself.
        """
        overwhelmed = len(self._pending) > MAX_PENDING_ROWS
        count = len(self._pending) if overwhelmed else min(len(self._pending), SWEEP_ROWS)
        rows = [self._pending.popleft() for _ in range(count)]
        self._sweeping = True
        # The rows before a `log.restored` event may be among those that the restore lost.
        skip_rendering = overwhelmed or any(row.name == LogRestored.TOPIC for row in rows)
        frames = None if skip_rendering else await self._render(rows)
        self._sweeping = False

        # Nothing below suspends, so no one joins or leaves halfway through.
        if frames is None:
            self._release_all()
            for topic in self._topics.values():
                topic.forget(rows[-1].position)
        for row in rows:
            for subscriber in list(self._watchers.get(row.aggregate, ())):
                self.release(subscriber)
            if row.name in _RUN_ENDINGS:
                self._replies.end(row.aggregate.partition(":")[2])
        self._deliver(frames or [])
        if any(row.name.endswith(ERASED) for row in rows):
            for topic in self._topics.values():
                topic.forget(rows[-1].position)
        self._passed.advance(rows[-1].position)

    async def _render(self, rows: list[Row]) -> list[Frame] | None:
        try:
            topics = self._topics.keys()
            frames = await render(self._log, self._executor, rows, topics, replay=False)
            if self._of_entries:
                frames += await render_entries(self._log.aggregates, rows, self._of_entries)
            return frames
        except Exception:
            logger.exception("live frames failed, so subscribers will read the log")
            return None

    def _deliver(self, frames: list[Frame]) -> None:
        by_topic: defaultdict[str, list[Frame]] = defaultdict(list)
        for frame in frames:
            for name in frame.topics:
                if name in self._topics:
                    by_topic[name].append(frame)
        deliveries = [
            delivery for name, its in by_topic.items() for delivery in self._deliveries(name, its)
        ]
        for subscribers, its_frames in _merged(deliveries):
            self._write(subscribers, in_order(its_frames))
        for name, its_frames in by_topic.items():
            self._topics[name].remember(its_frames)

    def _deliveries(self, name: str, frames: list[Frame]) -> list[_Delivery]:
        """Return which of a topic's live subscribers get which of its frames."""
        live = self._topics[name].live
        if not is_for_members(name):
            return [(live, frames)]
        by_channel: defaultdict[str, list[Frame]] = defaultdict(list)
        for frame in frames:
            by_channel[frame.private_channel or ""].append(frame)
        return [(live.intersection(self._members.of(id)), its) for id, its in by_channel.items()]

    def _send_unlogged(self, names: tuple[str, ...], frames: list[Frame]) -> None:
        """Write frames of one channel, or of none, to the live subscribers of these topics."""
        followed = self._topics.keys() & names
        deliveries = (delivery for name in followed for delivery in self._deliveries(name, frames))
        self._write(set().union(*(subscribers for subscribers, _ in deliveries)), frames)

    def _write(self, subscribers: Iterable[Subscriber], frames: list[Frame]) -> bool:
        """Write frames to subscribers, encoding them once for each kind of sink.

        Release each subscriber whose socket is full, and return False if there was any.
        """
        packed: dict[type[FrameSink], Any] = {}
        refusing, last_id = [], max((frame.position for frame in frames), default=0)
        for subscriber in subscribers:
            kind = type(subscriber.sink)
            if kind not in packed:
                packed[kind] = kind.pack(frames)
            if not subscriber.sink.try_send(packed[kind]):
                refusing.append(subscriber)
            elif last_id:
                subscriber.last_id = last_id
        for subscriber in refusing:
            self.release(subscriber)
        return not refusing

    def _release_all(self) -> None:
        for subscriber in list(self._live):
            self.release(subscriber)


def _merged(deliveries: list[_Delivery]) -> list[_Delivery]:
    """Regroup deliveries so that each subscriber is in one, which has all of its frames."""
    if len(deliveries) == 1:
        return deliveries
    gets: defaultdict[Subscriber, tuple[int, ...]] = defaultdict(tuple)
    for number, (subscribers, _) in enumerate(deliveries):
        for subscriber in subscribers:
            gets[subscriber] += (number,)
    groups = defaultdict(list)
    for subscriber, numbers in gets.items():
        groups[numbers].append(subscriber)
    return [
        (subscribers, [frame for number in numbers for frame in deliveries[number][1]])
        for numbers, subscribers in groups.items()
    ]
