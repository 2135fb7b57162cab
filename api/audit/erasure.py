"""The routes that erase a person, a message or an invitation."""

from contextlib import suppress
from typing import Any, Literal

from typing_extensions import TypedDict

from api.audit.dry_runs import DryRunQuery, DryRunView, dry_run_view, refuse_body
from api.http.call import Call
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.audit import erasure
from commands.audit.dry_run import DryRun
from commands.audit.erasure import Erasure
from commands.audit.held import require_no_held_message
from commands.chat.message import Message
from commands.identity.invitation import Invitation
from commands.identity.membership import Membership
from infra.errors import Unavailable
from infra.runtime.waiting import wait_until

routes = Routes("Revision log")
WAIT_SECONDS = 10


class ErasureView(TypedDict):
    id: str
    resourceType: str
    resourceId: str
    status: Literal["pending", "completed"]
    requestedAt: str
    completedAt: str | None


Outcome = Data[ErasureView | DryRunView]


@routes("POST /api/users/{userId}/erase", Action.ERASE, resources.user, or_status=202)
async def erase_user(call: Call[Owned[Membership]], query: DryRunQuery) -> Reply[Outcome]:
    """Permanently remove a person's words, files and details.

    The answer is 202 if the erasure is still running after ten seconds. Send the same request
    again to learn its status.
    """
    await refuse_body(call)
    if query.dry_run:
        dry_run = DryRun(call.node.log.aggregates)
        await dry_run.add_person(call.keys, call.node.log.recorder, call.resource.it)
        return ok(dry_run_view(dry_run))
    await require_no_held_message(call.unit, call.node.log.recorder, call.resource.it)
    return _once_done(
        call, await erasure.request_for_person(call.unit, call.keys, call.resource.it)
    )


@routes("POST /api/messages/{messageId}/erase", Action.ERASE, resources.any_message, or_status=202)
async def erase_message(call: Call[Owned[Message]], query: DryRunQuery) -> Reply[Outcome]:
    """Permanently remove every version of a message, and its files.

    The answer is 202 if the erasure is still running after ten seconds. Send the same request
    again to learn its status.
    """
    await refuse_body(call)
    if query.dry_run:
        return await _dry_run_of(call)
    return _once_done(
        call, await erasure.request_for_message(call.unit, call.keys, call.resource.it)
    )


@routes(
    "POST /api/invitations/{invitationId}/erase", Action.ERASE, resources.invitation, or_status=202
)
async def erase_invitation(call: Call[Owned[Invitation]], query: DryRunQuery) -> Reply[Outcome]:
    """Permanently remove an invitation's address and name, which also revokes it.

    Erasing a person erases their invitations too, so this is for someone who never joined.
    """
    await refuse_body(call)
    if query.dry_run:
        return await _dry_run_of(call)
    return _once_done(
        call, await erasure.request_for_invitation(call.unit, call.keys, call.resource.it)
    )


async def _dry_run_of(call: Call[Owned[Any]]) -> Reply[Outcome]:
    dry_run = DryRun(call.node.log.aggregates)
    if await dry_run.add(call.resource.it.key):
        dry_run.refuse()
    return ok(dry_run_view(dry_run))


def _once_done(call: Call[Any], begun: Erasure) -> Reply[Outcome]:
    now, node = begun, call.node

    async def is_over() -> bool:
        nonlocal now
        await node.log.barrier()
        now = await node.log.aggregates.find(Erasure, begun.id) or now
        return bool(now.completed_at) or node.hub.closing

    async def outcome() -> Outcome:
        with suppress(TimeoutError, Unavailable):
            await wait_until(is_over, WAIT_SECONDS)
        reply.status = 200 if now.completed_at else 202
        return {"data": _view(now)}

    reply: Reply[Outcome] = ok(_view(begun))
    reply.later = outcome
    return reply


def _view(it: Erasure) -> ErasureView:
    return {
        "id": it.id,
        "resourceType": it.resource_type,
        "resourceId": it.resource_id,
        "status": "completed" if it.completed_at else "pending",
        "requestedAt": it.requested_at,
        "completedAt": it.completed_at,
    }
