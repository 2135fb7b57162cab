"""The messages of a session's transcript, in the shape of OpenAI's chat messages."""

from typing import Literal, NotRequired

import orjson
from typing_extensions import TypedDict

from commands.sessions.model.transcript_events import Role, StoredMessage


class CalledFunction(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: CalledFunction


class Turn(TypedDict):
    role: Role
    content: str
    reasoning: NotRequired[str]
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    diff: NotRequired[str]


class TranscriptPage(TypedDict):
    start: int
    end: int
    total: int
    has_older: bool


class Transcript(TypedDict):
    messages: list[Turn]
    created_at: list[str]
    page: TranscriptPage


def transcript_view(messages: list[StoredMessage], start: int, total: int) -> Transcript:
    return {
        "messages": [turn_view(message) for message in messages],
        "created_at": [message.created_at for message in messages],
        "page": {
            "start": start,
            "end": start + len(messages),
            "total": total,
            "has_older": start > 0,
        },
    }


def turn_view(message: StoredMessage) -> Turn:
    turn: Turn = {"role": message.role, "content": message.content or ""}
    if message.role == "assistant":
        turn["tool_calls"] = tool_call_views(message.tool_calls)
    if (reasoning := reasoning_of(message.original)) is not None:
        turn["reasoning"] = reasoning
    if message.tool_call_id:
        turn["tool_call_id"], turn["is_error"] = message.tool_call_id, message.is_error
    if message.diff is not None:
        turn["diff"] = message.diff
    return turn


def tool_call_views(stored: str | None) -> list[ToolCall]:
    return [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in orjson.loads(stored or "[]")
    ]


def reasoning_of(original: str | None) -> str | None:
    """Return the readable part of a reply's reasoning, without signatures or encrypted parts."""
    parts = orjson.loads(original)["parts"] if original else ()
    texts = [part["text"] for part in parts if part["type"] == "reasoning" and "text" in part]
    return "\n\n".join(texts) if texts else None
