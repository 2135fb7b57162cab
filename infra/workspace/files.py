"""Files, confined to one directory. All methods block."""

import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import regex
from wcmatch.glob import BRACE, DOTGLOB, GLOBSTAR, globmatch

from infra.errors import Invalid

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_RESULTS = 500
SEARCH_SECONDS = 20
_UNSEARCHED = {".git", "node_modules", ".venv", "__pycache__"}


class Files:
    def __init__(self, root: str, hidden: Path) -> None:
        """`hidden` is out of reach even if it lies inside `root`."""
        self._root = Path(root)
        self._hidden = (hidden.resolve(), Path("/proc"))

    def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        lines = self._bytes(self._inside(path)).decode(errors="replace").splitlines(keepends=True)
        return "".join(lines[offset - 1 :][:limit])

    def write(self, path: str, content: str) -> None:
        file = self._writable(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())

    def edit(self, path: str, old: str, new: str, everywhere: bool) -> int:
        """On bytes, so that the rest of the file stays exactly as it is."""
        file = self._writable(path)
        content = self._bytes(file)
        count = content.count(old.encode())
        if count == 0 or (count > 1 and not everywhere):
            raise Invalid(f"old_text occurs {count} times in {path}; it must occur exactly once.")
        file.write_bytes(content.replace(old.encode(), new.encode()))
        return count

    def glob(self, pattern: str) -> list[str]:
        pattern = pattern.removeprefix(f"{self._root}/").removeprefix("./")
        flags = GLOBSTAR | DOTGLOB | BRACE
        names = (name for name, _ in self._walk(".") if globmatch(name, pattern, flags=flags))
        return list(islice(names, MAX_RESULTS))

    def grep(self, pattern: str, path: str) -> list[str]:
        try:
            search = regex.compile(pattern).search
        except regex.error as error:
            raise Invalid(f"The pattern is not a regular expression: {error}") from None

        def matches() -> Iterator[str]:
            for name, file in self._walk(path):
                if file.stat().st_size <= MAX_FILE_BYTES and b"\0" not in (
                    data := file.read_bytes()
                ):
                    for number, line in enumerate(data.decode(errors="replace").split("\n"), 1):
                        if search(line, timeout=1, concurrent=True):
                            yield f"{name}:{number}:{line[:500]}"

        return list(islice(matches(), MAX_RESULTS))

    def _walk(self, path: str) -> Iterator[tuple[str, Path]]:
        start, deadline = self._inside(path), time.monotonic() + SEARCH_SECONDS
        start.stat()  # Or a missing path would look like an empty one.
        tree = os.walk(start) if start.is_dir() else [(str(start.parent), [], [start.name])]
        for folder, folders, names in tree:
            folders[:] = sorted(
                n for n in set(folders) - _UNSEARCHED if self._allows(Path(folder, n))
            )
            for file in (Path(folder, name) for name in sorted(names)):
                if time.monotonic() > deadline:
                    raise Invalid(f"The search passed {SEARCH_SECONDS} s. Narrow it.")
                if self._allows(_real(file)) and file.is_file() and os.access(file, os.R_OK):
                    yield str(file.relative_to(self._root)), file

    def _inside(self, path: str) -> Path:
        real = _real(self._root / path)
        if not self._allows(real):
            raise Invalid(f"{path} is outside the session's directory.")
        return real

    def _allows(self, real: Path) -> bool:
        return real.is_relative_to(self._root) and not any(map(real.is_relative_to, self._hidden))

    def _writable(self, path: str) -> Path:
        file = self._inside(path)
        # Git runs what its hooks and its configuration name, and that would need no permission.
        if ".git" in (part.lower() for part in file.parts):
            raise Invalid("Files in .git cannot be written. Use git itself.")
        if file.exists() and not file.is_file():
            raise Invalid(f"{path} is not a regular file.")
        return file

    def _bytes(self, file: Path) -> bytes:
        if file.stat().st_size > MAX_FILE_BYTES or not file.is_file():
            raise Invalid(f"{file.name} is not a regular file of at most 10 MiB.")
        return file.read_bytes()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
