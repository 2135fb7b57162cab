"""Taking snapshots as aggregates grow, so that the first load after a restart finds one."""

import asyncio
from functools import partial

from infra.log.log import Log
from infra.log.model import EVENTS, Aggregate
from infra.log.row import Row
from infra.log.snapshots import SNAPSHOT_EVENTS
from infra.runtime.concurrency import BoundedExecutor
from infra.runtime.diagnostics import logger


async def keep_taking_snapshots(log: Log) -> None:
    """Run until cancelled. A snapshot that this misses is taken by the aggregate's next load."""
    due: dict[str, type[Aggregate]] = {}
    woken, executor = asyncio.Event(), BoundedExecutor("snapshots", threads=1)

    def note_due(rows: list[Row]) -> None:
        for row in rows:
            if row.version % SNAPSHOT_EVENTS == 0 and row.name in EVENTS:
                due[row.aggregate] = EVENTS[row.name].AGGREGATE
                woken.set()

    log.tail.listen(note_due)
    while await woken.wait():
        woken.clear()
        for key in list(due):
            try:
                # Loading an aggregate saves its snapshot, unless another process already has.
                await executor.run(partial(log.recorder.load, due.pop(key), key.partition(":")[2]))
            except Exception as error:
                cause = type(error).__name__
                logger.warning("a snapshot could not be taken", aggregate=key, cause=cause)
