"""The envelopes of the events of a session itself, and of its permissions."""

from commands.sessions.model import session_events as session
from commands.sessions.model_configs import SETTINGS
from projections.frames.sessions.envelopes import Rendered, if_present, only, renders
from projections.sessions.views import request_view


@renders(session.SessionCreated)
def _session_created(event: session.SessionCreated) -> Rendered:
    fields = {
        "ssh": only(event.ssh, "host", "port", "identity_file"),
        "sandboxed": event.sandboxed,
        "behavior": event.behavior,
        "project_id": event.project_id,
        "model": only(event.model, *SETTINGS),
        "lineage": only(event.lineage, "kind", "parent_session_id", "root_session_id"),
        **if_present(cwd=event.cwd, scratch=event.scratch, description=event.description),
    }
    return Rendered("session_created", fields)


@renders(session.SessionConfigured)
def _session_configured(event: session.SessionConfigured) -> Rendered:
    fields = {"model": only(event.model, *SETTINGS), "model_config_id": event.model_config_id}
    return Rendered("session_configured", fields)


@renders(session.SessionMoved)
def _session_moved(event: session.SessionMoved) -> Rendered:
    return Rendered("session_project_changed", {"project_id": event.project_id})


@renders(session.SessionTitled)
def _session_titled(event: session.SessionTitled) -> Rendered:
    return Rendered("session_titled", if_present(title=event.title))


@renders(session.SessionDeleted)
def _session_deleted(event: session.SessionDeleted) -> Rendered:
    return Rendered("session_deleted")


@renders(session.SessionErased)
def _session_erased(event: session.SessionErased) -> Rendered:
    return Rendered("session_erased")


@renders(session.ApprovalModeChanged)
def _approval_mode_changed(event: session.ApprovalModeChanged) -> Rendered:
    return Rendered("permission_approval_mode_changed", {"mode": event.mode})


@renders(session.PermissionAsked)
def _permission_asked(event: session.PermissionAsked) -> Rendered:
    return Rendered("permission_asked", {"request": request_view(event.request)})


@renders(session.PermissionReplied)
def _permission_replied(event: session.PermissionReplied) -> Rendered:
    return Rendered("permission_replied", {"request_id": event.request_id, "reply": event.reply})


@renders(session.GrantRevoked)
def _grant_revoked(event: session.GrantRevoked) -> Rendered:
    return Rendered("permission_grant_revoked", {"grant_id": event.grant_id})
