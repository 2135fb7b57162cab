"""The MCP servers whose tools sessions may call. Their credentials are stored encrypted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson

from infra.errors import Conflict, NotFound
from infra.ids import new_id
from infra.keys import KeyRing
from infra.log.model import Aggregate, Event, private
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates, Unit
from infra.mcp.terms import Address
from infra.models.calls import Tool
from infra.sealing import seal, unseal

LIBRARY_ID = "00000000-0000-8000-8000-000000000005"
MAX_SERVERS = 100


@dataclass(frozen=True, slots=True)
class McpServer:
    name: str
    id: str
    """New whenever its command or URL changes, so that no token or grant carries over."""
    sealed_address: str
    enabled: bool
    timeout_seconds: float
    status: str = "failed"
    error: str | None = "It has not been connected."
    tools: tuple[Tool, ...] = ()

    def address(self, keys: KeyRing) -> Address:
        return Address(**orjson.loads(unseal(keys.mcp_servers, self.sealed_address)))


class McpLibrary(Aggregate, kind="mcp_library"):
    servers: Mapping[str, McpServer] = {}

    def named(self, name: str) -> McpServer:
        if server := self.servers.get(name.strip().lower()):
            return server
        raise NotFound("There is no such MCP server.")


class McpServerSaved(Event[McpLibrary], name="mcp_server.saved"):
    WAKES_WORKERS = True

    name: str
    server_id: str
    sealed_address: str | None = private(secret=True, personal=False)
    enabled: bool
    timeout_seconds: float

    def apply(self, library: McpLibrary) -> None:
        given = (self.sealed_address or "", self.enabled, self.timeout_seconds)
        server, old = McpServer(self.name, self.server_id, *given), library.servers.get(self.name)
        if old and old.sealed_address == server.sealed_address:
            server = replace(server, status=old.status, error=old.error, tools=old.tools)
        library.servers = {**library.servers, self.name: server}


class McpServerChecked(Event[McpLibrary], name="mcp_server.checked"):
    name: str
    status: str
    error: str | None = private(secret=True, personal=False)  # It may repeat a credential.
    tools: str | None = private(personal=False)
    """JSON: a `[name, description, schema]` for each."""

    def apply(self, library: McpLibrary) -> None:
        tools = tuple(Tool(*tool) for tool in orjson.loads(self.tools or "[]"))
        server = replace(
            library.servers[self.name], status=self.status, error=self.error, tools=tools
        )
        library.servers = {**library.servers, self.name: server}


class McpServerRemoved(Event[McpLibrary], name="mcp_server.removed"):
    WAKES_WORKERS = True

    name: str

    def apply(self, library: McpLibrary) -> None:
        library.servers = {name: s for name, s in library.servers.items() if name != self.name}


async def library_of(aggregates: Aggregates) -> McpLibrary:
    return await aggregates.find(McpLibrary, LIBRARY_ID) or McpLibrary(LIBRARY_ID, INSTANCE)


def require_room(library: McpLibrary, name: str) -> None:
    if name in library.servers:
        raise Conflict("Another MCP server has this name.", code="NAME_TAKEN")
    if len(library.servers) >= MAX_SERVERS:
        raise Conflict(f"There are at most {MAX_SERVERS} MCP servers.")


def save_server(
    unit: Unit, keys: KeyRing, library: McpLibrary, name: str, address: Address, **options: Any
) -> McpServer:
    old = library.servers.get(name)
    id, sealed = new_id(), seal(keys.mcp_servers, orjson.dumps(address).decode())
    if old:
        was = old.address(keys)
        id = (
            old.id
            if (was.command, was.args, was.url) == (address.command, address.args, address.url)
            else id
        )
        sealed = old.sealed_address if was == address else sealed
    saved = McpServerSaved(
        name=name,
        server_id=id,
        sealed_address=sealed,
        **options,
    )
    return unit.record(library, saved).servers[name]
