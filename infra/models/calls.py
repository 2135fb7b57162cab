"""What goes into a model call and what comes out, in terms that need no provider's library."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Backend = Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
Kind = Literal["configuration", "authentication", "rejected", "context", "quota", "transient"]

Message = dict[str, Any]
"""In the shape of OpenAI's chat messages."""

CHARACTERS_A_TOKEN = 3
"""On the low side, since an estimate guards a limit."""


@dataclass(frozen=True)
class Endpoint:
    backend: str
    model: str
    base_url: str | None
    api_key: str | None = field(repr=False)
    public_only: bool = False


class Tool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


class Usage(NamedTuple):
    input_tokens: int
    output_tokens: int
    estimated: bool = False


class Answer(NamedTuple):
    text: str
    calls: list[tuple[str, str]]
    """Each tool's name, and its arguments as the model wrote them."""
    usage: Usage


class ModelFailure(Exception):
    def __init__(
        self, kind: Kind, message: str, *, retry_after: float | None = None, retry: bool = False
    ) -> None:
        self.kind, self.message = kind, message
        self.retry, self.retry_after = retry, retry_after
        self.usage: Usage | None = None
        """Of a reply that had begun."""


def size_of(message: Message) -> int:
    """In characters."""
    calls = message.get("tool_calls", ())
    return 20 + len(message["content"]) + sum(50 + len(c["function"]["arguments"]) for c in calls)
