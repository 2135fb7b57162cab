"""The jobs. Each asks the log whether it is still owed, so a repeat does nothing."""

import asyncio
from functools import partial

from commands.upkeep import RebuildStarted, upkeep_of
from infra.ids import new_id
from infra.jobs.queue import Job
from infra.log.codec import Stamp
from infra.log.log import Log
from infra.log.unit import Unit
from infra.store.store import Store
from projections.owed import REBUILD
from projections.registry import PROJECTIONS


def all_jobs(store: Store, log: Log) -> dict[str, Job]:
    return {REBUILD: partial(_start_rebuild, store, log)}


async def _start_rebuild(store: Store, log: Log, name: str) -> None:
    """Once the build is in the catalog, any projector carries it on, through any crash."""

    async def decide(unit: Unit) -> None:
        upkeep = await upkeep_of(unit, name)
        if upkeep.rebuild_owed:
            await asyncio.to_thread(store.catalog.begin, PROJECTIONS[name])
            unit.record(upkeep, RebuildStarted(projection=name))

    if name in PROJECTIONS:
        await log.execute(decide, Stamp(new_id()))
