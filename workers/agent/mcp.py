"""The tools of connected MCP servers, and this worker's connections to those servers."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from commands.agents.agent_tools import AgentServer
from commands.sessions.mcp_library import McpLibrary, McpServer
from infra.crypto.blanking import blanked
from infra.errors import Invalid
from infra.mcp.types import Address, McpFailed, qualified_name
from infra.models.calls import Tool
from infra.runtime.diagnostics import logger
from infra.runtime.imports import imported
from infra.runtime.outages import when_available
from infra.store.store import Store

IDLE_SECONDS = 300


class Offered(NamedTuple):
    server: McpServer | AgentServer
    tool: Tool


def offered_by(library: McpLibrary) -> dict[str, Offered]:
    servers = library.servers.values()
    return by_qualified_name(Offered(one, tool) for one in servers for tool in one.offered_tools)


def by_qualified_name(offered: Iterable[Offered]) -> dict[str, Offered]:
    """Return the tools by the names that the model is given, sorted by those names.

    A server may list its tools in any order, and a change of order defeats prompt caching.
    """
    found = {qualified_name(one.server.name, one.tool.name): one for one in offered}
    return {name: found[name] for name in sorted(found)}


class _WaitingAuthorization:
    """Waits while the vault is away. The SDK would report that as a failure of the server."""

    def __init__(self, authorization: Any) -> None:
        self._authorization = authorization

    async def token(self) -> str | None:
        token: str | None = await when_available(self._authorization.token)
        return token

    async def renewed(self, spent: str) -> str | None:
        token: str | None = await when_available(partial(self._authorization.renewed, spent))
        return token


class McpConnections:
    """A connection for each session and server, since servers keep state. Idle ones are closed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[tuple[str, str], tuple[Any, asyncio.TimerHandle]] = {}

    async def call(self, session_id: str, offered: Offered, arguments: dict[str, Any]) -> str:
        """Call a tool of a server in the library."""
        server, client = offered.server, await imported("infra.mcp.client")
        assert isinstance(server, McpServer)
        address = server.address(self._store.keys)
        authorization = _WaitingAuthorization(client.Authorization(self._store.vault, server.id))
        if address.url:
            await authorization.token()  # A wait here does not use up the call's timeout.
        return await self.call_at(address, session_id, offered, arguments, authorization)

    async def call_at(
        self,
        address: Address,
        session_id: str,
        offered: Offered,
        arguments: dict[str, Any],
        authorization: _WaitingAuthorization | None = None,
    ) -> str:
        (server, tool), client = offered, await imported("infra.mcp.client")
        key = (session_id, server.name)
        connection = self._take(key)
        if not (connection and connection.is_open and connection.address == address):
            if connection:
                connection.close()
            connection = client.Connection(address, authorization)
        try:
            text, is_error = await connection.call(tool.name, arguments, server.timeout_seconds)
        except McpFailed as failed:
            logger.warning("an MCP server failed", server=server.name, session=session_id)
            text, is_error = failed.message, True
        except asyncio.CancelledError:
            connection.close()
            raise
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, lambda: self._take(key).close())
        self._open[key] = connection, timer
        result = await asyncio.to_thread(blanked, text)
        if is_error:
            raise Invalid(result)
        return result

    def drop(self, session_or_server: str) -> None:
        for key in [key for key in self._open if session_or_server in key]:
            self._take(key).close()

    async def aclose(self) -> None:
        closing = [self._take(key).close() for key in list(self._open)]
        await asyncio.gather(*closing, return_exceptions=True)

    def _take(self, key: tuple[str, str]) -> Any:
        connection, timer = self._open.pop(key, (None, None))
        if timer:
            timer.cancel()
        return connection
