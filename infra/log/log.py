"""The log as a process uses it: the read barrier and the one write path."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from infra.database.base import StoreUnavailable
from infra.database.signals import APPENDED, URGENT, Signals
from infra.errors import Overloaded, Unavailable
from infra.log.cache import AggregateCache
from infra.log.codec import EventMetadata
from infra.log.committer import Committer
from infra.log.recorder import Recorder
from infra.log.tail import FRESH_SECONDS, Tail
from infra.log.unit import CommitThenRaise, ConcurrencyConflict, UnitOfWork
from infra.runtime.concurrency import SingleFlight, alongside

T = TypeVar("T")

Timer = Callable[[float], None]

MAX_ATTEMPTS = 100


class Log:
    def __init__(
        self, recorder: Recorder, signals: Signals, head: int, commit_timed: Timer
    ) -> None:
        self._signals = signals
        self.recorder = recorder
        self.tail = Tail(recorder, head)
        self.aggregates = AggregateCache(recorder, self.tail)
        self.barrier = SingleFlight(self._catch_up)
        """The read barrier. Await a call to it to see every write acknowledged before the call."""
        self._committer = Committer(recorder, self.tail, commit_timed)
        self._retry_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def execute(
        self, decide: Callable[[UnitOfWork], Awaitable[T]], metadata: EventMetadata
    ) -> tuple[T, int]:
        """Run `decide` on fresh state, and commit the events that it records, if any.

        `decide` runs again whenever something that it read has changed, so it must have no other
        effect. Return its result, and the position of its last event or else 0.
        """
        try:
            return await self._attempt(decide, metadata, is_first=True)
        except ConcurrencyConflict as conflict:
            retry_lock = self._retry_locks.setdefault(conflict.key, asyncio.Lock())
        # Commands that lost a race for one aggregate retry one at a time. If they all retried at
        # once, only one would succeed in each round.
        async with retry_lock:
            for _ in range(MAX_ATTEMPTS):
                with suppress(ConcurrencyConflict):
                    return await self._attempt(decide, metadata, is_first=False)
        raise Overloaded("Too many others are changing the same thing. Try again shortly.")

    async def _attempt(
        self, decide: Callable[[UnitOfWork], Awaitable[T]], metadata: EventMetadata, is_first: bool
    ) -> tuple[T, int]:
        await self.barrier()
        unit = UnitOfWork(self.aggregates, metadata, is_first_attempt=is_first)
        began_at = self.tail.position
        try:
            result = await decide(unit)
        except CommitThenRaise as refused:
            await self._commit(unit, began_at)
            raise refused.refusal from None
        except (ConcurrencyConflict, Unavailable):
            raise
        except Exception:
            # The command may have read its aggregates at different moments, and failed on a state
            # that never existed. If any of them has changed, it runs again.
            await unit.confirm()
            raise
        return result, await self._commit(unit, began_at)

    async def _commit(self, unit: UnitOfWork, began_at: int) -> int:
        if not unit.events:
            return 0
        position = await self._committer.commit(unit, began_at)
        if any(event.WAKES_WORKERS for event, _ in unit.events):
            asyncio.get_running_loop().run_in_executor(None, self._signals.send, URGENT, position)
        return position

    async def _catch_up(self) -> None:
        seen = self.tail.position
        try:
            async with asyncio.timeout(FRESH_SECONDS):
                head = await self.recorder.current_head()
        except TimeoutError:
            raise StoreUnavailable("the log's head could not be read in time") from None
        # If the head is behind the tail, the log has been restored. Waiting for the next position
        # makes the tail notice that, and append a fence.
        await self.tail.wait_for_position(head if head >= seen else seen + 1)


@asynccontextmanager
async def following(
    recorder: Recorder,
    signals: Signals,
    commit_timed: Timer = lambda _: None,
    woken_by: str = APPENDED,
) -> AsyncIterator[Log]:
    """Yield a `Log` whose tail runs for as long as the block does.

    Signals with the topic `woken_by` wake the tail. A worker passes URGENT and otherwise polls,
    which costs less than waking for every append.
    """
    log = Log(recorder, signals, await recorder.current_head(), commit_timed)
    loop = asyncio.get_running_loop()

    def on_signal(topic: str, value: str) -> None:
        if topic == woken_by and int(value) > log.tail.position:
            loop.call_soon_threadsafe(log.tail.wake, int(value))

    async with alongside(log.tail.run()):
        with signals.listening(on_signal):
            yield log
