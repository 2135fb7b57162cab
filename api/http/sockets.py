"""uvicorn's WebSocket, made to pass through the same guards and routes as a request does."""

from typing import Any, cast

from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

TRANSPORT = "threadlog.transport"
DRAIN = {"type": "threadlog.drain"}
"""Sending this only waits until the socket has room."""


class Socket(WebSocketsSansIOProtocol):
    async def run_asgi(self) -> None:
        scope = cast(Any, self.scope)
        scope["method"], scope["extensions"][TRANSPORT] = "GET", self.transport
        await super().run_asgi()

    async def send(self, message: Any) -> None:
        if self.close_sent or self.disconnected:
            raise ClientDisconnected
        if message is DRAIN:
            await self.writable.wait()
        elif message["type"].startswith("http."):  # A refusal of the handshake.
            await super().send(message | {"type": f"websocket.{message['type']}"})
        else:
            await super().send(message)

    def shutdown(self) -> None:
        """Its stream says `closed` first, and then closes it."""
