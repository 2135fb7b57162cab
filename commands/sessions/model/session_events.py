"""The events that create, change and delete a session, and those of its permissions."""

from typing import Any

from commands.sessions.model.session import ApprovalMode, Behavior, Kind, PermissionRequest, Session
from infra.log.model import Event, private
from infra.shells.location import WorkLocation
from infra.shells.ssh import Ssh


def location_fields(location: WorkLocation) -> dict[str, Any]:
    return location._asdict() | {"ssh": location.ssh and location.ssh._asdict()}


class SessionCreated(Event[Session], name="agent_session.created"):
    cwd: str | None = private(personal=False)
    ssh: dict[str, Any] | None
    sandboxed: bool
    scratch: str | None = private(personal=False)
    memory_mib: int | None = None
    behavior: str
    project_id: str | None
    model: dict[str, Any]
    sealed_key: str | None = private(secret=True, personal=False)
    sealed_headers: str | None = private(secret=True, personal=False)
    lineage: dict[str, str] | None
    """Only a delegate has this. Its keys are `kind`, `parent_session_id` and `root_session_id`."""
    description: str | None = private()

    def apply(self, session: Session) -> None:
        ssh, lineage = Ssh(**self.ssh) if self.ssh else None, self.lineage or {}
        session.place = WorkLocation(
            self.cwd or "", ssh, self.sandboxed, self.scratch, self.memory_mib
        )
        session.behavior, session.description = Behavior(self.behavior), self.description
        session.workdir_id, session.created_at = self.project_id, self.at
        session.creator = self.actor
        session.model, session.sealed_key = self.model, self.sealed_key
        session.sealed_headers = self.sealed_headers
        session.kind = Kind(lineage["kind"]) if lineage else None
        session.parent_id = lineage.get("parent_session_id")
        session.root_id = lineage.get("root_session_id", session.id)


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


class SessionErased(Event[Session], name="agent_session.erased"):
    def apply(self, session: Session) -> None:
        session.erased = True


class ApprovalModeChanged(Event[Session], name="permission.mode_changed"):
    mode: ApprovalMode

    def apply(self, session: Session) -> None:
        session.approval_mode = self.mode


class PermissionAsked(Event[Session], name="permission.asked"):
    """A tool call needs a person's permission. `request_id` is the id of that call.

    The event is recorded on the root session, even when a delegate asks.
    """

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
            root.grants |= {
                (r.tool, r.command) for r in root.requests if r.request_id == self.request_id
            }
        root.requests = tuple(r for r in root.requests if r.request_id != self.request_id)
