"""The models that a run may call, in order, and passing their words on as they come."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

from infra.imports import imported
from infra.models.calls import CHARACTERS_A_TOKEN, Answer, Endpoint, Message, Tool
from infra.text import storable

DEFAULT_WINDOW = 128_000
DELTA_SECONDS = 0.03
SHORTEST_REAL_KEY = 20

Listener = Callable[[str], Awaitable[None]]


class Choice(NamedTuple):
    provider: str
    """As the ledger names it."""
    endpoint: Endpoint
    window: int | None


class Models:
    def __init__(self, choices: list[Choice], silence_seconds: float) -> None:
        self._choices, self._index, self._silence = choices, 0, silence_seconds
        self._rooms = [(choice.window or DEFAULT_WINDOW) * CHARACTERS_A_TOKEN for choice in choices]
        self._keys = [key for choice in choices if (key := choice.endpoint.api_key)]

    @property
    def current(self) -> Choice:
        return self._choices[self._index]

    @property
    def room(self) -> int:
        """The current one's window, in characters."""
        return self._rooms[self._index]

    def narrow(self, room: int) -> None:
        self._rooms[self._index] = min(self.room, room) // 2

    def fall_back(self) -> bool:
        """False if all have had their turn, in which case the first is next."""
        self._index = (self._index + 1) % len(self._choices)
        return self._index > 0

    def cleaned(self, text: str, *, any_key: bool = False) -> str:
        """Fit to store: without a key, NUL or a lone surrogate."""
        text = storable(text)
        for key in self._keys:
            # A short key is a local server's placeholder, and may be a word in someone's files.
            if any_key or len(key) >= SHORTEST_REAL_KEY:
                text = text.replace(key, "[API key]")
        return text

    async def ask(
        self,
        instructions: str,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        audience: AbstractAsyncContextManager[Listener] | None = None,
    ) -> Answer:
        unsent, sent_at = "", 0.0

        async def on_text(text: str) -> None:
            nonlocal unsent, sent_at
            if listener:
                unsent = self.cleaned(unsent + text)
                if time.monotonic() > sent_at + DELTA_SECONDS and not self._may_end_in_key(unsent):
                    await listener(unsent)
                    unsent, sent_at = "", time.monotonic()

        client, endpoint = await imported("infra.models.client"), self.current.endpoint
        async with audience or nullcontext() as listener:
            answer: Answer = await client.ask(
                endpoint, instructions, messages, tools, on_text, self._silence
            )
            if listener and unsent:
                await listener(unsent)
        return answer

    def _may_end_in_key(self, text: str) -> bool:
        return any(text.endswith(key[:size]) for key in self._keys for size in range(1, len(key)))
