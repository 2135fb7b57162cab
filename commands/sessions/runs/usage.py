"""Counting a model call's usage: in the ledger at the current price, and against any goal.

A call is recorded before it begins, so it is still counted if anything interrupts it.
"""

from commands.governance.ledger import ledger_of
from commands.sessions.model.run_events import ModelCalled, ModelCallFailed, UsageCounted
from commands.sessions.model.session import Goal, GoalStatus, ModelCall, Session
from commands.sessions.model.work_events import GoalCharged
from commands.sessions.runs import steps
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Usage


def begin_call(unit: UnitOfWork, session: Session, call: ModelCall) -> None:
    unit.record(session, ModelCalled(run_id=session.running.id, **call._asdict()))


async def fail_call(
    unit: UnitOfWork, session: Session, usage: Usage | None, message: str, retry_at: str | None
) -> None:
    """Record that a model call failed. `usage` is None if the provider never started on it."""
    if usage:
        await end_call(unit, session, usage)
    failed = ModelCallFailed(run_id=session.running.id, message=message, retry_at=retry_at)
    unit.record(session, failed)


async def end_call(unit: UnitOfWork, session: Session, usage: Usage) -> None:
    run = unit.latest(session).running
    call = run.model_call
    assert call
    ledger = await ledger_of(unit, session.organization)
    used = UsageCounted(
        run_id=run.id,
        provider=call.provider,
        model=call.model,
        agent_id=session.chat.agent_id if session.chat else session.for_agent_id,
        user_id=(await unit.get(Session, session.root_id)).creator,
        cost=ledger.cost_of(call.provider, call.model, usage),
        **usage._asdict(),
    )
    payer, goal = await paying(unit, unit.record(session, used))
    if goal and payer.id != session.id:
        charged = GoalCharged(
            child_session_id=session.id, tokens=usage.input_tokens + usage.output_tokens
        )
        goal = unit.record(payer, charged).goal
    if goal and goal.is_spent:
        steps.halt_goal(unit, payer, GoalStatus.BUDGET_LIMITED)


async def estimate_open_call(unit: UnitOfWork, session: Session) -> None:
    if call := unit.latest(session).running.model_call:
        await end_call(unit, session, Usage(call.input_estimate, 0, estimated=True))


async def works_for_paused_goal(unit: UnitOfWork, session: Session) -> bool:
    _, goal = await paying(unit, session)
    return goal is not None and goal.status is GoalStatus.PAUSED


async def paying(aggregates: Aggregates, session: Session) -> tuple[Session, Goal | None]:
    """Return the root session, and its goal if this run's model calls count against that goal."""
    if session.parent_id is None:
        goal = session.goal
        return session, goal if goal and goal.accounting_run_id == session.running.id else None
    root = await aggregates.find(Session, session.root_id)
    assert root
    # A managed orchestrator's workers count against the same goal as the orchestrator.
    branch = root.delegates.get(session.id) or root.delegates[session.parent_id]
    return root, root.goal if root.goal and root.goal.id == branch.goal_id else None
