"""A session's children."""

import asyncio
from typing import Literal

from pydantic import Field

from api.http.call import PublicCall
from api.http.inputs import Id, Keyword
from api.http.replies import Reply
from api.http.route import Routes
from api.http.server import transport_of
from api.sessions.common import (
    SESSION,
    Json,
    Listing,
    Plain,
    Text,
    page_of,
    session_of,
    unsupported,
)
from commands.access.rules import Action
from commands.sessions import children
from commands.sessions.session import Child, Session
from commands.sessions.views import child_view

routes = Routes("Children")

CHILDREN = f"{SESSION}/children"
WATCH_SECONDS = 0.02


class Delegation(Plain):
    description: Text = Field(max_length=1000)
    prompt: Text
    profile: Keyword[Literal["general"]] | None = None
    child_session_id: Id | None = None
    background: bool = False


@routes(f"GET {CHILDREN}", Action.USE_AGENTS)
async def list_children(call: PublicCall, query: Listing) -> Reply[list[Json]]:
    """List a session's children, oldest first."""
    parent = await session_of(call)
    ids, link = page_of(call, query, list(parent.children))
    return Reply([child_view(parent, parent.children[id]) for id in ids], headers=link)


@routes(f"POST {CHILDREN}", Action.USE_AGENTS, status=201)
async def delegate(call: PublicCall, body: Delegation) -> Reply[Json]:
    """Start a child or its next generation, or steer it if it is running.

    In the foreground, the answer waits for the outcome. Hanging up cancels nothing.
    """
    parent = await session_of(call)
    child = await children.delegate(
        call.unit,
        parent,
        description=body.description,
        prompt=body.prompt,
        child_id=body.child_session_id,
        background=body.background,
    )
    reply = Reply(child_view(parent, child), 201)
    if not body.background:
        reply.later = lambda: _outcome(call, parent, child)
    return reply


@routes(f"GET {CHILDREN}/{{child_id}}", Action.USE_AGENTS)
async def get_child(call: PublicCall) -> Reply[Json]:
    """Read a child."""
    parent = await session_of(call)
    return Reply(child_view(parent, children.child_of(parent, call.ids["child_id"])))


@routes(f"POST {CHILDREN}/{{child_id}}/cancel", Action.USE_AGENTS)
async def cancel_child(call: PublicCall) -> Reply[Json]:
    """Cancel a child's running generation, if it has one."""
    parent = await session_of(call)
    return Reply(
        child_view(parent, await children.cancel_child(call.unit, parent, call.ids["child_id"]))
    )


@routes(f"GET {SESSION}/orchestrators", Action.USE_AGENTS, name="list_orchestrators")
@routes(f"POST {SESSION}/orchestrators", Action.USE_AGENTS, name="launch_orchestrator")
async def orchestrators(call: PublicCall) -> Reply[Json]:
    """Not supported: always 400."""
    raise unsupported("managed orchestrators")


async def _outcome(call: PublicCall, parent: Session, started: Child) -> Json:
    """As it ended; or as it stands, if the caller or the server is going away."""
    node, child, connection = call.node, started, transport_of(call.request.scope)
    await node.log.barrier()
    while child.status == "running" and child.generation == started.generation:
        if node.hub.closing or connection.is_closing():
            break
        await asyncio.sleep(WATCH_SECONDS)
        parent = await node.log.aggregates.find(Session, parent.id) or parent
        child = parent.children.get(child.id, child)
    return child_view(parent, child)
