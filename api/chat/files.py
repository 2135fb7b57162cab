"""The routes that upload and download files: /api/uploads and /api/attachments."""

import re
from collections.abc import AsyncIterator
from typing import Any, BinaryIO
from urllib.parse import quote

from starlette.responses import StreamingResponse

from api.http.call import Call, Request
from api.http.download import Download
from api.http.replies import Data, Reply, created
from api.http.route import Routes
from api.http.uploads import uploaded_file
from commands.access import resources
from commands.access.decision import may
from commands.access.resources import AtFile, Resource
from commands.access.rules import Action
from commands.chat.attachment import (
    Attachment,
    file_key,
)
from commands.chat.uploads import BINARY, Upload, checked_filename, record_upload, store_file
from infra.errors import Conflict, NotFound, Unsatisfiable
from infra.ids import new_id
from infra.store.blobs import CHUNK_BYTES, Blobs
from projections.chat.views import AttachmentView, attachment_view

routes = Routes("Files")

_INLINE = re.compile(r"image/(png|jpeg|gif|webp|avif)|(audio|video)/[\w.-]+|text/plain")
_RUNNABLE = re.compile(r"html|xml$|xsl|script|multipart/")


@routes("POST /api/uploads", Action.UPLOAD_FILE, status=201, upload=True)
async def upload_file(call: Call[Resource]) -> Reply[Data[AttachmentView]]:
    """Upload one file of at most 25 MiB. It is removed after a day, unless it is attached."""
    upload = await call.request.once("file", lambda: _store(call))
    return created(attachment_view(record_upload(call.unit, call.caller, upload)))


@routes(
    "GET /api/attachments/{attachmentId}",
    Action.READ,
    resources.attachment,
    media_type=BINARY,
    or_status=206,
    headers={"Range": "One range of bytes."},
)
async def download_file(call: Call[AtFile]) -> StreamingResponse:
    """Download a file. You must be its uploader, or be able to read its message."""
    is_auditor = may(call.caller, Action.READ_AUDIT_LOG)
    return await file_response(call.request, call.resource.file, checked=is_auditor)


async def file_response(request: Request, file: Attachment, *, checked: bool) -> StreamingResponse:
    """Send a file, or a range of it. If `checked`, first compare all of it with its digest."""
    tag = f'"{file.id}"'
    span = (
        _byte_range(request.header("Range"), file.size)
        if request.header("If-Range") in (None, tag)
        else None
    )
    start, end = span or (0, file.size)
    plain_name = re.sub(r"[^\w. -]", "_", file.filename, flags=re.ASCII)
    mime = "text/plain; charset=utf-8" if file.mime == "text/plain" else file.mime
    headers = {
        "content-type": BINARY if _RUNNABLE.search(mime) else mime,
        "content-disposition": f"{'inline' if _INLINE.fullmatch(file.mime) else 'attachment'};"
        f" filename=\"{plain_name}\"; filename*=UTF-8''{quote(file.filename, safe='')}",
        "content-length": str(end - start),
        "content-security-policy": "sandbox; default-src 'none'",
        "x-content-type-options": "nosniff",
        "cache-control": "private, no-store",
        "accept-ranges": "bytes",
        "etag": tag,
    }
    if span:
        headers["content-range"] = f"bytes {start}-{end - 1}/{file.size}"
    node, key = request.node, file_key(file.id)
    try:
        if checked:
            content = await node.file_work.run(_read_verified, node.store.blobs, file)
            chunks = in_chunks(content[start:end])
        else:
            chunks = _as_bytes(await node.store.blobs.stream(key, span))
    except FileNotFoundError:
        raise NotFound("The file store no longer has this file.", code="FILE_MISSING") from None
    return Download(chunks, 206 if span else 200, headers)


def _read_verified(blobs: Blobs, file: Attachment) -> bytes:
    if not file.matches(content := blobs.get(file_key(file.id))):
        raise Conflict("The stored file is not the one that was uploaded.", code="FILE_TAMPERED")
    return content


async def in_chunks(content: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(content), CHUNK_BYTES):
        yield content[start : start + CHUNK_BYTES]


async def _as_bytes(chunks: AsyncIterator[Any]) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        yield bytes(chunk)


def _byte_range(header: str | None, size: int) -> tuple[int, int] | None:
    """Parse a `Range` header. None means the whole file, as for a bad range or for several."""
    found = re.fullmatch(r"bytes *= *([0-9]{0,18})-([0-9]{0,18})", header or "", re.IGNORECASE)
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    if first and last and int(last) < int(first):
        return None
    start = int(first) if first else max(size - int(last), 0)
    if start >= size:
        raise Unsatisfiable(size)
    return start, min(int(last) + 1, size) if first and last else size


async def _store(call: Call[Resource]) -> Upload:
    node, id = call.node, new_id()
    with node.uploads:
        async with uploaded_file(call.request) as file:
            # Browsers send a quotation mark in a name as %22. The name is checked this early so
            # that a file which will be refused is never stored.
            filename = checked_filename((file.filename or "").replace("%22", '"'))
            size, digest = await node.file_work.run(_put, node.store.blobs, id, file.file)
    return Upload(id, filename, file.content_type, size, digest)


def _put(blobs: Blobs, id: str, upload: BinaryIO) -> tuple[int, str]:
    return store_file(blobs, id, upload.read())
