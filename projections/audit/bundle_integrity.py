"""Verifying a bundle with no store: its manifest, its export's proofs, and its files' digests."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from commands.chat.attachment import AttachmentUploaded
from infra.errors import SetupError
from infra.proofs import exports
from infra.proofs.archives import BadArchive
from infra.proofs.bundles import CHECKPOINT, EXPORT, BundleReader
from infra.proofs.notes import Checkpoint
from infra.runtime.spool import Spool

_ATTACHMENT = re.compile(r"files/([^_]*)")


class VerifiedBundle(NamedTuple):
    export: exports.Verified
    attachments: int
    without_digest: int
    """How many of those are from release 0.1.0, which recorded only their size."""


def check_proofs(
    bundle: BundleReader, earlier: Checkpoint | None, on_progress: Callable[[int], None]
) -> VerifiedBundle:
    """Check the export, and that each attached file is the one whose upload the export proves."""
    with Spool() as uploads:

        def note_upload(entry: dict[str, Any]) -> None:
            if (row := entry["row"])["name"] == AttachmentUploaded.TOPIC:
                body, id = orjson.loads(row["body"]), row["aggregate"].partition(":")[2]
                digest = entry["private"].get("sha256", ["withheld"])[-1]
                has_digest = "sha256" in body["digests"]
                uploads.add([id, body["fields"]["size"], digest if has_digest else None])

        try:
            export = exports.verify(
                bundle.lines(EXPORT), bundle.key, earlier, on_progress, note_upload
            )
        except SetupError as error:
            raise BadArchive(f"{EXPORT}, {error}") from None
        checkpoint = bundle.key.checkpoint(bundle.text(CHECKPOINT))
        if not export.is_signed or export.checkpoint != checkpoint:
            raise BadArchive(f"{EXPORT} is not signed, or is not proven against {CHECKPOINT}")
        return VerifiedBundle(export, *_check_attachments(bundle, iter(uploads)))


def _check_attachments(bundle: BundleReader, uploads: Iterator[list[Any]]) -> tuple[int, int]:
    """The files and the uploads are both in order of id, so one pass pairs them."""
    count = without_digest = 0
    for line in bundle.listed():
        if (named := _ATTACHMENT.match(line["path"])) and "absent" not in line:
            _, size, digest = next((one for one in uploads if one[0] == named[1]), [None] * 3)
            if size != line["size"] or digest not in (None, line["sha256"]):
                raise BadArchive(f"{line['path']!r} is not the file that the log says was uploaded")
            count, without_digest = count + 1, without_digest + (digest is None)
    return count, without_digest
