"""Requesting and ending approvals of an agent's tool calls. A run that waits holds no worker."""

import orjson

from commands.agents.approval import Approval, ApprovalRequested, ApprovalResolved
from commands.chat.alert import request_alerting
from commands.chat.messages import refuse_credentials
from commands.sessions.model.chat_events import ApprovalAwaited
from commands.sessions.model.session import Session, ToolResult
from commands.sessions.runs import steps
from infra import clock
from infra.ids import new_id
from infra.log.unit import UnitOfWork


def is_approved(unit: UnitOfWork, run: Session, arguments: str, seconds: float) -> bool:
    """Return True if the run's first open tool call has been approved.

    If the approval was rejected or has expired, the call is given an error as its result. If no
    one has been asked yet, an approval is requested and the run is suspended.
    """
    chat, call, verdict = run.in_chat, run.running.calls[0], run.running.verdict
    if verdict in ("rejected", "expired"):
        steps.finish_call(
            unit, run, ToolResult(f"It was not done: the approval was {verdict}.", is_error=True)
        )
    elif verdict is None:
        refuse_credentials("\n".join(map(str, orjson.loads(arguments).values())))
        requested = ApprovalRequested(
            run_id=run.id,
            agent_id=chat.agent_id,
            channel_id=chat.channel_id,
            is_private=chat.is_private,
            thread_id=chat.thread_id,
            tool=call.name,
            arguments=arguments,
            expires_at=clock.from_seconds(clock.to_seconds(clock.now()) + seconds),
        )
        approval = unit.record(Approval(new_id(), run.organization), requested)
        request_alerting(unit, approval, is_approval=True)
        unit.record(run, ApprovalAwaited(approval_id=approval.id))
        steps.suspend(unit, run)
    return verdict == "approved"


async def expire(unit: UnitOfWork, approval: Approval) -> None:
    if approval.status == "pending" and approval.expires_at <= clock.now():
        await settle(unit, approval, "expired", None)


async def withdraw(unit: UnitOfWork, run: Session) -> None:
    """Cancel the run's latest approval, if it is still pending."""
    for id in run.in_chat.approval_ids[-1:]:
        if (approval := await unit.get(Approval, id)).status == "pending":
            unit.record(approval, ApprovalResolved(status="cancelled", note=None))


async def settle(unit: UnitOfWork, approval: Approval, status: str, note: str | None) -> Approval:
    """End a pending approval with this status, and let its run go on."""
    settled = unit.record(approval, ApprovalResolved(status=status, note=note))
    steps.resume(unit, await unit.get(Session, approval.run_id), verdict=status)
    return settled
