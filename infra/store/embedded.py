"""A store in one directory, on SQLite."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from infra.database.base import Database
from infra.errors import SetupError
from infra.files import write_durably
from infra.keys import has_key_ring, open_key_ring
from infra.locks import file_lock
from infra.log.sqlite import SqliteRecorder
from infra.readmodels.catalog import Catalog
from infra.readmodels.sqlite import SqliteBuild
from infra.settings import Settings
from infra.signals import SocketSignals
from infra.store.schema import migrate
from infra.store.store import Store

LOG_FILE, KEY_FILE, READ_MODELS = "log.db", "secret.key", "read-models"


@contextmanager
def open_embedded(settings: Settings, peer: socket.socket | None, create: bool) -> Iterator[Store]:
    directory = settings.data_dir
    if not (create or (directory / LOG_FILE).exists()):
        raise SetupError(f"there is no store in {directory}; check THREADLOG_DATA_DIR")
    signals = SocketSignals(peer)
    with closing(SqliteRecorder(directory / LOG_FILE, signals)) as recorder:
        database = recorder.database
        with _lock(directory, "open.lock", wait=True):
            (directory / READ_MODELS).mkdir(mode=0o700, exist_ok=True)
            database.create()
            with database.transaction() as connection:
                migrate(database, connection)
            keys = open_key_ring(database, _secret_key(settings, database))
        catalog = Catalog(database, lambda entry: SqliteBuild(entry, directory / READ_MODELS))
        yield Store(database, recorder, catalog, signals, keys)


@contextmanager
def sole_server(directory: Path) -> Iterator[None]:
    with _lock(directory, "serve.lock", wait=False) as held:
        if not held:
            raise SetupError(f"another server is already running on {directory}")
        yield


@contextmanager
def _lock(directory: Path, name: str, *, wait: bool) -> Iterator[bool]:
    with ExitStack() as stack:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = stack.enter_context(file_lock(directory / name, wait=wait))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise SetupError(f"cannot write to the data directory {directory}: {cause}") from None
        yield held


def _secret_key(settings: Settings, database: Database) -> str:
    if settings.secret_key:
        return settings.secret_key.get_secret_value()
    path = settings.data_dir / KEY_FILE
    if not path.exists():
        if has_key_ring(database):
            raise SetupError(f"{path} is missing; put it back, or set THREADLOG_SECRET_KEY")
        write_durably(path, secrets.token_urlsafe(32).encode() + b"\n")
    return os.fsdecode(path.read_bytes()).strip()
