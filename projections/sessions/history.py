"""Reading a session's events from the log. These functions block, so call them on a thread."""

from typing import Any

from commands.sessions.model.session import Session
from infra.log.codec import decode
from infra.log.erasures import whose_words
from infra.log.model import Event
from infra.log.recorder import Recorder


def events_of(recorder: Recorder, session: Session, after: int = 0) -> list[Event[Any]]:
    stored = recorder.select_events(session.key, gt=after, lte=session.version)
    return [decode(one.row) for one in stored]


def authors_of(recorder: Recorder, sessions: list[Session], upto: int) -> set[str]:
    """Return the people who wrote anything in these sessions up to a position of the log."""
    rows = (one.row for session in sessions for one in recorder.select_events(session.key))
    return {person for row in rows if row.position <= upto for person in whose_words(row)}
