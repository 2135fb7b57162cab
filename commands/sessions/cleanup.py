"""Removing what a deleted session has outside the store, which a worker does as a pending job.

That is its sandbox's own folder, or the refs of its checkpoints.
"""

from commands.sessions.model.session import Session
from infra.log.model import Aggregate, Event
from infra.log.unit import UnitOfWork


class SessionCleanup(Aggregate, kind="session_cleanup"):
    """Its id is the session's."""

    done: bool = False


class CleanupRequested(Event[SessionCleanup], name="session_cleanup.requested"):
    WAKES_WORKERS = True


class CleanupCompleted(Event[SessionCleanup], name="session_cleanup.completed"):
    def apply(self, cleanup: SessionCleanup) -> None:
        cleanup.done = True


def request_cleanup(unit: UnitOfWork, session: Session) -> None:
    if session.place.scratch or session.has_checkpoints:
        unit.record(SessionCleanup(session.id, session.organization), CleanupRequested())


async def complete_cleanup(unit: UnitOfWork, session_id: str) -> None:
    cleanup = await unit.get(SessionCleanup, session_id)
    if not cleanup.done:
        unit.record(cleanup, CleanupCompleted())
