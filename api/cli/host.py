"""Running a command from the host, through the same write path as any request."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from infra.ids import new_id
from infra.log.codec import Stamp
from infra.log.log import following
from infra.log.unit import Unit
from infra.store.store import Store

T = TypeVar("T")


def execute(store: Store, decide: Callable[[Unit], Awaitable[T]]) -> T:
    async def run() -> T:
        async with following(store.recorder, store.signals) as log:
            result, _ = await log.execute(decide, Stamp(new_id(), actor_type="operator"))
        return result

    return asyncio.run(run())
