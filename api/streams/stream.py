"""One subscriber's stream: replay from the log, join the hub, and again whenever it is released."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection

from sse_starlette import EventSourceResponse
from sse_starlette.sse import SendTimeoutError
from starlette.types import Receive, Scope, Send

from api.http.server import abort_connection
from api.node import Node
from api.streams import sse
from api.streams.hub import Subscriber
from infra.errors import Refusal, Unauthenticated, Unavailable
from projections.frames import render

STALL_SECONDS = 30
PAGE_EVENTS = 500
SLICE_BYTES = 32 * 1024

AccessCheck = Callable[[], Awaitable[Collection[str]]]
"""Raises a refusal, or gives the aggregates that access now rests on."""


class _Shutdown(Exception):
    pass


class ThreadStream(EventSourceResponse):
    def __init__(
        self,
        node: Node,
        thread_id: str,
        *,
        after: int | None,
        check_access: AccessCheck,
        expires_at: float,
    ) -> None:
        # The hub sends the heartbeats.
        super().__init__(self._frames(), ping=0, send_timeout=STALL_SECONDS)
        self._log, self._hub = node.log, node.hub
        self._thread_id = thread_id
        self._after = after
        self._head_at_start = node.log.tail.position
        self._check_access = check_access
        self._expires_at = expires_at

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        try:
            await super().__call__(scope, receive, send)
        except SendTimeoutError:
            abort_connection(scope)
            await receive()  # uvicorn then knows that the response need not be finished.

    async def _frames(self) -> AsyncIterator[bytes]:
        head, after = self._head_at_start, self._after
        try:
            if after is not None and after > head:
                yield sse.at_position(b"reset", head)
                after = None
            start = head if after is None else after
            with self._hub.following(self._thread_id, self._send, start) as subscriber:
                await self._hub.reach(max(head, subscriber.topic.floor))
                greeted = False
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
        except Unauthenticated as refusal:
            yield sse.closed("token_expired" if refusal.code == "TOKEN_EXPIRED" else "revoked")
        except Refusal:
            yield sse.closed("forbidden")

    async def _replay(self, subscriber: Subscriber) -> AsyncIterator[bytes]:
        """Read up to the hub, and never past it, so access is judged on state at least as new."""
        lane, recorder = self._hub.replays, self._log.recorder
        while subscriber.position < (upto := self._hub.position):
            rows = await lane.run(
                recorder.in_thread, self._thread_id, subscriber.position, upto, PAGE_EVENTS
            )
            frames = await render(self._log, lane, rows, replay=True)
            await self._check()
            # In slices, so that the stall timer measures whether the reader takes anything at all.
            data = bytearray()
            for frame in frames:
                data += sse.encode(frame)
                if len(data) >= SLICE_BYTES or frame is frames[-1]:
                    yield bytes(data)
                    data.clear()
            if len(rows) < PAGE_EVENTS:
                subscriber.position = upto
                return
            subscriber.position = rows[-1].position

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
            self._expires_at - time.time(), self._hub.release, subscriber
        )
        try:
            await released
        finally:
            expiry.cancel()
        return True

    async def _check(self) -> Collection[str]:
        watching = await self._check_access()
        if self._hub.closing:
            raise _Shutdown
        return watching
