"""The small steps that session commands are built from. Each acts on the unit's latest state."""

from dataclasses import replace
from typing import Any

from commands.sessions.model.run_events import (
    RunCancelled,
    RunResumed,
    RunStarted,
    RunSuspended,
    ToolFinished,
    ToolStarted,
)
from commands.sessions.model.session import Delivery, GoalStatus, InboxItem, Session, ToolResult
from commands.sessions.model.work_events import GoalUpdated, InboxAdded, InboxUpdated
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.text import preview

_CONTINUATION = (
    "Go on with your goal:\n\n{}\n\nWhen it is achieved, call update_goal with the status"
    ' "complete". If you cannot go on without a person, call it with "blocked".'
)


def begin_run(unit: UnitOfWork, session: Session, origin: str, prompt: str) -> Session:
    index = unit.latest(session).message_count
    return unit.record(
        session, RunStarted(run_id=new_id(), origin=origin, prompt=prompt, message_index=index)
    )


def advance(unit: UnitOfWork, session: Session) -> Session:
    """If the session is idle, start a run for its oldest inbox item or for its goal.

    This happens in the caller's commit, so a crash cannot leave a session idle with work to do.
    """
    session = unit.latest(session)
    if session.run or session.parent_id:
        return session
    paused = session.goal is not None and session.goal.status is GoalStatus.PAUSED
    for item in session.pending:
        # A run that comes from a child counts against the goal. A pause must not stop the
        # answer to a delegate that never worked for the goal, so that one is an ordinary item.
        from_child = is_report_for_goal(session, item) if paused else item.origin == "child"
        run = begin_run(unit, session, "child" if from_child else "inbox", item.prompt).running
        update_item(unit, session, item, status="delivered", delivered_run_id=run.id)
        if not (paused and from_child):
            return unit.latest(session)
        # The report is in the transcript, where the model reads it when it is next called.
        unit.record(session, RunCancelled(run_id=run.id))
    if session.goal and session.goal.status is GoalStatus.ACTIVE:
        begin_run(unit, session, "goal", _CONTINUATION.format(session.goal.objective))
    return unit.latest(session)


def is_report_for_goal(session: Session, item: InboxItem) -> bool:
    """True for a delegate's report, unless that delegate is known not to work for the goal."""
    if session.goal is None or item.origin != "child":
        return False
    senders = (d for d in session.delegates.values() if d.completion_inbox_id == item.id)
    return all(sender.goal_id == session.goal.id for sender in senders)


def add_item(
    unit: UnitOfWork, session: Session, delivery: Delivery, prompt: str, origin: str
) -> InboxItem:
    session = unit.latest(session)
    added = InboxAdded(
        item_id=session.inbox_size + 1,
        delivery=delivery,
        prompt=prompt,
        origin=origin,
        target_run_id=session.run.id if session.run and delivery == "steer" else None,
    )
    unit.record(session, added)
    return added.item


def update_item(unit: UnitOfWork, session: Session, item: InboxItem, **changes: Any) -> InboxItem:
    wanted = replace(item, **changes)
    updated = InboxUpdated(
        item_id=item.id,
        item_version=item.version + 1,
        delivery=wanted.delivery,
        status=wanted.status,
        target_run_id=wanted.target_run_id,
        delivered_run_id=wanted.delivered_run_id,
    )
    unit.record(session, updated)
    return updated.changed(item)


def cancel_pending(unit: UnitOfWork, session: Session) -> None:
    for item in unit.latest(session).pending:
        update_item(unit, session, item, status="cancelled")


def set_goal_status(unit: UnitOfWork, session: Session, status: GoalStatus) -> Session:
    goal = unit.latest(session).goal
    assert goal
    updated = GoalUpdated(
        goal_id=goal.id, objective=None, token_budget=goal.token_budget, status=status
    )
    return unit.record(session, updated)


def halt_goal(unit: UnitOfWork, session: Session, status: GoalStatus) -> None:
    """Give the goal this status if it is active. A goal in any other status is left alone."""
    goal = unit.latest(session).goal
    if goal and goal.status is GoalStatus.ACTIVE:
        set_goal_status(unit, session, status)


def begin_call(unit: UnitOfWork, session: Session, call_id: str) -> Session:
    """Record the start of an open tool call, unless it had started before it had to wait."""
    run = unit.latest(session).running
    if call_id not in run.begun:
        call = run.call(call_id)
        started = ToolStarted(
            run_id=run.id,
            tool_call_id=call.id,
            name=call.name,
            args_preview=preview(call.arguments),
        )
        unit.record(session, started)
    return unit.latest(session)


def finish_call(
    unit: UnitOfWork, session: Session, result: ToolResult, call_id: str | None = None
) -> Session:
    """Record the result of an open tool call, which by default is the first."""
    session = unit.latest(session)
    call = session.running.call(call_id) if call_id else session.running.calls[0]
    finished = ToolFinished(
        run_id=session.running.id,
        tool_call_id=call.id,
        name=call.name,
        message_index=session.message_count,
        **result._asdict(),
    )
    return unit.record(session, finished)


def suspend(unit: UnitOfWork, session: Session, reviewed: str | None = None) -> None:
    unit.record(session, RunSuspended(run_id=unit.latest(session).running.id, reviewed=reviewed))


def resume(unit: UnitOfWork, session: Session, verdict: str | None = None) -> None:
    unit.record(session, RunResumed(run_id=unit.latest(session).running.id, verdict=verdict))
