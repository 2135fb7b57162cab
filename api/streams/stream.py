"""One subscriber's stream. It replays from the log, joins the hub, and repeats when released."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection

from api.node import Node
from api.streams.access import StreamAccess
from api.streams.hub import Subscriber
from api.streams.sink import PROGRESS, FrameSink, at_position, reset_to, unnumbered
from infra.errors import Refusal, Unavailable
from infra.log.history import history_of
from projections.frames.feeds.feed import Feed
from projections.frames.feeds.wide_replay import Scan
from projections.frames.render import Frame

PROGRESS_EVENTS = 8192
"""A replay sends `progress` when it has passed this many events that have nothing for it."""
_REASONS = {
    "TOKEN_EXPIRED": "token_expired",
    "TOKEN_REVOKED": "revoked",
    "PROVIDER_ACCESS_REVOKED": "revoked",
    "LOG_TAMPERED": "damaged",
}


class _Shutdown(Exception):
    pass


class Stream:
    def __init__(
        self,
        node: Node,
        feed: Feed,
        access: StreamAccess,
        after: int | None,
        opening: Frame | None = None,
    ) -> None:
        """Create a stream that starts after the position `after`, or at the head if that is None.

        A stream with an `opening` frame sends that first, and no `ready`, `reset` or `progress`.
        """
        self._log, self._hub = node.log, node.hub
        self._feed, self._access = feed, access
        self._after, self._opening = after, opening
        self._head_at_start = node.log.tail.position
        self.ready_pending = opening is None
        self.subscriber: Subscriber | None = None

    async def batches(self, sink: FrameSink) -> AsyncGenerator[list[Frame], None]:
        """Yield the batches of frames that the hub does not write to the sink itself.

        An empty batch asks the consumer to wait until the socket has room.
        """
        head, after = self._head_at_start, self._after
        try:
            if self._opening:
                yield [self._opening]
            if after is not None and after > head:
                yield [at_position("reset", head)]
                after = None
            start = head if after is None else after
            takes_progress = self._opening is None and bool(self._feed.interests)
            with self._hub.subscribing(sink, start, takes_progress) as subscriber:
                self.subscriber = subscriber
                await self._hub.wait_for_position(head)
                await self._check(subscriber)
                while True:
                    async for frames in self._replay(subscriber):
                        yield frames
                    while await self._go_live(subscriber):
                        pass
                    yield []
        except _Shutdown:
            yield [unnumbered("closed", {"reason": "shutdown"})]
        except Unavailable:
            # The client treats this like any broken connection, and resumes from its last id.
            return
        except Refusal as refusal:
            yield [unnumbered("closed", {"reason": _REASONS.get(refusal.code, "forbidden")})]

    async def wait_to_close(self) -> None:
        """Stop sending to a client that has disconnected, and wait for this stream's turn to close.

        Closing is costly, and thousands of clients may disconnect at once.
        """
        if self.subscriber:
            self._hub.mute(self.subscriber)
        await self._hub.close_pacer.wait_for_turn()

    async def _replay(self, subscriber: Subscriber) -> AsyncIterator[list[Frame]]:
        """Yield pages of frames from the log, until the subscriber has caught up with the hub.

        It never reads past the hub, so access is checked on state at least as new as the frames.
        """
        limit, caught_up, scan, fence = None, False, Scan(), None
        while not caught_up and subscriber.position < (upto := self._hub.position):
            history = await history_of(self._log.aggregates)
            new_epoch = self._opening and history.position > self._head_at_start
            if new_epoch or history.is_lost(subscriber.position):
                if self._opening:
                    raise Unavailable("It must connect again, to be told of the new epoch.")
                await self._hub.wait_for_position(history.position)
                restored_at = history.fence_above(subscriber.position) or history.position
                # Others may reload their lists, but a reader of the revision log needs every entry.
                resumed = restored_at if self._feed.entry_scope else self._hub.position
                subscriber.position = subscriber.last_id = resumed
                yield [reset_to(resumed, restored_at)]
                continue
            if history.position != fence:
                scan, fence = Scan(), history.position  # A restore outdates what it has found.
            # Check access before the read to pick up new channels, and after it to drop lost ones.
            await self._check(subscriber)
            frames, limit, reached, caught_up = await self._hub.pages.after(
                subscriber.position, upto, limit, self._feed, scan
            )
            if (await history_of(self._log.aggregates)).position != history.position:
                caught_up = False  # The log was restored during the read, so discard the page.
                continue
            await self._check(subscriber)
            frames = self._feed.admitted(frames)
            passed = frames[0].position - 1 if frames else reached
            unseen = history.events_upto(passed) - history.events_upto(subscriber.last_id)
            if subscriber.takes_progress and unseen >= PROGRESS_EVENTS and not self._feed.thread_id:
                frames.insert(0, at_position(PROGRESS, passed))
            # A heartbeat may be sent at any moment. Setting `last_id` before the yield and
            # `position` after it means that a heartbeat can neither report a position whose frames
            # are unwritten, nor follow those frames with a lower id.
            subscriber.last_id = frames[-1].position if frames else subscriber.last_id
            yield frames
            subscriber.position = reached
            yield []  # Wait for room before reading on, so that the next page is not stale.

    async def _go_live(self, subscriber: Subscriber) -> bool:
        """Join the hub and return True once released, or return False if joining fails."""
        while True:
            position = self._hub.position
            watching = await self._check(subscriber)
            # A check that had to wait may have missed an event that the hub has since passed.
            if position == self._hub.position:
                break
        greeting = [at_position("ready", position)] if self.ready_pending else []
        released = self._hub.join(subscriber, watching, self._feed.admitted, greeting)
        if released is None:
            return False
        self.ready_pending = False
        expiry = asyncio.get_running_loop().call_later(
            self._access.good_until - time.time(), self._hub.release, subscriber
        )
        try:
            await released
        finally:
            expiry.cancel()
        return True

    async def _check(self, subscriber: Subscriber) -> Collection[str]:
        """Check access and update the subscriber's topics. Return the aggregate keys to watch."""
        feed = self._feed
        while True:
            caller, watching = await self._access.check()
            if self._hub.closing:
                raise _Shutdown
            feed.limit_to(caller)
            if subscriber.topics.keys() == feed.topics and subscriber.channels is feed.channels:
                return watching
            self._hub.follow(subscriber, feed.topics, feed.channels)
            await self._hub.wait_for_position(max(subscriber.floor, feed.as_of))
