"""The access log: a JSON line on standard error for each request, once its response has ended.

A line has the route's template, and never the path or the query. Those can hold a token, or what
someone searched for.
"""

import os
import time
from collections.abc import Awaitable
from contextlib import suppress

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from infra import clock
from infra.ids import new_id
from infra.log.codec import EventMetadata

METADATA = "threadlog.metadata"
"""The key under which a route leaves the request's `EventMetadata` in the ASGI scope."""
CLAIMED = "threadlog.claimed"
"""The key for the type and id of whom a valid token names. It is known before any rate limit."""

_STDERR = 2
# These are answered without a route that has a template.
_FIXED_PATHS = frozenset(["/", "/metrics", "/docs", "/openapi.json"])


def with_access_log(app: ASGIApp) -> ASGIApp:
    async def logged(scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), None

        # This returns the server's own coroutine, so the hub can still tell when that suspends.
        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            if status is None:
                status = 101 if message["type"] == "websocket.accept" else message.get("status")
            return send(message)

        try:
            await app(scope, receive, noting_status)
        finally:
            log_request(scope, status, time.perf_counter() - began)

    return logged


def log_request(scope: Scope, status: int | None, seconds: float) -> None:
    """Write one line. `status` is None if the client left before there was a response."""
    metadata = scope.get(METADATA) or EventMetadata(new_id(), actor_type="anonymous")
    actor_type, actor = metadata.actor_type, metadata.actor
    if actor is None and CLAIMED in scope:
        actor_type, actor = scope[CLAIMED]
    path, client = scope.get("path"), scope.get("client")
    line = {
        "event": "request",
        "level": "info",
        "at": clock.now(),
        "method": scope.get("method"),
        "route": path if path in _FIXED_PATHS else getattr(scope.get("route"), "path", None),
        "status": status,
        "seconds": round(seconds, 6),
        "request": metadata.request,
        "actor_type": actor_type,
        "actor": actor,
        "address": client[0][:64] if client else None,
    }
    # One write keeps the line whole among those of other processes. A full disk fails no request.
    with suppress(OSError):
        os.write(_STDERR, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
