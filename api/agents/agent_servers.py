"""The routes for the MCP servers of an agent in chat."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from api.agents.agents import AGENT, WRITE
from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, PageQuery, Strict
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.sessions.mcp_connector import tools_at
from api.sessions.mcp_library import HeaderName, ToolName, Url
from commands.access import resources
from commands.access.decision import not_found
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.agents import servers
from commands.agents.agent import Agent
from commands.agents.agent_tools import AgentServer, AgentTools, SecretHeader, tools_of
from commands.agents.servers import MAX_TOOLS, ServerSetup
from commands.sessions.mcp_servers import DEFAULT_TIMEOUT_SECONDS
from infra.mcp.types import GuardedAddress, qualified_name
from infra.models.calls import Tool

routes = Routes("Agents")
SERVERS = f"{AGENT}/mcp-servers"
SERVER = f"{SERVERS}/{{serverId}}"
MANAGE = Action.MANAGE_AGENTS


class SecretReference(Input, Strict):
    secret_id: Id = Field(description="You need a `use` grant on it.")
    header: HeaderName = "Authorization"
    prefix: str | None = Field(
        None, max_length=40, description="By default `Bearer ` for Authorization, and else none."
    )

    def as_header(self) -> SecretHeader:
        usual = "Bearer " if self.header.lower() == "authorization" else ""
        prefix = usual if self.prefix is None else self.prefix
        # A scheme and its token need a space between them, which is easily left out.
        return SecretHeader(self.header, prefix + " " * prefix.isalpha(), self.secret_id)


def _one_word(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", name):
        raise ValueError("must be at most 32 letters, digits, hyphens and underscores")
    return name


ServerName = Annotated[Keyword[str], AfterValidator(_one_word)]
AllowedTools = Annotated[list[ToolName], Field(min_length=1, max_length=MAX_TOOLS)]
References = Annotated[list[SecretReference], Field(max_length=5)]
Timeout = Annotated[float, Field(gt=0, le=1800)]


class NewAgentServer(Input, Strict):
    name: ServerName
    url: Url = Field(description="A streamable HTTP server. A private one takes a super admin.")
    allowed_tools: AllowedTools
    credentials: References = Field([])
    timeout_seconds: Timeout = DEFAULT_TIMEOUT_SECONDS


class AgentServerChange(Input, Strict):
    url: Url | None = None
    allowed_tools: AllowedTools | None = None
    credentials: References | None = None
    timeout_seconds: Timeout | None = None


class SecretReferenceView(TypedDict):
    secretId: str
    header: str
    prefix: str


class AgentToolView(TypedDict):
    name: str
    policyAction: str
    description: str


class AgentServerView(TypedDict):
    id: str
    name: str
    url: str
    allowedTools: list[str]
    tools: list[AgentToolView]
    credentials: list[SecretReferenceView]
    timeoutSeconds: float
    savedBy: str
    createdAt: str


@routes(f"GET {SERVERS}", MANAGE, resources.agent)
async def list_agent_mcp_servers(
    call: Call[Owned[Agent]], query: PageQuery
) -> Reply[Paged[AgentServerView]]:
    """List an agent's MCP servers, by name."""
    found = (await _tools(call)).servers.values()
    page = call.pager(query).page_of(found, key=lambda server: [server.name])
    return paged(list(map(_view, page.rows)), page, call.head)


@routes(f"POST {SERVERS}", MANAGE, resources.agent, rate=WRITE, status=201)
async def add_agent_mcp_server(
    call: Call[Owned[Agent]], body: NewAgentServer
) -> Reply[Data[AgentServerView]]:
    """Give an agent some of an MCP server's tools. This connects to the server, to list them."""
    credentials = tuple(one.as_header() for one in body.credentials)
    setup = ServerSetup(body.name, body.url, credentials, body.allowed_tools, body.timeout_seconds)
    return created(await _save(call, None, setup))


@routes(f"PATCH {SERVER}", MANAGE, resources.agent, rate=WRITE)
async def change_agent_mcp_server(
    call: Call[Owned[Agent]], body: AgentServerChange
) -> Reply[Data[AgentServerView]]:
    """Change a server, and list its tools again. Its secrets are then used by your grants."""
    if (old := (await _tools(call)).servers.get(call.ids["serverId"])) is None:
        raise not_found()
    # Secrets go to another address only if they are named again.
    credentials = old.credentials if body.url in (None, old.url) else ()
    if body.credentials is not None:
        credentials = tuple(one.as_header() for one in body.credentials)
    allowed = body.allowed_tools or [tool.name for tool in old.tools]
    timeout = body.timeout_seconds or old.timeout_seconds
    setup = ServerSetup(old.name, body.url or old.url, credentials, allowed, timeout)
    return ok(await _save(call, old, setup))


@routes(f"DELETE {SERVER}", MANAGE, resources.agent, rate=WRITE, status=204)
async def remove_agent_mcp_server(call: Call[Owned[Agent]]) -> Reply[None]:
    """Take a server away from an agent. Its runs can no longer call it."""
    if call.ids["serverId"] not in (given := await _tools(call)).servers:
        raise not_found()
    servers.remove_server(call.unit, given, call.ids["serverId"])
    return no_content()


async def _tools(call: Call[Owned[Agent]]) -> AgentTools:
    return await tools_of(call.unit, call.organization, call.resource.it.id)


async def _save(
    call: Call[Owned[Agent]], old: AgentServer | None, setup: ServerSetup
) -> AgentServerView:
    async def list_tools(address: GuardedAddress) -> list[Tool]:
        # Tools can be taken away while their server is down.
        is_same = old and (old.url, old.credentials) == (setup.url, setup.credentials)
        if old and is_same and set(setup.allowed_tools) < {tool.name for tool in old.tools}:
            return list(old.tools)
        return await call.request.once("tools", lambda: tools_at(address))

    agent = call.resource.it
    return _view(
        await servers.save_server(call.unit, call.keys, call.caller, agent, old, setup, list_tools)
    )


def _view(server: AgentServer) -> AgentServerView:
    return {
        "id": server.id,
        "name": server.name,
        "url": server.url,
        "allowedTools": [tool.name for tool in server.tools],
        "tools": [
            {"name": name, "policyAction": qualified_name(server.name, name), "description": about}
            for name, about, _ in server.tools
        ],
        "credentials": [
            {"secretId": secret_id, "header": header, "prefix": prefix}
            for header, prefix, secret_id in server.credentials
        ],
        "timeoutSeconds": server.timeout_seconds,
        "savedBy": server.saved_by,
        "createdAt": server.created_at,
    }
