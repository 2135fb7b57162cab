"""How an MCP server is shown. The values of its variables and headers are left out."""

from typing import Literal

from typing_extensions import TypedDict

from commands.sessions import mcp_library
from infra.secrets.keys import KeyRing


class McpTool(TypedDict):
    name: str
    description: str
    offered: bool


class McpStatus(TypedDict):
    name: str
    status: str


class McpServer(McpStatus):
    transport: Literal["stdio", "streamable_http"]
    command: str | None
    args: list[str]
    url: str | None
    env_names: list[str]
    header_names: list[str]
    enabled: bool
    timeout_seconds: float
    error: str | None
    allowed_tools: list[str] | None
    denied_tools: list[str]
    tools: list[McpTool]


class McpServers(TypedDict):
    servers: list[McpServer]


class McpConsent(TypedDict):
    authorization_url: str
    redirect_uri: str


def mcp_status_view(server: mcp_library.McpServer) -> McpStatus:
    return {"name": server.name, "status": server.status}


def mcp_server_view(keys: KeyRing, server: mcp_library.McpServer) -> McpServer:
    address, offered = server.address(keys), {tool.name for tool in server.offered_tools}
    return {
        **mcp_status_view(server),
        "transport": "streamable_http" if address.url else "stdio",
        "command": address.command,
        "args": address.args,
        "url": address.url,
        "env_names": sorted(address.env),
        "header_names": sorted(address.headers),
        "enabled": server.enabled,
        "timeout_seconds": server.timeout_seconds,
        "error": server.error,
        "allowed_tools": None if server.allowed_tools is None else list(server.allowed_tools),
        "denied_tools": list(server.denied_tools),
        "tools": [
            {"name": tool.name, "description": tool.description, "offered": tool.name in offered}
            for tool in server.tools
        ],
    }
