"""Reading a transcript's messages from the log, at the positions that the read model gives."""

from typing import Any

from api.http.call import PublicCall
from api.sessions.inputs import MAX_PAGE
from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import message_of
from infra.log.codec import decode
from infra.log.model import Event
from projections.sessions.sessions import sessions
from projections.sessions.transcript_views import Transcript, transcript_view
from projections.sessions.transcripts import message_positions


async def read_transcript(
    call: PublicCall, session: Session, limit: int | None, before: int | None = None
) -> Transcript:
    """Read up to `limit` messages that end just before the index `before`, or at the end."""
    total = session.message_count
    end = total if before is None else min(before, total)
    start = 0 if limit is None else max(end - limit, 0)
    events = await message_events(call, session, start, end)
    return transcript_view([*filter(None, map(message_of, events))], start, total)


async def message_events(
    call: PublicCall, session: Session, start: int, end: int
) -> list[Event[Any]]:
    """Read the messages from the index `start` up to, but not including, the index `end`."""
    if start == end:
        return []
    positions = await call.read_upto(sessions, message_positions(session, start, end))
    events: list[Event[Any]] = []
    for first in range(0, len(positions), MAX_PAGE):
        events += map(decode, await call.node.rows_at(positions[first : first + MAX_PAGE]))
    return events
