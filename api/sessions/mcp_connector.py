"""Reaching an MCP server, and its tokens in the vault, on behalf of a request."""

import asyncio
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from api.http.call import PublicCall
from commands.sessions.mcp_library import McpServer
from infra.mcp.types import Address, McpFailed, vault_ids
from infra.models.calls import Tool
from infra.runtime.imports import imported

if TYPE_CHECKING:
    from infra.mcp.oauth import Authorization

CONNECT_SECONDS = 30


@dataclass(frozen=True)
class RequestConnector:
    """The `Connector` that the routes give to the commands of `mcp_servers`."""

    call: PublicCall

    async def list_tools(self, server: McpServer) -> list[Tool] | McpFailed:
        """Connect only once to each address, even if the handler runs again."""
        address = server.address(self.call.keys)

        async def connect() -> list[Tool] | McpFailed:
            seconds = min(server.timeout_seconds, CONNECT_SECONDS)
            try:
                return await tools_at(address, await self.authorization(server), seconds)
            except McpFailed as failed:
                return failed

        return await self.call.request.once(f"check {asdict(address)}", connect)

    async def forget_tokens(self, server: McpServer) -> None:
        for id in vault_ids(server.id):
            await asyncio.to_thread(self.call.node.store.vault.delete, id)

    async def authorization(self, server: McpServer) -> "Authorization":
        oauth = await imported("infra.mcp.oauth")
        authorization: Authorization = oauth.Authorization(self.call.node.store.vault, server.id)
        return authorization


async def tools_at(
    address: Address, authorization: "Authorization | None" = None, seconds: float = CONNECT_SECONDS
) -> list[Tool]:
    connection = (await imported("infra.mcp.client")).Connection(address, authorization)
    try:
        tools: list[Tool] = await connection.tools(seconds)
        return tools
    finally:
        connection.close()
