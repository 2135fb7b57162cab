"""Putting a file in the blob store, and recording it under a name and a type that are safe."""

import mimetypes
import re
from typing import NamedTuple

from commands.access.caller import Caller
from commands.chat.attachment import (
    Attachment,
    AttachmentUploaded,
    digest_of,
    file_key,
    pending_key,
)
from infra.errors import Invalid
from infra.log.unit import UnitOfWork
from infra.pictures import without_location
from infra.store.blobs import Blobs

MAX_BYTES = 25 * 1024 * 1024
BINARY = "application/octet-stream"
MAX_FILENAME = 255


class Upload(NamedTuple):
    """A file whose bytes are already in the blob store, under `file_key(id)`."""

    id: str
    filename: str
    declared_mime: str | None
    size: int
    sha256: str


def store_file(blobs: Blobs, id: str, content: bytes) -> tuple[int, str]:
    """Store a file without any location in its metadata, and return its size and its digest.

    This blocks, and is an effect outside the log.
    """
    content = without_location(content)
    # The marker is written first, so that the file is cleaned up even if no event is recorded.
    blobs.put(pending_key(id), b"")
    blobs.put(file_key(id), content)
    return len(content), digest_of(content)


def record_upload(unit: UnitOfWork, caller: Caller, upload: Upload) -> Attachment:
    return record_file(unit, caller.organization, caller.id, upload)


def record_file(unit: UnitOfWork, organization: str, user_id: str, upload: Upload) -> Attachment:
    filename = checked_filename(upload.filename)
    uploaded = AttachmentUploaded(
        user_id=user_id,
        filename=filename,
        mime=_mime(upload.declared_mime, filename),
        size=upload.size,
        sha256=upload.sha256,
    )
    return unit.record(Attachment(upload.id, organization), uploaded)


def checked_filename(given: str) -> str:
    """Return the name to store, without any folders. Raises `Invalid` if it cannot be used."""
    name = re.split(r"[/\\]", given)[-1].strip()
    if len(name) > MAX_FILENAME or re.search(r"[\0-\x1f\x7f]", name):
        raise Invalid.at("body", "file", f"a name is one line of at most {MAX_FILENAME} characters")
    # These characters reverse the text after them, and so can disguise an extension.
    return re.sub("[\u202a-\u202e\u2066-\u2069]", "", name).strip() or "file"


def _mime(declared: str | None, filename: str) -> str:
    """Use the declared media type if it is well formed and specific, or else guess by the name."""
    mime = (declared or "").partition(";")[0].strip().lower()
    if mime != BINARY and re.fullmatch(r"[a-z0-9.+-]{1,30}/[a-z0-9._+-]{1,100}", mime):
        return mime
    guessed, compressed = mimetypes.guess_type(filename)
    return guessed if guessed and not compressed else BINARY
