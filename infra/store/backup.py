"""A backup of an embedded store: a zip of its log, key and files. Read models are built again."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from infra.blobs import FOLDER, KEY
from infra.errors import SetupError
from infra.files import creating, sync
from infra.log.fence import append_fence
from infra.settings import Settings
from infra.store.embedded import LOG_FILE, using
from infra.store.secret_key import KEY_FILE
from infra.store.store import Store, open_store

Progress = Callable[[int, int], None]
"""Is told how much is done, and of how much."""

_STAGING = ".restoring"


def write_backup(store: Store, path: Path, progress: Progress) -> None:
    with (
        creating(path) as file,
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".threadlog-") as folder,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        copy = Path(folder, LOG_FILE).absolute()
        with store.database.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
        archive.writestr(KEY_FILE, os.fsencode(store.secret_key) + b"\n")
        with copy.open("rb") as source, archive.open(LOG_FILE, "w", force_zip64=True) as target:
            _copy(source, target, copy.stat().st_size, progress)
        # After the log, so that every file that it names is there.
        for key, content in store.blobs.everything():
            archive.writestr(f"{FOLDER}/{key}", content, zipfile.ZIP_STORED)


def restore_backup(settings: Settings, path: Path, progress: Progress) -> int:
    """Returns the position of the fence. The log appears in place only once it is fenced."""
    directory, staging = settings.data_dir, settings.data_dir / _STAGING
    try:
        with zipfile.ZipFile(path) as archive, using(directory, alone=True):
            if any(f.suffix != ".lock" and f != staging for f in directory.iterdir()):
                raise SetupError(f"{directory} is not empty; restore into an empty directory")
            try:
                _unpack(archive, staging, progress)
                staged = settings.model_copy(update={"data_dir": staging})
                with open_store(staged) as store, store.recorder.ordering_lock() as connection:
                    fence = append_fence(store.recorder, connection, "restore")
                    for name in archive.namelist():
                        if KEY.fullmatch(key := name.removeprefix(f"{FOLDER}/")):
                            store.blobs.put(key, archive.read(name))
                if (staging / FOLDER).exists():
                    (staging / FOLDER).replace(directory / FOLDER)
                for name in (KEY_FILE, LOG_FILE):
                    sync(staging / name)
                    (staging / name).replace(directory / name)
                sync(directory)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError) as error:
        raise SetupError(f"{path} is not a whole Threadlog backup: {error}") from None
    return fence


def _unpack(archive: zipfile.ZipFile, staging: Path, progress: Progress) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    for name in (KEY_FILE, LOG_FILE):
        with archive.open(name) as source, creating(staging / name) as target:
            _copy(source, target, archive.getinfo(name).file_size, progress)


def _copy(source: IO[bytes], target: IO[bytes], size: int, progress: Progress) -> None:
    while chunk := source.read(1024 * 1024):
        target.write(chunk)
        progress(source.tell(), size)
