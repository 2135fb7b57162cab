"""A person's own changes to a session's repository: committing, and switching branches."""

from commands.sessions.model.session import Session
from commands.sessions.model.workspace_events import BranchSwitched, WorkspaceCommitted
from infra.log.unit import UnitOfWork


def record_commit(unit: UnitOfWork, session: Session, commit_sha: str, branch: str | None) -> None:
    unit.record(session, WorkspaceCommitted(commit_sha=commit_sha, branch=branch))


def record_switch(unit: UnitOfWork, session: Session, branch: str, created: bool) -> None:
    unit.record(session, BranchSwitched(branch=branch, created=created))
