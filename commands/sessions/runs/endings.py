"""Ending a run. Everything that follows from the ending is recorded in the same commit."""

from typing import NamedTuple

from commands.agents import approvals, replies
from commands.chat.uploads import Upload
from commands.sessions.cleanup import request_cleanup
from commands.sessions.delegation import workstreams
from commands.sessions.model.run_events import (
    TRANSIENT_FAILURES,
    RunCancelled,
    RunCompleted,
    RunFailed,
)
from commands.sessions.model.session import Delegate, Failure, GoalStatus, Kind, Session, ToolResult
from commands.sessions.model.session_events import PermissionReplied
from commands.sessions.model.work_events import DelegateFinished
from commands.sessions.runs import revisions, steps, usage
from infra.log.unit import UnitOfWork

MAX_RUNS_WITHOUT_PROGRESS = 3
"""This many transient failures in a row block a goal. So do this many idle continuations."""


class Outcome(NamedTuple):
    status: str
    """The status is completed, failed, cancelled, interrupted or reverted, as for a delegate."""
    text: str = ""
    failure: Failure | None = None
    change_summary: str | None = None
    verification_summary: str | None = None
    checkpoint: revisions.Checkpoint | None = None
    file: Upload | None = None
    """This is attached to the reply in chat."""

    @classmethod
    def failed(cls, failure: Failure, message: str) -> "Outcome":
        return cls("interrupted" if failure is Failure.INTERRUPTED else "failed", message, failure)


CANCELLED = Outcome("cancelled")


async def end_run(unit: UnitOfWork, session: Session, outcome: Outcome) -> None:
    """End the run, and then start the session's next work or report to its parent."""
    session = unit.latest(session)
    counts_against_goal = (
        session.goal is not None and session.goal.accounting_run_id == session.running.id
    )
    if session.chat and outcome != CANCELLED and await replies.is_reply_wanted(unit, session):
        await replies.post_reply(
            unit, session, outcome.text, outcome.file, failed=bool(outcome.failure)
        )
    session = await close_run(unit, session, outcome)
    if counts_against_goal and (status := _goal_status_after(session, outcome)):
        steps.halt_goal(unit, session, status)
    if session.parent_id:
        await _report_to_parent(unit, await unit.get(Session, session.parent_id), session, outcome)
    else:
        steps.advance(unit, session)


async def close_run(unit: UnitOfWork, session: Session, outcome: Outcome) -> Session:
    """End the run and whatever it left open, but start no next run and tell no parent."""
    await usage.estimate_open_call(unit, session)
    session = unit.latest(session)
    if session.chat:
        await approvals.withdraw(unit, session)
    if session.chat and (coding := session.chat.coding):
        await replies.show_coding_status(unit, coding.status_message_id, outcome.status)
    if session.for_agent_id:
        request_cleanup(unit, session)
    run, root = session.running, await unit.get(Session, session.root_id)
    for request in root.requests:
        if request.session_id == session.id:
            unit.record(root, PermissionReplied(request_id=request.request_id, reply="withdrawn"))
    open_calls = {call.id for call in run.calls}
    for delegate in session.delegates.values():
        if delegate.is_running and delegate.call_id in open_calls:
            await stop_delegate(unit, session, delegate, CANCELLED)
    # Models refuse a transcript that has a call with no result.
    for call in run.calls:
        progress = "it may have run in part" if call.id in run.begun else "it was not run"
        result = ToolResult(f"The run was {outcome.status}; {progress}.", is_error=True)
        if call.name == "exec_command":
            result = result._replace(command_status="cancelled")
        steps.finish_call(unit, session, result)
    revisions.record_after_run(unit, session, outcome.checkpoint)
    if not session.has_inbox:
        steps.cancel_pending(unit, session)
    if outcome.failure:
        return unit.record(
            session, RunFailed(run_id=run.id, failure=outcome.failure, message=outcome.text)
        )
    if outcome.status == "cancelled":
        return unit.record(session, RunCancelled(run_id=run.id))
    return unit.record(
        session, RunCompleted(run_id=run.id, response=None if session.chat else outcome.text)
    )


async def stop_delegate(
    unit: UnitOfWork, parent: Session, delegate: Delegate, outcome: Outcome
) -> None:
    """End a delegate's run without resuming its parent, because the parent is stopping too."""
    await close_run(unit, await unit.get(Session, delegate.id), outcome)
    record_outcome(unit, parent, delegate, outcome, inbox_id=None)


def _goal_status_after(session: Session, outcome: Outcome) -> GoalStatus | None:
    goal = session.goal
    assert goal
    if outcome.status == "cancelled":
        return GoalStatus.PAUSED
    if outcome.failure is Failure.QUOTA:
        return GoalStatus.USAGE_LIMITED
    permanent = outcome.failure not in (None, Failure.BUDGET, *TRANSIENT_FAILURES)
    stalled = max(goal.transient_failures, goal.idle_continuations) >= MAX_RUNS_WITHOUT_PROGRESS
    return GoalStatus.BLOCKED if permanent or stalled else None


async def _report_to_parent(
    unit: UnitOfWork, parent: Session, session: Session, outcome: Outcome
) -> None:
    delegate, inbox_id = parent.delegates[session.id], None
    report = _report_text(delegate, outcome)
    if delegate.background:
        inbox_id = steps.add_item(unit, parent, "queue", report, origin="child").id
    # In chat the text is kept only in the reply, which can be deleted.
    record_outcome(
        unit, parent, delegate, outcome._replace(text="") if parent.chat else outcome, inbox_id
    )
    if parent.chat:
        # The report is the agent's reply, so it is posted once, and no model can garble it.
        result = ToolResult(f"The session has ended: {outcome.status}.", bool(outcome.failure))
        steps.finish_call(unit, parent, result, delegate.call_id)
        await end_run(unit, parent, outcome)
        return
    for call in parent.run.calls if parent.run else ():
        if call.id in (delegate.call_id, delegate.awaited_by):
            failed = outcome.status != "completed"
            steps.finish_call(unit, parent, ToolResult(report, is_error=failed), call.id)
            if not await workstreams.start_ready_dispatches(unit, parent):
                steps.resume(unit, parent)
    steps.advance(unit, parent)


def _report_text(delegate: Delegate, outcome: Outcome) -> str:
    who = {
        Kind.CHILD: f"Subagent {delegate.id} ({delegate.description})",
        Kind.ORCHESTRATOR: f"Orchestrator {delegate.id} ({delegate.description})",
        Kind.WORKER: f"Thread {delegate.description}",
    }
    return f"{who[delegate.kind]}: {outcome.status}.\n\n{outcome.text}".strip()


def record_outcome(
    unit: UnitOfWork, parent: Session, delegate: Delegate, outcome: Outcome, inbox_id: int | None
) -> None:
    finished = DelegateFinished(
        kind=delegate.kind,
        description=delegate.description,
        child_session_id=delegate.id,
        status=outcome.status,
        report=outcome.text if outcome.status == "completed" else None,
        failure=outcome.text if outcome.failure else None,
        change_summary=outcome.change_summary,
        verification_summary=outcome.verification_summary,
        completion_inbox_id=inbox_id,
    )
    unit.record(parent, finished)
