"""Threads for costly reads, shared so that no one's work can starve anyone else's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from infra.runtime.concurrency import BoundedExecutor, ConcurrencyLimit

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

PERSON_BACKLOG, ORGANIZATION_BACKLOG = 32, 128


class _Queue:
    """Lets some tasks in at once, in order of arrival, and refuses any beyond its backlog."""

    def __init__(self, what: str, at_once: int, backlog: int) -> None:
        self._slots, self._limit = asyncio.Semaphore(at_once), ConcurrencyLimit(what, backlog)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        with self._limit:
            async with self._slots:
                yield


class FairExecutor:
    """Threads that organizations take turns on, and within each organization its people.

    A person has one piece of work at a time in their organization's queue. An organization has only
    as many in the threads' queue as there are threads, so it can use them all when it is alone.
    """

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads, self._executor = name, threads, BoundedExecutor(name, threads)
        self._queues: WeakValueDictionary[tuple[str, ...], _Queue] = WeakValueDictionary()

    def share(self, organization: str, person: str) -> "Share":
        return Share(
            self._queue((organization, person), 1, PERSON_BACKLOG),
            self._queue((organization,), self._threads, ORGANIZATION_BACKLOG),
            self._executor,
        )

    def _queue(self, key: tuple[str, ...], at_once: int, backlog: int) -> _Queue:
        if (queue := self._queues.get(key)) is None:
            queue = self._queues[key] = _Queue(self._name, at_once, backlog)
        return queue


@dataclass(frozen=True, slots=True)
class Share:
    """One person's use of a `FairExecutor`."""

    _person: _Queue
    _organization: _Queue
    _executor: BoundedExecutor

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        async with self._person.turn(), self._organization.turn():
            return await self._executor.run(work, *arguments)
