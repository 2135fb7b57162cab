"""Filling a new build from the command line, until it is live."""

import time
from collections.abc import Iterator
from contextlib import closing

from infra.errors import SetupError
from infra.readmodels.build import Entry, State
from infra.readmodels.checkpoint import Checkpoint
from infra.readmodels.projection import Projection
from infra.store.store import Store
from workers.projections.runner import Runner

WATCH_SECONDS = 0.1


def finish_build(store: Store, projection: Projection, entry: Entry) -> Iterator[int]:
    """Yield each position that the build reaches, until it is live.

    It does the work itself when it can. If a worker has taken the build, it only watches.
    """
    catalog = store.catalog
    with closing(catalog.open(entry)) as build:
        while catalog.find(projection, State.BUILDING) == entry:
            with catalog.leading(build) as connection:
                if connection is None:
                    time.sleep(WATCH_SECONDS)
                    yield position_of(projection, catalog.checkpoint(entry))
                    continue
                runner = Runner(store, projection, build, connection)
                while build.entry.state is State.BUILDING:
                    runner.step()
                    yield position_of(projection, runner.checkpoint)
    live = catalog.find(projection, State.LIVE)
    if live is None or live.number < entry.number:
        raise SetupError(f"the new build of {projection.name} was damaged, and has been dropped")


def position_of(projection: Projection, checkpoint: Checkpoint) -> int:
    if checkpoint.problem:
        raise SetupError(f"{projection.name} halted, {checkpoint.problem}")
    return checkpoint.position
