"""A cache of the aggregates that this process has used recently, kept current by the tail."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import cast

from cachetools import LRUCache

from infra.log.codec import decode
from infra.log.history import LogRestored
from infra.log.model import A, Aggregate
from infra.log.recorder import Recorder
from infra.log.row import Row
from infra.log.tail import Tail
from infra.runtime.concurrency import BoundedExecutor
from infra.runtime.memory import bytes_held

CAPACITY_BYTES = 64 * 1024 * 1024
ENTRY_BYTES = 500
"""About what an entry's key and its places in the cache's own tables take."""
PRELOAD_BATCH = 200


@dataclass
class _Load:
    """A load in progress, and the aggregate's rows that the tail has delivered meanwhile."""

    task: asyncio.Task[Aggregate | None]
    arrived: list[Row] = field(default_factory=list)


class AggregateCache:
    """An LRU cache of aggregates, each at least as new as the tail's position.

    The fact that an aggregate does not exist is cached too.
    """

    def __init__(self, recorder: Recorder, tail: Tail, capacity: int = CAPACITY_BYTES) -> None:
        self._recorder = recorder
        self._tail = tail
        self._executor = BoundedExecutor("aggregate loads", threads=2)
        self._cached: LRUCache[str, Aggregate | None] = LRUCache(capacity, partial(_size, capacity))
        self._loading: dict[str, _Load] = {}
        self._fence_count = 0
        tail.listen(self._apply_rows)

    async def find(self, kind: type[A], id: str) -> A | None:
        key = f"{kind.KIND}:{id}"
        try:
            return self._cached[key]  # type: ignore[return-value]
        except KeyError:
            pass
        if key not in self._loading:
            # The load is registered before it reads, or an event that arrives during the read would
            # be lost.
            self._loading[key] = _Load(asyncio.create_task(self._load(kind, id, key)))
        loaded = await asyncio.shield(self._loading[key].task)
        # The tail may have moved between the load's end and this task's turn.
        return cast("A | None", self._cached.get(key, loaded))

    async def preload(self, kind: type[Aggregate], ids: Iterable[str]) -> None:
        """Load many aggregates in few queries. A damaged one is left for `find` to refuse."""
        keys = ((id, f"{kind.KIND}:{id}") for id in set(ids))
        missing = (one for one in keys if not (one[1] in self._cached or one[1] in self._loading))
        while batch := dict(islice(missing, PRELOAD_BATCH)):
            bulk = asyncio.create_task(self._executor.run(self._recorder.load_short, kind, batch))
            for id, key in batch.items():
                self._loading[key] = _Load(asyncio.create_task(self._load(kind, id, key, bulk)))
            loads = (self._loading[key].task for key in batch.values())
            await asyncio.shield(asyncio.gather(*loads, return_exceptions=True))
            await bulk  # If the store is away, the other batches would only wait for it too.

    async def _load(
        self,
        kind: type[Aggregate],
        id: str,
        key: str,
        bulk: Awaitable[Mapping[str, Aggregate]] | None = None,
    ) -> Aggregate | None:
        try:
            while True:
                fence_count = self._fence_count
                aggregate, bulk = (await bulk).get(id) if bulk else None, None
                aggregate = aggregate or await self._executor.run(self._recorder.load, kind, id)
                if aggregate:
                    # The cached aggregates that this one refers to must be at least as new as it
                    # is.
                    await self._tail.wait_for_position(aggregate.position)
                if fence_count == self._fence_count:
                    break
            for row in self._loading[key].arrived:
                aggregate = _advanced(aggregate, row)
        finally:
            del self._loading[key]
        self._cached[key] = aggregate
        return aggregate

    def _apply_rows(self, rows: list[Row]) -> None:
        for row in rows:
            key = row.aggregate
            if row.name == LogRestored.TOPIC:
                self._forget_everything()
            elif key in self._cached:
                try:
                    self._cached[key] = _advanced(self._cached[key], row)
                except Exception:
                    # The tail must not fail. The next request for this aggregate loads it again,
                    # and gets the error then.
                    del self._cached[key]
            elif key in self._loading:
                self._loading[key].arrived.append(row)

    def _forget_everything(self) -> None:
        """Empty the cache, since any aggregate may be based on events that a restore has lost."""
        self._fence_count += 1
        self._cached.clear()
        for load in self._loading.values():
            load.arrived.clear()


def _advanced(aggregate: Aggregate | None, row: Row) -> Aggregate | None:
    if aggregate and row.version <= aggregate.version:
        return aggregate
    return cast(Aggregate, decode(row).mutate(aggregate))


def _size(capacity: int, aggregate: Aggregate | None) -> int:
    # The cache would refuse an aggregate that is larger than itself, as a full inbox can be.
    return min(ENTRY_BYTES + bytes_held(aggregate), capacity // 2)
