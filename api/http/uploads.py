"""Reading one file from a multipart body into an anonymous temporary file."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request as Incoming

from api.http.call import Request
from commands.chat.uploads import MAX_BYTES
from infra.errors import Invalid, TooLarge

FRAMING_BYTES = 64 * 1024
SILENCE_SECONDS = 30


@asynccontextmanager
async def uploaded_file(request: Request) -> AsyncIterator[UploadFile]:
    _check_size(int(request.headers.get(b"content-length", 0)) - FRAMING_BYTES)
    if not (request.header("Content-Type") or "").lower().startswith("multipart/form-data"):
        raise Invalid.at("body", None, "Send the file as multipart/form-data.")
    parser = MultiPartParser(
        Headers(scope=request.scope), _chunks(request), max_files=1, max_fields=10
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise Invalid.at("body", None, error.message) from None
    try:
        file = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
        if file is None:
            raise Invalid.at("body", "file", "is missing, has no filename, or is cut short")
        _check_size(file.size or 0)
        yield file
    finally:
        await form.close()


async def _chunks(request: Request) -> AsyncGenerator[bytes, None]:
    stream, size = Incoming(request.scope, request.receive).stream(), 0
    try:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                if not (chunk := await anext(stream, b"")):
                    return
            _check_size((size := size + len(chunk)) - FRAMING_BYTES)
            yield chunk
    except TimeoutError:
        raise Invalid.at("body", None, f"Nothing arrived for {SILENCE_SECONDS} s.") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge("An upload is at most 25 MiB.")
