"""/mcp_library/servers: the MCP servers whose tools sessions may call."""

from typing import Annotated, cast

from pydantic import AfterValidator, Field, StringConstraints

from api.http.call import Call, PublicCall
from api.http.inputs import Keyword, SnakeCaseInput, Strict
from api.http.replies import Reply, no_content
from api.http.route import PUBLIC, Rate, Routes
from api.sessions.inputs import Listing
from api.sessions.mcp_connector import RequestConnector
from api.sessions.paging import page_of
from commands.access.rules import Action
from commands.sessions import mcp_library, mcp_servers
from commands.sessions.mcp_library import library_of
from commands.sessions.mcp_servers import DEFAULT_TIMEOUT_SECONDS, ServerChanges
from infra.errors import Invalid, NotFound
from infra.net.origins import checked_url
from projections.sessions.mcp_views import (
    McpConsent,
    McpServer,
    McpServers,
    McpStatus,
    mcp_server_view,
    mcp_status_view,
)

routes = Routes("MCP servers")
SERVERS = "/mcp_library/servers"
SERVER = f"{SERVERS}/{{name}}"
SECRET_WRITE = Rate.MCP_SECRET_WRITE

ServerName = Keyword[Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,23}$")]]
Url = Annotated[str, AfterValidator(lambda url: checked_url(url.strip()) and url.strip())]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[ -~]*\s*$")]
ToolName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
ToolNames = Annotated[list[ToolName], Field(max_length=1000)]


class ServerChange(SnakeCaseInput, Strict):
    command: str | None = Field(None, description="A program to run on the worker, for stdio.")
    args: list[str] | None = None
    env: dict[VariableName, str] | None = Field(None, description="Its values are write-only.")
    url: Url | None = Field(None, description="The address of a streamable HTTP server.")
    headers: dict[HeaderName, HeaderValue] | None = Field(
        None, description="Its values are write-only."
    )
    enabled: bool = True
    timeout_seconds: float = Field(
        DEFAULT_TIMEOUT_SECONDS, gt=0, le=1800, description="The time limit of one tool call."
    )
    allowed_tools: ToolNames | None = Field(None, description="Offer only these. Null means all.")
    denied_tools: ToolNames | None = Field(None, description="Never offer these, even if allowed.")

    def changes(self) -> ServerChanges:
        return cast(ServerChanges, self.model_dump(exclude_unset=True, exclude={"name"}))


class NewServer(ServerChange):
    name: ServerName


class OwnClient(SnakeCaseInput):
    client_id: str | None = Field(
        None, description="Give this if the server does not support dynamic client registration."
    )
    client_secret: str | None = None


class Consent(SnakeCaseInput):
    state: str
    code: str | None = None
    iss: str | None = None
    error: str | None = None


@routes(f"GET {SERVERS}", Action.USE_AGENTS)
async def list_mcp_servers(call: PublicCall, query: Listing) -> Reply[McpServers]:
    """List MCP servers, by name."""
    servers = (await library_of(call.unit)).servers
    names, link = page_of(call, query, sorted(servers))
    views = [mcp_server_view(call.keys, servers[name]) for name in names]
    return Reply({"servers": views}, headers=link)


@routes(f"POST {SERVERS}", Action.USE_AGENTS, rate=SECRET_WRITE, status=201)
async def add_mcp_server(call: PublicCall, body: NewServer) -> Reply[McpServer]:
    """Add a server, and try to connect. `status` says whether that worked."""
    # The command checks this too. Checking first keeps a taken name from using up the rate limit.
    mcp_servers.require_room(await library_of(call.unit), body.name)
    await _count_secret_write(call)
    server = await mcp_servers.add_server(
        call.unit, call.keys, RequestConnector(call), body.name, body.changes()
    )
    return Reply(mcp_server_view(call.keys, server), 201)


@routes(f"GET {SERVER}", Action.USE_AGENTS)
async def get_mcp_server(call: PublicCall) -> Reply[McpServer]:
    """Read a server, with its tools."""
    return Reply(mcp_server_view(call.keys, await _named(call)))


@routes(f"PATCH {SERVER}", Action.USE_AGENTS)
async def change_mcp_server(call: PublicCall, body: ServerChange) -> Reply[McpServer]:
    """Change a server. A new `command` or `url` drops the credentials of the old one."""
    old = await _named(call)
    # Switching a server or a tool off must never wait for a rate limit.
    if body.model_fields_set & {"command", "args", "env", "url", "headers"}:
        await _count_secret_write(call)
    server = await mcp_servers.change_server(
        call.unit, call.keys, RequestConnector(call), old, body.changes()
    )
    return Reply(mcp_server_view(call.keys, server))


@routes(f"DELETE {SERVER}", Action.USE_AGENTS, status=204)
async def remove_mcp_server(call: PublicCall) -> Reply[None]:
    """Remove a server and its tokens."""
    await mcp_servers.remove_server(call.unit, RequestConnector(call), await _named(call))
    return no_content()


@routes(f"POST {SERVER}/connect", Action.USE_AGENTS)
async def connect_mcp_server(call: PublicCall) -> Reply[McpServer]:
    """Connect to a server again, and refresh its status and its list of tools."""
    server = await mcp_servers.check_server(call.unit, RequestConnector(call), await _named(call))
    return Reply(mcp_server_view(call.keys, server))


@routes(f"POST {SERVER}/oauth/start", Action.USE_AGENTS, rate=SECRET_WRITE)
async def start_mcp_oauth(call: PublicCall, body: OwnClient) -> Reply[McpConsent]:
    """Begin OAuth with a server. A person must open `authorization_url` within ten minutes."""
    server = await _named(call)
    await _count_secret_write(call)
    url = mcp_servers.oauth_url_of(call.keys, server)
    redirect_uri = f"{call.node.edge.callback_origin}{SERVERS}/{server.name}/oauth/callback"
    client = body.model_dump() if body.client_id else None
    authorization = await RequestConnector(call).authorization(server)
    page = await authorization.begin(url, redirect_uri, client)
    return Reply({"authorization_url": page, "redirect_uri": redirect_uri})


@routes(f"GET {SERVER}/oauth/callback", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def finish_mcp_oauth(call: PublicCall, query: Consent) -> Reply[McpStatus]:
    """Finish OAuth with a server.

    The authorization server sends the browser here. The request needs no token, because `state`
    proves that it belongs to the authorization that was begun.
    """
    if not (code := query.code):
        raise Invalid(f"The authorization was not given: {query.error or 'there is no code'}.")
    try:
        server = await _named(call)
    except NotFound:
        raise Invalid("This authorization is unknown, used or expired. Start it again.") from None
    connector = RequestConnector(call)
    authorization = await connector.authorization(server)
    await call.request.once("code", lambda: authorization.finish(query.state, code, query.iss))
    return Reply(mcp_status_view(await mcp_servers.check_server(call.unit, connector, server)))


async def _named(call: PublicCall) -> mcp_library.McpServer:
    return (await library_of(call.unit)).named(call.ids["name"])


async def _count_secret_write(call: PublicCall) -> None:
    account = call.caller.id if isinstance(call, Call) else "local"
    await call.request.count("MCP_SECRET_WRITE_ACCOUNT", account)
