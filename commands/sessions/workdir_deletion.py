"""Deleting a project, and releasing or deleting its sessions.

One commit with thousands of sessions would hold up every other write. So the request takes the
project away with its first batch of sessions, and a worker does the rest as a pending job.
"""

from collections.abc import Sequence

from commands.sessions import lifecycle
from commands.sessions.loading import coding_session
from commands.sessions.model.session import Session
from commands.sessions.workdirs import Workdir, remove_workdir
from infra.log.model import Aggregate, Event
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

BATCH_SESSIONS = 25


class WorkdirDeletion(Aggregate, kind="workdir_deletion"):
    """Its id is the project's. A project with only one batch of sessions has none."""

    deletes_sessions: bool
    done: bool = False


class WorkdirDeletionRequested(Event[WorkdirDeletion], name="workdir_deletion.requested"):
    WAKES_WORKERS = True

    deletes_sessions: bool

    def apply(self, deletion: WorkdirDeletion) -> None:
        deletion.deletes_sessions = self.deletes_sessions


class WorkdirDeletionCompleted(Event[WorkdirDeletion], name="workdir_deletion.completed"):
    def apply(self, deletion: WorkdirDeletion) -> None:
        deletion.done = True


async def delete_workdir(
    unit: UnitOfWork,
    keys: KeyRing,
    workdir: Workdir,
    session_ids: Sequence[str],
    deletes_sessions: bool,
) -> None:
    left = await _take_out_batch(unit, workdir.id, session_ids, deletes_sessions)
    await remove_workdir(unit, keys, workdir)
    if left:
        requested = WorkdirDeletionRequested(deletes_sessions=deletes_sessions)
        unit.record(WorkdirDeletion(workdir.id, workdir.organization), requested)


async def continue_deletion(
    unit: UnitOfWork, workdir_id: str, session_ids: Sequence[str]
) -> Sequence[str]:
    """Take the next batch of a deleted project's sessions out of it, and return the rest."""
    deletion = await unit.get(WorkdirDeletion, workdir_id)
    if deletion.done:
        return []
    unit.metadata.cause = deletion.position
    left = await _take_out_batch(unit, workdir_id, session_ids, deletion.deletes_sessions)
    if not left:
        unit.record(deletion, WorkdirDeletionCompleted())
    return left


async def _take_out_batch(
    unit: UnitOfWork, workdir_id: str, ids: Sequence[str], deletes: bool
) -> Sequence[str]:
    # All are loaded before any is changed, since loading one after a restore can commit.
    sessions = [
        await coding_session(unit, id)
        for id in ids[:BATCH_SESSIONS]
        if not (found := await unit.get(Session, id)).deleted and found.workdir_id == workdir_id
    ]
    for session in sessions:
        if deletes:
            await lifecycle.delete_session(unit, session)
        else:
            lifecycle.release(unit, session)
    return ids[BATCH_SESSIONS:]
