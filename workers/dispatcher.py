"""Offers a job for all that is owed, again and again until the log says that it is done."""

import asyncio
import time
from contextlib import closing, suppress

from infra.concurrency import Lane
from infra.errors import Unavailable
from infra.jobs.queue import JobQueue
from infra.readmodels.reader import Reader
from infra.store.store import Store
from projections.owed import Owed, list_owed, owed

LOOK_SECONDS = 0.25
REPEAT_SECONDS = 2


async def dispatch(store: Store, queue: JobQueue) -> None:
    offered_at: dict[Owed, float] = {}
    with closing(Reader(owed, store.catalog, store.signals, Lane("owed work", 1))) as reader:
        while True:
            with suppress(Unavailable):
                debts, _ = await reader.read(list_owed, at_least=0)
                offered_at = {debt: offered_at.get(debt, -REPEAT_SECONDS) for debt in debts}
                for debt in debts:
                    if time.monotonic() >= offered_at[debt] + REPEAT_SECONDS:
                        offered_at[debt] = time.monotonic()
                        await queue.offer(debt.job, debt.key)
            await asyncio.sleep(LOOK_SECONDS)
