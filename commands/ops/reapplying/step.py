"""One thing to repeat after a restore, and the lookups that every such step needs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from infra.log.codec import decode
from infra.log.model import A, Aggregate, Event
from infra.log.recorder import Recorder
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


class Absent(Exception):
    """What the step is about was made after the backup, so the restored store does not have it."""


class ChangedSince(Exception):
    """Someone has decided the same matter since the restore, and their decision stands."""


@dataclass(frozen=True)
class Restored:
    """The restored store. Its events after `shared_upto` are not in the source."""

    recorder: Recorder
    keys: KeyRing
    shared_upto: int

    async def events_since(self, aggregate: Aggregate) -> list[Event[Any]]:
        """The unit of work must have read the aggregate, so that a later event fails its commit."""
        if 0 < aggregate.position <= self.shared_upto:
            return []
        stored = await asyncio.to_thread(self.recorder.select_events, aggregate.key)
        return [decode(one.row) for one in stored if one.row.position > self.shared_upto]

    async def require_unchanged(
        self, aggregate: Aggregate, is_relevant: Callable[[Event[Any]], bool] = lambda _: True
    ) -> None:
        """Only people's events count. Those of workers and of earlier runs have no actor."""
        if any(one.actor and is_relevant(one) for one in await self.events_since(aggregate)):
            raise ChangedSince


class Step(NamedTuple):
    kind: str
    """What the report counts it as."""
    about: str
    """The key of the aggregate, for the report."""
    decide: Callable[[UnitOfWork], Awaitable[str | None]]
    """The command. It records nothing if all is as it should be, and may return advice."""


async def existing(unit: UnitOfWork, kind: type[A], id: str) -> A:
    if found := await unit.find(kind, id):
        return found
    raise Absent
