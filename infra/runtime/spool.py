"""Sorting more values than should be held in memory."""

import heapq
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

import orjson
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

RUN_BYTES, BLOCK_BYTES, MERGED_AT_ONCE = 512 * 1024, 16 * 1024, 32


def sortable(number: int) -> str:
    """Return a number as text that sorts as numbers do."""
    return f"{number:020d}"


class Spool:
    """A collection of JSON values that iterates in the order of their encodings. Methods block.

    Begin each value with the strings to sort by. What does not fit in memory goes to a temporary
    file with no name, encrypted with a key that is stored nowhere, so a crash leaves no text.
    """

    def __init__(self, run_bytes: int = RUN_BYTES) -> None:
        self._run_bytes, self._cipher = run_bytes, AESGCM(AESGCM.generate_key(256))
        self._file: IO[bytes] | None = None
        self._runs: list[tuple[int, int]] = []
        self._pending: list[bytes] = []
        self._pending_bytes = self._end = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def add(self, value: object) -> None:
        # orjson's result keeps its whole buffer, which is far larger than a short value.
        self._pending.append(line := bytes(memoryview(orjson.dumps(value))))
        self._pending_bytes += len(line)
        if self._pending_bytes >= self._run_bytes:
            self._write_run(sorted(self._pending))
            self._pending, self._pending_bytes = [], 0

    def extend(self, values: Iterable[object]) -> None:
        for value in values:
            self.add(value)

    def __iter__(self) -> Iterator[Any]:
        while len(self._runs) > MERGED_AT_ONCE:
            first, self._runs = self._runs[:MERGED_AT_ONCE], self._runs[MERGED_AT_ONCE:]
            self._write_run(heapq.merge(*(self._read_run(*run) for run in first)))
        runs = [self._read_run(*run) for run in self._runs]
        yield from map(orjson.loads, heapq.merge(sorted(self._pending), *runs))

    def _write_run(self, lines: Iterable[bytes]) -> None:
        start, block = self._end, bytearray()
        for line in lines:
            block += line + b"\n"
            if len(block) >= BLOCK_BYTES:
                self._write_block(block)
                block.clear()
        self._write_block(block)
        self._runs.append((start, self._end))

    def _write_block(self, block: bytearray) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        # No two blocks have one offset, so it serves as the nonce.
        encrypted = self._cipher.encrypt(self._end.to_bytes(12), zlib.compress(block, 1), None)
        self._file.seek(self._end)
        self._end += self._file.write(len(encrypted).to_bytes(4) + encrypted)

    def _read_run(self, offset: int, end: int) -> Iterator[bytes]:
        assert self._file
        while offset < end:
            self._file.seek(offset)
            encrypted = self._file.read(int.from_bytes(self._file.read(4)))
            block = self._cipher.decrypt(offset.to_bytes(12), encrypted, None)
            offset += 4 + len(encrypted)
            yield from zlib.decompress(block).splitlines()
