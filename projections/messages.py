"""The messages of each thread, as they now stand."""

from collections.abc import Iterator
from typing import Any, Literal, Protocol

from sqlalchemy import Column, Connection, Index, Table, select
from typing_extensions import TypedDict

from commands.chat.message import MessageDeleted, MessageEdited, MessagePosted
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection, Update

messages = Projection("messages", version=1)

MESSAGES = Table(
    "messages",
    messages.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("thread_id", TEXT, nullable=False),
    Column("channel_id", TEXT, nullable=False),
    Column("user_id", TEXT, nullable=False),
    Column("content", TEXT),
    Column("client_message_id", TEXT),
    Column("created_at", TEXT, nullable=False),
    Column("edited_at", TEXT),
    Column("deleted_at", TEXT),
    Index("messages_by_thread", "thread_id", "position"),
    Index("messages_by_sender", "thread_id", "user_id", "position"),
)
TOTALS = Table(
    "totals",
    messages.tables,
    Column("thread_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


@messages.on(MessagePosted)
def _posted(event: MessagePosted) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "thread_id": event.thread_id,
        "channel_id": event.channel_id,
        "user_id": event.user_id,
        "content": event.content,
        "client_message_id": event.client_message_id,
        "created_at": event.at,
        "edited_at": None,
        "deleted_at": None,
    }
    yield Insert(MESSAGES, row)
    yield Count(TOTALS, event.thread_id)


@messages.on(MessageEdited)
def _edited(event: MessageEdited) -> Iterator[Change]:
    yield Update(MESSAGES, event.id, {"content": event.content, "edited_at": event.at})


@messages.on(MessageDeleted)
def _deleted(event: MessageDeleted) -> Iterator[Change]:
    yield Update(MESSAGES, event.id, {"content": None, "deleted_at": event.at})


def list_messages(
    connection: Connection,
    pager: Pager,
    thread_id: str,
    *,
    sender_id: str | None,
    newest_first: bool,
) -> Page:
    query, total = select(MESSAGES).where(MESSAGES.c.thread_id == thread_id), None
    if sender_id:
        query = query.where(MESSAGES.c.user_id == sender_id)
    else:
        counted = select(TOTALS.c["count"]).where(TOTALS.c.thread_id == thread_id)
        total = connection.scalar(counted) or 0
    order = [MESSAGES.c.position]
    return pager.page(connection, query, order, descending=newest_first, total=total)


class MessageState(Protocol):
    """A row of this read model, or the aggregate itself."""

    id: str
    thread_id: str
    channel_id: str
    user_id: str
    content: str | None
    client_message_id: str | None
    created_at: str
    edited_at: str | None
    deleted_at: str | None


class Author(TypedDict):
    id: str
    displayName: str


class MessageView(TypedDict):
    id: str
    threadId: str
    channelId: str
    role: Literal["user", "assistant"]
    content: str
    createdAt: str
    userId: str
    editedAt: str | None
    deletedAt: str | None
    rootMessageId: str | None
    clientMessageId: str | None
    author: Author
    attachments: list[Any]


def message_view(message: MessageState, author_name: str) -> MessageView:
    """The one shape of a message: in answers, lists and frames."""
    return {
        "id": message.id,
        "threadId": message.thread_id,
        "channelId": message.channel_id,
        "role": "user",
        "content": message.content or "",
        "createdAt": message.created_at,
        "userId": message.user_id,
        "editedAt": message.edited_at,
        "deletedAt": message.deleted_at,
        "rootMessageId": None,
        "clientMessageId": message.client_message_id,
        "author": {"id": message.user_id, "displayName": author_name},
        "attachments": [],
    }
