"""The `threadlog` commands `backup`, `record-backup`, `restore` and `key`."""

import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from api.cli.files import STANDARD, InputName, OutputName, reading, writing
from api.cli.host import execute
from api.cli.log import report_fence
from api.cli.progress import progress_bar
from commands.ops import backups
from infra import clock
from infra.errors import SetupError, Unavailable
from infra.secrets.keys import rewrap
from infra.settings import Settings, load_settings
from infra.store.backup import restore_backup, write_backup
from infra.store.embedded import opening
from infra.store.opening import open_store
from infra.store.secret_key import KEY_FILE, rotate_key_file

key_app = typer.Typer(help="Show or rotate SECRET_KEY.", no_args_is_help=True)


def backup(file: OutputName) -> None:
    """Write a consistent copy of an embedded store, with its key. The server may be running."""
    settings = _embedded("for a cluster, use pg_dump or `threadlog log export`")
    scratch = Path(tempfile.gettempdir()) if file == STANDARD else Path(file).parent
    began_at = clock.now()
    with writing(file) as output, open_store(settings) as store, progress_bar("backup") as progress:
        write_backup(store, output.file, scratch, progress)
    advice = "It holds the store's key, so guard it like the store."
    print(f"Wrote the backup to {output.name}. {advice}", file=output.messages)
    # Only now is the file whole and in place. It is a good backup even if the store is full.
    try:
        _record(settings, began_at)
    except Unavailable as error:
        print(f"threadlog: the backup's time could not be recorded: {error}", file=sys.stderr)


def record_backup(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it began, if not just now. ISO 8601.")
    ] = None,
) -> None:
    """Record a backup that another tool has made, for the metric of the last backup's age."""
    from api.http.times import start_of  # Other commands need not import the HTTP layer.

    try:
        taken_at = clock.now() if at is None else start_of(at)
    except ValueError as error:
        raise SetupError(f"--at {error}") from None
    print(f"The newest backup is from {_record(load_settings(), taken_at)}.")


def _record(settings: Settings, taken_at: str) -> str:
    with open_store(settings) as store:
        return execute(store, partial(backups.record_backup, taken_at=taken_at)).taken_at


def restore(file: InputName) -> None:
    """Restore a backup into an empty data directory. This ends every login."""
    settings = _embedded("for a cluster, use pg_restore and then `threadlog log fence`")
    # SIGTERM is turned into an exception, so that an interrupted restore empties the directory.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with reading(file) as (source, name), progress_bar("restore") as progress:
        fence = restore_backup(settings, source, name, progress)
    report_fence(fence)


@key_app.command()
def show() -> None:
    """Print an embedded store's SECRET_KEY, which you need to move the store to a cluster."""
    with open_store(_embedded("a cluster's key is its THREADLOG_SECRET_KEY")) as store:
        print(store.secret_key)


@key_app.command()
def rotate() -> None:
    """Encrypt the key ring with a new SECRET_KEY, taken from THREADLOG_NEW_SECRET_KEY.

    If that is not set, an embedded store that keeps its key in a file generates a new one.
    """
    settings = load_settings()
    new_key = settings.new_secret_key.get_secret_value() if settings.new_secret_key else None
    with open_store(settings) as store:
        if not settings.clustered and (settings.data_dir / KEY_FILE).exists():
            with opening(settings.data_dir):
                rotate_key_file(settings.data_dir, store.database, store.secret_key, new_key)
            print("The store has a new key. Earlier exports still need the old one.")
            if settings.secret_key:
                print(f"Unset THREADLOG_SECRET_KEY, so that {KEY_FILE} is read instead.")
        elif new_key:
            rewrap(store.database, store.secret_key, new_key)
            print("Done. Give every process the new key as THREADLOG_SECRET_KEY, and restart it.")
        else:
            raise SetupError("set THREADLOG_NEW_SECRET_KEY to the new key: 32 characters or more")


def _embedded(otherwise: str) -> Settings:
    settings = load_settings()
    if settings.clustered:
        raise SetupError(f"this command is for an embedded store; {otherwise}")
    return settings
