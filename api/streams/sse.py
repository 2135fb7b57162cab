"""Server-sent events on the wire."""

import orjson

from projections.frames import Frame

HEARTBEAT = b": heartbeat\n\n"


def encode(frame: Frame) -> bytes:
    data = frame.data if frame.data.isascii() else _on_one_line(frame.data)
    return b"id: %d\nevent: %b\ndata: %b\n\n" % (frame.position, frame.event.encode(), data)


def unnumbered(event: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event.encode(), _on_one_line(orjson.dumps(data)))


def _on_one_line(data: bytes) -> bytes:
    """JSON leaves these raw, and some clients split lines on them."""
    for character, escape in _LINE_BREAKS:
        data = data.replace(character, escape)
    return data


def at_position(event: bytes, position: int) -> bytes:
    return b'id: %d\nevent: %b\ndata: {"position":%d}\n\n' % (position, event, position)


def closed(reason: str) -> bytes:
    return unnumbered("closed", {"reason": reason})


_LINE_BREAKS = [(chr(code).encode(), b"\\u%04x" % code) for code in (0x85, 0x2028, 0x2029)]
