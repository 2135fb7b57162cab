"""The files of a zip or of a folder, under the same names either way. Nothing is unpacked."""

import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from infra.errors import SetupError

MAX_FILES = 1_000_000
MAX_TOTAL_BYTES = 500 * 2**30
MAX_JSON_BYTES = 256 * 2**20
MAX_RATIO = 200
"""A zip may unpack to this many times its size. Real exports reach about a tenth of that."""
ANY_RATIO_BYTES = 64 * 2**20

_OUTSIDE = re.compile(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)")
_LITTER = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$|(\.DS_Store|Thumbs\.db|desktop\.ini)$)")
_UPLOAD = re.compile(r"(?:^|/)(?:__uploads/([^/]+)/|[^/]+/attachments/(F[A-Z0-9]+)-)[^/]+$")
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_UNREADABLE = (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error)
_Source = zipfile.ZipInfo | str
"""An entry of the zip, or a path in the folder."""


class Damaged(SetupError):
    """One file cannot be read. The message names it, and says why."""


def upload_id(name: str) -> str | None:
    """Return Slack's id for the shared file that is kept under this name, if it is one."""
    found = _UPLOAD.search(name)
    return found and (found[1] or found[2])


class Archive:
    """Opening one checks its paths and sizes from the list of files alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes: dict[str, int] = {}
        self._sources: dict[str, _Source] = {}
        self._zip = None if path.is_dir() else _open_zip(path)
        try:
            self._list()
        except BaseException:
            self.close()
            raise

    def read(self, name: str) -> bytes:
        source = self._sources[name]
        try:
            if isinstance(source, str):
                return Path(source).read_bytes()
            assert self._zip
            with self._zip.open(source) as file:
                # Given a size, no more is unpacked than the zip declared.
                return file.read(source.file_size + 1)
        except _UNREADABLE as error:
            raise Damaged(f"{name} cannot be read: {error}") from None

    def close(self) -> None:
        if self._zip:
            self._zip.close()

    def _list(self) -> None:
        total, most = 0, MAX_TOTAL_BYTES
        if self._zip:
            most = min(most, max(ANY_RATIO_BYTES, MAX_RATIO * self.path.stat().st_size))
        found = _in_zip(self._zip) if self._zip else _in_folder(self.path)
        for count, (name, size, source) in enumerate(found, 1):
            total += size
            if count > MAX_FILES:
                raise SetupError(f"{self.path} has more than the limit of {MAX_FILES:,} files")
            if total > most:
                raise SetupError(
                    f"{self.path} is too large: the limit is {MAX_TOTAL_BYTES >> 30} GiB unpacked,"
                    f" and {MAX_RATIO} times the size of a zip"
                )
            if size > MAX_JSON_BYTES and name.endswith(".json") and not upload_id(name):
                raise SetupError(
                    f"{name!r} is too large: the limit for JSON is {MAX_JSON_BYTES >> 20} MiB"
                )
            # macOS stores an accent apart from its letter.
            name = unicodedata.normalize("NFC", name).removeprefix("./")
            if name in self.sizes:
                raise SetupError(f"{self.path} has two files named {name!r}")
            if not _LITTER.search(name):
                self.sizes[name], self._sources[name] = size, source


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise SetupError(f"{path} is neither a folder nor a whole zip file") from None


def _in_zip(archive: zipfile.ZipFile) -> Iterator[tuple[str, int, _Source]]:
    for entry in archive.infolist():
        name = entry.filename
        if not entry.flag_bits & _UTF8_NAME:
            # Many programs write names in UTF-8 without saying so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = name.replace("\\", "/")
        if _OUTSIDE.search(name) or stat.S_ISLNK(entry.external_attr >> 16):
            raise _leads_outside(name)
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise SetupError(
                f"{name!r} is encrypted, or not compressed with Deflate; unpack the zip first"
            )
        if not name.endswith("/"):
            yield name, entry.file_size, entry


def _in_folder(folder: Path, prefix: str = "") -> Iterator[tuple[str, int, _Source]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                raise _leads_outside(prefix + entry.name)
            if entry.is_dir():
                yield from _in_folder(Path(entry), f"{prefix}{entry.name}/")
            elif entry.is_file():
                yield prefix + entry.name, entry.stat().st_size, entry.path


def _leads_outside(name: str) -> SetupError:
    return SetupError(f"{name!r} is a link, or a path that leads outside the export")
