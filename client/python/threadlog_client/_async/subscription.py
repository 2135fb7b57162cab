"""Each frame of a stream once and in order, through any number of connections."""

import asyncio
import json
import socket
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, Generic, TypeVar, cast

import httpx2

from .._calls import Answer, Call
from .._cursors import Cursor
from .._errors import ThreadlogError, backoff, is_transient, network_errors
from ..frames import AnyFrame, Frame, SnapshotFrame

F = TypeVar("F", covariant=True)
P = TypeVar("P")
A = TypeVar("A", bound=Answer[Any])

_SIGNS_OF_HEALTH = ("ready", "progress", "replay_boundary")
_FINAL_REASONS = {
    "forbidden": "You may no longer read this stream.",
    "damaged": "The server cannot read the next event in its log.",
}


class AsyncSubscription(Generic[F, P]):
    """Iterate over this to get frames. It connects when a loop starts, and reconnects by itself.

    Leaving the loop ends the connection, and another loop goes on from the same position.
    """

    def __init__(
        self,
        connect: Callable[[Call], Awaitable[httpx2.Response]],
        call: Call,
        cursor: Cursor[P],
    ) -> None:
        self._connect, self._call, self._cursor = connect, call, cursor
        self._load: Callable[[], Awaitable[Answer[Any]]] | None = None
        self._response: httpx2.Response | None = None
        self._closed = False

    @property
    def position(self) -> P | None:
        """Where the last frame left off. Save it after handling that frame, to pass as `after`."""
        return self._cursor.position

    def with_snapshot(
        self, load: Callable[[], Awaitable[A]]
    ) -> "AsyncSubscription[F | SnapshotFrame[A], P]":
        """Yield what `load` returns as a `snapshot` frame, and stream from the position of that.

        This happens at the start unless `after` was given, and again in place of each `reset`.
        """
        self._load = load
        return self

    def close(self) -> None:
        """End the loop for good. This may be called from inside it, or from anywhere else."""
        self._closed = True
        # Only shutting the socket down wakes a thread that is waiting to read from it. An HTTP/2
        # connection is shared, so there the loop ends at the next frame.
        response = self._response
        stream = response and response.extensions.get("network_stream")
        if response and stream and response.http_version == "HTTP/1.1":
            with suppress(OSError):
                stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)

    async def __aiter__(self) -> AsyncGenerator[F, None]:
        failures = 0
        while not self._closed:
            try:
                async with aclosing(self._next_frames()) as frames:
                    async for frame in frames:
                        if frame.event in _SIGNS_OF_HEALTH:
                            failures = 0
                        yield cast(F, frame)
            except Exception as error:
                if self._closed:
                    return
                if not (isinstance(error, ThreadlogError) and _may_pass(error)):
                    raise
                yield cast(F, Frame("reconnecting", {"code": error.code, "message": error.message}))
                await self._wait(backoff(failures, error))
                failures += 1

    async def _next_frames(self) -> AsyncGenerator[AnyFrame, None]:
        """Yield a snapshot, or one connection's frames. Raise if the next attempt should wait."""
        cursor = self._cursor
        if self._load and cursor.position is None:
            snapshot = await self._load()
            cursor.start_after(snapshot)
            yield Frame("snapshot", snapshot)
            return
        self._response = response = await self._connect(cursor.resume(self._call))
        try:
            with network_errors(may_have_written=False):
                async for event in httpx2.EventSource(response, max_event_size=None):
                    if self._closed:
                        return
                    frame = Frame(event.event, json.loads(event.data))
                    if frame.event == "closed":
                        if frame.data["reason"] == "token_expired":
                            return
                        raise _error_for(frame.data["reason"])
                    if self._load and cursor.is_lost(frame):
                        cursor.position = None
                        return
                    cursor.advance(frame, event.id)
                    yield frame
                    if frame.event == "reset":
                        return
        finally:
            self._response = None
            await response.aclose()
        raise ThreadlogError("NETWORK_ERROR", "The stream ended.")

    async def _wait(self, seconds: float) -> None:
        """Sleep in short steps, to notice a `close` from any thread."""
        until = time.monotonic() + seconds
        while not self._closed and (left := until - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(left, 0.1))


def _may_pass(error: ThreadlogError) -> bool:
    """A subscription is meant to last for days, so it also outwaits any fault of the server's."""
    return is_transient(error) or (error.status or 0) >= 500


def _error_for(reason: str) -> ThreadlogError:
    """After a reason that is not final, the next connection either works or is refused."""
    if reason in _FINAL_REASONS:
        return ThreadlogError("STREAM_CLOSED", _FINAL_REASONS[reason], details={"reason": reason})
    return ThreadlogError("NETWORK_ERROR", f"The server closed the stream: {reason}.")
