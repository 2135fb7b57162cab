"""The `threadlog projections` commands, and `threadlog migrate`."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from api.cli.host import THREADLOG, execute
from api.cli.progress import log_progress_bar
from commands.ops import projection_control
from infra.database.base import StoreUnavailable
from infra.errors import SetupError
from infra.log.fence import read_history
from infra.readmodels.build import Entry, State
from infra.readmodels.declaration import Redeclared
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import describe
from infra.settings import load_settings
from infra.store.opening import open_store
from infra.store.store import Store
from projections.installed.discovery import discover
from projections.ops.status import ProjectionStatus, projection_statuses
from projections.registry import PROJECTIONS, all_projections, installed, projection_named
from workers.projections.rebuild import finish_build
from workers.projections.verify import differences
from workers.shares import dealt, folds_posts

app = typer.Typer(help="Inspect, rebuild and repair the read models.", no_args_is_help=True)

LONG_LOG_EVENTS = 20_000
"""A shorter log is folded in about the time that another process takes to start."""
LOWEST_PRIORITY = 19

Names = Annotated[list[str] | None, typer.Argument(metavar="NAME...", show_default=False)]


def migrate(
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail if an installed read model does.")
    ] = False,
) -> None:
    """Upgrade the store's schema, and build any read model that the store lacks."""
    with open_store(load_settings(), create=True) as store:
        for projection in PROJECTIONS.values():
            _build_if_missing(store, projection)
        faults = _build_installed(store)
    for name, fault in faults.items():
        print(f"threadlog: {name}: {fault}", file=sys.stderr)
    # A deployment may start its servers only after this command has succeeded.
    if faults and strict:
        raise typer.Exit(1)
    but = f", except for {', '.join(faults)}" if faults else ""
    print(f"The store is up to date{but}.")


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
    # The console is made wide enough that no position is ever truncated.
    Console(width=1000).print(table)


@app.command()
def rebuild(
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Rebuild every read model.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="How many processes to use. For a long log, one for each core."),
    ] = None,
) -> None:
    """Rebuild read models from the log. The live ones serve until the new ones replace them."""
    if not (names or every):
        known = ", ".join([*PROJECTIONS, *discover(PROJECTIONS).projections])
        raise SetupError(f"name what to rebuild ({known}), or give --all")
    with _opening(None if every else names) as (store, chosen):
        _require_unchanged(store, chosen)
        own, *others = dealt(chosen, min(jobs or _useful_jobs(store, chosen), len(chosen)))
        with ExitStack() as running:
            helpers = [running.enter_context(_rebuilding_apart(share)) for share in others]
            for projection in own:
                _build(store, projection, store.catalog.begin(projection), "rebuilt")
            for helper in helpers:
                fault = helper.communicate()[1].strip().removeprefix("threadlog: ")
                if helper.returncode:
                    raise SetupError(fault or "a process that was rebuilding has been killed")


@app.command()
def verify(
    names: Names = None,
    every: Annotated[
        bool, typer.Option("--all", help="Verify every read model, as with no name.")
    ] = False,
) -> None:
    """Build temporary copies of read models, and print each row where the live ones differ."""
    differing = []
    with _opening(None if every else names) as (store, chosen):
        _require_unchanged(store, chosen)
        for projection in chosen:
            count = 0
            with log_progress_bar(projection.name, store) as reached:
                for difference in differences(store, projection, reached):
                    print(
                        orjson.dumps(
                            {"projection": projection.name} | difference._asdict()
                        ).decode()
                    )
                    count += 1
            print(
                f"{projection.name}: {count or 'no'} differing row{'s' * (count != 1)}", flush=True
            )
            differing += [projection.name] if count else []
    if differing:
        raise SetupError(
            f"to repair them, run: threadlog projections rebuild {' '.join(differing)}"
        )


@app.command()
def retry(name: str) -> None:
    """Make a halted read model retry the event that it failed on."""
    with _opening([name]) as (store, [projection]):
        name = projection.name
        if not _halts(store, name):
            print(f"{name} is not halted.")
            return
        execute(store, lambda unit: projection_control.record_retry(unit, name))
        store.catalog.resume(name)
    print(f"{name} will try again. `threadlog projections status` shows how it went.")


@app.command()
def skip(name: str, position: int) -> None:
    """Make a read model skip the event that halted it, now and in every rebuild."""
    with _opening([name]) as (store, [projection]):
        name = projection.name
        if position not in (halts := _halts(store, name)):
            state = f"halted, but {min(halts.values())}" if halts else "not halted"
            raise SetupError(f"{name} is {state}")
        (row,) = store.recorder.at([position])
        execute(store, lambda unit: projection_control.skip_event(unit, name, row))
        store.catalog.resume(name)
    print(f"{name} now leaves out {row.name} at position {position}.")


@app.command()
def drop(
    name: str,
    version: Annotated[int | None, typer.Option(help="Drop only this version.")] = None,
) -> None:
    """Drop the builds of a read model of your own. A worker that has it builds it again."""
    if name in PROJECTIONS:
        raise SetupError(f"{name} is Threadlog's own; `threadlog projections rebuild` replaces it")
    with open_store(load_settings()) as store:
        catalog = store.catalog
        builds = [entry for entry in catalog.entries() if entry.name == name]
        chosen = [entry for entry in builds if version in (None, entry.version)]
        for entry in chosen:
            catalog.retire(entry)
            # If the build is still being read, a worker drops it later.
            with suppress(StoreUnavailable):
                catalog.drop(entry)
        had_views, (loaded, faults) = False, installed(store)
        if version is None and name not in (*loaded, *faults):
            # An erasure may have dropped the last build already, and left the views.
            with closing(catalog.open(Entry(0, name, 0, State.RETIRED))) as none:
                had_views = none.remove_views()
        if not (chosen or had_views):
            raise SetupError(f"{name} has no such build; see `threadlog projections status`")
    print(f"{name}: dropped {len(chosen)} build{'s' * (len(chosen) != 1)}")


def _require_unchanged(store: Store, projections: list[Projection]) -> None:
    """A build with other tables under the same version would be of no use to running processes."""
    for projection in projections:
        if projection.declaration and (live := store.catalog.find(projection, State.LIVE)):
            built = None
            # A build that cannot be read is one that a rebuild may well replace.
            with suppress(StoreUnavailable), closing(store.catalog.open(live)) as build:
                built = build.declaration()
            if built not in (None, projection.declaration):
                raise SetupError(Redeclared(projection.name, projection.version).cause)


def _useful_jobs(store: Store, projections: list[Projection]) -> int:
    is_long = read_history(store.recorder).events_upto(store.recorder.head()) > LONG_LOG_EVENTS
    return max(min(os.cpu_count() or 1, sum(map(folds_posts, projections))), 1) if is_long else 1


@contextmanager
def _rebuilding_apart(projections: list[Projection]) -> Iterator[subprocess.Popen[str]]:
    """Rebuild these in another process, which takes only the time that a server can spare."""
    command = [*THREADLOG, "projections", "rebuild", "--jobs=1", *(p.name for p in projections)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as helper:
        os.setpriority(os.PRIO_PROCESS, helper.pid, LOWEST_PRIORITY)
        try:
            yield helper
        finally:
            helper.terminate()


def _build_if_missing(store: Store, projection: Projection) -> None:
    catalog = store.catalog
    if live := catalog.find(projection, State.LIVE):
        with closing(catalog.open(live)) as build:
            catalog.check(build, projection)
    catalog.begin_if_missing(projection)
    entry = catalog.find(projection, State.BUILDING)
    if entry and not catalog.find(projection, State.LIVE):
        _build(store, projection, entry, "built")


def _build_installed(store: Store) -> dict[str, str]:
    """Build each installed read model that can be built, and return the faults of the others."""
    projections, faults = installed(store).projections, dict(installed(store).faults)
    for name, projection in projections.items():
        try:
            _build_if_missing(store, projection)
        except Exception as error:
            faults[name] = describe(error)
    # One that needed no building may have halted, or have been changed without a new version.
    versions = {name: projection.version for name, projection in projections.items()}
    for row in projection_statuses(store, ()) if versions else ():
        if row["error"] and versions.get(row["name"]) == row["version"]:
            faults[row["name"]] = f"{row['error']}. If you have fixed that, restart the workers."
    return faults


def _build(store: Store, projection: Projection, entry: Entry, verb: str) -> None:
    began = time.monotonic()
    if resumed := store.catalog.checkpoint(entry).position:
        print(f"{projection.name}: going on from position {resumed}", flush=True)
    with log_progress_bar(projection.name, store) as reached:
        for position in finish_build(store, projection, entry):
            reached(position)
    print(f"{projection.name}: {verb} in {time.monotonic() - began:.1f} s", flush=True)


def _halts(store: Store, name: str) -> dict[int | None, str]:
    builds = (entry for entry in store.catalog.entries() if entry.name == name)
    return {at.halted_at: at.problem for at in map(store.catalog.checkpoint, builds) if at.problem}


@contextmanager
def _opening(names: list[str] | None) -> Iterator[tuple[Store, list[Projection]]]:
    """Open the store, and find the read models of these names, or with None all that it runs."""
    for name in names or ():
        projection_named(discover(PROJECTIONS), name)  # A wrong name is refused even with no store.
    with open_store(load_settings()) as store:
        chosen = [projection_named(installed(store), it) for it in names or all_projections(store)]
        yield store, list(dict.fromkeys(chosen))
