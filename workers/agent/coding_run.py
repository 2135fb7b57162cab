"""A coding session's run, which works in a directory with the session's own model."""

import asyncio
import os
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from pydantic import BaseModel

from commands.sessions.mcp_library import library_of
from commands.sessions.model.session import COMPACTION, Kind, Session, ToolResult
from commands.sessions.runs import permissions, revisions, runs
from commands.sessions.runs.endings import Outcome
from commands.sessions.session_models import model_of
from infra.crypto.blanking import blanked
from infra.crypto.encryption import decrypt
from infra.git.status import change_summary
from infra.live.broadcast import REASONING
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Endpoint, Message, ModelFailure
from infra.net.headers import decrypt_headers
from infra.shells.directory import Directory
from infra.shells.files import FileChange, Files
from infra.shells.location import shell_for
from infra.shells.search import Search
from infra.shells.skills import mentioned
from workers.agent.checkpointing import try_checkpoint
from workers.agent.context import Context, Entry, Excerpt
from workers.agent.instructions import ProjectTexts, read_project, skill_text, system_prompt
from workers.agent.model import Audience, Choice, Models
from workers.agent.strategy import RunServices, RunStrategy, Step
from workers.agent.tools.kinds import Effect, NoResult, ToolContext
from workers.agent.tools.toolbox import Toolbox, toolbox_for


class CodingRun(RunStrategy):
    def __init__(self, services: RunServices, session: Session) -> None:
        self._services, self._session, settings = services, session, services.settings
        self._shell = shell_for(session.place, settings)
        self._directory = Directory(self._shell, settings.data_dir)
        self._files, self._search = Files(self._directory), Search(self._directory)
        self._project = ProjectTexts([], [])
        self._context = Context(services.log.recorder, session)
        self._toolbox = Toolbox({})
        self._prepared_upto = session.running.first_sequence_id - 1

    async def choices(self) -> list[Choice]:
        model, _, sealed, headers = await model_of(self._services.log.aggregates, self._session)
        if not (model.get("model") and model.get("backend")):
            raise ModelFailure(
                "configuration",
                "This session has no model. PATCH its /config with model_config_id, or with model"
                " and backend.",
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
            headers=tuple(decrypt_headers(keys.model_keys, headers).items()),
            reasoning_effort=model.get("reasoning_effort"),
            max_tokens=model.get("max_tokens"),
        )
        return [Choice(model["backend"], endpoint, model.get("context_window"))]

    async def instructions(self, room: int) -> str:
        self._project = await read_project(self._directory)
        return system_prompt(self._session, self._shell.cwd, self._project, room)

    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]:
        await asyncio.to_thread(self._context.catch_up, session)
        prompts = self._context.unanswered_prompts(since=self._prepared_upto + 1)
        if prompts and (prepared := await self._prepare(session, prompts, room, step)):
            await asyncio.to_thread(self._context.catch_up, prepared)
        return self._context.messages

    async def _prepare(
        self, session: Session, prompts: list[Entry], room: int, step: Step
    ) -> Session | None:
        """Before the model sees new prompts, keep the files and load the skills that they name.

        Return the session's new state, if anything was recorded.
        """
        settings, is_root = self._services.settings, session.parent_id is None
        checkpoint = await try_checkpoint(settings, session) if is_root else None
        skills: dict[str, tuple[int, str]] = {}
        for _, index, prompt in prompts:
            for skill in mentioned(prompt["content"], self._project.skills):
                text = skill_text(skill, room)
                if not any(text in message["content"] for message in self._context.messages):
                    skills.setdefault(skill.name, (index, text))

        async def record(unit: UnitOfWork, session: Session) -> Session:
            if checkpoint:
                revisions.record_before_prompt(unit, session, checkpoint)
            for name, (index, text) in skills.items():
                runs.load_skill(unit, session, index, name, text)
            return unit.latest(session)

        prepared: Session | None = await step(record) if checkpoint or skills else None
        self._prepared_upto = prompts[-1].sequence_id
        return prepared

    def to_summarize(self, room: int) -> Excerpt:
        by_hand = self._session.running.origin == COMPACTION
        return self._context.whole(room) if by_hand else self._context.oldest_part(room)

    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox:
        self._toolbox = toolbox_for(session, await library_of(aggregates))
        return self._toolbox

    def explain(self, failure: ModelFailure) -> str:
        return self._toolbox.explain(failure)

    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        asked = tool.to_permit(session) if isinstance(tool, Effect) else None
        return not asked or await permissions.may_run(unit, session, asked)

    async def run(self, effect: Effect, step: Step) -> ToolResult:
        async def ask(path: str) -> bool:
            allowed: bool | None = await step(partial(permissions.may_read_credentials, path=path))
            if allowed is None:
                raise NoResult
            return allowed

        async def approve(change: FileChange) -> None:
            if not await step(partial(permissions.may_change_file, change=change)):
                raise NoResult

        tools = (self._shell, self._files, self._search, self._services.mcp)
        return await effect.run(ToolContext(self._session.id, *tools, ask, approve))

    def audience(self) -> AbstractAsyncContextManager[Audience]:
        publish, id = self._services.live.publish, self._session.id
        return nullcontext(Audience(partial(publish, id), partial(publish, REASONING + id)))

    async def concluded(self, session: Session, outcome: Outcome, models: Models) -> Outcome:
        if session.open_revision and session.open_revision.run_id == session.running.id:
            checkpoint = await try_checkpoint(self._services.settings, session)
            return outcome._replace(checkpoint=checkpoint)
        if session.kind is not Kind.CHILD or outcome.failure:
            return outcome
        changes = await change_summary(self._shell, self._services.settings.data_dir)
        return outcome._replace(
            change_summary=changes and models.cleaned(blanked(changes)),
            verification_summary=self._context.commands_since(session.running.first_sequence_id),
        )
