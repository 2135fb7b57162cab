"""The interface that SSE and the WebSocket share for sending frames, and the control frames."""

from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, cast

import orjson
from starlette.types import Message, Send

from projections.frames.render import Frame

HEARTBEAT = Frame(0, "", b"")
PROGRESS = "progress"


class FrameSink(ABC):
    __slots__ = ()

    @staticmethod
    @abstractmethod
    def pack(frames: list[Frame]) -> Any:
        """Encode frames. The hub reuses the result for every sink of this class."""

    @abstractmethod
    def try_send(self, packed: Any) -> bool:
        """Write packed frames without waiting, and return whether all of them were written.

        After False, the subscriber gets the same frames again when it catches up.
        """


def send_now(send: Send, message: Message) -> bool:
    """Send an ASGI message if that needs no waiting, and return whether it was sent.

    uvicorn waits for room in the socket before it writes. A `send` that suspends has therefore
    written nothing, and can safely be abandoned.
    """
    sending = cast("Coroutine[Any, Any, None]", send(message))
    try:
        sending.send(None)
    except StopIteration:
        return True
    except Exception:
        return False  # The subscriber's own task will get the same error, and handle it.
    sending.close()
    return False


def unnumbered(event: str, data: object) -> Frame:
    return Frame(0, event, orjson.dumps(data))


def at_position(event: str, position: int) -> Frame:
    return Frame(position, event, b'{"position":%d}' % position)


def reset_to(position: int, restored_at: int) -> Frame:
    data = {"position": position, "restoredAtPosition": restored_at}
    return Frame(position, "reset", orjson.dumps(data))
