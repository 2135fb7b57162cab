"""Reading the messages in a scope from the log, with every version of each.

No read model has earlier versions or deleted text, and none could then hide a message either.
"""

from collections.abc import AsyncGenerator, Awaitable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from typing_extensions import TypedDict

from commands.audit.hold import Scope
from commands.chat.attachment import Attachment
from commands.chat.message import Message, MessageEdited, MessagePosted
from infra.log.codec import decode
from infra.log.recorder import Recorder
from infra.log.replay import Selection, positions_of, rows_at
from infra.log.row import Row
from infra.log.unit import Aggregates
from infra.runtime.concurrency import Executor
from projections.chat.views import AttachmentView, Author, attachment_view, message_views
from projections.frames.feeds.wide_replay import Scan
from projections.frames.notices import channel_of
from projections.identity.names import channel_label

PAGE_EVENTS = 500


class Version(TypedDict):
    content: str
    createdAt: str


class MessageRecord(NamedTuple):
    message: Message
    rows: list[Row]
    """All of the message's events, in order."""
    versions: list[Version]
    """Its text as it was posted and after each edit. An erased message has none."""


async def messages_in(
    recorder: Recorder, executor: Executor, organization: str, scope: Scope, after: int, upto: int
) -> AsyncGenerator[list[MessageRecord], None]:
    """Yield pages of the messages that were posted between two positions, as they were at the last.

    The scope must list any direct channels that it covers. A page may be empty.
    """

    def find(start: int, end: int, limit: int) -> Awaitable[list[int]]:
        return executor.run(_positions, recorder, organization, scope, start, end, limit)

    scan = Scan()
    while after < upto:
        positions, after = await scan.after(find, after, upto, PAGE_EVENTS)
        yield await executor.run(_records, recorder, organization, scope, positions, upto)


def _positions(
    recorder: Recorder, organization: str, scope: Scope, after: int, upto: int, limit: int
) -> list[int]:
    channels = Selection([f"channel:{id}" for id in scope.channel_ids], None, organization, ())
    found = positions_of(recorder.database, channels, after, upto, limit)
    for id in scope.user_ids:
        # The author of an imported message is its subject.
        for column in ("actor", "subject"):
            found += recorder.positions_involving(column, id, after, upto, limit - len(found))
    return found


def _records(
    recorder: Recorder, organization: str, scope: Scope, positions: Sequence[int], upto: int
) -> list[MessageRecord]:
    keys = []
    for row in rows_at(recorder.database, positions):
        if (row.name, row.organization) == (MessagePosted.TOPIC, organization):
            posted: Message = decode(row).mutate(None)
            if scope.covers(posted.user_id, posted.channel_id, posted.created_at):
                keys.append(row.aggregate)
    rows = sorted(recorder.of_aggregates(keys), key=attrgetter("aggregate", "version"))
    by_key = {key: list(its) for key, its in groupby(rows, attrgetter("aggregate"))}
    return [_record([row for row in by_key[key] if row.position <= upto]) for key in keys]


def _record(rows: list[Row]) -> MessageRecord:
    message, versions = None, []
    for event in map(decode, rows):
        message = event.mutate(message)
        if isinstance(event, MessagePosted | MessageEdited) and event.content is not None:
            at = message.edited_at or message.created_at
            versions.append(Version(content=event.content, createdAt=at))
    assert message
    return MessageRecord(message, rows, [] if message.erased else versions)


class HeldMessage(TypedDict):
    id: str
    position: int
    channelId: str
    channelLabel: str
    threadId: str
    rootMessageId: str | None
    author: Author
    createdAt: str
    deletedAt: str | None
    erased: bool
    versions: list[Version]
    attachments: list[AttachmentView]


async def files_of(aggregates: Aggregates, message: Message) -> list[Attachment]:
    """Return a message's files, even if it is deleted, except those that have been erased."""
    found = [await aggregates.find(Attachment, id) for id in message.attachment_ids.split()]
    return [file for file in found if file and not file.gone]


async def held_message_views(
    aggregates: Aggregates, organization: str, records: list[MessageRecord]
) -> list[HeldMessage]:
    messages = [record.message for record in records]
    labels = {
        id: await channel_label(aggregates, await channel_of(aggregates, id), "")
        for id in {message.channel_id for message in messages}
    }
    shown = await message_views(aggregates, organization, messages)
    return [
        {
            "id": message.id,
            "position": message.posted_position,
            "channelId": message.channel_id,
            "channelLabel": labels[message.channel_id],
            "threadId": message.thread_id,
            "rootMessageId": message.root_message_id,
            "author": view["author"],
            "createdAt": message.created_at,
            "deletedAt": message.deleted_at,
            "erased": message.erased,
            "versions": versions,
            "attachments": list(map(attachment_view, await files_of(aggregates, message))),
        }
        for (message, _, versions), view in zip(records, shown, strict=True)
    ]
