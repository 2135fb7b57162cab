"""A coding session's run, which works in a directory with the session's own model."""

import asyncio
import os
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import partial

from pydantic import BaseModel

from commands.sessions.mcp_library import library_of
from commands.sessions.model.session import Behavior, Kind, Session
from commands.sessions.runs import permissions
from commands.sessions.runs.endings import Outcome
from infra.crypto.blanking import blanked
from infra.crypto.encryption import decrypt
from infra.errors import BadGateway, Invalid
from infra.git.status import change_summary
from infra.live.broadcast import REASONING
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Endpoint, Message, ModelFailure
from infra.models.headers import decrypt_headers
from infra.shells.directory import Directory
from infra.shells.files import Files
from infra.shells.location import shell_for
from infra.shells.search import Search
from workers.agent.context import Context, Excerpt, shortened
from workers.agent.model import Audience, Choice, Models
from workers.agent.strategy import RunServices, RunStrategy, Step
from workers.agent.tools.kinds import Effect, NoResult, ToolContext
from workers.agent.tools.toolbox import Toolbox, toolbox_for

_ORCHESTRATOR = (
    "You are an orchestrator of work in {}. You have no files and no shell. Make a plan, and send"
    " each action to a named worker with the thread tool. Dispatch independent actions together."
)
_ROLES: dict[Kind | None, str] = {
    Kind.CHILD: " You are a subagent, and your last message is your report.",
    Kind.WORKER: " You are a worker. Do the one action given. Your last message is its result.",
    Kind.ORCHESTRATOR: " Your last message is your report.",
}


class CodingRun(RunStrategy):
    def __init__(self, services: RunServices, session: Session) -> None:
        self._services, self._session, settings = services, session, services.settings
        self._shell = shell_for(session.place, settings)
        directory = Directory(self._shell, settings.data_dir)
        self._files, self._search = Files(directory), Search(directory)
        self._context = Context(services.log.recorder, session)
        self._toolbox = Toolbox({})

    async def choices(self) -> list[Choice]:
        model, sealed = self._session.model, self._session.sealed_key
        if not (model.get("model") and model.get("backend")):
            raise ModelFailure(
                "configuration",
                "This session has no model. Create one with model_config_id, or with model and"
                " backend, or in a project that has a default_model_config_id.",
            )
        variable, keys = model.get("api_key_env"), self._services.store.keys
        key = decrypt(keys.model_keys, sealed) if sealed else os.environ.get(variable or "")
        if variable and not key:
            raise ModelFailure("configuration", f"Set {variable} in the worker's environment.")
        endpoint = Endpoint(
            model["backend"],
            model["model"],
            model.get("base_url"),
            key,
            headers=tuple(decrypt_headers(keys.model_keys, self._session.sealed_headers).items()),
            reasoning_effort=model.get("reasoning_effort"),
            max_tokens=model.get("max_tokens"),
        )
        return [Choice(model["backend"], endpoint, model.get("context_window"))]

    async def instructions(self, room: int) -> str:
        cwd = self._shell.cwd
        text = f"You are a coding agent, working in {cwd}. Use your tools to act."
        if self._session.behavior is Behavior.ORCHESTRATOR:
            text = _ORCHESTRATOR.format(cwd)
        text += _ROLES.get(self._session.kind, "")
        try:
            with suppress(Invalid):
                rules = shortened((await self._files.read("AGENTS.md")).blanked, room // 8)
                text += f"\n\nThe directory's AGENTS.md:\n\n{rules}"
        except BadGateway as unreachable:
            raise ModelFailure("transient", unreachable.message) from None
        return text

    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]:
        await asyncio.to_thread(self._context.catch_up, session)
        return self._context.messages

    def to_summarize(self, room: int) -> Excerpt:
        return self._context.oldest_part(room)

    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox:
        self._toolbox = toolbox_for(session, await library_of(aggregates))
        return self._toolbox

    def explain(self, failure: ModelFailure) -> str:
        return self._toolbox.explain(failure)

    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        asked = tool.to_permit(session) if isinstance(tool, Effect) else None
        return not asked or await permissions.may_run(unit, session, asked)

    async def run(self, effect: Effect, step: Step) -> str:
        async def ask(path: str) -> bool:
            allowed: bool | None = await step(partial(permissions.may_read_credentials, path=path))
            if allowed is None:
                raise NoResult
            return allowed

        return await effect.run(
            ToolContext(
                self._session.id, self._shell, self._files, self._search, self._services.mcp, ask
            )
        )

    def audience(self) -> AbstractAsyncContextManager[Audience]:
        publish, id = self._services.live.publish, self._session.id
        return nullcontext(Audience(partial(publish, id), partial(publish, REASONING + id)))

    async def outcome(self, session: Session, text: str, models: Models) -> Outcome:
        if session.kind is not Kind.CHILD:
            return Outcome("completed", text)
        changes = await change_summary(self._shell, self._services.settings.data_dir)
        commands = self._context.commands_since(session.running.first_sequence_id)
        changes = changes and models.cleaned(blanked(changes))
        return Outcome("completed", text, None, changes, commands)
