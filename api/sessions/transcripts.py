"""Reading a transcript's messages from the log, at the positions that the read model gives."""

from api.http.call import PublicCall
from api.sessions.inputs import MAX_PAGE
from commands.sessions.model.session import Session
from infra.log.codec import decode
from projections.sessions import sessions as read_model
from projections.sessions.transcript_views import Turn, turn_view


async def read_messages(call: PublicCall, session: Session, start: int, end: int) -> list[Turn]:
    """Read the messages from the index `start` up to, but not including, the index `end`."""
    if start == end:
        return []
    positions = await call.read_upto(
        read_model.sessions, read_model.message_positions(session.id, start, end)
    )
    messages = []
    for first in range(0, len(positions), MAX_PAGE):
        rows = await call.node.rows_at(positions[first : first + MAX_PAGE])
        messages += [turn for row in rows if (turn := turn_view(decode(row)))]
    return messages
