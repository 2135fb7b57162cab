"""Children and managed orchestrators: sessions that do a piece of a parent's work."""

from commands.sessions.delegation.spawning import spawn
from commands.sessions.model.session import Behavior, Delegate, Kind, Session
from commands.sessions.model.work_events import DelegateAwaited
from commands.sessions.runs import runs, steps
from infra.errors import Conflict, Invalid, NotFound
from infra.log.unit import UnitOfWork

MAX_RUNNING = 4
"""A parent may have this many running delegates of each kind."""


def require_parent(parent: Session, kind: Kind) -> None:
    if parent.parent_id:
        raise Invalid("A delegate cannot have delegates of its own.")
    if parent.behavior is Behavior.ORCHESTRATOR:
        raise Invalid("An orchestrator has threads, and no other delegates.")
    if kind is Kind.ORCHESTRATOR and parent.behavior is not Behavior.WITH_ORCHESTRATOR:
        raise Invalid("Only a direct-with-orchestrator session has orchestrators.")


def delegate_of(parent: Session, kind: Kind, id: str) -> Delegate:
    require_parent(parent, kind)
    found = parent.delegates.get(id.strip().lower())
    if found is None or found.kind is not kind:
        raise NotFound(f"This session has no such {kind}.")
    return found


async def launch(
    unit: UnitOfWork,
    parent: Session,
    kind: Kind,
    *,
    description: str,
    prompt: str,
    id: str | None,
    background: bool,
    call_id: str | None = None,
) -> Delegate:
    """Start a delegate or its next generation, or steer it if it is running.

    `call_id` is the parent's tool call, which waits for the outcome unless `background` is true.
    """
    require_parent(parent, kind)
    runs.require_transcript_settled(parent)
    if parent.place.scratch:
        raise Invalid("This sandbox has no host directory to share with a delegate.")
    before = delegate_of(parent, kind, id) if id else None
    if before and description != before.description:
        raise Invalid("A delegate's description cannot change.")
    if before and before.is_running:
        runs.steer(unit, await unit.get(Session, before.id), prompt)
        return before
    if sum(other.is_running for other in parent.delegates_of(kind)) >= MAX_RUNNING:
        plural = "children" if kind is Kind.CHILD else "orchestrators"
        raise Conflict(
            f"At most {MAX_RUNNING} {plural} run at once.", code=f"TOO_MANY_{plural.upper()}"
        )
    waiting = None if background else call_id
    started = await spawn(unit, parent, kind, before, description, prompt, background, waiting)
    if waiting:
        steps.suspend(unit, parent)
    return started


def wait_for(unit: UnitOfWork, parent: Session, delegate: Delegate) -> None:
    """Suspend the parent until the delegate's outcome becomes the result of its current call."""
    run = parent.running
    unit.record(parent, DelegateAwaited(child_session_id=delegate.id, tool_call_id=run.calls[0].id))
    steps.suspend(unit, parent)


async def cancel(unit: UnitOfWork, parent: Session, delegate: Delegate) -> Delegate:
    await runs.cancel(unit, await unit.get(Session, delegate.id))
    return unit.latest(parent).delegates[delegate.id]


async def family_of(unit: UnitOfWork, session: Session) -> list[Session]:
    """Return the session, followed by its delegates and their delegates."""
    family = [session]
    for member in family:
        family += [await unit.get(Session, id) for id in member.delegates]
    return family
