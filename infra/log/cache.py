"""The aggregates that this process has used lately, kept current by the tail."""

import asyncio
import sys
from dataclasses import dataclass, field
from typing import Any, cast

from cachetools import LRUCache
from eventsourcing.application import AggregateNotFoundError, Repository
from eventsourcing.persistence import EventStore

from infra.concurrency import Lane
from infra.log.codec import RowMapper, decode
from infra.log.model import A, Aggregate
from infra.log.recorder import Recorder
from infra.log.row import Row
from infra.log.tail import Tail

CAPACITY_BYTES = 64 * 1024 * 1024


@dataclass
class _Load:
    task: asyncio.Task[Aggregate | None]
    arrived: list[Row] = field(default_factory=list)


class AggregateCache:
    """An answer is never older than the tail. That an aggregate does not exist is cached too."""

    def __init__(self, recorder: Recorder, tail: Tail, capacity: int = CAPACITY_BYTES) -> None:
        self._repository = Repository(EventStore(RowMapper(), recorder))
        self._tail = tail
        self._lane = Lane("aggregate loads", threads=2)
        self._cached: LRUCache[str, Aggregate | None] = LRUCache(capacity, _size)
        self._loading: dict[str, _Load] = {}
        tail.listen(self._take)

    async def find(self, kind: type[A], id: str) -> A | None:
        key = f"{kind.KIND}:{id}"
        if key in self._cached:
            return cast("A | None", self._cached[key])
        if key not in self._loading:
            # Registered before the read, or an event that lands during it would be lost.
            self._loading[key] = _Load(asyncio.create_task(self._load(key)))
        loaded = await asyncio.shield(self._loading[key].task)
        # The tail may have moved between the load's end and this task's turn.
        return cast("A | None", self._cached.get(key, loaded))

    async def _load(self, key: str) -> Aggregate | None:
        try:
            aggregate = await self._lane.run(self._read, key)
            if aggregate:
                # Whatever it refers to must be as new as it is.
                await self._tail.reach(aggregate.position)
            for row in self._loading[key].arrived:
                aggregate = _advanced(aggregate, row)
        finally:
            del self._loading[key]
        self._cached[key] = aggregate
        return aggregate

    def _read(self, key: str) -> Aggregate | None:
        try:
            aggregate: Any = self._repository.get(key)
        except AggregateNotFoundError:
            return None
        return cast(Aggregate, aggregate)

    def _take(self, rows: list[Row]) -> None:
        for row in rows:
            key = row.aggregate
            if key in self._cached:
                try:
                    self._cached[key] = _advanced(self._cached[key], row)
                except Exception:
                    # Whoever needs it next loads it and gets the error. The tail goes on.
                    del self._cached[key]
            elif key in self._loading:
                self._loading[key].arrived.append(row)


def _advanced(aggregate: Aggregate | None, row: Row) -> Aggregate | None:
    if aggregate and row.version <= aggregate.version:
        return aggregate
    return cast(Aggregate, decode(row).mutate(aggregate))


def _size(aggregate: Aggregate | None) -> int:
    """Roughly, in bytes."""
    return 500 + (sum(map(sys.getsizeof, vars(aggregate).values())) if aggregate else 0)
