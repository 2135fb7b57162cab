"""Reading a session's permission requests, answering them, and choosing its approval mode."""

from typing import Literal

from api.http.call import PublicCall
from api.http.inputs import Keyword, SnakeCaseInput, Strict
from api.http.replies import Reply, no_content
from api.http.route import Routes
from api.sessions.common import SESSION, session_of
from commands.access.rules import Action
from commands.sessions.model import session as model
from commands.sessions.runs import permissions
from commands.sessions.runs.permissions import root_of
from projections.sessions.views import Permissions, permissions_view

routes = Routes("Runs")


class Verdict(SnakeCaseInput, Strict):
    reply: Keyword[Literal["once", "always", "reject"]]


class ApprovalMode(SnakeCaseInput, Strict):
    mode: Keyword[model.ApprovalMode]


@routes(f"GET {SESSION}/permissions", Action.USE_AGENTS)
async def get_permissions(call: PublicCall) -> Reply[Permissions]:
    """Read the approval mode, the pending requests, and the commands that are always allowed."""
    return Reply(permissions_view(await root_of(call.unit, await session_of(call))))


@routes(f"PUT {SESSION}/permissions/mode", Action.USE_AGENTS)
async def set_approval_mode(call: PublicCall, body: ApprovalMode) -> Reply[Permissions]:
    """Choose whether commands, and changes to files, wait for a person's approval.

    Choosing `auto_approve` also approves the requests that are pending now.
    """
    await permissions.set_mode(call.unit, await session_of(call), body.mode)
    return await get_permissions(call)


@routes(f"POST {SESSION}/permissions/{{request}}", Action.USE_AGENTS)
async def answer_permission(call: PublicCall, body: Verdict) -> Reply[Permissions]:
    """Answer a permission request.

    The reply `always` allows that exact command from now on, in this session and its delegates.
    """
    root = await root_of(call.unit, await session_of(call))
    await permissions.answer(call.unit, root, call.ids["request"], body.reply)
    return await get_permissions(call)


@routes(f"DELETE {SESSION}/permissions/grants/{{grant}}", Action.USE_AGENTS, status=204)
async def revoke_permission_grant(call: PublicCall) -> Reply[None]:
    """Revoke what an `always` allowed, so that it is asked about again."""
    root = await root_of(call.unit, await session_of(call))
    permissions.revoke(call.unit, root, call.ids["grant"])
    return no_content()
