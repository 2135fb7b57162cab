"""Small tools for work on, and off, the event loop."""

import asyncio
import heapq
import itertools
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, Generic, Protocol, TypeVar, TypeVarTuple

from infra.errors import Overloaded

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Executor(Protocol):
    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T: ...


class BoundedExecutor:
    """Threads for one kind of blocking work, so that a flood of it delays no other kind."""

    def __init__(self, name: str, threads: int, backlog: int = 20_000) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._limit = ConcurrencyLimit(name, backlog)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        with self._limit:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._executor, work, *arguments)


class ConcurrencyLimit:
    """A limit on how many tasks may be inside a block. One more is refused, and never queued."""

    def __init__(self, what: str, limit: int) -> None:
        self._what = what
        self._room = limit

    def __enter__(self) -> None:
        if self._room == 0:
            raise Overloaded(f"Too many {self._what} are waiting. Try again shortly.")
        self._room -= 1

    def __exit__(self, *_: object) -> None:
        self._room += 1


class FairSemaphore:
    """A semaphore that serves threads in order of arrival, so that busy ones starve no other."""

    def __init__(self, size: int) -> None:
        self._free, self._changing = size, threading.Lock()
        self._waiting: deque[threading.Event] = deque()

    def acquire_if_free(self) -> bool:
        with self._changing:
            is_free = self._free > 0
            self._free -= is_free
            return is_free

    def acquire(self, seconds: float) -> bool:
        with self._changing:
            if self._free:
                self._free -= 1
                return True
            self._waiting.append(turn := threading.Event())
        turn.wait(seconds)
        with self._changing:
            if not turn.is_set():
                self._waiting.remove(turn)
            return turn.is_set()

    def release(self) -> None:
        with self._changing:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


class Pacer:
    """Lets a crowd of tasks through one at a time, which leaves the event loop time for others.

    A task that comes alone does not wait.
    """

    def __init__(self, seconds_apart: float) -> None:
        self._seconds_apart, self._lock, self.waiting = seconds_apart, asyncio.Lock(), 0

    def open(self) -> None:
        self._seconds_apart = 0

    async def wait_for_turn(self) -> None:
        self.waiting += 1
        try:
            async with self._lock:
                await asyncio.sleep(self._seconds_apart if self.waiting > 1 else 0)
        finally:
            self.waiting -= 1


class SingleFlight(Generic[T]):
    """Concurrent callers share one call, and always one that began after they asked."""

    def __init__(self, call: Callable[[], Awaitable[T]]) -> None:
        self._call = call
        self._waiting: list[asyncio.Future[T]] = []
        self._serving: asyncio.Task[None] | None = None

    def __call__(self) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[T] = loop.create_future()
        self._waiting.append(answer)
        if self._serving is None:
            self._serving = loop.create_task(self._serve())
        return answer

    async def _serve(self) -> None:
        while self._waiting:
            callers, self._waiting = self._waiting, []
            try:
                result = await self._call()
            except Exception as error:
                for caller in callers:
                    fail(caller, error)
            else:
                for caller in callers:
                    resolve(caller, result)
        self._serving = None


class Watermark:
    """A rising position that tasks can wait for."""

    def __init__(self, position: int) -> None:
        self.position = position
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    def advance(self, position: int) -> None:
        self.position = position
        while self._waiting and self._waiting[0][0] <= position:
            resolve(heapq.heappop(self._waiting)[2], None)

    async def wait_for_position(self, position: int) -> None:
        if position > self.position:
            reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            heapq.heappush(self._waiting, (position, next(self._arrivals), reached))
            await reached


def start_optional(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task whose result may never be awaited, so that asyncio does not log its error."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def resolve(future: asyncio.Future[T], result: T) -> None:
    """Settle a future, unless its waiter has left."""
    if not future.done():
        future.set_result(result)


def fail(future: asyncio.Future[T], error: Exception) -> None:
    if not future.done():
        future.set_exception(error)


@asynccontextmanager
async def alongside(*loops: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run endless loops beside a block. If one fails, the block fails, so none dies unnoticed."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
