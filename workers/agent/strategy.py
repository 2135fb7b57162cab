"""What differs between a coding session's run and a run in chat. `AgentLoop` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple

from pydantic import BaseModel

from commands.sessions.model.session import Session, ToolResult
from commands.sessions.runs.endings import Outcome
from infra.live.pubsub import PubSub
from infra.log.log import Log
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Message, ModelFailure
from infra.settings import Settings
from infra.store.store import Store
from workers.agent.context import Excerpt
from workers.agent.mcp import McpConnections
from workers.agent.model import Audience, Choice, Models
from workers.agent.read_models import ReadModels
from workers.agent.tools.kinds import Effect
from workers.agent.tools.toolbox import Toolbox

Step = Callable[[Callable[[UnitOfWork, Session], Awaitable[Any]]], Awaitable[Any]]
"""A function that commits a command, provided that this worker still holds the run."""


class RunServices(NamedTuple):
    """The services that all of a worker's runs share."""

    settings: Settings
    store: Store
    log: Log
    live: PubSub
    read_models: ReadModels
    mcp: McpConnections


class RunStrategy(ABC):
    actor: str | None = None

    @abstractmethod
    async def choices(self) -> list[Choice]:
        """Return the models to try, in order. Raise `ModelFailure` if there is none."""

    @abstractmethod
    async def instructions(self, room: int) -> str: ...

    @abstractmethod
    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]: ...

    def to_summarize(self, room: int) -> Excerpt | None:
        """Return the part to summarize, or None if `transcript` already cuts itself to fit."""
        return None

    @abstractmethod
    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox: ...

    @abstractmethod
    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        """Say whether the tool may run now. If not, give the call a result or suspend the run."""

    @abstractmethod
    async def run(self, effect: Effect, step: Step) -> ToolResult: ...

    @abstractmethod
    def audience(self) -> AbstractAsyncContextManager[Audience]:
        """Return the listeners for the text of one model call."""

    async def concluded(self, session: Session, outcome: Outcome, models: Models) -> Outcome:
        """Return the outcome that the run is about to end with, with anything to add to it."""
        return outcome

    def explain(self, failure: ModelFailure) -> str:
        return failure.message
