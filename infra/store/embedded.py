"""A store in one directory, on SQLite."""

import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from infra.blobs import Blobs
from infra.errors import SetupError
from infra.keys import open_key_ring, wrapped_ring
from infra.locks import file_lock
from infra.log.fence import fence_if_replaced
from infra.log.sqlite import SqliteRecorder
from infra.proofs.tree import sealed_upto
from infra.readmodels.catalog import Catalog
from infra.readmodels.sqlite import SqliteBuild, furthest_checkpoint
from infra.settings import Settings
from infra.signals import SocketSignals
from infra.store.schema import migrate
from infra.store.secret_key import settle_secret_key
from infra.store.store import Store

LOG_FILE, READ_MODELS = "log.db", "read-models"


@contextmanager
def open_embedded(
    settings: Settings, peer: socket.socket | None, create: bool, alone: bool
) -> Iterator[Store]:
    directory = settings.data_dir
    if not (directory / LOG_FILE).exists():
        if any(directory.glob(f"{READ_MODELS}/*.db")):
            raise SetupError(
                f"{directory / LOG_FILE} is missing; put it back, or use an empty directory"
            )
        if not create:
            raise SetupError(f"there is no store in {directory}; check THREADLOG_DATA_DIR")
    signals = SocketSignals(peer)
    with (
        using(directory, alone),
        closing(SqliteRecorder(directory / LOG_FILE, signals)) as recorder,
    ):
        database = recorder.database
        with opening(directory):
            (directory / READ_MODELS).mkdir(mode=0o700, exist_ok=True)
            database.create()
            with database.transaction() as connection:
                migrate(database, connection)
            secret_key = settle_secret_key(settings, wrapped_ring(database))
            keys = open_key_ring(database, secret_key)
            seen = max(furthest_checkpoint(directory / READ_MODELS), sealed_upto(database))
            if seen > recorder.head():
                # An older log.db was put back by hand, so these hold what the log has lost.
                for stale in (directory / READ_MODELS).iterdir():
                    stale.unlink()
                fence_if_replaced(recorder, seen)
        catalog = Catalog(database, lambda entry: SqliteBuild(entry, directory / READ_MODELS))
        yield Store(database, recorder, catalog, signals, Blobs(settings), keys, secret_key)


def sole_server(directory: Path) -> AbstractContextManager[None]:
    return _lock(directory, "serve.lock", f"another server is already running on {directory}")


def using(directory: Path, alone: bool) -> AbstractContextManager[None]:
    held = f"the store in {directory} is in use; stop its server first"
    return _lock(directory, "use.lock", held if alone else None, shared=not alone)


def opening(directory: Path) -> AbstractContextManager[None]:
    """Held while the schema or the key may change."""
    return _lock(directory, "open.lock", None)


@contextmanager
def _lock(directory: Path, name: str, refusal: str | None, shared: bool = False) -> Iterator[None]:
    """If another holds it: fail with `refusal`, or wait if there is none."""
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
