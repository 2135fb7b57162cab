"""The `threadlog` command."""

import sys
from importlib import metadata
from typing import Annotated

import orjson
import typer

import commands.events  # noqa: F401
from api.cli import audit, importing, log, people, projections, reapply, serve, store, watch, worker
from api.cli.env_file import OPTION, apply_env_files
from infra.errors import Refusal, SetupError
from infra.runtime.diagnostics import configure_logs, logger
from infra.runtime.processes import tune_process

app = typer.Typer(
    help="Team chat and agent sessions. Settings come from THREADLOG_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serve.serve, worker.worker, projections.migrate, store.backup, store.restore):
    app.command()(command)
app.command()(store.record_backup)
log.app.command()(reapply.reapply)
audit.app.command()(watch.watch)
app.add_typer(projections.app, name="projections")
app.add_typer(log.app, name="log")
app.add_typer(audit.app, name="audit")
app.add_typer(importing.app, name="import")
app.add_typer(store.key_app, name="key")
app.add_typer(people.org_app, name="org")
app.add_typer(people.user_app, name="user")


@app.callback()
def document_options(
    env_file: Annotated[
        list[str] | None,
        typer.Option(OPTION, metavar="FILE", help="Read variables from a file, for any command."),
    ] = None,
) -> None:
    # This only puts the option in --help. `main` has already taken it out of the arguments.
    pass


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from api.app import build_api

    print(orjson.dumps(build_api().openapi(), option=orjson.OPT_INDENT_2).decode())


@app.command()
def version() -> None:
    """Print the version number."""
    print(metadata.version("threadlog"))


def main() -> None:
    configure_logs()
    tune_process()
    try:
        arguments = apply_env_files(sys.argv[1:])
        sys.exit(app(arguments, prog_name="threadlog", standalone_mode=False))
    except typer.TyperException as usage:
        # With no arguments at all, the help has been printed and there is no more to say.
        sys.exit(f"threadlog: {message}" if (message := usage.format_message()) else 2)
    except (SetupError, Refusal, OSError) as error:
        sys.exit(f"threadlog: {error}")
    except Exception:
        logger.exception("the command failed")
        sys.exit(1)
