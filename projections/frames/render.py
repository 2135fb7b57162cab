"""Rendering stored events as stream frames. A subscriber gets at most one frame for each event."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import orjson

from commands.chat.channel import Channel
from commands.chat.message import Message, MessageDeleted, MessageEdited, MessagePosted
from infra.log.codec import decode, decode_columns
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.replay import Batch
from infra.log.row import Row
from infra.runtime.concurrency import BoundedExecutor
from projections.chat.views import MessageState, message_views
from projections.frames.notices import REMOVED, RENDERERS, channel_of
from projections.frames.sessions.envelopes import envelope
from projections.frames.topics import limited, of_agent, of_thread, topics_of

_MESSAGE_FRAMES = {
    MessagePosted.TOPIC: "message.new",
    MessageEdited.TOPIC: "message.updated",
    MessageDeleted.TOPIC: "message.deleted",
}
FRAMED = (*_MESSAGE_FRAMES, *RENDERERS)
"""The names of the events that become frames, apart from those of the sessions API."""
FRAME_NAMES = (
    *_MESSAGE_FRAMES.values(),
    *("message.reaction", "thread.read", "thread.followed", "alert.created", "alert.read"),
    *("channel.created", "channel.updated", "channel.joined", REMOVED),
    *("user.updated", "user.erased", "run.updated"),
    *("approval.needed", "approval.resolved", "approval.erased"),
)
"""The names of the frames that those events become."""


class Frame(NamedTuple):
    position: int
    """The event's position, which is the frame's id, or 0 for a frame that has no id."""
    event: str
    data: bytes
    topics: tuple[str, ...] = ()
    private_channel: str | None = None
    resource: str | None = None
    """The aggregate's key, if `data` is its whole state. A later frame's data can replace it."""


@dataclass(slots=True)
class _Post:
    """A message that has had no event since it was posted. It is cheaper than the aggregate."""

    id: str
    thread_id: str
    channel_id: str
    user_id: str
    run_id: str | None
    content: str | None
    root_message_id: str | None
    client_message_id: str | None
    attachment_ids: str
    created_at: str
    edited_at: str | None = None
    deleted_at: str | None = None


_AS_POSTED = (
    "thread_id",
    "channel_id",
    "user_id",
    "run_id",
    "content",
    "root_message_id",
    "client_message_id",
)
_Route = tuple[str, tuple[str, ...], str | None]
"""A thread's organization, the topics of its messages, and its channel's id if that is private."""
_position = attrgetter("position")


def in_order(frames: Iterable[Frame]) -> list[Frame]:
    """Sort frames by position, and keep one for each position.

    Someone who is removed from a private channel can match two frames for that event. They get
    `channel.removed`, and not the frame for the remaining members.
    """
    kept: dict[int, Frame] = {}
    for frame in frames:
        if kept.setdefault(frame.position, frame) is not frame and frame.event == REMOVED:
            kept[frame.position] = frame
    return sorted(kept.values(), key=_position)


async def render(
    log: Log, executor: BoundedExecutor, rows: list[Row], topics: Set[str] | None, *, replay: bool
) -> list[Frame]:
    """Return the rows' frames by position: those for any of `topics`, or all if that is None."""
    frames = await _message_frames(log, executor, rows, topics, replay)
    if others := [row for row in rows if row.name not in _MESSAGE_FRAMES]:
        frames += await _notices(log, others, topics) + await _session_frames(log, others, topics)
        frames.sort(key=_position)
    return frames


async def render_posts(log: Log, batch: Batch, topics: Set[str] | None) -> list[Frame]:
    """Return the frames that `render` would for the bulk of a batch of posts, but in no order."""
    columns = decode_columns(MessagePosted, batch.bodies, batch.privates)
    threads = dict(zip(columns["thread_id"], columns["channel_id"], strict=True))
    posts = list(
        map(
            _Post,
            [key.partition(":")[2] for key in batch.aggregates],
            *map(columns.__getitem__, _AS_POSTED),
            map(" ".join, columns["attachment_ids"]),
            [old or at for old, at in zip(columns["original_at"], columns["at"], strict=True)],
        )
    )
    names = [MessagePosted.TOPIC] * len(posts)
    events = zip(batch.positions, names, batch.aggregates, posts, strict=True)
    return await _frames_of(log, list(events), await _routes(log, threads, topics))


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
    rows = [row for row in rows if row.name in _MESSAGE_FRAMES]
    threads = {row.thread or "": row.audience.removeprefix("channel:") for row in rows}
    routes = await _routes(log, threads, topics)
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
    events = [(row.position, row.name, row.aggregate, messages[row.aggregate]) for row in rows]
    return sorted(await _frames_of(log, events, routes), key=_position)


async def _routes(log: Log, threads: dict[str, str], topics: Set[str] | None) -> dict[str, _Route]:
    """Return the route of each wanted thread. `threads` has the id of each one's channel."""
    routes = {}
    for thread_id, channel_id in threads.items():
        channel = await channel_of(log.aggregates, channel_id)
        if _is_wanted(topics, its := topics_of(channel.organization, channel, thread_id)):
            routes[thread_id] = channel.organization, its, _if_private(channel)
    return routes


async def _frames_of(
    log: Log, events: Sequence[tuple[int, str, str, MessageState]], routes: dict[str, _Route]
) -> list[Frame]:
    """Make the frames of messages, live or replayed, in no order.

    Each event is given as its position, its name, its aggregate's key and the message to show.
    """
    frames = []
    for organization in {route[0] for route in routes.values()}:
        own = {id: route for id, route in routes.items() if route[0] == organization}
        its = [event for event in events if event[3].thread_id in own]
        views = await message_views(log.aggregates, organization, [event[3] for event in its])
        for (position, name, key, message), data in zip(its, each_as_json(views), strict=True):
            _, topics, private = own[message.thread_id]
            frames.append(Frame(position, _MESSAGE_FRAMES[name], data, topics, private, key))
    return frames


def each_as_json(values: Sequence[object]) -> list[bytes]:
    """Encode values in one call, since each result of `orjson.dumps` takes 4 kB of memory or more.

    JSON has no bare line break, so one can mark where each value ends.
    """
    marked: list[object] = [orjson.Fragment(b"\n")] * (2 * len(values) + 1)
    marked[1::2] = values
    return [part[1:-1] for part in orjson.dumps(marked).split(b"\n")[1:-1]]


def _is_wanted(wanted: Set[str] | None, topics: tuple[str, ...]) -> bool:
    return wanted is None or not wanted.isdisjoint(topics)


def _is_session_event(row: Row) -> bool:
    return row.audience.startswith("session:")


def _if_private(channel: Channel | None) -> str | None:
    return channel.id if channel and channel.is_private else None
