"""Converting a transcript to pydantic-ai's messages, and a reply to the form that we store."""

import re
from collections.abc import Sequence
from typing import Any, cast

from pydantic_ai import messages as ai

from infra.models.calls import Endpoint, Message, Original, Part

ID_LENGTH = 9
"""The length of our tool-call ids as sent. Mistral requires it, and other providers accept it."""

_MISTRAL = re.compile(r"[sx]tral", re.IGNORECASE)
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""Gemini's documented signature for another model's tool call. It refuses a call without one."""


def original_of(endpoint: Endpoint, response: ai.ModelResponse) -> Original | None:
    """Return the parts of a reply to store and send back later, or None if it is only text."""
    parts: list[Part] = []
    for part in response.parts:
        own: dict[str, Any]
        match part:
            case ai.TextPart():
                own = {"type": "text", "text": part.content}
            case ai.ThinkingPart():
                own = {"type": "reasoning", "text": part.content, "signature": part.signature}
            case ai.ToolCallPart():
                own = {"type": "call", "call_id": part.tool_call_id}
            case _:
                continue
        own |= {"id": part.id, "details": part.provider_details}
        parts.append(cast(Part, {key: value for key, value in own.items() if value}))
    if all(part["type"] == "text" for part in parts):
        return None
    return Original(made_by=endpoint.fingerprint, parts=parts)


def history_for(
    endpoint: Endpoint, provider: str, instructions: str, messages: Sequence[Message]
) -> list[ai.ModelMessage]:
    """Return the instructions and the transcript as pydantic-ai's messages.

    A message is always rendered the same way, whatever follows it, so that prompt caches hit.
    """
    history: list[ai.ModelMessage] = []
    request_parts: list[ai.ModelRequestPart] = [ai.SystemPromptPart(instructions)]
    replies = _Replies(endpoint, provider)

    def add_reply(parts: list[ai.ModelResponsePart]) -> None:
        nonlocal request_parts
        reply = ai.ModelResponse(parts, model_name=endpoint.model, provider_name=provider)
        history.extend([ai.ModelRequest(request_parts), reply])
        request_parts = []

    for message in messages:
        content = message["content"]
        if message["role"] == "tool":
            call = replies.calls[message["tool_call_id"]]
            marked = "Error: " * message["is_error"] + (
                content if content.strip() else "(no output)"
            )
            result = _with_pictures(marked, message)
            request_parts.append(ai.ToolReturnPart(call.tool_name, result, call.tool_call_id))
        elif message["role"] == "user":
            if (
                request_parts
                and isinstance(request_parts[-1], ai.ToolReturnPart)
                and _MISTRAL.search(endpoint.model)
            ):
                # Mistral refuses a prompt that comes straight after a tool's result.
                add_reply([ai.TextPart("OK.")])
            request_parts.append(ai.UserPromptPart(_with_pictures(content, message)))
        elif content.strip() or message["tool_calls"]:
            add_reply(replies.parts_of(message))
    return [*history, ai.ModelRequest(request_parts)]


def without_pictures(message: Message) -> Message:
    if not message.get("pictures"):
        return message
    note = "[The pictures were left out, since this model does not take them.]"
    return message | {"content": f"{message['content']}\n{note}", "pictures": []}


def _with_pictures(text: str, message: Message) -> str | list[ai.UserContent]:
    pictures = [
        ai.BinaryContent(one, media_type="image/jpeg") for one in message.get("pictures", ())
    ]
    return [text, *pictures] if pictures else text


class _Replies:
    """A renderer for the replies of one transcript, which remembers how each call was sent."""

    def __init__(self, endpoint: Endpoint, provider: str) -> None:
        self._fingerprint, self._provider = endpoint.fingerprint, provider
        self._is_gemini = "gemini" in endpoint.model
        self._sent_ids: set[str] = set()
        self.calls: dict[str, ai.ToolCallPart] = {}
        """The tool calls rendered so far, keyed by our own ids."""

    def parts_of(self, message: Message) -> list[ai.ModelResponsePart]:
        calls = iter(message["tool_calls"])
        rendered: list[ai.ModelResponsePart] = []
        for part in self._stored_parts(message):
            text = part.get("text", "")
            provider_fields: dict[str, Any] = {
                "id": part.get("id"),
                "provider_details": part.get("details"),
                "provider_name": self._provider,
            }
            if part["type"] == "reasoning":
                rendered.append(
                    ai.ThinkingPart(text, signature=part.get("signature"), **provider_fields)
                )
            elif part["type"] == "call":
                rendered.append(self._call(next(calls), part.get("call_id"), provider_fields))
            elif text.strip():  # Anthropic refuses a block of nothing but whitespace.
                rendered.append(ai.TextPart(text, **provider_fields))
        return rendered

    def _stored_parts(self, message: Message) -> list[Part]:
        original: Original | None = message.get("original")
        if original and original["made_by"] == self._fingerprint:
            return original["parts"]
        call = Part(type="call", details=_UNSIGNED if self._is_gemini else {})
        return [Part(type="text", text=message["content"]), *[call] * len(message["tool_calls"])]

    def _call(
        self, call: Message, provider_call_id: str | None, provider_fields: dict[str, Any]
    ) -> ai.ToolCallPart:
        # Some servers give every call the same id, which would leave results ambiguous.
        id = (
            provider_call_id
            if provider_call_id and provider_call_id not in self._sent_ids
            else call["id"][-ID_LENGTH:]
        )
        self._sent_ids.add(id)
        function = call["function"]
        part = ai.ToolCallPart(function["name"], function["arguments"], id, **provider_fields)
        self.calls[call["id"]] = part
        return part
