"""The `threadlog log` commands."""

import sys
import time
from typing import Annotated, Any

import orjson
import typer

from api.cli.files import InputName, OutputName, reading, writing
from api.cli.progress import progress_bar
from infra.log.codec import shown_values
from infra.log.fence import append_fence
from infra.log.row import MAX_POSITION, Row
from infra.settings import load_settings
from infra.store.export import export_log, import_log
from infra.store.opening import open_store

app = typer.Typer(help="Read, export, import and restore the event log.", no_args_is_help=True)

FOLLOW_SECONDS = 0.2


@app.command()
def tail(
    after: Annotated[int, typer.Option(min=0, max=MAX_POSITION, metavar="POSITION")] = 0,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
) -> None:
    """Print events as JSON lines, without hashes of credentials or secret values."""
    with open_store(load_settings()) as store:
        while True:
            for rows in store.recorder.batches(after, MAX_POSITION):
                sys.stdout.buffer.writelines(orjson.dumps(_shown(row)) + b"\n" for row in rows)
                sys.stdout.buffer.flush()
                after = rows[-1].position
            if not follow:
                return
            time.sleep(FOLLOW_SECONDS)


@app.command()
def export(file: OutputName) -> None:
    """Export the whole log and its key ring. `log import` loads it into either engine."""
    settings = load_settings()
    with writing(file) as output, open_store(settings) as store, progress_bar("export") as progress:
        count = export_log(store, output.file, progress)
    advice = "Importing them takes this store's SECRET_KEY."
    print(f"Exported {count:,} events to {output.name}. {advice}", file=output.messages)


@app.command("import")
def import_(file: InputName) -> None:
    """Load an export into an empty store. This ends every login."""
    settings = load_settings()
    with reading(file) as (source, name), progress_bar("import") as progress:
        fence = import_log(settings, source, name, progress)
    report_fence(fence)


@app.command()
def fence() -> None:
    """Mark the log as restored. Run this after restoring PostgreSQL with its own tools.

    It moves the log past the positions that the restore lost, and ends every login.
    """
    with open_store(load_settings(), alone=True) as store, store.recorder.ordering_lock() as held:
        position = append_fence(store.recorder, held, "fence")
    report_fence(position)


def report_fence(position: int) -> None:
    print(f"The log goes on from position {position}, and every login has ended.")
    print(
        "Webhooks and triggers are paused until you resume them, and hooks until you enable them."
    )
    print("Retention is paused until an owner sets it again.")
    print(
        "Before you serve, run `threadlog log reapply` with the old store or a later audit export."
    )


def _shown(row: Row) -> dict[str, Any]:
    body, private = orjson.loads(row.body), shown_values(row)
    del body["digests"]
    return row._asdict() | {
        "ends_command": bool(row.ends_command),
        "body": body,
        "private": private,
    }
