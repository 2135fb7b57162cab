"""The routes by which a person approves, lists and revokes the access of MCP clients."""

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Input, Keyword, PageQuery, Strict
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, no_content, ok, paged
from api.http.route import Rate, Routes
from api.integrations.mcp.device_flow import load_device_request
from commands.access import resources
from commands.access.resources import Resource, UserOwned
from commands.access.rules import Action
from commands.integrations.agent_access import AgentAccess
from commands.integrations.agent_credentials import revoke_access
from commands.integrations.device_codes import decide_device_request, require_unexpired
from projections.governance.read_model import governance
from projections.integrations import agent_access

routes = Routes("Agent access")
ACCESS = "/api/mcp/agent-access"


class Code(Input):
    user_code: str = Field(max_length=40)


class Answer(Input, Strict):
    approve: bool
    scopes: list[Keyword[str]] | None = Field(
        None, min_length=1, description="The default is every scope that the client asked for."
    )


class Decision(Answer, Code):
    pass


class AskingView(TypedDict):
    clientId: str | None
    scopes: list[str]


class AccessView(AskingView):
    id: str
    userId: str
    createdAt: str
    expiresAt: str | None
    revokedAt: str | None


@routes(f"GET {ACCESS}/pending", Action.APPROVE_AGENT_ACCESS, rate=Rate.STEP_UP)
async def get_pending_agent_access(call: Call[Resource], query: Code) -> Reply[Data[AskingView]]:
    """Show which client is asking with this code, and for which scopes."""
    request = require_unexpired(await load_device_request(call, query.user_code))
    return ok(AskingView(clientId=request["client_id"], scopes=request["scopes"]))


@routes(f"POST {ACCESS}/decide", Action.APPROVE_AGENT_ACCESS, rate=Rate.STEP_UP)
async def decide_agent_access(call: Call[Resource], body: Decision) -> Reply[Data[AccessView]]:
    """Allow the client that showed you this code to act as you, or refuse it."""
    request = await load_device_request(call, body.user_code)
    access = await decide_device_request(call.unit, call.caller, request, body.approve, body.scopes)
    return ok(_view(access))


@routes(f"GET {ACCESS}", Action.READ)
async def list_agent_access(call: Call[Resource], query: PageQuery) -> Reply[Paged[AccessView]]:
    """List the credentials that you have approved, newest first. Admins see everyone's."""
    page, position = await call.read(
        governance, agent_access.list_agent_access(call.pager(query), call.caller)
    )
    views = [_view(access) for access in await load_page(call, AgentAccess, page)]
    return paged(views, page, position)


@routes(
    f"DELETE {ACCESS}/{{accessId}}", Action.MANAGE_OWN_ACCOUNT, resources.agent_access, status=204
)
async def revoke_agent_access(call: Call[UserOwned[AgentAccess]]) -> Reply[None]:
    """Revoke one of your credentials at once. An admin may revoke anyone's."""
    revoke_access(call.unit, call.resource.it)
    return no_content()


def _view(access: AgentAccess) -> AccessView:
    return {
        "id": access.id,
        "userId": access.user_id,
        "clientId": access.client_id,
        "scopes": list(access.scopes),
        "createdAt": access.created_at,
        "expiresAt": access.expires_at,
        "revokedAt": access.revoked_at,
    }
