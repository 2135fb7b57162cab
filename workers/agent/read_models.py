"""The read models that runs and jobs consult."""

from typing import TypeVar

from infra.log.log import Log
from infra.readmodels.projection import Projection
from infra.readmodels.query import Query
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor
from infra.store.store import Store

T = TypeVar("T")


class ReadModels:
    def __init__(self, store: Store, log: Log) -> None:
        self._store, self._log, self._executor = (
            store,
            log,
            BoundedExecutor("reads for runs", threads=2),
        )
        self._readers: dict[Projection, Reader] = {}

    async def read(self, projection: Projection, query: Query[T], at_least: int = 0) -> T:
        """Read behind the barrier, or once the read model has the position `at_least`.

        Raises `Unavailable` if the read model has not caught up.
        """
        if projection not in self._readers:
            self._readers[projection] = Reader(
                projection, self._store.catalog, self._store.signals, self._executor
            )
        if not at_least:
            await self._log.barrier()
            at_least = self._log.tail.position
        result, position = await self._readers[projection].read(query, at_least)
        await self._log.tail.wait_for_position(position)
        return result

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
