"""One streamed model call, through pydantic-ai's direct API. This module is slow to import."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from infra.models.calls import (
    CHARACTERS_A_TOKEN,
    Answer,
    Endpoint,
    Message,
    ModelFailure,
    Tool,
    Usage,
    tokens_in,
)
from infra.models.failures import UnusableReasoning, check_ending, check_fit, failure_of
from infra.models.history import history_for, original_of, without_pictures
from infra.models.ollama import window_of
from infra.models.providers import http_for, model_for, settings_for

MAX_REPLY_CHARACTERS = 1_000_000
MAX_TOKENS = 10**8
"""The most tokens that one call could use. A provider's report of more is ignored."""
PINGS_ONLY = 12
"""How long a provider may send nothing but pings, as a multiple of the silence timeout."""

_ABOUT_PICTURES = re.compile("image|vision|multimodal", re.IGNORECASE)

Listener = Callable[[str], Awaitable[None]]


async def ask(
    endpoint: Endpoint,
    instructions: str,
    messages: Sequence[Message],
    tools: Sequence[Tool],
    on_text: Listener,
    on_reasoning: Listener,
    silence_seconds: float,
) -> Answer:
    """Call the model, pass its text and reasoning to the listeners, and return the whole answer.

    Raise `ModelFailure` if the call fails. Retrying is left to the caller.
    """
    rest = (tools, on_text, on_reasoning, silence_seconds)
    try:
        return await _ask(endpoint, instructions, messages, *rest)
    except UnusableReasoning:
        # Encrypted reasoning cannot be read with another account's API key, so every later call
        # would fail too. The call is made again without the reasoning.
        plain = [{k: v for k, v in message.items() if k != "original"} for message in messages]
        if plain == messages:
            raise
        return await ask(endpoint, instructions, plain, *rest)
    except ModelFailure as failure:
        # No list says which models take pictures, and each server refuses them in its own way.
        is_refusal = failure.kind == "rejected" or _ABOUT_PICTURES.search(failure.detail or "")
        if failure.usage or not (is_refusal and any(one.get("pictures") for one in messages)):
            raise
        return await ask(endpoint, instructions, [*map(without_pictures, messages)], *rest)


async def _ask(
    endpoint: Endpoint,
    instructions: str,
    messages: Sequence[Message],
    tools: Sequence[Tool],
    on_text: Listener,
    on_reasoning: Listener,
    silence_seconds: float,
) -> Answer:
    loop, streamed, stall_seconds = asyncio.get_running_loop(), 0, silence_seconds * PINGS_ONLY

    def estimate() -> Usage:
        sent = tokens_in(instructions, messages, tools)
        return Usage(sent, streamed // CHARACTERS_A_TOKEN, estimated=True)

    try:
        model = model_for(endpoint)
        # A call without tools asks for a summary. No later call starts with the same prompt, so
        # caching it would be wasted.
        settings = settings_for(endpoint, model, silence_seconds, cache=bool(tools))
        async with (
            asyncio.timeout(stall_seconds) as deadline,
            model_request_stream(
                model,
                history_for(endpoint, model.system, instructions, messages),
                model_settings=settings,
                model_request_parameters=_parameters(tools),
                instrument=False,
            ) as stream,
        ):
            async for event in stream:
                deadline.reschedule(loop.time() + stall_seconds)
                piece, added = _piece(event)
                if (streamed := streamed + len(added)) > MAX_REPLY_CHARACTERS:
                    raise ModelFailure("rejected", "The model's reply passed 1,000,000 characters.")
                if added and isinstance(piece, ai.TextPart | ai.TextPartDelta):
                    await on_text(added)
                elif added and isinstance(piece, ai.ThinkingPart | ai.ThinkingPartDelta):
                    await on_reasoning(added)
            response = stream.get()
    except Exception as error:
        failure = failure_of(error, endpoint, silence_seconds)
        failure.usage = estimate() if streamed else None
        raise failure from None
    reported, guessed = _reported_usage(response), estimate()
    usage = reported or guessed
    check_fit(guessed.input_tokens, await window_of(endpoint, http_for(endpoint)), usage)
    check_ending(response, reported, guessed if streamed else None)
    calls = [(call.tool_name, _arguments(call)) for call in response.tool_calls]
    return Answer(response.text or "", calls, usage, original_of(endpoint, response))


def _parameters(tools: Sequence[Tool]) -> ModelRequestParameters:
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in tools
        ]
    )


def _piece(event: object) -> tuple[object, str]:
    """Return the part or delta in a stream's event, and the text that it adds to the reply."""
    piece = event.part if isinstance(event, ai.PartStartEvent) else getattr(event, "delta", None)
    fields = ("content", "content_delta", "args", "args_delta")
    return piece, next((str(value) for name in fields if (value := getattr(piece, name, None))), "")


def _reported_usage(response: ai.ModelResponse) -> Usage | None:
    """Return the usage that the provider reported, or None if it is absent or implausible."""
    used = response.usage
    totals = (used.input_tokens, used.output_tokens)
    cached = (used.cache_read_tokens, used.cache_write_tokens)
    plausible = 0 < max(totals) <= MAX_TOKENS and min(*totals, *cached) >= 0
    return Usage(*totals, False, *cached) if plausible and sum(cached) <= totals[0] else None


def _arguments(call: ai.ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) and call.args else call.args_as_json_str()
