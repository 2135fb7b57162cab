"""Starting, steering and cancelling runs, and what a worker records while it executes one."""

import orjson

from commands.sessions.loading import session_named
from commands.sessions.model.run_events import AssistantReplied, RunClaimed, RunSteered, SkillLoaded
from commands.sessions.model.session import (
    Delivery,
    Failure,
    GoalStatus,
    InboxItem,
    Session,
    ToolCall,
    ToolResult,
)
from commands.sessions.model.transcript_events import CompactionRequested
from commands.sessions.runs import pausing, steps, usage
from commands.sessions.runs.endings import CANCELLED, Outcome, end_run
from infra.errors import Conflict, Invalid
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.models.calls import Original

MAX_PENDING = 1000
MAX_TAKEOVERS = 5


class Superseded(Exception):
    """The run has ended, or has been taken from this worker. Its late writes are refused."""


def require_primary(session: Session) -> None:
    if session.parent_id:
        raise Conflict(
            "This session is a delegate. Go through its parent.", code="DELEGATE_SESSION"
        )


def require_inbox(session: Session) -> None:
    require_primary(session)
    if not session.has_inbox:
        raise Invalid("An orchestrator has no inbox. Start a run, or steer the one under way.")


def require_idle(session: Session) -> None:
    """Refuse while the session or any of its delegates is at work."""
    require_primary(session)
    if session.run or any(delegate.is_running for delegate in session.delegates.values()):
        raise Conflict(
            "The session or one of its delegates is running. Wait for it, or cancel it.",
            code="RUN_ACTIVE",
        )


def require_transcript_settled(session: Session) -> None:
    if session.run and not session.run.has_prompt:
        raise Conflict(
            f"A {session.run.origin} is under way. Try again shortly.", code="RUN_ACTIVE"
        )


def require_files_settled(session: Session) -> None:
    """Refuse to stop a revert halfway, since the files would no longer match the transcript."""
    if session.run and session.run.is_restoring_files:
        require_transcript_settled(session)


def start_run(unit: UnitOfWork, session: Session, prompt: str) -> Session:
    require_primary(session)
    require_transcript_settled(session)
    if session.run:
        raise Conflict("A run is under way. Steer it, or use the inbox.", code="RUN_ACTIVE")
    return steps.begin_run(unit, session, "prompt", prompt)


def start_compaction(unit: UnitOfWork, session: Session) -> Session | None:
    """Start a run that summarizes the whole transcript. Return None if that is already done."""
    require_idle(session)
    if session.message_count == session.compacted_count:
        return None
    return unit.record(session, CompactionRequested(run_id=new_id()))


def steer(unit: UnitOfWork, session: Session, instruction: str) -> InboxItem:
    require_transcript_settled(session)
    if session.run is None:
        raise Conflict("No run is under way.", code="NO_ACTIVE_RUN")
    return enqueue(unit, session, "steer", instruction)


def enqueue(unit: UnitOfWork, session: Session, delivery: Delivery, prompt: str) -> InboxItem:
    if len(session.pending) >= MAX_PENDING:
        raise Conflict(f"An inbox holds at most {MAX_PENDING:,} pending items.", code="INBOX_FULL")
    item = steps.add_item(unit, session, delivery, prompt, origin="user")
    steps.advance(unit, session)
    return item


async def cancel(unit: UnitOfWork, session: Session) -> None:
    """Cancel the run, if there is one.

    Cancelling a goal's run pauses the goal, which stops its background delegates too.
    """
    require_files_settled(session)
    if session.run:
        await end_run(unit, session, CANCELLED)
        if session.goal:
            await pausing.stop_paused_work(unit, session)


async def cancel_named(unit: UnitOfWork, session: Session, run_id: str) -> None:
    """Cancel a run if it is still under way, and never the one that has followed it."""
    if session.run is None or session.run.id != run_id:
        raise Conflict("That run is not under way in this session.", code="NO_ACTIVE_RUN")
    await cancel(unit, session)


def claim(unit: UnitOfWork, session: Session, worker: str) -> Session:
    return unit.record(session, RunClaimed(run_id=session.running.id, worker=worker))


async def take_over(unit: UnitOfWork, session: Session, worker: str) -> Session | None:
    """Take over a run whose worker died, or end it as interrupted and return None.

    A run continues only if it comes from chat, where no one can prompt it again, or is a revert.
    """
    may_continue = session.chat or session.for_agent_id or session.running.revert
    if may_continue and session.running.takeovers < MAX_TAKEOVERS:
        await usage.estimate_open_call(unit, session)
        return claim(unit, session, worker)
    message = "The worker that carried this run stopped."
    await end_run(unit, session, Outcome.failed(Failure.INTERRUPTED, message))
    return None


def refuse_to_repeat(unit: UnitOfWork, session: Session) -> bool:
    """If the current tool call was under way when a worker died, end it and return True."""
    run = session.running
    if was_interrupted := run.calls[0].id in run.begun:
        message = "A crash interrupted this call. It may have taken effect, so it was not repeated."
        steps.finish_call(unit, session, ToolResult(message, is_error=True))
    return was_interrupted


async def claimed_session(unit: UnitOfWork, session_id: str, run_id: str, worker: str) -> Session:
    """Load the session, or raise `Superseded` if this worker no longer holds the run.

    Each of a worker's commands begins here, so it commits only while the claim still holds.
    """
    found = await unit.find(Session, session_id)
    session = found and not found.deleted and await session_named(unit, session_id)
    if not (session and session.run and (session.run.id, session.run.worker) == (run_id, worker)):
        raise Superseded
    return session


async def prepare_model_call(unit: UnitOfWork, session: Session) -> Session | None:
    """Deliver the pending steers. Return None if a pause or the budget has ended the run."""
    if await pausing.stop_if_paused(unit, session):
        return None
    _, goal = await usage.paying(unit, session)
    if goal and goal.is_spent:
        done = goal.status is GoalStatus.COMPLETE and session.parent_id is None
        spent = Outcome.failed(Failure.BUDGET, "The goal's token budget is spent.")
        await end_run(unit, session, Outcome("completed") if done else spent)
        return None
    run_id = session.running.id
    for item in session.pending:
        if item.delivery == "steer" and item.target_run_id == run_id:
            index = unit.latest(session).message_count
            unit.record(session, RunSteered(run_id=run_id, prompt=item.prompt, message_index=index))
            steps.update_item(unit, session, item, status="delivered", delivered_run_id=run_id)
    return unit.latest(session)


def load_skill(unit: UnitOfWork, session: Session, prompt_index: int, name: str, text: str) -> None:
    loaded = SkillLoaded(run_id=session.running.id, prompt_index=prompt_index, name=name, text=text)
    unit.record(session, loaded)


async def reply(
    unit: UnitOfWork,
    session: Session,
    calls: list[ToolCall],
    original: Original | None,
    outcome: Outcome,
) -> None:
    """Record the model's reply. The run ends if it calls no tool and no steer is pending."""
    session = unit.latest(session)
    # A final reply in chat is posted as a message, which can be deleted, so no copy is kept here.
    in_thread = session.chat and not calls
    replied = AssistantReplied(
        run_id=session.running.id,
        content=None if in_thread else outcome.text,
        original=orjson.dumps(original).decode() if original and not in_thread else None,
        tool_calls=orjson.dumps([tuple(call) for call in calls]).decode() if calls else None,
        message_index=session.message_count,
    )
    unit.record(session, replied)
    steered = any(
        i.delivery == "steer" and i.target_run_id == replied.run_id for i in session.pending
    )
    if not (calls or steered):
        await end_run(unit, session, outcome)
