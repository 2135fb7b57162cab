"""Where each message of a transcript is in the log. This is part of the read model of sessions."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Table, func, select

from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import MESSAGES
from infra.readmodels.projection import NUMBER, TEXT, Change, Insert
from infra.readmodels.query import Parameter, Query, Statement
from projections.sessions.sessions import sessions

# After a revert, new messages take the indexes of old ones. The old rows stay, so that a reader
# gets the transcript of the state that it has loaded, even if the read model is further on.
TRANSCRIPT = Table(
    "transcript",
    sessions.tables,
    Column("session_id", TEXT, primary_key=True),
    Column("message_index", NUMBER, primary_key=True),
    Column("position", NUMBER, primary_key=True),
)


def _message(event: Any) -> Iterator[Change]:
    row = {"session_id": event.id, "message_index": event.message_index, "position": event.position}
    yield Insert(TRANSCRIPT, row)


for _event in MESSAGES:
    sessions.on(_event)(_message)

_POSITIONS = Statement(
    select(func.max(TRANSCRIPT.c.position).label("position"))
    .where(TRANSCRIPT.c.session_id == Parameter("session_id"))
    .where(TRANSCRIPT.c.message_index >= Parameter("start"))
    .where(TRANSCRIPT.c.message_index < Parameter("end"))
    .where(TRANSCRIPT.c.position <= Parameter("upto"))
    .group_by(TRANSCRIPT.c.message_index)
    .order_by(TRANSCRIPT.c.message_index)
)


def message_positions(session: Session, start: int, end: int) -> Query[list[int]]:
    return _POSITIONS.scalars(session_id=session.id, start=start, end=end, upto=session.position)
