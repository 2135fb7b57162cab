"""How far each read model has come."""

from collections.abc import Iterable
from typing import Literal

from typing_extensions import TypedDict

from infra.database.base import StoreUnavailable
from infra.readmodels.build import Entry, State
from infra.readmodels.checkpoint import Checkpoint
from infra.readmodels.declaration import Redeclared
from infra.readmodels.projection import Projection
from infra.store.monitor import Monitor
from infra.store.store import Store
from projections.registry import PROJECTIONS, installed

Condition = Literal["live", "building", "halted", "missing"]


class ProjectionStatus(TypedDict):
    name: str
    version: int
    position: int
    head: int
    lag: int
    state: Condition
    error: str | None
    haltedAt: int | None
    build: int | None
    """Each new build has a higher number."""


def projection_statuses(store: Store, projections: Iterable[Projection]) -> list[ProjectionStatus]:
    """A row for each build, so a read model has two while it is being rebuilt.

    Each of these projections and of the installed ones has a row even if it has no build. That of
    one which cannot be loaded has version 0, and says why.
    """
    monitor, (loaded, faults) = store.monitor, installed(store)
    ours = {(one.name, one.version): one for one in (*projections, *loaded.values())}
    known = {*PROJECTIONS, *loaded, *faults}
    builds: list[tuple[str, int, int | None, Condition, Checkpoint]] = [
        (
            entry.name,
            entry.version,
            entry.number,
            *_look_at(monitor, entry, ours.get(entry[1:3]), is_known=entry.name in known),
        )
        for entry in monitor.entries()
    ]
    absent = ours.keys() - {build[:2] for build in builds}
    builds += [(name, 0, None, "missing", Checkpoint(error=why)) for name, why in faults.items()]
    builds += [(name, version, None, "missing", Checkpoint()) for name, version in absent]
    # From the log itself, so that a dead worker shows as lag. Read last, so lag is never negative.
    head, history = monitor.head(), monitor.history()
    return [
        {
            "name": name,
            "version": version,
            "position": at.position,
            "head": head,
            "lag": history.events_upto(head) - history.events_upto(at.position),
            "state": state,
            "error": at.problem,
            "haltedAt": at.halted_at,
            "build": number,
        }
        for name, version, number, state, at in sorted(builds, key=lambda build: build[:2])
    ]


def _look_at(
    monitor: Monitor, entry: Entry, projection: Projection | None, *, is_known: bool
) -> tuple[Condition, Checkpoint]:
    """`projection` is None for another release's version, whose tables we do not know."""
    try:
        with monitor.opening(entry) as build:
            if projection:
                build.snapshot(lambda connection: build.check(connection, projection))
            at = build.checkpoint()
            if not is_known and build.declaration():
                fault = f"not installed; to remove it, run: threadlog projections drop {entry.name}"
                return "halted", Checkpoint(at.position, error=fault)
    except Redeclared as error:
        return "halted", Checkpoint(error=error.cause)
    except StoreUnavailable as error:
        if entry.state is State.LIVE:
            return "missing", Checkpoint(error=error.cause)
        at = Checkpoint()  # No leader has made its tables yet.
    working: Condition = "live" if entry.state is State.LIVE else "building"
    return "halted" if at.error else working, at
