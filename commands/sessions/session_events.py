"""A session's own life, and its permissions."""

from typing import Any

from commands.sessions.session import PermissionRequest, Session
from infra.log.model import Event, private


class SessionCreated(Event[Session], name="agent_session.created"):
    cwd: str | None = private(personal=False)
    behavior: str
    project_id: str | None
    model: dict[str, Any]
    sealed_key: str | None = private(secret=True, personal=False)
    parent_session_id: str | None
    description: str | None = private()

    def apply(self, session: Session) -> None:
        session.cwd, session.behavior = self.cwd or "", self.behavior
        session.workdir_id, session.created_at = self.project_id, self.at
        session.model, session.sealed_key = self.model, self.sealed_key
        session.parent_id, session.description = self.parent_session_id, self.description


class SessionMoved(Event[Session], name="agent_session.project_changed"):
    project_id: str | None

    def apply(self, session: Session) -> None:
        session.workdir_id = self.project_id


class SessionTitled(Event[Session], name="agent_session.titled"):
    title: str | None = private()

    def apply(self, session: Session) -> None:
        session.title = self.title


class SessionDeleted(Event[Session], name="agent_session.deleted"):
    def apply(self, session: Session) -> None:
        session.deleted = True


class ApprovalModeChanged(Event[Session], name="permission.mode_changed"):
    mode: str

    def apply(self, session: Session) -> None:
        session.approval_mode = self.mode


class PermissionAsked(Event[Session], name="permission.asked"):
    """Recorded at the root, whichever session asks. Its id is that of the tool call."""

    request_id: str
    session_id: str
    tool: str
    command: str | None = private()

    def apply(self, root: Session) -> None:
        asked = (self.request_id, self.session_id, self.tool, self.command or "", self.at)
        root.requests += (PermissionRequest(*asked),)


class PermissionReplied(Event[Session], name="permission.replied"):
    request_id: str
    reply: str

    def apply(self, root: Session) -> None:
        if self.reply == "always":
            root.grants |= {r.command for r in root.requests if r.request_id == self.request_id}
        root.requests = tuple(r for r in root.requests if r.request_id != self.request_id)
