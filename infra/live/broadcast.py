"""Streaming a model's reply, as it is written, from a worker to every API process.

Pieces may be lost, and a process may start midway, so the whole text is sent again every second.
"""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from infra.live.pubsub import DATAGRAM_CHARACTERS, PubSub
from infra.runtime.concurrency import alongside
from infra.runtime.periodic import every

REPEAT_SECONDS = 1
PREFIX = "live/"
REASONING = "reasoning/"
"""The prefix of an address that carries the model's reasoning rather than its reply."""
_DONE = -1


class Piece(NamedTuple):
    """A piece of streamed text, with its offset in the whole text."""

    address: str
    take: str
    """A random id for each model call. The text of a new call replaces that of the last."""
    offset: int
    text: str

    @property
    def is_done(self) -> bool:
        return self.offset == _DONE

    @classmethod
    def parse(cls, topic: str, text: str) -> "Piece":
        address, take, offset = topic.removeprefix(PREFIX).rsplit("/", 2)
        return cls(address, take, int(offset), text)


@asynccontextmanager
async def broadcasting(
    pubsub: PubSub, address: str
) -> AsyncIterator[Callable[[str], Awaitable[None]]]:
    """Yield a function that streams more text to `address`, and mark the end on exit."""
    call_id, whole = os.urandom(4).hex(), ""

    async def send(offset: int, text: str) -> None:
        for start in range(0, len(text), DATAGRAM_CHARACTERS):
            await pubsub.publish(
                f"{PREFIX}{address}/{call_id}/{offset + start}",
                text[start : start + DATAGRAM_CHARACTERS],
            )

    async def add(text: str) -> None:
        nonlocal whole
        offset, whole = len(whole), whole + text
        await send(offset, text)

    try:
        async with alongside(every(REPEAT_SECONDS, lambda: send(0, whole), "a live reply")):
            yield add
    finally:
        await send(_DONE, ".")
