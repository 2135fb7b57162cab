"""How far each read model has come."""

from collections.abc import Iterable
from contextlib import closing
from typing import Literal

from typing_extensions import TypedDict

from infra.database.base import StoreUnavailable
from infra.readmodels.build import Checkpoint, Entry, State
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
        (entry, _checkpoint(store, entry))
        for entry in store.catalog.entries()
        if entry.state is not State.RETIRED
    ]
    # From the log itself, so that a dead worker shows as lag. Read last, so lag is never negative.
    head = store.recorder.head()

    def status(name: str, version: int, state: State | None, at: Checkpoint) -> ProjectionStatus:
        working: Literal["live", "building"] = "live" if state is State.LIVE else "building"
        return {
            "name": name,
            "version": version,
            "position": at.position,
            "head": head,
            "lag": head - at.position,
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


def _checkpoint(store: Store, entry: Entry) -> Checkpoint:
    with closing(store.catalog.open(entry)) as build:
        try:
            return build.checkpoint()
        except StoreUnavailable:
            return Checkpoint()  # No leader has made its tables yet.
