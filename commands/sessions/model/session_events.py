"""The events that create, change and delete a session, and those of its permissions."""

from typing import Any

from commands.sessions.model.session import (
    ApprovalMode,
    Behavior,
    Grant,
    Kind,
    PermissionRequest,
    Session,
    action_of,
)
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
    model_config_id: str | None = None
    sealed_key: str | None = private(secret=True, personal=False)
    sealed_headers: str | None = private(secret=True, personal=False)
    lineage: dict[str, str] | None
    """Only a delegate has this. Its keys are `kind`, `parent_session_id` and `root_session_id`."""
    description: str | None = private()
    for_agent_id: str | None = None

    def apply(self, session: Session) -> None:
        ssh, lineage = Ssh(**self.ssh) if self.ssh else None, self.lineage or {}
        session.place = WorkLocation(
            self.cwd or "", ssh, self.sandboxed, self.scratch, self.memory_mib
        )
        session.behavior, session.description = Behavior(self.behavior), self.description
        session.workdir_id, session.created_at = self.project_id, self.at
        session.creator, session.for_agent_id = self.actor, self.for_agent_id
        session.model, session.sealed_key = self.model, self.sealed_key
        session.sealed_headers, session.config_id = self.sealed_headers, self.model_config_id
        session.kind = Kind(lineage["kind"]) if lineage else None
        session.parent_id = lineage.get("parent_session_id")
        session.root_id = lineage.get("root_session_id", session.id)


class SessionConfigured(Event[Session], name="agent_session.configured"):
    model: dict[str, Any]
    model_config_id: str | None
    sealed_key: str | None = private(secret=True, personal=False)
    sealed_headers: str | None = private(secret=True, personal=False)

    def apply(self, session: Session) -> None:
        session.model, session.config_id = self.model, self.model_config_id
        session.sealed_key, session.sealed_headers = self.sealed_key, self.sealed_headers
        session.config_version += 1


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
    """A tool call needs a person's permission. `request_id` is usually that call's id.

    The event is recorded on the root session, even when a delegate asks.
    """

    request_id: str
    call_id: str | None = None
    """This is None if it is the same as `request_id`."""
    session_id: str
    tool: str
    command: str | None = private()
    diff: str | None = private()

    @property
    def request(self) -> PermissionRequest:
        asked = (self.request_id, self.session_id, self.tool, self.command or "")
        return PermissionRequest(*asked, self.at, self.call_id or self.request_id, self.diff)

    def apply(self, root: Session) -> None:
        root.requests += (self.request,)


class PermissionReplied(Event[Session], name="permission.replied"):
    request_id: str
    reply: str

    def apply(self, root: Session) -> None:
        for id, _, tool, command, *_ in root.requests if self.reply == "always" else ():
            if id == self.request_id and not root.is_granted(tool, command):
                root.grants += (Grant(id, action_of(tool), command, self.at),)
        root.requests = tuple(r for r in root.requests if r.request_id != self.request_id)


class GrantRevoked(Event[Session], name="permission.grant_revoked"):
    grant_id: str

    def apply(self, root: Session) -> None:
        root.grants = tuple(grant for grant in root.grants if grant.id != self.grant_id)
