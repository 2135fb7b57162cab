"""Posting, editing and deleting."""

from typing import NamedTuple

from commands.access.caller import Caller
from commands.chat.message import Message, MessageDeleted, MessageEdited, MessagePosted
from commands.chat.thread import Thread
from infra.errors import Conflict, Invalid, TooLarge
from infra.ids import derived_id, new_id
from infra.keys import KeyRing
from infra.log.unit import Unit

MAX_CHARACTERS = 4000


class Posting(NamedTuple):
    message: Message
    repeated: bool = False
    """The key was used before, and `message` is what it made then."""
    mismatched: bool = False


async def post_message(
    unit: Unit, keys: KeyRing, caller: Caller, thread: Thread, content: str, key: str | None
) -> Posting:
    message_id = derived_id(keys.ids, "message", caller.id, thread.id, key) if key else new_id()
    if key and (earlier := await unit.find(Message, message_id)):
        return Posting(earlier, repeated=True, mismatched=earlier.first_content != content)
    _check_content(content)
    posted = MessagePosted(
        thread_id=thread.id,
        channel_id=thread.channel_id,
        user_id=caller.id,
        content=content,
        client_message_id=key,
    )
    return Posting(unit.record(Message(message_id, thread.organization), posted))


def edit_message(unit: Unit, message: Message, content: str) -> Message:
    if message.deleted_at:
        raise Conflict("This message has been deleted.", code="MESSAGE_DELETED")
    _check_content(content)
    if content == message.content:
        return message
    return unit.record(message, MessageEdited(content=content))


def delete_message(unit: Unit, message: Message) -> Message:
    if message.deleted_at:
        return message
    deleted = MessageDeleted(channel_id=message.channel_id, user_id=message.user_id)
    return unit.record(message, deleted)


def _check_content(content: str) -> None:
    if len(content) > MAX_CHARACTERS:
        raise TooLarge(
            f"A message holds at most {MAX_CHARACTERS:,} characters. Send longer text as a file.",
            code="MESSAGE_TOO_LARGE",
        )
    if not content.strip():
        raise Invalid.at("body", "content", "a message needs some text")
