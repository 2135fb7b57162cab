"""The two kinds of tool."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, NamedTuple

from pydantic import BaseModel

from commands.sessions.model.session import Session, ToolResult
from infra.log.unit import UnitOfWork
from infra.shells.files import Approve, Files
from infra.shells.search import Search
from infra.shells.shell import Shell
from workers.agent.mcp import McpConnections


class ToolContext(NamedTuple):
    """The session's shell, files and MCP connections, which an effect acts on."""

    session_id: str
    shell: Shell
    files: Files
    search: Search
    mcp: McpConnections
    may_read_credentials: Callable[[str], Awaitable[bool]]
    """Ask to show one file's credentials. This raises `NoResult` until a person has answered."""
    approve_change: Approve
    """This raises `NoResult` in the same way, if the approval mode asks about changes to files."""


class NoResult(Exception):
    """The effect has no result to record. Its call was refused, or its run waits or has ended."""


class Effect(BaseModel):
    """A tool that acts outside the log. It is recorded before it runs, and never runs twice.

    It may raise `Unavailable` only before it has acted, because it is then started again.
    """

    NAME: ClassVar[str]

    def to_permit(self, session: Session) -> str | None:
        """Return the text that a person must approve first, or None if there is no need."""
        return None

    async def run(self, context: ToolContext) -> ToolResult:
        raise NotImplementedError


class Decision(BaseModel):
    """A tool that only records events, in the same commit as its result."""

    NAME: ClassVar[str]

    async def decide(self, unit: UnitOfWork, session: Session) -> object:
        raise NotImplementedError
