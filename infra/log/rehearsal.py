"""Running commands without committing them, for a dry run."""

from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import TypeVar, cast

from cachetools import LRUCache

from infra.log.codec import EventMetadata
from infra.log.model import A, Aggregate
from infra.log.unit import Aggregates, UnitOfWork

T = TypeVar("T")

MAX_LATEST = 30_000


class Rehearsal:
    """It stands in for `Log`. Each command sees what the earlier ones would have committed.

    Of the `numerous` kinds of aggregate only the latest are kept, so that memory stays bounded.
    """

    def __init__(self, stored: Aggregates, numerous: Collection[type[Aggregate]]) -> None:
        self._stored, self._numerous = stored, numerous
        self._changed: dict[str, Aggregate] = {}
        self._latest: LRUCache[str, Aggregate] = LRUCache(MAX_LATEST)

    async def find(self, kind: type[A], id: str) -> A | None:
        changed = self._kept(kind).get(f"{kind.KIND}:{id}")
        return cast(A, changed) if changed else await self._stored.find(kind, id)

    async def execute(
        self, decide: Callable[[UnitOfWork], Awaitable[T]], metadata: EventMetadata
    ) -> tuple[T, int]:
        unit = UnitOfWork(self, metadata)
        result = await decide(unit)
        for event, _ in unit.events:
            kind = event.AGGREGATE
            self._kept(kind)[event.originator_id] = await unit.get(kind, event.id)
        return result, 0

    def _kept(self, kind: type[Aggregate]) -> MutableMapping[str, Aggregate]:
        return self._latest if kind in self._numerous else self._changed
