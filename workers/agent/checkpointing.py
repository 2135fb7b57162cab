"""Taking a session's checkpoints, for a run and as the job that follows a cancelled one."""

from commands.sessions.model.session import Session
from commands.sessions.runs import revisions
from commands.sessions.runs.revisions import Checkpoint, Difference
from infra.errors import NotFound, Refusal
from infra.git.changes import changes_between
from infra.git.checkpoints import take_checkpoint
from infra.git.repository import NoRepository, Repository, open_repository
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.unit import UnitOfWork
from infra.settings import Settings
from infra.shells.location import shell_for
from infra.text import storable


async def repository_of(settings: Settings, session: Session) -> Repository:
    return await open_repository(shell_for(session.place, settings), settings.data_dir)


async def try_checkpoint(settings: Settings, session: Session) -> Checkpoint | None:
    """Take a checkpoint, or say why that failed. Return None if there is nothing to record."""
    try:
        return await checkpoint_in(await repository_of(settings, session), session)
    except Refusal as refusal:
        is_expected = isinstance(refusal, NoRepository) and not session.open_revision
        return None if is_expected else Checkpoint(None, storable(refusal.message))


async def checkpoint_in(repository: Repository, session: Session) -> Checkpoint:
    commit, opened = await take_checkpoint(repository, session.id), session.open_revision
    try:
        difference = await difference_in(repository, opened.base_sha, commit) if opened else None
    except NotFound as failure:
        # The repository may have been replaced since the revision began.
        return Checkpoint(commit, storable(failure.message))
    return Checkpoint(commit, None, difference)


async def difference_in(repository: Repository, base: str, commit: str) -> Difference:
    changes = await changes_between(repository, base, commit)
    additions = sum(change.additions or 0 for change in changes)
    return Difference(
        base, additions, sum(change.deletions or 0 for change in changes), len(changes)
    )


async def close_revision(settings: Settings, log: Log, session_id: str) -> None:
    await log.barrier()
    session = await log.aggregates.find(Session, session_id)
    opened = session and not session.deleted and session.open_revision
    if not (session and opened and opened.transcript_len is not None):
        return
    checkpoint = await try_checkpoint(settings, session)

    async def record(unit: UnitOfWork) -> None:
        current = await unit.get(Session, session_id)
        if checkpoint and current.open_revision == opened and not current.deleted:
            revisions.close_overdue(unit, current, checkpoint)

    await log.execute(record, EventMetadata(new_id(), cause=opened.requested_at_position))
