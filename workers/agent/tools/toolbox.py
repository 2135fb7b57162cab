"""Which tools a session has, and reading a model's call of one."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from commands.sessions.delegation.workstreams import Dispatch
from commands.sessions.mcp_library import McpLibrary
from commands.sessions.model.session import Behavior, Session, ToolCall, ToolResult
from infra.errors import Invalid
from infra.models.calls import ModelFailure, Tool
from infra.text import storable
from workers.agent.mcp import Offered, offered_by
from workers.agent.tools import delegating, files, goals, threads
from workers.agent.tools.kinds import Effect, ToolContext

Tools = dict[str, type[BaseModel]]

OPENAI_MAX_TOOLS = 128


def by_name(*tools: Any) -> Tools:
    return {tool.NAME: tool for tool in tools}


FOR_WORK = by_name(files.Read, files.Write, files.Edit, files.Glob, files.Grep, files.ExecCommand)
_DIRECT = FOR_WORK | by_name(
    *(goals.CreateGoal, goals.GetGoal, goals.UpdateGoal),
    *(delegating.Subagent, delegating.SubagentStatus, delegating.SubagentCancel),
)
_BY_BEHAVIOR: dict[Behavior, Tools] = {
    Behavior.DIRECT: _DIRECT,
    Behavior.WITH_ORCHESTRATOR: _DIRECT
    | by_name(
        *(delegating.OrchestratorLaunch, delegating.OrchestratorSteer, delegating.OrchestratorRead),
        *(delegating.OrchestratorWait, delegating.OrchestratorCancel),
    ),
    Behavior.ORCHESTRATOR: {"thread": threads.Thread}
    | by_name(threads.Threads, threads.ThreadRead),
}


class McpCall(Effect):
    offered: Offered
    arguments: dict[str, Any]

    def to_permit(self, session: Session) -> str:
        """A call needs permission in a sandbox too, since the server runs outside it."""
        arguments = orjson.dumps(self.arguments, option=orjson.OPT_SORT_KEYS).decode()
        # With the id, a grant does not pass to a later server of the same name.
        return f"{arguments} on server {self.offered.server.id}"

    async def run(self, context: ToolContext) -> ToolResult:
        return ToolResult(await context.mcp.call(context.session_id, self.offered, self.arguments))


class Toolbox:
    def __init__(self, own: Tools, of_servers: Mapping[str, Offered] | None = None) -> None:
        self._own, self._of_servers = own, of_servers or {}

    def described(self) -> list[Tool]:
        theirs = [tool._replace(name=name) for name, (_, tool) in self._of_servers.items()]
        return [*(_described(name, tool) for name, tool in self._own.items()), *theirs]

    def explain(self, failure: ModelFailure) -> str:
        """Put the remedy before a provider's refusal of too many tools.

        The provider decides, since many servers that speak OpenAI's protocol take more.
        """
        count = len(self._own) + len(self._of_servers)
        of_tools = failure.kind == "rejected" and re.search("(?i)tool|function", failure.message)
        if count <= OPENAI_MAX_TOOLS or not of_tools:
            return failure.message
        by_server = Counter(offered.server.name for offered in self._of_servers.values())
        largest = ", ".join(f"{name}: {tools}" for name, tools in by_server.most_common(5))
        return (
            f"The model was offered {count} tools, and providers such as OpenAI take at most"
            f" {OPENAI_MAX_TOOLS}. Set allowed_tools or denied_tools on an MCP server ({largest}),"
            f" or disable one. {failure.message}"
        )

    def parse(self, call: ToolCall) -> BaseModel:
        if call.name not in self._own and call.name not in self._of_servers:
            raise Invalid(
                f"There is no such tool. There are: {', '.join([*self._own, *self._of_servers])}."
            )
        try:
            arguments = _storable(orjson.loads(call.arguments))
            if offered := self._of_servers.get(call.name):
                return McpCall(offered=offered, arguments=arguments)
            return self._own[call.name].model_validate(arguments)
        except orjson.JSONDecodeError as error:
            raise Invalid(f"The arguments are not valid JSON: {error}") from None
        except ValidationError as invalid:
            faults = (": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in invalid.errors())
            raise Invalid("; ".join(faults)) from None

    def dispatches(self, calls: tuple[ToolCall, ...]) -> dict[str, Dispatch]:
        """Return the well-formed `thread` calls. Any other is refused when its turn comes."""
        found = {}
        for call in calls:
            with suppress(Invalid):
                if isinstance(thread := self.parse(call), threads.Thread):
                    found[call.id] = Dispatch(thread.name, thread.action, thread.threads)
        return found


def toolbox_for(session: Session, library: McpLibrary) -> Toolbox:
    if session.behavior is Behavior.ORCHESTRATOR:
        return Toolbox(_BY_BEHAVIOR[session.behavior])
    return Toolbox(
        FOR_WORK if session.parent_id else _BY_BEHAVIOR[session.behavior], offered_by(library)
    )


@cache
def _described(name: str, tool: type[BaseModel]) -> Tool:
    return Tool(name, tool.__doc__ or "", tool.model_json_schema())


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _storable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return storable(value) if isinstance(value, str) else value
