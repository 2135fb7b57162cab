"""The `threadlog` command."""

import sys

import typer

import commands.events  # noqa: F401
from api.cli import projections, serve, worker
from infra.errors import Refusal, SetupError
from infra.logs import configure_logs, logger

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
        sys.exit(app(prog_name="threadlog", standalone_mode=False))
    except typer.TyperException as usage:
        # With no arguments at all, the help has been printed and there is no more to say.
        sys.exit(f"threadlog: {message}" if (message := usage.format_message()) else 2)
    except (SetupError, Refusal, OSError) as error:
        sys.exit(f"threadlog: {error}")
    except Exception:
        logger.exception("the command failed")
        sys.exit(1)
