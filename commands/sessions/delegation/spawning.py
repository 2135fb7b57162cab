"""Creating a delegate of any kind, and starting each of its generations.

A generation is one run of a delegate. Giving an idle delegate a new prompt starts its next one.
"""

from commands.sessions.model.session import Behavior, Delegate, GoalStatus, Kind, Session
from commands.sessions.model.session_events import SessionCreated, location_fields
from commands.sessions.model.work_events import DelegateSpawned
from commands.sessions.runs import steps
from infra.ids import new_id
from infra.log.unit import UnitOfWork


async def spawn(
    unit: UnitOfWork,
    parent: Session,
    kind: Kind,
    before: Delegate | None,
    description: str,
    prompt: str,
    background: bool,
    call_id: str | None,
) -> Delegate:
    session = (
        await unit.get(Session, before.id) if before else _create(unit, parent, kind, description)
    )
    return begin_generation(unit, parent, session, prompt, background=background, call_id=call_id)


def begin_generation(
    unit: UnitOfWork,
    parent: Session,
    session: Session,
    prompt: str,
    *,
    background: bool,
    call_id: str | None,
) -> Delegate:
    goal, before = parent.goal, parent.delegates.get(session.id)
    assert session.kind
    counts_against_goal = goal and (
        goal.status is GoalStatus.ACTIVE
        # While a goal is paused, only a person can have asked for a new delegate.
        or (goal.accounting_run_id and goal.status is not GoalStatus.PAUSED)
    )
    spawned = DelegateSpawned(
        kind=session.kind,
        child_session_id=session.id,
        description=session.description,
        generation=before.generation + 1 if before else 1,
        child_run_id=steps.begin_run(unit, session, "parent", prompt).running.id,
        background=background,
        tool_call_id=call_id,
        goal_id=goal.id if goal and counts_against_goal else None,
    )
    return unit.record(parent, spawned).delegates[session.id]


def _create(unit: UnitOfWork, parent: Session, kind: Kind, description: str) -> Session:
    created = SessionCreated(
        **location_fields(parent.place),
        behavior=Behavior.ORCHESTRATOR if kind is Kind.ORCHESTRATOR else Behavior.DIRECT,
        project_id=None,
        model=parent.model,
        model_config_id=parent.config_id,
        sealed_key=parent.sealed_key,
        sealed_headers=parent.sealed_headers,
        lineage={"kind": kind, "parent_session_id": parent.id, "root_session_id": parent.root_id},
        description=description,
    )
    return unit.record(Session(new_id(), parent.organization), created)
