"""uvicorn, set up for many long-lived streams."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import orjson
import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
)

from api.http.accept_throttle import AcceptThrottle
from api.http.access_log import log_request, with_access_log
from api.http.failures import failure
from api.http.inputs import MAX_BODY_BYTES
from api.http.joined_writes import join_head_to_body
from api.http.sockets import TRANSPORT, Socket

DRAIN_SECONDS = 2.5
MAX_HEAD_BYTES = 64 * 1024


def transport_of(scope: Scope) -> asyncio.Transport:
    """Return the request's transport. ASGI cannot show a reader's progress, or drop it at once."""
    return cast(asyncio.Transport, scope["extensions"][TRANSPORT])


class _Protocol(HttpToolsProtocol):
    throttle = AcceptThrottle()
    _head_room: int | None = MAX_HEAD_BYTES
    """The bytes that the request's line and headers may still take, or None within a body."""

    def data_received(self, data: bytes) -> None:
        if self.cycle or self.throttle.let_in():
            self._take(data)
        else:
            self.transport.pause_reading()
            self.throttle.wait(partial(self._take_late, data))

    def _take_late(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()
            self._take(data)

    def _take(self, data: bytes) -> None:
        room = self._head_room
        if room is None or len(data) <= room:
            self._head_room = None if room is None else room - len(data)
            super().data_received(data)
            return
        self._head_room = 0
        super().data_received(data[:room])
        if self._head_room == 0:
            self._refuse(
                431, "HEADERS_TOO_LARGE", "A request's URL and headers are at most 64 KiB."
            )
        else:
            self._take(data[room:])

    def on_message_begin(self) -> None:
        super().on_message_begin()
        cast(Any, self.scope).setdefault("extensions", {})[TRANSPORT] = self.transport

    def on_headers_complete(self) -> None:
        self._head_room = None
        super().on_headers_complete()
        if self.cycle and self.cycle.scope is self.scope:  # A WebSocket has no cycle of its own.
            join_head_to_body(self.cycle)

    def on_message_complete(self) -> None:
        self._head_room = MAX_HEAD_BYTES
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        message = (
            "This is not valid HTTP. Look for NUL or control characters in the URL or headers."
        )
        self._refuse(400, "VALIDATION_ERROR", message)

    def _refuse(self, status: int, code: str, message: str) -> None:
        if not self.transport.is_closing():
            body = orjson.dumps(failure(status, code, message).body)
            head = b"content-type: application/json\r\ncontent-length: %d\r\n" % len(body)
            self.transport.write(STATUS_LINE[status] + head + b"connection: close\r\n\r\n" + body)
            self.transport.close()


class _LoggingProtocol(_Protocol):
    """This also logs the requests that are refused before the application sees them."""

    def _refuse(self, status: int, code: str, message: str) -> None:
        if not self.transport.is_closing():
            log_request({"client": self.client}, status, 0)
        super()._refuse(status, code, message)


class Server(uvicorn.Server):
    """A server that on SIGTERM or SIGINT ends its streams, finishes its requests, and returns."""

    def __init__(
        self,
        app: ASGIApp,
        on_start: Callable[[], None],
        on_stop: Callable[[], None],
        access_log: bool = False,
    ) -> None:
        super().__init__(
            uvicorn.Config(
                with_access_log(app) if access_log else app,
                http=_LoggingProtocol if access_log else _Protocol,
                ws=Socket,
                ws_max_size=MAX_BODY_BYTES,
                ws_ping_interval=15,
                ws_ping_timeout=30,
                ws_per_message_deflate=False,
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=int(DRAIN_SECONDS) + 2,
                backlog=8192,
            )
        )
        self._on_start, self._on_stop = on_start, on_stop

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()
        _Protocol.throttle.let_all_in()  # Otherwise uvicorn would close them as idle.
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self._abort_stragglers)
        await super().shutdown(sockets)

    def _abort_stragglers(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's own handler raises the signal again at the end, which would fail a clean stop.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(
                number, setattr, self, "should_exit", True
            )
        yield
