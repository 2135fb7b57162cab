"""A session's children and its managed orchestrators. Both kinds have the same four routes."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from pydantic import Field

from api.http.call import PublicCall
from api.http.inputs import Id, Keyword, SnakeCaseInput
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, session_of, wait_for_session
from api.sessions.inputs import Listing, Text
from api.sessions.paging import page_of
from commands.access.rules import Action
from commands.sessions.delegation import delegates
from commands.sessions.model.session import Delegate, Kind, Session
from projections.sessions.views import Child, Orchestrator, child_view, orchestrator_view

V = TypeVar("V")
View = Callable[[Session, Delegate], V]

routes = Routes("Delegates")
declare = partial(routes, action=Action.USE_AGENTS)
CHILDREN, ORCHESTRATORS = f"{SESSION}/children", f"{SESSION}/orchestrators"


class Delegation(SnakeCaseInput):
    description: Text = Field(max_length=1000)
    prompt: Text
    background: bool = False


class ChildDelegation(Delegation):
    profile: Keyword[Literal["general"]] | None = None
    child_session_id: Id | None = None


class OrchestratorDelegation(Delegation):
    orchestrator_session_id: Id | None = None


@declare(f"GET {ORCHESTRATORS}")
async def list_orchestrators(call: PublicCall, query: Listing) -> Reply[list[Orchestrator]]:
    """List a session's managed orchestrators, oldest first."""
    return await _list(call, query, Kind.ORCHESTRATOR, orchestrator_view)


@declare(f"GET {CHILDREN}")
async def list_children(call: PublicCall, query: Listing) -> Reply[list[Child]]:
    """List a session's children, oldest first."""
    return await _list(call, query, Kind.CHILD, child_view)


@declare(f"POST {CHILDREN}", status=201)
async def launch_child(call: PublicCall, body: ChildDelegation) -> Reply[Child]:
    """Start a child or its next generation, or steer it if it is running.

    Unless `background` is true, the answer waits until the child has ended. Closing the
    connection does not cancel the child.
    """
    return await _launch(call, body, body.child_session_id, Kind.CHILD, child_view)


@declare(f"POST {ORCHESTRATORS}", status=201)
async def launch_orchestrator(
    call: PublicCall, body: OrchestratorDelegation
) -> Reply[Orchestrator]:
    """Start an orchestrator or its next generation, or steer it if it is running.

    Unless `background` is true, the answer waits until the orchestrator has ended. Closing the
    connection does not cancel the orchestrator.
    """
    id = body.orchestrator_session_id
    return await _launch(call, body, id, Kind.ORCHESTRATOR, orchestrator_view)


@declare(f"GET {ORCHESTRATORS}/{{delegate_id}}")
async def get_orchestrator(call: PublicCall) -> Reply[Orchestrator]:
    """Read an orchestrator's status and report."""
    return Reply(orchestrator_view(*await _named(call, Kind.ORCHESTRATOR)))


@declare(f"GET {CHILDREN}/{{delegate_id}}")
async def get_child(call: PublicCall) -> Reply[Child]:
    """Read a child's status and report."""
    return Reply(child_view(*await _named(call, Kind.CHILD)))


@declare(f"POST {ORCHESTRATORS}/{{delegate_id}}/cancel")
async def cancel_orchestrator(call: PublicCall) -> Reply[Orchestrator]:
    """Cancel an orchestrator's running generation, if it has one."""
    parent, orchestrator = await _named(call, Kind.ORCHESTRATOR)
    return Reply(orchestrator_view(parent, await delegates.cancel(call.unit, parent, orchestrator)))


@declare(f"POST {CHILDREN}/{{delegate_id}}/cancel")
async def cancel_child(call: PublicCall) -> Reply[Child]:
    """Cancel a child's running generation, if it has one."""
    parent, child = await _named(call, Kind.CHILD)
    return Reply(child_view(parent, await delegates.cancel(call.unit, parent, child)))


async def _list(call: PublicCall, query: Listing, kind: Kind, view: View[V]) -> Reply[list[V]]:
    parent = await session_of(call)
    delegates.require_parent(parent, kind)
    found, link = page_of(call, query, parent.delegates_of(kind), key=lambda one: one.id)
    return Reply([view(parent, one) for one in found], headers=link)


async def _named(call: PublicCall, kind: Kind) -> tuple[Session, Delegate]:
    parent = await session_of(call)
    return parent, delegates.delegate_of(parent, kind, call.ids["delegate_id"])


async def _launch(
    call: PublicCall, body: Delegation, id: str | None, kind: Kind, view: View[V]
) -> Reply[V]:
    parent = await session_of(call)
    started = await delegates.launch(
        call.unit,
        parent,
        kind,
        id=id,
        description=body.description,
        prompt=body.prompt,
        background=body.background,
    )
    reply = Reply(view(parent, started), 201)
    if not body.background:
        reply.later = lambda: _outcome(call, parent, started, view)
    return reply


async def _outcome(call: PublicCall, parent: Session, started: Delegate, view: View[V]) -> V:
    def has_ended(session: Session) -> bool:
        now = session.delegates.get(started.id, started)
        return not now.is_running or now.generation != started.generation

    parent = await wait_for_session(call, parent, has_ended)
    return view(parent, parent.delegates.get(started.id, started))
