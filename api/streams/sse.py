"""Server-sent events on the wire."""

import orjson

from projections.frames import Frame

HEARTBEAT = b": heartbeat\n\n"


def encode(frame: Frame) -> bytes:
    data = frame.data
    if not data.isascii():
        # JSON leaves these raw, and some clients split lines on them.
        for character, escape in _LINE_BREAKS:
            data = data.replace(character, escape)
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (frame.position, frame.event.encode(), data)


def at_position(event: bytes, position: int) -> bytes:
    return b'id: %d\nevent: %b\ndata: {"position":%d}\n\n' % (position, event, position)


def closed(reason: str) -> bytes:
    return b"event: closed\ndata: %b\n\n" % orjson.dumps({"reason": reason})


_LINE_BREAKS = [(chr(code).encode(), b"\\u%04x" % code) for code in (0x85, 0x2028, 0x2029)]
