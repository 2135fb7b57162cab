"""Finding the session and the organization that a request is for, and waiting on a session."""

from collections.abc import Callable

from api.http.call import Call, PublicCall
from api.http.server import transport_of
from commands.identity.instance import INSTANCE_ID, Instance
from commands.sessions.loading import coding_session
from commands.sessions.model.session import Session
from infra.log.row import INSTANCE
from infra.runtime.waiting import wait_until

SESSION = "/sessions/{session_id}"


async def session_of(call: PublicCall) -> Session:
    return await coding_session(call.unit, call.ids["session_id"])


def number_in_path(call: PublicCall, name: str) -> int:
    """Return a number from the path. Any other text gives 0, which nothing is numbered."""
    text = call.ids[name]
    return int(text) if text.isdecimal() and len(text) < 16 else 0


async def organization_of(call: PublicCall) -> str:
    """Return the caller's organization, or the instance's first one if no one is signed in."""
    if isinstance(call, Call):
        return call.caller.organization
    instance = await call.unit.find(Instance, INSTANCE_ID)
    return (instance and instance.first_organization) or INSTANCE


async def wait_for_session(
    call: PublicCall, session: Session, is_ready: Callable[[Session], bool]
) -> Session:
    """Wait for a state of the session, or for the caller or the server to go away. Return it."""
    node, connection = call.node, transport_of(call.request.scope)

    async def is_over() -> bool:
        nonlocal session
        session = await node.log.aggregates.find(Session, session.id) or session
        return is_ready(session) or node.hub.closing or connection.is_closing()

    await node.log.barrier()
    await wait_until(is_over)
    return session
