"""/api/uploads and /api/attachments"""

import mimetypes
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from starlette.responses import StreamingResponse

from api.http.call import Call, Request
from api.http.download import Download
from api.http.replies import Data, Reply, created
from api.http.route import Routes
from api.http.uploads import uploaded_file
from commands.access import resources
from commands.access.resources import AtFile, Resource
from commands.access.rules import Action
from commands.chat.attachment import Attachment, AttachmentUploaded, file_key, pending_key
from infra.errors import Invalid, NotFound, Unsatisfiable
from infra.ids import new_id
from projections.message_views import AttachmentView, attachment_view

routes = Routes("Files")
BINARY = "application/octet-stream"
MAX_FILENAME = 255

_SHOWN = re.compile(r"image/(png|jpeg|gif|webp|avif)|(audio|video)/[\w.-]+|text/plain")
_RUNNABLE = re.compile(r"html|xml$|xsl|script|multipart/")


@routes("POST /api/uploads", Action.UPLOAD_FILE, status=201, upload=True)
async def upload_file(call: Call[Resource]) -> Reply[Data[AttachmentView]]:
    """Upload one file of at most 25 MiB. It is removed after a day, unless it is attached."""
    id, filename, mime, size = await call.request.once("file", lambda: _store(call.request))
    uploaded = AttachmentUploaded(user_id=call.caller.id, filename=filename, mime=mime, size=size)
    return created(
        attachment_view(call.unit.record(Attachment(id, call.caller.organization), uploaded))
    )


@routes(
    "GET /api/attachments/{attachmentId}",
    Action.READ,
    resources.attachment,
    media_type=BINARY,
    or_status=206,
    headers={"Range": "One range of bytes."},
)
async def download_file(call: Call[AtFile]) -> StreamingResponse:
    """Read a file, as its uploader or as someone who can read its message."""
    return await served(call.request, call.resource.file)


async def served(request: Request, file: Attachment) -> StreamingResponse:
    tag = f'"{file.id}"'
    span = (
        _span(request.header("Range"), file.size)
        if request.header("If-Range") in (None, tag)
        else None
    )
    start, end = span or (0, file.size)
    plain_name = re.sub(r"[^\w. -]", "_", file.filename, flags=re.ASCII)
    mime = "text/plain; charset=utf-8" if file.mime == "text/plain" else file.mime
    headers = {
        "content-type": BINARY if _RUNNABLE.search(mime) else mime,
        "content-disposition": f"{'inline' if _SHOWN.fullmatch(file.mime) else 'attachment'};"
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
    try:
        chunks = await request.node.store.blobs.stream(file_key(file.id), span)
    except FileNotFoundError:
        raise NotFound("The file store no longer has this file.", code="FILE_MISSING") from None
    return Download(_as_bytes(chunks), 206 if span else 200, headers)


async def _as_bytes(chunks: AsyncIterator[Any]) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        yield bytes(chunk)


def _span(header: str | None, size: int) -> tuple[int, int] | None:
    """A range that is malformed, or several, get the whole file."""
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


async def _store(request: Request) -> tuple[str, str, str, int]:
    node, id = request.node, new_id()
    with node.uploads:
        async with uploaded_file(request) as file:
            filename = _filename(file.filename or "")
            # The mark comes first, so that the file is removed even if no event ever follows it.
            await node.blob_writes.run(node.store.blobs.put, pending_key(id), b"")
            await node.blob_writes.run(node.store.blobs.put, file_key(id), file.file)
            return id, filename, _mime(file.content_type, filename), file.size or 0


def _filename(given: str) -> str:
    name = re.split(r"[/\\]", given.replace("%22", '"'))[-1].strip()
    if len(name) > MAX_FILENAME or re.search(r"[\0-\x1f\x7f]", name):
        raise Invalid.at("body", "file", f"a name is one line of at most {MAX_FILENAME} characters")
    # These reverse the text after them, and so can disguise an extension.
    return re.sub("[\u202a-\u202e\u2066-\u2069]", "", name).strip() or "file"


def _mime(given: str | None, filename: str) -> str:
    mime = (given or "").partition(";")[0].strip().lower()
    if mime != BINARY and re.fullmatch(r"[a-z0-9.+-]{1,30}/[a-z0-9._+-]{1,100}", mime):
        return mime
    guessed, compressed = mimetypes.guess_type(filename)
    return guessed if guessed and not compressed else BINARY
