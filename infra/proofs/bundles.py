"""A bundle's signed manifest: writing it, and checking every file against it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from itertools import chain
from typing import Any

import orjson

from infra.proofs.archives import Archive, BadArchive, Entry, ZipWriter
from infra.proofs.notes import BadNote, Signer, Verifier, from_text, to_text
from infra.runtime.spool import Spool

FORMAT, VERSION = "threadlog-bundle", 1
MANIFEST, SIGNATURE, PUBLIC_KEY = "manifest.jsonl", "manifest.sig", "public-key.txt"
EXPORT, CHECKPOINT = "export.jsonl", "checkpoint.txt"
MAX_LINE_BYTES, MAX_NOTE_BYTES = 16 * 1024 * 1024, 4096
_SYSTEM_FILE = re.compile(r"(^|/)(__MACOSX/|(\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini)\Z)")


def _signed_text(digest: bytes) -> str:
    """No checkpoint or export's note has this first line, so none can pass for a manifest's."""
    return f"{FORMAT} manifest\n{to_text(digest)}\n"


class BundleWriter:
    """Encodes a bundle's files, one at a time. Its methods block, and return the bytes to send."""

    def __init__(self, signer: Signer, made_at: datetime, listed: Spool, directory: Spool) -> None:
        self._signer, self._listed, self._zip = signer, listed, ZipWriter(directory, made_at)

    def begin(self, path: str) -> bytes:
        self._path, self._size, self._hash = path, 0, sha256()
        return self._zip.begin(path)

    def write(self, data: bytes) -> bytes:
        self._size += len(data)
        self._hash.update(data)
        return self._zip.write(data)

    def finish(self) -> bytes:
        self._listed.add({"path": self._path, "size": self._size, "sha256": self._hash.hexdigest()})
        return self._zip.finish()

    def leave_out(self, path: str, reason: str) -> None:
        """Have the manifest name a file that belongs in the bundle, and say why it is not there."""
        self._listed.add({"path": path, "absent": reason})

    def ending(self, about: dict[str, Any]) -> Iterator[bytes]:
        """Yield the manifest, its signature and the end of the zip."""
        yield self.begin(MANIFEST)
        for line in chain([{"format": FORMAT, "version": VERSION} | about], self._listed):
            yield self.write(orjson.dumps(line) + b"\n")
        yield self._zip.finish() + self._zip.begin(SIGNATURE)
        yield self._zip.write(self._signer.note(_signed_text(self._hash.digest())).encode())
        yield self._zip.finish()
        yield from self._zip.ending()


class BundleReader:
    """A bundle whose manifest is signed by the key inside it. Any fault raises `BadArchive`.

    Whether that key is to be trusted is for the caller to decide.
    """

    def __init__(self, archive: Archive, entries: Spool) -> None:
        self._archive, self._entries = archive, entries
        entries.extend(map(list, archive.entries()))
        # A bundle that was zipped again may be inside one folder.
        signatures = (e.path for e in self._all() if e.path.split("/")[-1] == SIGNATURE)
        self._root = min(signatures, key=len, default="").removesuffix(SIGNATURE)
        try:
            self.key = Verifier.parse(self.text(PUBLIC_KEY))
        except BadNote:
            raise BadArchive(f"{PUBLIC_KEY} holds no key") from None
        if not self._is_signed(self.text(SIGNATURE), self._digest(self.find(MANIFEST))):
            raise BadArchive(f"{MANIFEST}, {SIGNATURE} or {PUBLIC_KEY} has been altered")
        self.about = orjson.loads(next(self.lines(MANIFEST), b""))
        if (self.about["format"], self.about["version"]) != (FORMAT, VERSION):
            raise BadArchive("the bundle is from a later release")

    def listed(self) -> Iterator[dict[str, Any]]:
        """Yield the manifest's line for each file, in order of path."""
        lines = self.lines(MANIFEST)
        next(lines)
        return map(orjson.loads, lines)

    def check_files(
        self, on_progress: Callable[[int, int], None], *, skip_system_files: bool
    ) -> tuple[int, int]:
        """Check that the files are exactly those listed. Count those checked and those skipped."""
        listed = (line for line in self.listed() if "absent" not in line)
        wanted, previous, checked, skipped = next(listed, None), None, 0, 0
        done, total = 0, sum(entry.size for entry in self._all())
        for entry in self._all():
            path = entry.path.removeprefix(self._root)
            is_inside = entry.path.startswith(self._root)
            if entry.path == previous:
                raise BadArchive(f"{path!r} is in the zip twice")
            previous = entry.path
            if is_inside and wanted and wanted["path"] == path:
                if entry.size != wanted["size"] or self._digest(entry).hex() != wanted["sha256"]:
                    raise BadArchive(f"{path!r} has been altered")
                wanted, checked = next(listed, None), checked + 1
            elif is_inside and path in (MANIFEST, SIGNATURE):
                checked += 1
            elif self._is_folder_above(entry, wanted):
                self._digest(entry)  # Reading it shows that it hides no data.
            elif _SYSTEM_FILE.search(entry.path):
                if not skip_system_files:
                    raise BadArchive(
                        f"{entry.path!r} has been added. macOS and Windows make such files; remove"
                        " them, or give --skip-system-files"
                    )
                skipped += 1
            elif wanted and not any(e.path == self._root + wanted["path"] for e in self._all()):
                break
            else:
                raise BadArchive(f"{entry.path!r} has been added")
            on_progress(done := done + entry.size, total)
        if wanted:
            raise BadArchive(f"{wanted['path']!r} has been removed")
        return checked, skipped

    def text(self, path: str) -> str:
        if (entry := self.find(path)).size > MAX_NOTE_BYTES:
            raise BadArchive(f"{path!r} has been altered")
        return b"".join(self._archive.read(entry)).decode(errors="replace")

    def lines(self, path: str) -> Iterator[bytes]:
        return _lines(self._archive.read(self.find(path)), path)

    def _is_folder_above(self, entry: Entry, wanted: dict[str, Any] | None) -> bool:
        is_folder = entry.path.endswith("/") and not entry.size
        return bool(is_folder and wanted and (self._root + wanted["path"]).startswith(entry.path))

    def _is_signed(self, note: str, digest: bytes) -> bool:
        """A note may carry lines that no one signed. Nothing lists this one, so it must not."""
        text = _signed_text(digest)
        with suppress(ValueError):
            signature = to_text(from_text(note.rpartition(" ")[2].strip()))
            return note == f"{text}\n— {self.key.name} {signature}\n" and bool(self.key.open(note))
        return False

    def _all(self) -> Iterator[Entry]:
        return map(Entry._make, self._entries)

    def find(self, path: str) -> Entry:
        for entry in self._all():
            if entry.path == self._root + path:
                return entry
        raise BadArchive(f"{path!r} has been removed, or this is not a bundle")

    def _digest(self, entry: Entry) -> bytes:
        hash = sha256()
        for chunk in self._archive.read(entry):
            hash.update(chunk)
        return hash.digest()


def _lines(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from whole
        if len(rest) > MAX_LINE_BYTES:
            raise BadArchive(f"{path!r} has a line that is too long")
    if rest:
        yield rest
