"""Rendering stored events as stream frames. A subscriber gets at most one frame for each event."""

from collections import defaultdict
from collections.abc import Iterable, Set
from typing import NamedTuple

import orjson

from commands.chat.channel import Channel
from commands.chat.message import Message, MessageDeleted, MessageEdited, MessagePosted
from infra.log.codec import decode
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor
from projections.chat.views import message_views
from projections.frames.notices import REMOVED, RENDERERS, channel_of
from projections.frames.sessions import envelope
from projections.frames.topics import limited, of_agent, of_thread, topics_of

_MESSAGE_FRAMES = {
    MessagePosted.TOPIC: "message.new",
    MessageEdited.TOPIC: "message.updated",
    MessageDeleted.TOPIC: "message.deleted",
}
FRAMED = frozenset([*_MESSAGE_FRAMES, *RENDERERS])
"""The names of the events that become frames, apart from those of the sessions API."""


class Frame(NamedTuple):
    position: int
    """The event's position, which is the frame's id, or 0 for a frame that has no id."""
    event: str
    data: bytes
    topics: tuple[str, ...] = ()
    private_channel: str | None = None
    resource: str | None = None
    """The aggregate's key, if `data` is its whole state. A later frame's data can replace it."""


def in_order(frames: Iterable[Frame]) -> list[Frame]:
    """Sort frames by position, and keep one for each position.

    Someone who is removed from a private channel can match two frames for that event. They get
    `channel.removed`, and not the frame for the remaining members.
    """
    ordered = sorted(frames, key=lambda frame: (frame.position, frame.event == REMOVED))
    return list({frame.position: frame for frame in ordered}.values())


async def render(
    log: Log, executor: BoundedExecutor, rows: list[Row], topics: Set[str] | None, *, replay: bool
) -> list[Frame]:
    """Return the rows' frames by position: those for any of `topics`, or all if that is None."""
    frames = await _message_frames(log, executor, rows, topics, replay)
    if others := [row for row in rows if row.name not in _MESSAGE_FRAMES]:
        frames += await _notices(log, others, topics) + await _session_frames(log, others, topics)
        frames.sort(key=lambda frame: frame.position)
    return frames


async def _session_frames(log: Log, rows: list[Row], topics: Set[str] | None) -> list[Frame]:
    """Render the events of sessions. Each session is published as a thread of its own."""
    epoch_id = (await history_of(log.aggregates)).epoch_id
    return [
        Frame(row.position, "session_event", orjson.dumps(envelope(row, epoch_id)), its)
        for row in rows
        if _is_session_event(row) and _is_wanted(topics, its := (of_thread(row.thread or ""),))
    ]


async def _notices(log: Log, rows: list[Row], topics: Set[str] | None) -> list[Frame]:
    frames = []
    for row in rows:
        if (renderer := RENDERERS.get(row.name)) and not _is_session_event(row):
            for event, data, channel, thread_id, only_for, agent_id in await renderer(
                decode(row), log.aggregates
            ):
                its = topics_of(row.organization, channel, thread_id, only_for)
                if agent_id:
                    its += (limited(of_agent(agent_id), bool(_if_private(channel))),)
                if _is_wanted(topics, its):
                    guard = None if event == REMOVED else _if_private(channel)
                    frames.append(Frame(row.position, event, orjson.dumps(data), its, guard))
    return frames


async def _message_frames(
    log: Log, executor: BoundedExecutor, rows: list[Row], topics: Set[str] | None, replay: bool
) -> list[Frame]:
    """Render the events of messages.

    Each frame shows the message's current state, so a replay never shows text that has since been
    edited or deleted.
    """
    rows, routes = [row for row in rows if row.name in _MESSAGE_FRAMES], {}
    for thread_id, row in {row.thread: row for row in rows}.items():
        channel = await channel_of(log.aggregates, row.audience.removeprefix("channel:"))
        if _is_wanted(topics, its := topics_of(row.organization, channel, thread_id)):
            routes[thread_id] = its, _if_private(channel)
    rows = [row for row in rows if row.thread in routes]
    messages: dict[str, Message] = {
        row.aggregate: decode(row).mutate(None) for row in rows if row.version == 1
    }
    # Any message may have later events in the log, except a new post that is being sent live.
    outdated = {
        (row.aggregate, int(row.aggregate in messages)) for row in rows if replay or row.version > 1
    }
    if outdated:
        # An edit holds the whole text, so a message's current state needs only its first event and
        # its last two.
        for later in await executor.run(log.recorder.first_and_last_two, outdated):
            messages[later.aggregate] = decode(later).mutate(messages.get(later.aggregate))
    by_organization = defaultdict(list)
    data: dict[str, bytes] = {}
    for message in messages.values():
        by_organization[message.organization].append(message)
    for organization, its_own in by_organization.items():
        views = await message_views(log.aggregates, organization, its_own)
        data |= {m.key: orjson.dumps(view) for m, view in zip(its_own, views, strict=True)}
    return [
        Frame(
            r.position, _MESSAGE_FRAMES[r.name], data[r.aggregate], *routes[r.thread], r.aggregate
        )
        for r in rows
    ]


def _is_wanted(wanted: Set[str] | None, topics: tuple[str, ...]) -> bool:
    return wanted is None or not wanted.isdisjoint(topics)


def _is_session_event(row: Row) -> bool:
    return row.audience.startswith("session:")


def _if_private(channel: Channel | None) -> str | None:
    return channel.id if channel and channel.is_private else None
