"""uvicorn, set up for many long-lived streams."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Any, cast

import orjson
import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api.http.failures import failure

DRAIN_SECONDS = 2.5
_ABORT = "threadlog.abort"


def abort_connection(scope: Scope) -> None:
    """Closing would wait for a stalled reader to take what is buffered. This does not."""
    scope["extensions"][_ABORT]()


class _Protocol(HttpToolsProtocol):
    def on_message_begin(self) -> None:
        super().on_message_begin()
        cast(Any, self.scope).setdefault("extensions", {})[_ABORT] = self.transport.abort

    def send_400_response(self, msg: str) -> None:
        message = (
            "This is not valid HTTP. Look for NUL or control characters in the URL or headers."
        )
        body = orjson.dumps(failure(400, "VALIDATION_ERROR", message).body)
        self.transport.write(
            b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\n"
            b"content-length: %d\r\nconnection: close\r\n\r\n%b" % (len(body), body)
        )
        self.transport.close()


class Server(uvicorn.Server):
    """On SIGTERM or SIGINT: ends the streams, finishes the requests in hand, and returns."""

    def __init__(
        self, app: ASGIApp, on_start: Callable[[], None], on_stop: Callable[[], None]
    ) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_Protocol,
                ws="none",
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
