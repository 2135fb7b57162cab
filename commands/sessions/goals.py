"""A goal keeps a session working until the model says that it is done, or a limit stops it."""

from collections.abc import Awaitable, Callable

from commands.sessions.model.session import Behavior, Goal, GoalStatus, Session
from commands.sessions.model.work_events import GoalCreated, GoalDeleted, GoalUpdated
from commands.sessions.runs import pausing, steps
from commands.sessions.runs.runs import require_transcript_settled
from commands.sessions.versions import check_version
from infra.errors import Conflict, Invalid, NotFound
from infra.ids import new_id
from infra.log.unit import UnitOfWork


def require_goals(session: Session) -> None:
    if session.parent_id or session.behavior is Behavior.ORCHESTRATOR:
        raise Invalid("Neither an orchestrator nor a delegate has a goal.")


def create_goal(
    unit: UnitOfWork, session: Session, objective: str, token_budget: int | None
) -> Session:
    require_goals(session)
    require_transcript_settled(session)
    if session.goal and session.goal.status is not GoalStatus.COMPLETE:
        raise Conflict("This session has an unfinished goal.", code="GOAL_EXISTS")
    created = GoalCreated(
        goal_id=new_id(),
        objective=objective,
        token_budget=token_budget,
        run_id=session.run.id if session.run else None,
        baseline_tokens=session.run.tokens if session.run else 0,
    )
    return steps.advance(unit, unit.record(session, created))


async def require_live_worker(
    session: Session, live_workers: Callable[[], Awaitable[set[str]]]
) -> None:
    """Refuse a person's new goal during a run whose worker has lost its lease.

    A goal counts from the usage recorded so far, and that worker may not have recorded all of it.
    """
    worker = session.run and session.run.worker
    if worker and worker not in await live_workers():
        raise Conflict(
            "The run's worker has lost its lease, so its usage is not known. Try again shortly.",
            code="RUN_OWNED_ELSEWHERE",
        )


def create_own_goal(
    unit: UnitOfWork, session: Session, objective: str, token_budget: int | None
) -> Session:
    """Create a goal at the model's request.

    This is refused during a run under a budget, or the model could escape the budget by replacing
    its goal.
    """
    if session.goal and session.goal.token_budget and session.goal.accounting_run_id:
        raise Conflict("This run is under a goal's budget, so it cannot set another goal.")
    return create_goal(unit, session, objective, token_budget)


def goal_at(session: Session, goal_id: str, expected_version: int) -> Goal:
    require_goals(session)
    if session.goal is None or session.goal.id != goal_id:
        raise NotFound("There is no such goal.")
    check_version(expected_version, session.goal.version)
    return session.goal


async def update_goal(
    unit: UnitOfWork,
    session: Session,
    goal: Goal,
    *,
    objective: str | None,
    token_budget: int | None,
    status: GoalStatus,
) -> Session:
    require_transcript_settled(session)
    if goal.status is GoalStatus.COMPLETE:
        raise Conflict("This goal is complete. Create another.", code="GOAL_COMPLETE")
    if status is GoalStatus.COMPLETE:
        raise Invalid("Only the model completes a goal.")
    if status not in (GoalStatus.ACTIVE, GoalStatus.PAUSED, goal.status):
        # A person who marks a goal as stopped in any other way wants its work to end too.
        await pausing.cancel_goal_work(unit, session)
    if (
        status is GoalStatus.ACTIVE
        and token_budget is not None
        and goal.tokens_used >= token_budget
    ):
        if goal.status is not GoalStatus.ACTIVE:
            raise Conflict(
                f"The goal's budget is spent: it has used {goal.tokens_used:,} of {token_budget:,}"
                " tokens. To resume it, send a higher token_budget, or null for no budget.",
                code="GOAL_BUDGET_SPENT",
            )
        status = GoalStatus.BUDGET_LIMITED
    updated = GoalUpdated(
        goal_id=goal.id, objective=objective, token_budget=token_budget, status=status
    )
    unit.record(session, updated)
    if status is GoalStatus.PAUSED:
        await pausing.stop_paused_work(unit, session)
    return steps.advance(unit, session)


def conclude_goal(unit: UnitOfWork, session: Session, status: GoalStatus) -> Session:
    """Record the model's verdict that the goal is complete or blocked."""
    # The model call that gives the verdict may be the one that spent the last of the budget.
    concludable = (GoalStatus.ACTIVE, GoalStatus.BLOCKED, GoalStatus.BUDGET_LIMITED)
    if session.goal is None or session.goal.status not in concludable:
        raise Conflict("There is no goal to conclude, or a person has paused it.")
    return steps.set_goal_status(unit, session, status)


async def delete_goal(unit: UnitOfWork, session: Session, goal: Goal) -> None:
    await pausing.cancel_goal_work(unit, session)
    unit.record(session, GoalDeleted(goal_id=goal.id))
