"""How far each read model has come."""

from collections.abc import Iterable
from typing import Literal

from typing_extensions import TypedDict

from infra.log.fence import read_history
from infra.readmodels.build import Checkpoint, State
from infra.readmodels.projection import Projection
from infra.store.store import Store


class ProjectionStatus(TypedDict):
    name: str
    version: int
    position: int
    head: int
    lag: int
    state: Literal["live", "building", "halted", "missing"]
    error: str | None


def projection_statuses(store: Store, projections: Iterable[Projection]) -> list[ProjectionStatus]:
    """A row for each build, so a read model has two while it is being rebuilt."""
    builds = [
        (entry, store.catalog.checkpoint(entry))
        for entry in store.catalog.entries()
        if entry.state is not State.RETIRED
    ]
    # From the log itself, so that a dead worker shows as lag. Read last, so lag is never negative.
    head, history = store.recorder.head(), read_history(store.recorder)

    def status(name: str, version: int, state: State | None, at: Checkpoint) -> ProjectionStatus:
        working: Literal["live", "building"] = "live" if state is State.LIVE else "building"
        return {
            "name": name,
            "version": version,
            "position": at.position,
            "head": head,
            "lag": history.events_upto(head) - history.events_upto(at.position),
            "state": "halted" if at.halted_at else working if state else "missing",
            "error": f"at position {at.halted_at}: {at.error}" if at.halted_at else None,
        }

    present = {(entry.name, entry.version) for entry, _ in builds}
    rows = [status(entry.name, entry.version, entry.state, at) for entry, at in builds]
    rows += [
        status(projection.name, projection.version, None, Checkpoint())
        for projection in projections
        if (projection.name, projection.version) not in present
    ]
    return sorted(rows, key=lambda row: (row["name"], row["version"]))
