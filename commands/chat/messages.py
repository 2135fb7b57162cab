"""Commands that post, edit and delete messages."""

from typing import NamedTuple

from commands.chat.attachment import attach
from commands.chat.channel import Channel
from commands.chat.channels import require_open
from commands.chat.message import Message, MessageDeleted, MessageEdited, MessagePosted
from commands.chat.thread import Thread
from infra.crypto.credential_scanner import credential_in
from infra.errors import Conflict, Invalid, TooLarge, Unprocessable
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

MAX_CHARACTERS = 4000
MAX_PROGRAM_CHARACTERS = 32_000
"""The message of an agent or a hook is cut to about this length."""


class Posting(NamedTuple):
    """The result of posting a message."""

    message: Message
    repeated: bool = False
    """True if the idempotency key was used before. `message` is then the earlier message."""
    mismatched: bool = False
    """True if that earlier request had a different body."""


class Draft(NamedTuple):
    content: str
    root_message_id: str | None = None
    attachment_ids: tuple[str, ...] = ()
    is_by_program: bool = False
    """If True, the content has been cut already, and a person's limit does not apply."""


async def post_message(
    unit: UnitOfWork, keys: KeyRing, author_id: str, thread: Thread, draft: Draft, key: str | None
) -> Posting:
    """Post a message, or return the earlier one if the idempotency key `key` was used before."""
    message_id = derived_id(keys.ids, "message", author_id, thread.id, key) if key else new_id()
    if key and (earlier := await unit.find_before_creating(Message, message_id)):
        first = (
            earlier.first_content,
            earlier.root_message_id,
            tuple(earlier.attachment_ids.split()),
        )
        return Posting(earlier, repeated=True, mismatched=first != draft[: len(first)])
    require_open(await unit.get(Channel, thread.channel_id))
    if not draft.is_by_program:
        _check_length(draft.content)
    _check_content(draft.content, bool(draft.attachment_ids))
    if draft.root_message_id:
        _check_root(await unit.find(Message, draft.root_message_id), thread)
    for id in draft.attachment_ids:
        await attach(unit, id, message_id, author_id, thread.organization)
    posted = MessagePosted(
        thread_id=thread.id,
        channel_id=thread.channel_id,
        user_id=author_id,
        run_id=None,
        content=draft.content,
        root_message_id=draft.root_message_id,
        attachment_ids=list(draft.attachment_ids),
        client_message_id=key,
    )
    return Posting(unit.record(Message(message_id, thread.organization), posted))


async def edit_message(unit: UnitOfWork, message: Message, content: str) -> Message:
    await require_changeable(unit, message)
    _check_length(content)
    _check_content(content, bool(message.attachment_ids))
    if content == message.content:
        return message
    edited = MessageEdited(posted_position=message.posted_position, content=content)
    return unit.record(message, edited)


def delete_message(unit: UnitOfWork, message: Message) -> Message:
    """Soft-delete a message. This is allowed in an archived channel."""
    if message.deleted_at:
        return message
    deleted = MessageDeleted(
        posted_position=message.posted_position,
        root_message_id=message.root_message_id,
        thread_id=message.thread_id,
        channel_id=message.channel_id,
        user_id=message.user_id,
    )
    return unit.record(message, deleted)


async def require_changeable(unit: UnitOfWork, message: Message) -> None:
    require_open(await unit.get(Channel, message.channel_id))
    if message.deleted_at:
        raise Conflict("This message has been deleted.", code="MESSAGE_DELETED")


def refuse_credentials(text: str) -> None:
    if kind := credential_in(text):
        raise Unprocessable(
            f"This looks like it holds {kind}, so it was not stored. Store it as a secret instead.",
            code="SECRET_INTERCEPTED",
            details={"storeAt": "/api/secrets"},
        )


def _check_root(root: Message | None, thread: Thread) -> None:
    if root is None or root.thread_id != thread.id:
        raise Invalid.at("body", "rootMessageId", "is not a message of this thread")
    if root.root_message_id:
        raise Invalid.at(
            "body", "rootMessageId", f"is a reply; reply to its root, {root.root_message_id}"
        )


def _check_length(content: str) -> None:
    if len(content) > MAX_CHARACTERS:
        raise TooLarge(
            f"A message holds at most {MAX_CHARACTERS:,} characters. Send longer text as a file.",
            code="MESSAGE_TOO_LARGE",
        )


def _check_content(content: str, has_files: bool) -> None:
    if not (has_files or content.strip()):
        raise Invalid.at("body", "content", "a message needs some text, or an attachment")
    refuse_credentials(content)
