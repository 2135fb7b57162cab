"""Writing a zip as a stream, and reading a zip or a folder strictly, in bounded memory.

The standard library's `zipfile` keeps every entry in memory. It also passes over bytes that other
programs would unpack, such as an entry that the zip's directory does not list.
"""

import os
import stat
import struct
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from infra.runtime.spool import Spool, sortable

CHUNK_BYTES = 256 * 1024

# These are the records of PKWARE's APPNOTE.TXT, section 4.3. Each begins with its signature.
_LOCAL, _LOCAL_MARK = struct.Struct("<4s5H3L2H"), b"PK\3\4"
_CENTRAL, _CENTRAL_MARK = struct.Struct("<4s6H3L5H2L"), b"PK\1\2"
_END, _END_MARK = struct.Struct("<4s4H2LH"), b"PK\5\6"
_END64, _END64_MARK = struct.Struct("<4sQ2H2L4Q"), b"PK\6\6"
_LOCATOR, _LOCATOR_MARK = struct.Struct("<4sLQL"), b"PK\6\7"
_DESCRIPTOR_MARK = b"PK\7\x08"
_STORED, _DEFLATED = 0, 8
_HAS_DESCRIPTOR = 1 << 3
# Any of these flags says that an entry is encrypted or patched, so other programs cannot open it.
_ENCRYPTED = 1 | 1 << 5 | 1 << 6 | 1 << 13
_ZIP64_FIELD, _UNICODE_PATH_FIELD = 1, 0x7075
_MAX16, _MAX32 = 0xFFFF, 0xFFFFFFFF
_MADE_ON_UNIX, _VERSION, _VERSION64 = 3 << 8, 20, 45


class ZipWriter:
    """Encodes files with ASCII names, one at a time. Each method returns the next bytes to send."""

    def __init__(self, directory: Spool, made_at: datetime) -> None:
        self._directory, self._offset, self._count = directory, 0, 0
        time = made_at.hour << 11 | made_at.minute << 5 | made_at.second // 2
        date = (made_at.year - 1980) << 9 | made_at.month << 5 | made_at.day
        self._common = (_HAS_DESCRIPTOR, _DEFLATED, time, date)

    def begin(self, name: str) -> bytes:
        self._name, self._start, self._crc, self._size = name, self._offset, 0, 0
        self._deflater = zlib.compressobj(1, wbits=-15)
        header = _LOCAL.pack(_LOCAL_MARK, _VERSION, *self._common, 0, 0, 0, len(name), 0)
        header = self._sent(header + name.encode("ascii"))
        self._data_start = self._offset
        return header

    def write(self, data: bytes) -> bytes:
        self._crc, self._size = zlib.crc32(data, self._crc), self._size + len(data)
        return self._sent(self._deflater.compress(data))

    def finish(self) -> bytes:
        rest = self._sent(self._deflater.flush())
        sizes = (self._offset - self._data_start, self._size)
        self._directory.add([sortable(self._start), self._name, self._crc, *sizes])
        self._count += 1
        form = "<4sL2Q" if max(sizes) >= _MAX32 else "<4s3L"
        return rest + self._sent(struct.pack(form, _DESCRIPTOR_MARK, self._crc, *sizes))

    def ending(self) -> Iterator[bytes]:
        """Yield the zip's directory, without which no program takes the zip to be whole."""
        start = self._offset
        for offset, name, crc, packed, size in self._directory:
            yield self._sent(self._listed(name, crc, packed, size, int(offset)))
        count, size = self._count, self._offset - start
        if count >= _MAX16 or self._offset >= _MAX32:
            versions = (_VERSION64, _VERSION64)
            yield _END64.pack(_END64_MARK, 44, *versions, 0, 0, count, count, size, start)
            yield _LOCATOR.pack(_LOCATOR_MARK, 0, self._offset, 1)
            count, size, start = _MAX16, _MAX32, _MAX32
        yield _END.pack(_END_MARK, 0, 0, count, count, size, start, 0)

    def _listed(self, name: str, crc: int, packed: int, size: int, offset: int) -> bytes:
        extra, version = b"", _VERSION
        if max(packed, size, offset) >= _MAX32:
            extra = struct.pack("<2H3Q", _ZIP64_FIELD, 24, size, packed, offset)
            version, packed, size, offset = _VERSION64, _MAX32, _MAX32, _MAX32
        first = (_CENTRAL_MARK, _MADE_ON_UNIX | version, version, *self._common, crc, packed, size)
        mode = (stat.S_IFREG | 0o644) << 16
        header = _CENTRAL.pack(*first, len(name), len(extra), 0, 0, 0, mode, offset)
        return header + name.encode("ascii") + extra

    def _sent(self, data: bytes) -> bytes:
        self._offset += len(data)
        return data


class BadArchive(Exception):
    pass


class Entry(NamedTuple):
    path: str
    """Its parts are joined by `/`. A folder's path also ends with one."""
    size: int
    place: Any
    """JSON by which its archive finds its bytes."""


class Archive(Protocol):
    def entries(self) -> Iterator[Entry]: ...

    def read(self, entry: Entry) -> Iterator[bytes]:
        """Yield the entry's bytes in chunks of at most `CHUNK_BYTES`."""


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def entries(self) -> Iterator[Entry]:
        folders = [""]
        while folders:
            with os.scandir(self._root / (folder := folders.pop())) as found:
                for one in found:
                    path = folder + os.fsencode(one.name).decode(errors="replace")
                    if one.is_dir(follow_symlinks=False):
                        folders.append(f"{path}/")
                        yield Entry(f"{path}/", 0, None)
                    elif one.is_file(follow_symlinks=False):
                        yield Entry(path, one.stat().st_size, None)
                    else:
                        raise BadArchive(f"{path!r} is not an ordinary file")

    def read(self, entry: Entry) -> Iterator[bytes]:
        if not entry.path.endswith("/"):
            with (self._root / entry.path).open("rb") as file:
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")


class Zip:
    """A zip whose entries fill it, with nothing between them and no bytes shared.

    No entry is unpacked past its declared size, and Deflate expands about a thousand times at most,
    so the work is bounded by the zip's own size.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def entries(self) -> Iterator[Entry]:
        start, end = self._directory_span()
        with Spool() as by_offset:
            by_offset.extend(self._listed(start, end))
            reached, gaps = 0, [0]
            for offset, name, method, crc, packed, size in by_offset:
                if int(offset) - reached not in gaps:
                    raise BadArchive(f"the zip has stray or shared bytes before {name!r}")
                data_start, has_descriptor = self._after_header(int(offset), name, method)
                reached, gaps = data_start + packed, [12, 16, 20, 24] if has_descriptor else [0]
                # Some programs on Windows write their own separator.
                yield Entry(name.replace("\\", "/"), size, [data_start, packed, method, crc])
        if start - reached not in gaps:
            raise BadArchive("the zip has stray or shared bytes before its directory")

    def read(self, entry: Entry) -> Iterator[bytes]:
        start, packed, method, expected_crc = entry.place
        end, size, crc = start + packed, 0, 0
        chunks: Iterator[bytes] = (
            self._at(at, min(CHUNK_BYTES, end - at)) for at in range(start, end, CHUNK_BYTES)
        )
        try:
            for chunk in _inflated(chunks) if method == _DEFLATED else chunks:
                size, crc = size + len(chunk), zlib.crc32(chunk, crc)
                if size > entry.size:
                    raise zlib.error
                yield chunk
            if (size, crc) != (entry.size, expected_crc):
                raise zlib.error
        except zlib.error:
            raise BadArchive(f"{entry.path!r} is damaged in the zip") from None

    def _directory_span(self) -> tuple[int, int]:
        end = self._file.seek(0, os.SEEK_END) - _END.size
        if end < 0 or self._at(end, 4) != _END_MARK:
            raise BadArchive("the zip is cut short, or something has been added at its end")
        *_, size, start, _ = self._record(_END, _END_MARK, end)
        if end >= _LOCATOR.size and self._at(end - _LOCATOR.size, 4) == _LOCATOR_MARK:
            end -= _LOCATOR.size + _END64.size
            *_, size, start = self._record(_END64, _END64_MARK, end)
        if start + size != end:
            raise BadArchive("the zip has stray bytes, or its directory is damaged")
        return start, end

    def _listed(self, at: int, end: int) -> Iterator[list[Any]]:
        while at < end:
            record = self._record(_CENTRAL, _CENTRAL_MARK, at)
            flags, method, _, _, crc, packed, size, name_size, extra_size, comment = record[3:13]
            name, zip64 = self._name_and_zip64(at + _CENTRAL.size, name_size, extra_size)
            large = (int.from_bytes(zip64[n : n + 8], "little") for n in (0, 8, 16))
            size, packed, offset = [
                next(large) if value == _MAX32 else value for value in (size, packed, record[-1])
            ]
            if stat.S_IFMT(record[-2] >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR) or comment:
                raise BadArchive(f"{name!r} is not an ordinary file, or has a comment")
            if flags & _ENCRYPTED or method not in (_STORED, _DEFLATED):
                raise BadArchive(f"{name!r} is encrypted, or not packed by Deflate; unpack the zip")
            yield [sortable(offset), name, method, crc, packed, size]
            at += _CENTRAL.size + name_size + extra_size

    def _after_header(self, at: int, name: str, method: int) -> tuple[int, bool]:
        """Check the header before an entry's data, which some programs trust over the directory."""
        _, _, flags, its_method, *_, name_size, extra_size = self._record(_LOCAL, _LOCAL_MARK, at)
        its_name, _ = self._name_and_zip64(at + _LOCAL.size, name_size, extra_size)
        if (its_name, its_method) != (name, method):
            raise BadArchive(f"the zip describes {name!r} in two ways")
        return at + _LOCAL.size + name_size + extra_size, bool(flags & _HAS_DESCRIPTOR)

    def _name_and_zip64(self, at: int, name_size: int, extra_size: int) -> tuple[str, bytes]:
        name, extra, zip64 = self._at(at, name_size), self._at(at + name_size, extra_size), b""
        text = name.decode(errors="replace")
        while len(extra) >= 4:
            kind, size = struct.unpack_from("<2H", extra)
            value, extra = extra[4 : 4 + size], extra[4 + size :]
            if kind == _ZIP64_FIELD:
                zip64 = value
            elif kind == _UNICODE_PATH_FIELD and name.isascii() and value[5:] != name:
                raise BadArchive(f"the zip gives {text!r} a second name")
        return text, zip64

    def _record(self, form: struct.Struct, mark: bytes, at: int) -> tuple[Any, ...]:
        if not (data := self._at(at, form.size)).startswith(mark):
            raise BadArchive("the zip is damaged")
        return form.unpack(data)

    def _at(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= os.fstat(self._file.fileno()).st_size - size:
            raise BadArchive("the zip is damaged")
        self._file.seek(offset)
        return self._file.read(size)


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-15)
    for chunk in chunks:
        data = inflater.decompress(chunk, CHUNK_BYTES)
        while data:
            yield data
            data = inflater.decompress(inflater.unconsumed_tail, CHUNK_BYTES)
        if inflater.unused_data:
            raise zlib.error
    if not inflater.eof:
        raise zlib.error
