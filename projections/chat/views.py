"""Rendering a message. Responses, lists and stream frames all use this one shape."""

from collections.abc import Sequence
from typing import Literal, Protocol

from typing_extensions import TypedDict

from commands.chat.attachment import Attachment
from infra.log.unit import Aggregates
from projections.identity.names import Sender, sender_of


class MessageState(Protocol):
    """What rendering needs of a message. A read model's row and the aggregate both provide it."""

    id: str
    thread_id: str
    channel_id: str
    user_id: str
    run_id: str | None
    content: str | None
    root_message_id: str | None
    attachment_ids: str
    client_message_id: str | None
    created_at: str
    edited_at: str | None
    deleted_at: str | None


class Author(TypedDict):
    id: str
    displayName: str


class AttachmentView(TypedDict):
    id: str
    filename: str
    mime: str
    sizeBytes: int


class MessageView(TypedDict):
    id: str
    threadId: str
    channelId: str
    role: Literal["user", "assistant"]
    content: str
    createdAt: str
    userId: str | None
    agentId: str | None
    hookId: str | None
    runId: str | None
    editedAt: str | None
    deletedAt: str | None
    rootMessageId: str | None
    clientMessageId: str | None
    author: Author
    attachments: list[AttachmentView]


async def message_views(
    aggregates: Aggregates, organization: str, messages: Sequence[MessageState]
) -> list[MessageView]:
    senders = {
        id: await sender_of(aggregates, organization, id, bool(run_id))
        for id, run_id in {message.user_id: message.run_id for message in messages}.items()
    }
    views = [_view(message, senders[message.user_id]) for message in messages]
    for message, view in zip(messages, views, strict=True):
        if message.attachment_ids and not message.deleted_at:
            found = [await aggregates.find(Attachment, id) for id in message.attachment_ids.split()]
            view["attachments"] = [attachment_view(file) for file in found if file]
    return views


def attachment_view(file: Attachment) -> AttachmentView:
    return {"id": file.id, "filename": file.filename, "mime": file.mime, "sizeBytes": file.size}


def _view(message: MessageState, sender: Sender) -> MessageView:
    name, user_id, agent_id, hook_id = sender
    return {
        "id": message.id,
        "threadId": message.thread_id,
        "channelId": message.channel_id,
        "role": "user" if user_id else "assistant",
        "content": message.content or "",
        "createdAt": message.created_at,
        "userId": user_id,
        "agentId": agent_id,
        "hookId": hook_id,
        "runId": message.run_id,
        "editedAt": message.edited_at,
        "deletedAt": message.deleted_at,
        "rootMessageId": message.root_message_id,
        "clientMessageId": message.client_message_id,
        "author": {"id": message.user_id, "displayName": name},
        "attachments": [],
    }
