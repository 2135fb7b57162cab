"""Sending a stream as server-sent events."""

import asyncio
import gc
import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sse_starlette import EventSourceResponse
from starlette.types import Message, Receive, Scope, Send

from api.http.call import Request
from api.http.server import transport_of
from api.http.stalls import with_stall_timeout
from api.streams.sink import HEARTBEAT, FrameSink, send_now
from api.streams.stream import Stream
from infra.errors import Invalid
from infra.log.row import MAX_POSITION
from projections.frames.render import Frame

# JSON does not escape these characters, and some clients split lines on them.
_LINE_BREAKS = [(chr(code).encode(), b"\\u%04x" % code) for code in (0x85, 0x2028, 0x2029)]
_closings = itertools.count(1)

RESUMING = {"Last-Event-ID": "Replay the events after this log position. 0 replays them all."}


def last_event_id(request: Request) -> int | None:
    text = request.header("Last-Event-ID")
    if text is None:
        return None
    if text.isascii() and text.isdecimal() and len(text) <= 20 and int(text) <= MAX_POSITION:
        return int(text)
    raise Invalid.at("headers", "Last-Event-ID", "must be a position: a whole number below 2^53")


class EventSource(EventSourceResponse):
    def __init__(self, stream: Stream) -> None:
        self._stream, self._body = stream, self._chunks(stream)
        super().__init__(self._body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the response from the request's own task.

        The library would race three more tasks in two groups, which take 18 kB for each stream.
        One of them sends its pings, which the hub's heartbeats replace.
        """
        self._sink = _Sink(send)
        try:
            async with aclosing(self._body), asyncio.timeout(None) as connected:
                watching = asyncio.create_task(self._end_on_disconnect(receive, connected))
                try:
                    await self._stream_response(with_stall_timeout(send, transport_of(scope)))
                finally:
                    watching.cancel()
        except TimeoutError:
            if not connected.expired():
                raise
        # A closed stream leaves reference cycles. It also frees so many objects that the garbage
        # collector's allocation threshold is not reached, so we start a collection ourselves.
        if next(_closings) % 64 == 0:
            gc.collect(1)

    async def _end_on_disconnect(self, receive: Receive, connected: asyncio.Timeout) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        await self._stream.wait_to_close()
        connected.reschedule(0)

    async def _chunks(self, stream: Stream) -> AsyncGenerator[bytes, None]:
        async with aclosing(stream.batches(self._sink)) as batches:
            async for frames in batches:
                data = _encode(frames)
                # Drop the frames, so that a stalled client holds only their encoded copy in memory.
                frames.clear()
                yield data


class _Sink(FrameSink):
    __slots__ = ("_send",)

    def __init__(self, send: Send) -> None:
        self._send = send

    @staticmethod
    def pack(frames: list[Frame]) -> Message:
        return {"type": "http.response.body", "body": _encode(frames), "more_body": True}

    def try_send(self, packed: Message) -> bool:
        return send_now(self._send, packed)


def _encode(frames: list[Frame]) -> bytes:
    return b"".join(map(_lines, frames))


def _lines(frame: Frame) -> bytes:
    data = frame.data
    if not data.isascii():
        for character, escape in _LINE_BREAKS:
            data = data.replace(character, escape)
    if frame.position:
        return b"id: %d\nevent: %b\ndata: %b\n\n" % (frame.position, frame.event.encode(), data)
    if frame is HEARTBEAT:
        return b": heartbeat\n\n"
    return b"event: %b\ndata: %b\n\n" % (frame.event.encode(), data)
