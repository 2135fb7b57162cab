"""One subscriber's stream: replay from the log, join the hub, and again whenever it is released."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection

from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from api.http.server import transport_of
from api.node import Node
from api.streams import sse
from api.streams.access import StreamAccess
from api.streams.hub import Subscriber
from api.streams.stalls import patient
from infra.errors import Refusal, Unavailable
from infra.log.history import history_of
from projections.frames import render

FIRST_PAGE_EVENTS, MAX_PAGE_EVENTS = 128, 1024
PAGE_BYTES = 256 * 1024

_REASONS = {
    "TOKEN_EXPIRED": "token_expired",
    "TOKEN_REVOKED": "revoked",
    "PROVIDER_ACCESS_REVOKED": "revoked",
}


class _Shutdown(Exception):
    pass


class ThreadStream(EventSourceResponse):
    def __init__(
        self,
        node: Node,
        thread_id: str,
        *,
        after: int | None,
        access: StreamAccess,
        opening: bytes | None = None,
    ) -> None:
        """One with an `opening` frame of its own gets neither `ready` nor `reset`."""
        self._opening = opening
        # The hub sends the heartbeats.
        super().__init__(self._frames(), ping=0)
        self._log, self._hub = node.log, node.hub
        self._thread_id = thread_id
        self._after = after
        self._head_at_start = node.log.tail.position
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        await super().__call__(scope, receive, patient(send, transport_of(scope)))

    async def _frames(self) -> AsyncIterator[bytes]:
        head, after = self._head_at_start, self._after
        try:
            if self._opening:
                yield self._opening
            if after is not None and after > head:
                yield sse.at_position(b"reset", head)
                after = None
            start = head if after is None else after
            with self._hub.following(self._thread_id, self._send, start) as subscriber:
                await self._hub.reach(max(head, subscriber.topic.floor))
                greeted = self._opening is not None
                while True:
                    async for data in self._replay(subscriber):
                        yield data
                    while await self._go_live(subscriber, greet=not greeted):
                        greeted = True
                    yield b""  # Waits until the socket has room.
        except _Shutdown:
            yield sse.closed("shutdown")
        except Unavailable:
            return  # Like any broken connection: the client resumes from its last id.
        except Refusal as refusal:
            yield sse.closed(_REASONS.get(refusal.code, "forbidden"))

    async def _replay(self, subscriber: Subscriber) -> AsyncIterator[bytes]:
        """Read up to the hub, and never past it, so access is judged on state at least as new."""
        limit, caught_up = FIRST_PAGE_EVENTS, False
        while not caught_up and subscriber.position < (upto := self._hub.position):
            history = await history_of(self._log.aggregates)
            new_epoch = self._opening and history.position > self._head_at_start
            if new_epoch or history.is_lost(subscriber.position):
                if self._opening:
                    raise Unavailable("It must connect again, to be told of the new epoch.")
                await self._hub.reach(history.position)
                subscriber.position = self._hub.position
                yield sse.at_position(b"reset", subscriber.position)
                return
            async with self._hub.replay_turns:
                data, limit, reached = await self._page(subscriber.position, upto, limit)
            await self._check()
            yield data
            subscriber.position, caught_up = reached, reached == upto
            yield b""  # Wait for room before reading on, so that the next page is not stale.

    async def _page(self, after: int, upto: int, limit: int) -> tuple[bytes, int, int]:
        """Frames, a good limit for the next page, and the position that they reach."""
        lane = self._hub.replays
        rows = await lane.run(self._log.recorder.in_thread, self._thread_id, after, upto, limit)
        encoded, size = [], 0
        for frame in await render(self._log, lane, rows, replay=True):
            encoded.append(sse.encode(frame))
            size += len(encoded[-1])
            if size >= PAGE_BYTES:
                return b"".join(encoded), len(encoded), frame.position
        reached = rows[-1].position if len(rows) == limit else upto
        return b"".join(encoded), min(2 * limit, MAX_PAGE_EVENTS), reached

    async def _go_live(self, subscriber: Subscriber, *, greet: bool) -> bool:
        """Stay in the hub until released. False if it could not join."""
        while True:
            position = self._hub.position
            watching = await self._check()
            # A check that had to wait may have missed an event that the hub has since passed.
            if position == self._hub.position:
                break
        greeting = sse.at_position(b"ready", position) if greet else b""
        released = self._hub.join(subscriber, watching, greeting)
        if released is None:
            return False
        expiry = asyncio.get_running_loop().call_later(
            self._access.good_until - time.time(), self._hub.release, subscriber
        )
        try:
            await released
        finally:
            expiry.cancel()
        return True

    async def _check(self) -> Collection[str]:
        watching = await self._access.check()
        if self._hub.closing:
            raise _Shutdown
        return watching
