"""Building a read model again, beside the live one."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

from infra.database.base import StoreUnavailable
from infra.errors import SetupError
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.projection import Projection
from infra.store.store import Store
from workers.runner import Runner

WATCH_SECONDS = 0.1


def finish_build(store: Store, projection: Projection, entry: Entry) -> Iterator[int]:
    """Yields each position reached, until the build is live.

    It does the work itself when it can. If a worker has taken the build, it only watches.
    """
    catalog = store.catalog
    with closing(catalog.open(entry)) as build:
        while catalog.find(projection, State.BUILDING) == entry:
            with catalog.leading(build) as connection:
                if connection is not None:
                    runner = Runner(store, projection, build, connection)
                    while build.entry.state is State.BUILDING and runner.step():
                        yield runner.position
            yield from _watch(build)
            if build.entry.state is State.BUILDING:
                time.sleep(WATCH_SECONDS)


def _watch(build: Build) -> Iterator[int]:
    # Its leader may not have made the tables yet.
    with suppress(StoreUnavailable):
        checkpoint = build.checkpoint()
        if checkpoint.halted_at is not None:
            raise SetupError(
                f"the new {build.entry.name} halted at position {checkpoint.halted_at}: "
                f"{checkpoint.error}"
            )
        yield checkpoint.position
