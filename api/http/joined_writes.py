"""Sending a response's head and the start of its body in one write to the socket."""

from asyncio import Transport
from typing import cast

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle


def join_head_to_body(cycle: RequestResponseCycle) -> None:
    """uvicorn writes each at once, which costs a system call and wakes the client twice.

    A stream has no length and may be silent at first, so its head is not held back.
    """
    if cycle.scope["method"] != "HEAD":
        cycle.transport = cast(Transport, _UntilBody(cycle))


class _UntilBody:
    """This stands in for a response's transport, and then puts the real one back."""

    __slots__ = ("_cycle", "_head", "_transport")

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle, self._transport, self._head = cycle, cycle.transport, b""

    def write(self, data: bytes) -> None:
        if not self._head and b"\r\ncontent-length: " in data:
            self._head = data
        else:
            self._cycle.transport = self._transport
            self._transport.writelines((self._head, data))

    def close(self) -> None:
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()
