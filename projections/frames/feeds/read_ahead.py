"""Reading a thread's next page while the current one is rendered."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from cachetools import TTLCache

from commands.chat.message import MessageDeleted, MessageEdited
from infra.log.erasures import ERASED
from infra.log.history import LogRestored
from infra.log.row import Row
from infra.log.tail import Tail
from infra.runtime.concurrency import Executor, start_optional

T = TypeVar("T")
MAX_READS, KEEP_SECONDS = 4, 1
OUTDATING = (MessageEdited.TOPIC, MessageDeleted.TOPIC, ERASED, LogRestored.TOPIC)
"""The endings of the names of events after which an earlier frame may show withdrawn text."""


class ReadAhead(Generic[T]):
    """A node's few reads that began before anyone asked for them.

    They are dropped at any event that could change what they hold, so a replay that takes one shows
    no text that has been edited or deleted since.
    """

    def __init__(self, tail: Tail) -> None:
        self._reads: TTLCache[Hashable, asyncio.Task[T]] = TTLCache(MAX_READS, KEEP_SECONDS)
        tail.listen(self._on_rows)

    async def start(self, key: Hashable, executor: Executor, read: Callable[[], T]) -> None:
        """Begin a read on an executor that has one thread, unless there are enough reads."""
        if key in self._reads or len(self._reads) == MAX_READS:
            return
        # The thread needs the GIL to send its query, and would not get it during rendering. So we
        # wait for an empty job that comes just before the read.
        turn = asyncio.create_task(executor.run(lambda: None))
        self._reads[key] = start_optional(executor.run(read))
        await turn

    def take(self, key: Hashable) -> asyncio.Task[T] | None:
        # An entry that is there for `pop` to find may expire before `pop` removes it.
        with suppress(KeyError):
            return self._reads.pop(key)
        return None

    def _on_rows(self, rows: list[Row]) -> None:
        if self._reads and any(row.name.endswith(OUTDATING) for row in rows):
            self._reads.clear()
