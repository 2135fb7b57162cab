"""One streamed model call, through pydantic-ai's direct API. It is slow to import."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any

import httpx2
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import ToolDefinition

from infra.addresses import PrivateAddress
from infra.models.calls import (
    CHARACTERS_A_TOKEN,
    Answer,
    Endpoint,
    Kind,
    Message,
    ModelFailure,
    Tool,
    Usage,
    size_of,
)
from infra.models.public import PublicOnly

MAX_REPLY_CHARACTERS = 1_000_000
MAX_TOKENS = 10**8
"""A provider that reports more for one call is not believed."""

_KINDS: list[tuple[type[Exception], Kind, str]] = [
    (errors.ModelQuotaExceededError, "quota", "The provider's quota is used up"),
    (errors.ModelContextWindowExceededError, "context", "The transcript does not fit the model"),
    (errors.ModelAuthenticationError, "authentication", "The provider refused the API key"),
    (errors.ModelNotFoundError, "configuration", "The provider has no such model or URL"),
    (errors.ModelRequestRejectedError, "rejected", "The provider refused the request"),
    (errors.UserError, "configuration", "The model's settings do not work"),
    (errors.ModelRateLimitError, "transient", "The provider is limiting our rate"),
    (errors.ModelConnectionError, "transient", "The model could not be reached, or broke off"),
]
_http = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20))


async def ask(
    endpoint: Endpoint,
    instructions: str,
    messages: Sequence[Message],
    tools: Sequence[Tool],
    on_text: Callable[[str], Awaitable[None]],
    silence_seconds: float,
) -> Answer:
    """Raises `ModelFailure`, and never retries."""
    loop, streamed = asyncio.get_running_loop(), 0
    definitions = [
        ToolDefinition(
            name=t.name,
            description=t.description,
            parameters_json_schema=t.parameters,
            strict=False,
        )
        for t in tools
    ]

    def estimate() -> Usage:
        sent = len(instructions) + sum(map(size_of, messages))
        return Usage(sent // CHARACTERS_A_TOKEN, streamed // CHARACTERS_A_TOKEN, estimated=True)

    try:
        async with (
            asyncio.timeout(silence_seconds) as silence,
            model_request_stream(
                _model(endpoint),
                _history(instructions, messages),
                model_request_parameters=ModelRequestParameters(function_tools=definitions),
                instrument=False,
            ) as stream,
        ):
            async for event in stream:
                silence.reschedule(loop.time() + silence_seconds)
                text, size = _piece(event)
                if (streamed := streamed + size) > MAX_REPLY_CHARACTERS:
                    raise ModelFailure("rejected", "The model's reply passed 1,000,000 characters.")
                if text:
                    await on_text(text)
            response = stream.get()
        if response.finish_reason in (None, "error") or response.state != "complete":
            raise ModelFailure("transient", "The model's reply broke off.", retry=True)
    except Exception as error:
        failure = _failure(error, silence_seconds)
        failure.usage = estimate() if streamed else None
        raise failure from None
    calls = [(call.tool_name, _arguments(call)) for call in response.tool_calls]
    reported = Usage(response.usage.input_tokens, response.usage.output_tokens)
    usage = reported if any(reported) and max(reported) <= MAX_TOKENS else estimate()
    # A call that was cut short gets an error as its result, so the model can try a smaller one.
    if response.finish_reason in ("length", "content_filter") and not calls:
        failure = ModelFailure("transient", f"The reply was cut short: {response.finish_reason}.")
        failure.usage = usage
        raise failure
    return Answer(response.text or "", calls, usage)


@lru_cache(maxsize=256)
def _model(endpoint: Endpoint) -> Model:
    """The libraries would add headers from the environment, and send them to any `base_url`."""
    theirs = {k: v for k, v in os.environ.items() if k.startswith(("OPENAI_", "ANTHROPIC_"))}
    for name in theirs:
        del os.environ[name]
    try:
        return _new_model(endpoint)
    finally:
        os.environ.update(theirs)


def _new_model(endpoint: Endpoint) -> Model:
    guarded = endpoint.public_only and endpoint.base_url
    shared: dict[str, Any] = {
        "api_key": endpoint.api_key or "none",
        # A guarded pool is by address, so two names must not share one.
        "http_client": httpx2.AsyncClient(transport=PublicOnly()) if guarded else _http,
        "max_retries": 0,
    }
    if endpoint.backend == "anthropic-messages":
        base_url = (endpoint.base_url or "https://api.anthropic.com").removesuffix("/v1")
        anthropic = AnthropicProvider(anthropic_client=AsyncAnthropic(base_url=base_url, **shared))
        return AnthropicModel(endpoint.model, provider=anthropic)
    client = AsyncOpenAI(base_url=endpoint.base_url or "https://api.openai.com/v1", **shared)
    provider = OpenAIProvider(openai_client=client)
    if endpoint.backend == "openai-responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider)
    # Otherwise a reply that is cut off passes for a whole one.
    whole: Any = {"openai_chat_streaming_requires_finish_reason": True}
    return OpenAIChatModel(endpoint.model, provider=provider, profile=whole)


def _history(instructions: str, messages: Sequence[Message]) -> list[ai.ModelMessage]:
    history: list[ai.ModelMessage] = []
    asked: list[ai.ModelRequestPart] = [ai.SystemPromptPart(instructions)]
    names: dict[str, str] = {}
    for message in messages:
        content = message["content"]
        if message["role"] == "user":
            asked.append(ai.UserPromptPart(content))
        elif message["role"] == "tool":
            id, marked = message["tool_call_id"], "Error: " * message["is_error"] + content
            asked.append(ai.ToolReturnPart(names[id], marked or "(no output)", id))
        elif content or message["tool_calls"]:
            said: list[ai.ModelResponsePart] = [ai.TextPart(content)] if content else []
            for call in message["tool_calls"]:
                names[call["id"]] = name = call["function"]["name"]
                said.append(ai.ToolCallPart(name, call["function"]["arguments"], call["id"]))
            history += [ai.ModelRequest(asked), ai.ModelResponse(said)]
            asked = []
    return [*history, ai.ModelRequest(asked)]


def _piece(event: object) -> tuple[str, int]:
    """Any text for people in a stream's event, and how much the event adds in all."""
    piece = event.part if isinstance(event, ai.PartStartEvent) else getattr(event, "delta", None)
    fields = ("content", "content_delta", "args", "args_delta")
    added = next((str(value) for name in fields if (value := getattr(piece, name, None))), "")
    return added if isinstance(piece, ai.TextPart | ai.TextPartDelta) else "", len(added)


def _arguments(call: ai.ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) and call.args else call.args_as_json_str()


def _failure(error: Exception, silence_seconds: float) -> ModelFailure:
    if isinstance(error, ModelFailure):
        return error
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, PrivateAddress):
            return ModelFailure("configuration", f"The provider's address is private: {cause}")
        cause = cause.__cause__
    if isinstance(error, TimeoutError):
        advice = "If it is only slow, raise THREADLOG_MODEL_TIMEOUT."
        return ModelFailure(
            "transient", f"The model said nothing for {silence_seconds:g} s. {advice}"
        )
    status = getattr(error, "status_code", 500)
    otherwise: Kind = "transient" if status >= 500 or status in (200, 408, 409, 429) else "rejected"
    kind, summary = next(
        ((kind, summary) for cls, kind, summary in _KINDS if isinstance(error, cls)),
        (otherwise, "The model call failed"),
    )
    wait = getattr(error, "retry_after", None)
    return ModelFailure(kind, f"{summary}: {error}", retry=kind == "transient", retry_after=wait)
