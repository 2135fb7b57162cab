"""The events of a session's workspace: its checkpoints, and a person's commits and branches."""

from commands.sessions.model.session import Session
from infra.log.model import Event, private


class WorkspaceCommitted(Event[Session], name="workspace.committed"):
    commit_sha: str
    branch: str | None = private()
    message: str | None = private()


class BranchSwitched(Event[Session], name="workspace.branch_switched"):
    branch: str | None = private()
    created: bool
