"""A stream as server-sent events."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from sse_starlette import EventSourceResponse
from starlette.types import Message, Receive, Scope, Send

from api.http.server import transport_of
from api.streams.outlet import HEARTBEAT, Outlet, send_now
from api.streams.stalls import patient
from api.streams.stream import Stream
from projections.frames import Frame

# JSON leaves these raw, and some clients split lines on them.
_LINE_BREAKS = [(chr(code).encode(), b"\\u%04x" % code) for code in (0x85, 0x2028, 0x2029)]


class EventSource(EventSourceResponse):
    def __init__(self, stream: Stream) -> None:
        super().__init__(self._chunks(stream), ping=0)  # The hub sends the heartbeats.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._outlet = _Outlet(send)
        await super().__call__(scope, receive, patient(send, transport_of(scope)))

    async def _chunks(self, stream: Stream) -> AsyncIterator[bytes]:
        async with aclosing(stream.batches(self._outlet)) as batches:
            async for frames in batches:
                data = _encode(frames)
                frames.clear()  # A stalled reader then holds its page only once.
                yield data


class _Outlet(Outlet):
    __slots__ = ("_send",)

    def __init__(self, send: Send) -> None:
        self._send = send

    @staticmethod
    def pack(frames: list[Frame]) -> Message:
        return {"type": "http.response.body", "body": _encode(frames), "more_body": True}

    def offer(self, packed: Message) -> bool:
        return send_now(self._send, packed)


def _encode(frames: list[Frame]) -> bytes:
    data = b"".join(map(_lines, frames))
    if not data.isascii():
        for character, escape in _LINE_BREAKS:
            data = data.replace(character, escape)
    return data


def _lines(frame: Frame) -> bytes:
    if frame.position:
        return b"id: %d\nevent: %b\ndata: %b\n\n" % (
            frame.position,
            frame.event.encode(),
            frame.data,
        )
    if frame is HEARTBEAT:
        return b": heartbeat\n\n"
    return b"event: %b\ndata: %b\n\n" % (frame.event.encode(), frame.data)
