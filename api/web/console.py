"""Serving the console's static files. The console calls the same API as any other client."""

import asyncio
from functools import partial
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    f"/console/{file.relative_to(_STATIC)}": file
    for file in (*_STATIC.rglob("*"), *_STATIC.glob("client/*"))
    if file.suffix in _TYPES
} | {"/": _STATIC / "index.html"}
# A picture needs the token, so the console fetches it and shows it from a blob.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


def file_at(path: str) -> ASGIApp | None:
    file = _FILES.get(path)
    return partial(_serve, file) if file else None


async def _serve(file: Path, scope: Scope, receive: Receive, send: Send) -> None:
    stat = await asyncio.to_thread(file.stat)
    response: Response = FileResponse(file, 200, _HEADERS, _TYPES[file.suffix], stat_result=stat)
    if Headers(scope=scope).get("if-none-match") == response.headers["etag"]:
        response = Response(None, 304, _HEADERS)
    await response(scope, receive, send)
