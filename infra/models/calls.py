"""The inputs and outputs of a model call, as types that need no provider's library."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

import orjson

Backend = Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Kind = Literal["configuration", "authentication", "rejected", "context", "quota", "transient"]

Message = dict[str, Any]
"""A message in OpenAI's chat format. A reply may also have an `Original`, under `original`.

A prompt or a tool's result may have `pictures`, which is a list of JPEG files.
"""

PICTURE_TOKENS = 1000
CHARACTERS_A_TOKEN = 3
"""A low figure, so that estimates of tokens are high, since they are used to enforce limits."""


@dataclass(frozen=True)
class Endpoint:
    backend: str
    model: str
    base_url: str | None
    api_key: str | None = field(repr=False)
    public_only: bool = False
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    reasoning_effort: str | None = None
    max_tokens: int | None = None

    @property
    def url(self) -> str:
        if self.backend == "anthropic-messages":
            return (self.base_url or "https://api.anthropic.com").removesuffix("/v1") + "/v1"
        return self.base_url or "https://api.openai.com/v1"

    @property
    def fingerprint(self) -> str:
        """Return a hash that identifies the backend, URL and model without revealing the URL."""
        return hashlib.sha256(f"{self.backend} {self.url} {self.model}".encode()).hexdigest()[:16]


class Tool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


class ListedModel(NamedTuple):
    id: str
    display_name: str


class Usage(NamedTuple):
    input_tokens: int
    """All input tokens, including those that were read from the cache or written to it."""
    output_tokens: int
    estimated: bool = False
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Part(TypedDict):
    """A piece of a reply. This is stored, so a key may be added but never changed."""

    type: Literal["text", "reasoning", "call"]
    text: NotRequired[str]
    id: NotRequired[str]
    call_id: NotRequired[str]
    signature: NotRequired[str]
    details: NotRequired[dict[str, Any]]


class Original(TypedDict):
    """A reply with the reasoning, ids and signatures that its provider wants to be sent back."""

    made_by: str
    """The fingerprint of the endpoint that made the reply. No other endpoint is sent the parts."""
    parts: list[Part]
    """The reply's parts, in order. A call's name and arguments are in the reply's tool calls."""


class Answer(NamedTuple):
    text: str
    calls: list[tuple[str, str]]
    """Each tool's name, and its arguments as the model wrote them."""
    usage: Usage
    original: Original | None
    """What the provider needs to be sent back, or None for a reply that is only text."""


class ModelFailure(Exception):
    def __init__(
        self,
        kind: Kind,
        summary: str,
        detail: str | None = None,
        *,
        retry: bool = False,
        retry_after: float | None = None,
        usage: Usage | None = None,
        window: int | None = None,
    ) -> None:
        self.kind, self.summary, self.detail = kind, summary, detail
        """The detail may name hosts or accounts, which the summary never does."""
        self.retry, self.retry_after = retry, retry_after
        self.usage = usage
        """The tokens that the call used, if the reply had begun before it failed."""
        self.window = window
        """The model's real context window in tokens, if an overflow has revealed it."""

    @property
    def message(self) -> str:
        return f"{self.summary} {self.detail}" if self.detail else self.summary


def size_of(message: Message) -> int:
    """Return the approximate size of a message, in characters."""
    size = 20 + len(message["content"])
    size += len(message.get("pictures", ())) * PICTURE_TOKENS * CHARACTERS_A_TOKEN
    size += sum(50 + len(call["function"]["arguments"]) for call in message.get("tool_calls", ()))
    for part in message["original"]["parts"] if "original" in message else ():
        if part["type"] == "reasoning":
            # Encrypted reasoning is all in its signature, at about twice its length.
            size += max(len(part.get("text", "")), len(part.get("signature", "")) // 2)
    return size


def size_of_preamble(instructions: str, tools: Sequence[Tool]) -> int:
    """Return the number of characters in a request's instructions and tool definitions."""
    return len(instructions) + sum(
        len(tool.name) + len(tool.description) + len(orjson.dumps(tool.parameters))
        for tool in tools
    )


def tokens_in(instructions: str, messages: Sequence[Message], tools: Sequence[Tool]) -> int:
    """Return an estimate of a request's input tokens."""
    size = size_of_preamble(instructions, tools) + sum(map(size_of, messages))
    return size // CHARACTERS_A_TOKEN
