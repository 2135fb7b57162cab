"""What an agent in chat has been given beyond its own tools: MCP servers, and a project."""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from infra.log.model import Aggregate, Event, private
from infra.log.unit import Aggregates
from infra.models.calls import Tool


class SecretHeader(NamedTuple):
    """A header that is sent as the prefix, followed by the secret's value at that time."""

    header: str
    prefix: str
    secret_id: str


class AgentServer(NamedTuple):
    id: str
    name: str
    url: str
    may_be_private: bool
    """True if a super admin set the address, which may then be on a private network."""
    credentials: tuple[SecretHeader, ...]
    tools: tuple[Tool, ...]
    """The allowed tools, as the server described them when it was last saved."""
    timeout_seconds: float
    saved_by: str
    """The admin whose grants let the secrets be used."""
    created_at: str


class AgentTools(Aggregate, kind="agent_tools"):
    """Its id is the agent's."""

    servers: Mapping[str, AgentServer] = {}
    project_id: str | None = None


class ServerSaved(Event[AgentTools], name="agent_tools.server_saved"):
    server_id: str
    name: str
    url: str | None = private(secret=True, personal=False)  # Some servers have a key in the path.
    may_be_private: bool
    credentials: list[list[str]]
    """Each has the fields of a `SecretHeader`."""
    allowed_tools: list[str]
    tools: str | None = private(personal=False)
    """This is a JSON list, with a `[name, description, schema]` for each allowed tool."""
    timeout_seconds: float

    def apply(self, given: AgentTools) -> None:
        old = given.servers.get(self.server_id)
        server = AgentServer(
            *(self.server_id, self.name, self.url or "", self.may_be_private),
            credentials=tuple(SecretHeader(*one) for one in self.credentials),
            tools=tuple(Tool(*tool) for tool in orjson.loads(self.tools or "[]")),
            timeout_seconds=self.timeout_seconds,
            saved_by=self.actor or "",
            created_at=old.created_at if old else self.at,
        )
        given.servers = {**given.servers, server.id: server}


class ServerRemoved(Event[AgentTools], name="agent_tools.server_removed"):
    server_id: str

    def apply(self, given: AgentTools) -> None:
        given.servers = {id: one for id, one in given.servers.items() if id != self.server_id}


class ProjectLinked(Event[AgentTools], name="agent_tools.project_linked"):
    project_id: str | None
    """None removes the link."""

    def apply(self, given: AgentTools) -> None:
        given.project_id = self.project_id


async def tools_of(aggregates: Aggregates, organization: str, agent_id: str) -> AgentTools:
    return await aggregates.find(AgentTools, agent_id) or AgentTools(agent_id, organization)
