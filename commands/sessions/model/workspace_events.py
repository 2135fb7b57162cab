"""The events of a session's workspace: its checkpoints, and a person's commits and branches."""

from dataclasses import replace
from typing import Literal

from commands.sessions.model.session import OpenRevision, Session
from infra.log.model import Event, private

RevisionKind = Literal["run", "before_revert"]


class WorkspaceCheckpointed(Event[Session], name="workspace.checkpointed"):
    """The files were kept as they were before the model saw the latest prompt."""

    run_id: str
    commit_sha: str | None
    error: str | None = private()
    """This says why there is no `commit_sha`."""

    def apply(self, session: Session) -> None:
        if self.commit_sha:
            session.has_checkpoints = True
            opened = OpenRevision(self.run_id, self.commit_sha)
            session.open_revision = session.open_revision or opened


class RevisionRecorded(Event[Session], name="workspace.revision_recorded"):
    """The files were kept after a run, or before a revert. The event's version is its id."""

    run_id: str
    kind: RevisionKind
    base_sha: str
    commit_sha: str
    additions: int
    deletions: int
    changed_files: int
    transcript_len: int

    def apply(self, session: Session) -> None:
        session.has_checkpoints = True
        if self.kind == "run":
            session.open_revision = None
        elif (run := session.run) and run.revert:
            session.run = replace(run, revert=run.revert._replace(saved_sha=self.commit_sha))


class RevisionRequested(Event[Session], name="workspace.revision_requested"):
    """A run ended without its worker taking a checkpoint, so a job must take one."""

    WAKES_WORKERS = True
    run_id: str

    def apply(self, session: Session) -> None:
        if opened := session.open_revision:
            session.open_revision = opened._replace(
                transcript_len=session.message_count, requested_at_position=self.position
            )


class RevisionFailed(Event[Session], name="workspace.revision_failed"):
    run_id: str
    error: str | None = private()

    def apply(self, session: Session) -> None:
        session.open_revision = None


class WorkspaceCommitted(Event[Session], name="workspace.committed"):
    """Only git has the message. If it were here, erasing its author would erase the session."""

    commit_sha: str
    branch: str | None = private(personal=False)


class BranchSwitched(Event[Session], name="workspace.branch_switched"):
    branch: str | None = private(personal=False)
    created: bool
