"""Recording checkpoints. A run's *revision* is the pair from before it and after it."""

from typing import NamedTuple

from commands.sessions.model.session import Session
from commands.sessions.model.workspace_events import (
    RevisionFailed,
    RevisionKind,
    RevisionRecorded,
    RevisionRequested,
    WorkspaceCheckpointed,
)
from infra.log.unit import UnitOfWork


class Difference(NamedTuple):
    base_sha: str
    additions: int
    deletions: int
    changed_files: int


class Checkpoint(NamedTuple):
    """What a worker got when it tried to keep the files."""

    commit_sha: str | None
    error: str | None = None
    difference: Difference | None = None
    """This is how the files differ from the start of the revision that was open then, if any."""


def record_before_prompt(unit: UnitOfWork, session: Session, checkpoint: Checkpoint) -> None:
    close_overdue(unit, session, checkpoint)
    sha, error, _ = checkpoint
    unit.record(
        session, WorkspaceCheckpointed(run_id=session.running.id, commit_sha=sha, error=error)
    )


def record_after_run(unit: UnitOfWork, session: Session, checkpoint: Checkpoint | None) -> None:
    """Close the revision of a run that is ending. With no checkpoint at hand, leave it to a job."""
    opened = unit.latest(session).open_revision
    if opened and opened.run_id == session.running.id:
        if checkpoint:
            _close(unit, session, checkpoint, unit.latest(session).message_count)
        else:
            unit.record(session, RevisionRequested(run_id=opened.run_id))


def close_overdue(unit: UnitOfWork, session: Session, checkpoint: Checkpoint) -> None:
    """Close the revision that was left to a job, if there is one.

    Whatever may change the files next calls this first, so that a late job cannot count its
    changes.
    """
    opened = unit.latest(session).open_revision
    if opened and opened.transcript_len is not None:
        _close(unit, session, checkpoint, opened.transcript_len)


def record_before_revert(
    unit: UnitOfWork, session: Session, commit_sha: str, difference: Difference
) -> None:
    run_id, length = session.running.id, session.message_count
    _record(unit, session, "before_revert", run_id, commit_sha, difference, length)


def _close(unit: UnitOfWork, session: Session, checkpoint: Checkpoint, length: int) -> None:
    opened, (sha, error, difference) = unit.latest(session).open_revision, checkpoint
    assert opened
    if sha and difference:
        _record(unit, session, "run", opened.run_id, sha, difference, length)
    else:
        unit.record(session, RevisionFailed(run_id=opened.run_id, error=error))


def _record(
    unit: UnitOfWork,
    session: Session,
    kind: RevisionKind,
    run_id: str,
    commit_sha: str,
    difference: Difference,
    length: int,
) -> None:
    recorded = RevisionRecorded(
        run_id=run_id,
        kind=kind,
        commit_sha=commit_sha,
        transcript_len=length,
        **difference._asdict(),
    )
    unit.record(session, recorded)
