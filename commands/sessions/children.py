"""Children: sessions that do one piece of a parent's work, a generation at a time."""

from commands.sessions import runs, steps
from commands.sessions.run_events import RunSuspended
from commands.sessions.session import Child, GoalStatus, Session
from commands.sessions.session_events import SessionCreated
from commands.sessions.work_events import ChildSpawned
from infra.errors import Conflict, Invalid, NotFound
from infra.ids import new_id
from infra.log.unit import Unit

MAX_RUNNING = 4


def child_of(parent: Session, child_id: str) -> Child:
    if child_id not in parent.children:
        raise NotFound("This session has no such child.")
    return parent.children[child_id]


async def delegate(
    unit: Unit,
    parent: Session,
    *,
    description: str,
    prompt: str,
    child_id: str | None,
    background: bool,
    call_id: str | None = None,
) -> Child:
    """Start a child, or its next generation, or steer it. `call_id` is a tool call that waits."""
    if parent.parent_id:
        raise Invalid("A child cannot have children.")
    before = child_of(parent, child_id) if child_id else None
    if before and description != before.description:
        raise Invalid("A child's description cannot change.")
    if before and before.status == "running":
        runs.steer(unit, await unit.get(Session, before.id), prompt)
        return before
    if sum(child.status == "running" for child in parent.children.values()) >= MAX_RUNNING:
        raise Conflict(f"At most {MAX_RUNNING} children run at once.", code="TOO_MANY_CHILDREN")
    session = (
        await unit.get(Session, before.id) if before else _new_child(unit, parent, description)
    )
    goal = parent.goal
    paid_for = goal and (goal.status is GoalStatus.ACTIVE or goal.accounting_run_id)
    spawned = ChildSpawned(
        child_session_id=session.id,
        description=description,
        generation=before.generation + 1 if before else 1,
        child_run_id=steps.begin_run(unit, session, "parent", prompt).running.id,
        background=background,
        tool_call_id=None if background else call_id,
        goal_id=goal.id if goal and paid_for else None,
    )
    child = unit.record(parent, spawned).children[session.id]
    if child.call_id:
        unit.record(parent, RunSuspended(run_id=parent.running.id))
    return child


async def cancel_child(unit: Unit, parent: Session, child_id: str) -> Child:
    await runs.cancel(unit, await unit.get(Session, child_of(parent, child_id).id))
    return unit.latest(parent).children[child_id]


def _new_child(unit: Unit, parent: Session, description: str) -> Session:
    created = SessionCreated(
        cwd=parent.cwd,
        behavior="direct",
        project_id=None,
        model=parent.model,
        sealed_key=parent.sealed_key,
        parent_session_id=parent.id,
        description=description,
    )
    return unit.record(Session(new_id(), parent.organization), created)
