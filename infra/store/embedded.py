"""A store in one directory, on SQLite."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from infra.database.open_files import inodes_of
from infra.database.signals import SocketSignals
from infra.database.sqlite import require_recent_sqlite
from infra.errors import SetupError
from infra.log.fence import append_fence, fence_if_replaced
from infra.log.sqlite import SqliteRecorder
from infra.proofs.tree import sealed_upto
from infra.readmodels.catalog import Catalog
from infra.readmodels.sqlite import SqliteBuild, furthest_checkpoint
from infra.runtime.files import sync
from infra.runtime.locks import file_lock
from infra.secrets.keys import open_key_ring, wrapped_ring
from infra.settings import Settings
from infra.store.blobs import Blobs
from infra.store.monitor import Monitor, space_in
from infra.store.schema import migrate
from infra.store.secret_key import load_or_create_secret_key
from infra.store.store import Store

LOG_FILE, READ_MODELS = "log.db", "read-models"
MAX_INSTALLED = 4
"""Each installed read model holds a connection, and a process may hold only 32 to SQLite."""
RESTORING = "restoring"
"""A file that is there from the start of a restore until the restored log has been fenced."""


@contextmanager
def open_embedded(
    settings: Settings, peer: socket.socket | None, create: bool, alone: bool
) -> Iterator[Store]:
    require_recent_sqlite()
    directory = settings.data_dir
    if not (directory / LOG_FILE).exists():
        if (directory / RESTORING).exists():
            raise SetupError(f"a restore into {directory} has not finished; run it again")
        if any(directory.glob(f"{READ_MODELS}/*.db")):
            raise SetupError(
                f"{directory / LOG_FILE} is missing; put it back, or use an empty directory"
            )
        if not create:
            raise SetupError(f"there is no store in {directory}; check THREADLOG_DATA_DIR")
    with use_lock(directory, alone), open_directory(settings, peer) as store:
        yield store


@contextmanager
def open_directory(settings: Settings, peer: socket.socket | None) -> Iterator[Store]:
    """Open the store in the data directory. The caller must hold the lock from `use_lock`."""
    directory, signals = settings.data_dir, SocketSignals(peer)
    with (
        closing(SqliteRecorder(directory / LOG_FILE, signals)) as recorder,
        ExitStack() as while_open,
    ):
        database = recorder.database
        with opening(directory):
            while_open.enter_context(_sharing_log(directory, recorder))
            (directory / READ_MODELS).mkdir(mode=0o700, exist_ok=True)
            _hide_from_git(directory)
            with database.transaction() as connection:
                migrate(database, connection)
            secret_key = load_or_create_secret_key(settings, wrapped_ring(database))
            keys = open_key_ring(database, secret_key)
            recorder.open_snapshots(keys.snapshots)
            if (directory / RESTORING).exists():
                with recorder.ordering_lock() as connection:
                    append_fence(recorder, connection, "restore")
                    # A backup has no read models, so these would be taken for damaged ones.
                    connection.exec_driver_sql("DELETE FROM builds")
                (directory / RESTORING).unlink()
                sync(directory)
            seen = max(furthest_checkpoint(directory / READ_MODELS), sealed_upto(database))
            if seen > recorder.head():
                # An older log.db was put back by hand, so the read models hold events that the log
                # has lost.
                for stale in (directory / READ_MODELS).iterdir():
                    stale.unlink()
                fence_if_replaced(recorder, seen)
        catalog = Catalog(
            database, lambda entry: SqliteBuild(entry, directory / READ_MODELS), MAX_INSTALLED
        )
        space = partial(space_in, directory, f"{LOG_FILE}*", f"{READ_MODELS}/*")
        monitor = Monitor(recorder.reserved, catalog.open, space)
        blobs = Blobs(settings)
        yield Store(database, recorder, catalog, monitor, signals, blobs, keys, secret_key)


@contextmanager
def _sharing_log(directory: Path, recorder: SqliteRecorder) -> Iterator[None]:
    """Open the log, unless another process is using files that have been deleted or replaced.

    Two sets of processes with a WAL each would overwrite one another's commits. So each process
    holds a shared lock on a file that lists the log's inodes. The caller must hold the lock from
    `opening`.
    """
    record = directory / "log.lock"
    # The inodes are read before the lock is tried, since a process that closes the log meanwhile
    # may delete the WAL.
    found = json.dumps(inodes_of(directory / LOG_FILE))
    with file_lock(record) as is_first:
        if not is_first and record.read_text() != found:
            raise SetupError(
                f"{directory / LOG_FILE} or its WAL was deleted or replaced while in use; "
                "stop the server first"
            )
    recorder.database.create()
    recorder.reserved.rows("SELECT 1")  # This connection keeps the files until the store closes.
    record.write_text(json.dumps(inodes_of(directory / LOG_FILE)))
    with file_lock(record, shared=True, wait=True):
        yield


def sole_server(directory: Path) -> AbstractContextManager[None]:
    """Return a lock that lets only one server run on the directory."""
    return _lock(directory, "serve.lock", f"another server is already running on {directory}")


def use_lock(directory: Path, alone: bool) -> AbstractContextManager[None]:
    """Return the lock that a process holds while it uses the store. `alone` makes it exclusive."""
    held = f"the store in {directory} is in use; stop its server first"
    return _lock(directory, "use.lock", held if alone else None, shared=not alone)


def opening(directory: Path) -> AbstractContextManager[None]:
    """Return the lock that a process holds while it may change the schema or the key."""
    return _lock(directory, "open.lock", None)


@contextmanager
def _lock(directory: Path, name: str, refusal: str | None, shared: bool = False) -> Iterator[None]:
    """Hold a file lock. If it is taken, raise `SetupError(refusal)`, or wait if that is None."""
    with ExitStack() as stack:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = stack.enter_context(file_lock(directory / name, shared=shared, wait=not refusal))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise SetupError(f"cannot write to the data directory {directory}: {cause}") from None
        if not held:
            raise SetupError(refusal)
        yield


def _hide_from_git(directory: Path) -> None:
    """If the directory is in a repository, keep `git add` and `git clean` away from the store."""
    if not any((directory / name).exists() for name in (".git", ".gitignore")):
        (directory / ".gitignore").touch(mode=0o600)
        (directory / ".gitignore").write_text("*\n")
