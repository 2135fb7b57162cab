"""Reading a session's events, in pages or as a stream."""

from typing import Self

from pydantic import model_validator

from api.http.call import PublicCall
from api.http.inputs import SnakeCaseInput
from api.http.replies import Reply
from api.http.route import SSE, Routes
from api.sessions.common import SESSION, session_of
from api.sessions.inputs import MAX_PAGE, Count, Limit
from api.streams.access import StreamAccess
from api.streams.sink import unnumbered
from api.streams.sse import EventSource, last_event_id
from api.streams.stream import Stream
from commands.access.rules import Action
from commands.sessions.lifecycle import Tombstone
from commands.sessions.model.session import Session
from infra.errors import NotFound
from infra.log.history import history_of
from infra.log.unit import UnitOfWork
from projections.frames.feeds.feed import Feed, Interest
from projections.frames.sessions.envelopes import Envelopes, envelope
from projections.sessions.session_views import Boundary, boundary_view

routes = Routes("Agent sessions")

RECENT_EVENTS = 256


class Cursor(SnakeCaseInput):
    after_epoch_id: str | None = None
    after_sequence_id: Count | None = None

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.after_epoch_id is None) != (self.after_sequence_id is None):
            raise ValueError("Give both after_epoch_id and after_sequence_id, or neither.")
        return self

    def within(self, boundary: Boundary) -> int | None:
        """Return the cursor's sequence id, or None if there is none or it is of another epoch."""
        same = (self.after_epoch_id or "").lower() == boundary["epoch_id"]
        return self.after_sequence_id if same else None


class EventQuery(Cursor):
    limit: Limit = MAX_PAGE


async def boundary_of(call: PublicCall, session: Session) -> Boundary:
    return boundary_view(session, (await history_of(call.unit)).epoch_id)


@routes(f"GET {SESSION}/events", Action.USE_AGENTS)
async def list_session_events(call: PublicCall, query: EventQuery) -> Reply[Envelopes]:
    """List a session's events, oldest first.

    There are more pages until an event's `sequence_id` equals that of `boundary`.
    """
    session = await session_of(call)
    boundary, recorder = await boundary_of(call, session), call.node.log.recorder
    after = query.within(boundary) or 0
    upto = min(session.version, after + query.limit)
    stored = await call.node.reads.run(
        lambda: recorder.select_events(session.key, gt=after, lte=upto)
    )
    return Reply(
        {"boundary": boundary, "events": [envelope(s.row, boundary["epoch_id"]) for s in stored]}
    )


@routes(
    f"GET {SESSION}/events/stream",
    Action.USE_AGENTS,
    media_type=SSE,
    headers={
        "Last-Event-ID": "Resume after this log position, whatever the query says. 0 replays all."
    },
)
async def stream_session_events(call: PublicCall, query: Cursor) -> EventSource:
    """Stream a session's events.

    The first frame is `replay_boundary`. Each event then arrives as a `session_event` frame, and
    `reasoning_delta` and `assistant_delta` frames arrive while the model writes its reply. With no
    cursor, the last 256 events are replayed.
    """
    session, log = await session_of(call), call.node.log
    boundary, after = await boundary_of(call, session), last_event_id(call.request)
    if after is None or after > log.tail.position or (await history_of(call.unit)).is_lost(after):
        seen = query.within(boundary) if after is None else None
        seen = (
            max(session.version - RECENT_EVENTS, 0) if seen is None else min(seen, session.version)
        )
        found = await call.node.reads.run(
            lambda: log.recorder.select_events(session.key, gt=seen - 1, lte=seen)
        )
        after = found[0].id if found else 0

    async def still_exists(unit: UnitOfWork) -> None:
        # This check runs again whenever what it read through `unit` changes. Release 0.1.0 leaves
        # no tombstone, so the session is read too, but from the cache.
        current = await log.aggregates.find(Session, session.id)
        if await unit.find(Tombstone, session.root_id) or current is None or current.deleted:
            raise NotFound("The session has been deleted.")

    opening = {"epoch_id": boundary["epoch_id"], "replay_boundary_sequence_id": session.version}
    feed = Feed(None, Interest("thread", session.id))
    access = StreamAccess(call, Action.USE_AGENTS, also=still_exists)
    return EventSource(
        Stream(call.node, feed, access, after, unnumbered("replay_boundary", opening))
    )
