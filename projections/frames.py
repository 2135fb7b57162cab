"""The stream frame that each event becomes. One event is at most one frame."""

from typing import NamedTuple

import orjson

from commands.chat.message import Message, MessageDeleted, MessageEdited, MessagePosted
from commands.sessions.session import Session
from infra.concurrency import Lane
from infra.log.codec import decode
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.row import Row
from projections.messages import message_view
from projections.names import display_names
from projections.session_frames import envelope

_MESSAGE_FRAMES = {
    MessagePosted.TOPIC: "message.new",
    MessageEdited.TOPIC: "message.updated",
    MessageDeleted.TOPIC: "message.deleted",
}


class Frame(NamedTuple):
    position: int
    thread: str
    resource: str
    event: str
    data: bytes


async def render(log: Log, lane: Lane, rows: list[Row], *, replay: bool) -> list[Frame]:
    """In order within each thread. A session is a thread of its own."""
    frames = await _message_frames(log, lane, rows, replay)
    if of_sessions := [row for row in rows if row.aggregate.startswith(f"{Session.KIND}:")]:
        epoch_id = (await history_of(log.aggregates)).epoch_id
        frames += [
            Frame(
                r.position,
                r.thread or "",
                str(r.position),
                "session_event",
                orjson.dumps(envelope(r, epoch_id)),
            )
            for r in of_sessions
        ]
    return frames


async def _message_frames(log: Log, lane: Lane, rows: list[Row], replay: bool) -> list[Frame]:
    """A frame shows its message as it now stands, so replay never shows text that is gone."""
    rows = [row for row in rows if row.name in _MESSAGE_FRAMES]
    messages: dict[str, Message] = {
        row.aggregate: decode(row).mutate(None) for row in rows if row.version == 1
    }
    # A post that is going out live has no later history to ask the log for.
    outdated = {
        (row.aggregate, int(row.aggregate in messages)) for row in rows if replay or row.version > 1
    }
    if outdated:
        # An edit holds the whole text, so the post and the last two events say it all.
        for later in await lane.run(log.recorder.first_and_last_two, outdated):
            messages[later.aggregate] = decode(later).mutate(messages.get(later.aggregate))
    names = {}
    for organization in {row.organization for row in rows}:
        authors = (m.user_id for m in messages.values() if m.organization == organization)
        names[organization] = await display_names(log.aggregates, organization, authors)
    frames = []
    for row in rows:
        message = messages[row.aggregate]
        view = message_view(message, names[row.organization][message.user_id])
        frames.append(
            Frame(
                row.position,
                message.thread_id,
                row.aggregate,
                _MESSAGE_FRAMES[row.name],
                orjson.dumps(view),
            )
        )
    return frames
