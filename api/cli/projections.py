"""`threadlog projections`"""

import time
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from api.cli.progress import progress_bars
from infra.errors import SetupError
from infra.readmodels.projection import Projection
from infra.settings import load_settings
from infra.store.store import open_store
from projections.registry import PROJECTIONS
from projections.status import ProjectionStatus, projection_statuses
from workers.rebuild import finish_build

app = typer.Typer(help="Look after the read models.", no_args_is_help=True)

Names = Annotated[list[str] | None, typer.Argument(metavar="NAME...", show_default=False)]


@app.command()
def status(json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show how far each read model is behind the log."""
    with open_store(load_settings()) as store:
        rows = projection_statuses(store, PROJECTIONS.values())
    if json:
        print(orjson.dumps(rows).decode())
        return
    table = Table(*ProjectionStatus.__annotations__, box=None)
    for row in rows:
        table.add_row(*(Text("" if value is None else str(value)) for value in row.values()))
    Console().print(table)


@app.command()
def rebuild(
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Rebuild every read model.")] = False,
) -> None:
    """Build read models again from the log, beside the live ones, and swap them in."""
    if not (names or every):
        raise SetupError(f"name what to rebuild ({', '.join(PROJECTIONS)}), or give --all")
    chosen = _named(names) if names and not every else PROJECTIONS.values()
    with open_store(load_settings()) as store:
        for projection in chosen:
            began = time.monotonic()
            with progress_bars() as bars:
                bar = bars.add_task(projection.name, total=store.recorder.head())
                for position in finish_build(store, projection, store.catalog.begin(projection)):
                    bars.update(bar, completed=position)
            print(f"{projection.name}: rebuilt in {time.monotonic() - began:.1f} s", flush=True)


def _named(names: list[str]) -> list[Projection]:
    try:
        return list(dict.fromkeys(PROJECTIONS[name.strip().lower()] for name in names))
    except KeyError as unknown:
        known = ", ".join(PROJECTIONS)
        raise SetupError(f"there is no projection {unknown}; there are: {known}") from None
