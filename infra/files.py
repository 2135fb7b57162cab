"""Files that appear whole or not at all, and that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from infra.errors import SetupError


def creating(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path.exists():
        raise SetupError(f"{path} already exists")
    if not path.parent.is_dir():
        raise SetupError(f"there is no directory {path.parent}")
    return _replacing(path)


def write_durably(path: Path, content: bytes) -> None:
    with _replacing(path) as file:
        file.write(content)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)
