"""How far each read model has come."""

from collections.abc import Iterable
from typing import Literal

from typing_extensions import TypedDict

from infra.database.base import StoreUnavailable
from infra.log.fence import read_history
from infra.readmodels.build import Checkpoint, Entry, State
from infra.readmodels.projection import Projection
from infra.store.store import Store

Condition = Literal["live", "building", "halted", "missing"]


class ProjectionStatus(TypedDict):
    name: str
    version: int
    position: int
    head: int
    lag: int
    state: Condition
    error: str | None


def projection_statuses(store: Store, projections: Iterable[Projection]) -> list[ProjectionStatus]:
    """A row for each build, so a read model has two while it is being rebuilt."""
    builds = [_look_at(store, e) for e in store.catalog.entries() if e.state is not State.RETIRED]
    present = {(name, version) for name, version, _, _ in builds}
    for projection in projections:
        if (projection.name, projection.version) not in present:
            builds.append((projection.name, projection.version, "missing", Checkpoint()))
    # From the log itself, so that a dead worker shows as lag. Read last, so lag is never negative.
    head, history = store.recorder.head(), read_history(store.recorder)
    return [
        {
            "name": name,
            "version": version,
            "position": at.position,
            "head": head,
            "lag": history.events_upto(head) - history.events_upto(at.position),
            "state": state,
            "error": at.problem,
        }
        for name, version, state, at in sorted(builds, key=lambda build: build[:2])
    ]


def _look_at(store: Store, entry: Entry) -> tuple[str, int, Condition, Checkpoint]:
    try:
        at = store.catalog.checkpoint(entry)
    except StoreUnavailable as error:
        return entry.name, entry.version, "missing", Checkpoint(error=error.cause)
    working: Condition = "live" if entry.state is State.LIVE else "building"
    return entry.name, entry.version, "halted" if at.error else working, at
