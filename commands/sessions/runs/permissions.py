"""Asking a person before a command or an MCP tool runs, a credential is read or a file is changed.

A delegate's requests are recorded on its root session, and follow the root's approval mode.
"""

from commands.sessions.model.session import ApprovalMode, Session, ToolResult
from commands.sessions.model.session_events import (
    ApprovalModeChanged,
    GrantRevoked,
    PermissionAsked,
    PermissionReplied,
)
from commands.sessions.runs import pausing, steps
from commands.sessions.runs.runs import require_primary
from infra.errors import NotFound
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.shells.files import FileChange


async def root_of(unit: UnitOfWork, session: Session) -> Session:
    return await unit.get(Session, session.root_id)


async def may_run(
    unit: UnitOfWork, session: Session, command: str, change: FileChange | None = None
) -> bool:
    """Return whether the current tool call may run now.

    If it may not, this has either recorded its refusal or suspended the run until a person replies.
    """
    run, root = session.running, await root_of(unit, session)
    call, (_, diff, digest) = run.calls[0], change or (None, None, None)
    if run.verdict == "reject":
        refusal = ToolResult("A person refused to let this run.", is_error=True)
        steps.finish_call(unit, session, refusal)
        return False
    # If the file has changed while the run waited, the person has not seen what would be written.
    approved = run.verdict and run.reviewed == digest
    if approved or root.approval_mode == "auto_approve" or root.is_granted(call.name, command):
        return True
    # Asking again takes a new id, so that a repeat of the last answer cannot approve the new diff.
    asked = PermissionAsked(
        request_id=new_id() if run.verdict else call.id,
        call_id=call.id,
        session_id=session.id,
        tool=call.name,
        command=command,
        diff=diff,
    )
    unit.record(root, asked)
    steps.suspend(unit, session, reviewed=digest)
    return False


async def may_change_file(unit: UnitOfWork, session: Session, change: FileChange) -> bool:
    """Like `may_run`, for a `write` or an `edit`. Only the mode `review_edits` asks about those."""
    if (await root_of(unit, session)).approval_mode != "review_edits":
        return session.running.verdict != "reject" or await may_run(unit, session, change.path)
    if await pausing.stop_if_paused(unit, session):
        return False
    return await may_run(unit, session, change.path, change)


async def may_read_credentials(unit: UnitOfWork, session: Session, path: str) -> bool | None:
    """Return whether a `read` may show the credentials that it has found in a file.

    Only a person's reply allows that. Under `auto_approve` the read goes ahead without them. The
    result is None if the call cannot continue now, because it was refused or its run is waiting or
    has been stopped.
    """
    if await pausing.stop_if_paused(unit, session) or not await may_run(unit, session, path):
        return None
    root = await root_of(unit, session)
    granted = root.is_granted(session.running.calls[0].name, path)
    return granted or root.approval_mode != "auto_approve"


async def answer(unit: UnitOfWork, root: Session, request_id: str, reply: str) -> None:
    request = next((r for r in root.requests if r.request_id == request_id), None)
    if request is None:
        raise NotFound("There is no such request, or it has been answered.")
    unit.record(root, PermissionReplied(request_id=request_id, reply=reply))
    steps.resume(unit, await unit.get(Session, request.session_id), verdict=reply)


def revoke(unit: UnitOfWork, root: Session, grant_id: str) -> None:
    if all(grant.id != grant_id for grant in root.grants):
        raise NotFound("There is no such grant.")
    unit.record(root, GrantRevoked(grant_id=grant_id))


async def set_mode(unit: UnitOfWork, root: Session, mode: ApprovalMode) -> None:
    require_primary(root)
    if mode != root.approval_mode:
        unit.record(root, ApprovalModeChanged(mode=mode))
    if mode == "auto_approve":
        for request in root.requests:
            await answer(unit, root, request.request_id, "once")
