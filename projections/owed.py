"""Work that the log says is owed. Each row is a job, offered to workers until it is done."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Column, Connection, Table, select

from commands.upkeep import RebuildRequested, RebuildStarted
from infra.readmodels.projection import TEXT, Change, Delete, Insert, Projection

owed = Projection("owed", version=1)

REBUILD = "rebuild"

OWED = Table(
    "owed",
    owed.tables,
    Column("job", TEXT, primary_key=True),
    Column("key", TEXT, primary_key=True),
    Column("since", TEXT, nullable=False),
)


@owed.on(RebuildRequested)
def _rebuild_requested(event: RebuildRequested) -> Iterator[Change]:
    key = f"{event.projection}:{event.projection_version}"
    yield Insert(OWED, {"job": REBUILD, "key": key, "since": event.at})


@owed.on(RebuildStarted)
def _rebuild_started(event: RebuildStarted) -> Iterator[Change]:
    yield Delete(OWED, (REBUILD, f"{event.projection}:{event.projection_version}"))


class Owed(NamedTuple):
    job: str
    key: str
    since: str


def list_owed(connection: Connection) -> list[Owed]:
    """Oldest first."""
    return [Owed(*row) for row in connection.execute(select(OWED).order_by(OWED.c.since))]
