"""Running a command from the command line, through the same write path as any request."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import following
from infra.log.unit import UnitOfWork
from infra.store.store import Store

T = TypeVar("T")
THREADLOG = [sys.executable, "-P", str(Path(__file__).parents[2] / "threadlog_main.py")]
"""The command that runs this very release in another process."""


def execute(store: Store, decide: Callable[[UnitOfWork], Awaitable[T]]) -> T:
    async def run() -> T:
        async with following(store.recorder, store.signals) as log:
            result, _ = await log.execute(decide, EventMetadata(new_id(), actor_type="operator"))
        return result

    return asyncio.run(run())
