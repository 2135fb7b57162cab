"""The two kinds of tool."""

from typing import ClassVar, NamedTuple

from pydantic import BaseModel

from commands.sessions.session import Session
from infra.log.unit import Unit
from infra.workspace.files import Files
from workers.agent.mcp import McpConnections


class Bench(NamedTuple):
    """What an effect works with."""

    session_id: str
    files: Files
    mcp: McpConnections


class Effect(BaseModel):
    """Acts on the world. It is recorded before it runs, and never runs twice."""

    NAME: ClassVar[str]

    def to_permit(self, session: Session) -> str | None:
        """What a person must allow first, if anything."""
        return None

    async def run(self, bench: Bench) -> str:
        raise NotImplementedError


class Decision(BaseModel):
    """Acts on the session alone, in the same commit as its result."""

    NAME: ClassVar[str]

    async def decide(self, unit: Unit, session: Session) -> object:
        raise NotImplementedError
