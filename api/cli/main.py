"""The `threadlog` command."""

import sys

import typer

import commands.events  # noqa: F401
from api.cli import projections, serve, worker
from infra.errors import Refusal, SetupError
from infra.logs import configure_logs

app = typer.Typer(
    help="Team chat on one append-only event log. Settings come from THREADLOG_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(worker.worker)
app.add_typer(projections.app, name="projections")


def main() -> None:
    configure_logs()
    try:
        app(prog_name="threadlog")
    except (SetupError, Refusal, OSError) as error:
        sys.exit(f"threadlog: {error}")
