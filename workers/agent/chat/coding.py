"""The run of a coding session that an agent has started from chat, in a clone of its project."""

import asyncio
from functools import cached_property

from pydantic import BaseModel

from commands.agents.coding import REPLY, project_of
from commands.agents.replies import is_reply_wanted
from commands.chat.uploads import MAX_BYTES, Upload, store_file
from commands.sessions.model.session import Session
from commands.sessions.runs import runs
from commands.sessions.runs.endings import Outcome
from infra.crypto.blanking import blanked
from infra.errors import Refusal, Unavailable
from infra.git import clones
from infra.git.repository import Repository, open_repository
from infra.ids import new_id
from infra.log.unit import Aggregates, UnitOfWork
from infra.models.calls import Message, ModelFailure
from infra.runtime.diagnostics import logger
from infra.shells.local import LocalShell
from infra.text import cut, preview
from workers.agent.chat import reading
from workers.agent.chat.attachments import AttachmentReader
from workers.agent.chat.choices import choices_of
from workers.agent.checkpointing import repository_of
from workers.agent.coding_run import CodingRun
from workers.agent.model import Choice, Models
from workers.agent.strategy import Step
from workers.agent.tools.toolbox import FOR_WORK, Toolbox

MAX_MESSAGES = 500
MAX_REPORT_CHARACTERS = 20_000

_FROM_CHAT = (
    "You are in a sandbox with no network, on a branch of your own. What you change is committed"
    " when you finish. Your report is posted in a team's chat, with the diff attached. People there"
    " may steer you, and their replies and files come as JSON lines. Submodules are empty, and"
    " nothing that you write in them is kept. Remove any stray file that your commands have left."
)


class CodingFromChat(CodingRun):
    _is_ready = False

    @cached_property
    def _attachments(self) -> AttachmentReader:
        return AttachmentReader(self._services.log.aggregates, self._services.store.blobs)

    @property
    def _branch(self) -> str:
        return f"threadlog/{self._session.id[-12:]}"

    async def choices(self) -> list[Choice]:
        """Use the project's model if it has one, and otherwise the agent's own."""
        if self._session.model:
            return await super().choices()
        return await choices_of(self._services, await self._parent(self._services.log.aggregates))

    async def instructions(self, room: int) -> str:
        await self._prepare_clone()
        return f"{await super().instructions(room)}\n\n{_FROM_CHAT}"

    async def transcript(self, session: Session, room: int, step: Step) -> list[Message]:
        aggregates = self._services.log.aggregates
        if not await self._is_wanted(aggregates):
            await step(self._cancel)
            raise runs.Superseded
        await reading.require_nothing_erased(aggregates, run := await self._parent(aggregates))
        if session.message_count > MAX_MESSAGES:
            raise ModelFailure("rejected", f"I had not finished after {MAX_MESSAGES // 2} steps.")
        messages = await super().transcript(session, room, step)
        if (question := run.in_chat.trigger_message_id) and "pictures" not in messages[0]:
            await self._attachments.add_files(messages[0], run, question, room // 8)
        for message in messages:
            if message["role"] == "user" and message["content"].startswith(REPLY):
                await self._fill_in(message, run, room, step)
        return messages

    async def toolbox(self, aggregates: Aggregates, session: Session) -> Toolbox:
        """It has no MCP server of the library, since those run outside the sandbox."""
        return Toolbox(FOR_WORK)

    async def permits(self, unit: UnitOfWork, session: Session, tool: BaseModel) -> bool:
        return not runs.refuse_to_repeat(unit, session) and await super().permits(
            unit, session, tool
        )

    def explain(self, failure: ModelFailure) -> str:
        return failure.summary

    async def concluded(self, session: Session, outcome: Outcome, models: Models) -> Outcome:
        """Add the diff and the branch, even after a failure, since the work may be of use."""
        if not (self._is_ready or session.message_count > 1):
            return outcome
        try:
            summary, file = await self._deliver()
        except Unavailable:
            raise
        except Refusal as refusal:
            self._log_fault(refusal)
            summary, file = "Git failed, so the changes are lost. See the worker's log.", None
        report = cut(blanked(outcome.text), MAX_REPORT_CHARACTERS)
        return outcome._replace(text=f"{report}\n\n{summary}", file=file)

    async def _prepare_clone(self) -> None:
        try:
            await clones.clone(await self._source(), self._session.place.scratch or "")
            await clones.check_out(await self._copy(), self._branch)
        except Refusal as refusal:
            self._log_fault(refusal)
            summary = "I could not get a copy of the project. See the worker's log."
            raise ModelFailure("configuration", summary) from None
        self._is_ready = True

    async def _deliver(self) -> tuple[str, Upload | None]:
        copy, subject = await self._copy(), self._session.running.prompt_preview
        work = await clones.commit_work(copy, preview(subject) or "Changes from chat")
        dropped = " What was written inside submodules was not kept." * work.wrote_in_submodule
        if not work.changes:
            return f"No file was changed.{dropped}", None
        added = sum(change.additions or 0 for change in work.changes)
        removed = sum(change.deletions or 0 for change in work.changes)
        summary = f"Files changed: {len(work.changes):,} (+{added:,} -{removed:,}).{dropped}"
        try:
            await clones.bring_back(copy, await self._source(), work, self._branch)
            summary += f" They are on the branch `{self._branch}`."
        except Refusal as refusal:
            self._log_fault(refusal)
            summary += " The project did not take the branch. See the worker's log."
        diff = await clones.diff_of(copy, work)
        if len(diff) > MAX_BYTES:
            return f"{summary} The diff is too large to attach.", None
        file = await asyncio.to_thread(self._stored, diff)
        if not file.filename.endswith(".diff"):
            summary += " The diff is only for reading, since a credential is blanked in it."
        return summary, file

    def _stored(self, diff: bytes) -> Upload:
        # Latin-1 keeps every byte as it is, whatever the encoding of each file.
        id, content = new_id(), blanked(diff.decode("latin-1")).encode("latin-1")
        name, mime = f"{self._branch.replace('/', '-')}.diff", "text/x-diff"
        if content != diff:
            # Applying it would write the blanks, and git refuses a diff that is quoted like this.
            name, mime = f"{name}.txt", "text/plain"
            content = b"".join(b"> " + line for line in content.splitlines(keepends=True))
        return Upload(id, name, mime, *store_file(self._services.store.blobs, id, content))

    async def _fill_in(self, steer: Message, run: Session, room: int, step: Step) -> None:
        """Put a reply's text in the place of its id, in this worker's copy of the transcript."""
        found = {"messages": [id := steer["content"].removeprefix(REPLY)]}

        async def note(unit: UnitOfWork, _: Session) -> None:
            await reading.note_reading(found, unit, await self._parent(unit))

        await step(note)
        text = await reading.as_text(self._services.log.aggregates, found, room // 8)
        steer["content"] = text or "A reply was posted and then deleted."
        if text:
            await self._attachments.add_files(steer, run, id, room // 8)

    async def _is_wanted(self, aggregates: Aggregates) -> bool:
        run = await self._parent(aggregates)
        project = await project_of(aggregates, run.organization, run.in_chat.agent_id)
        is_linked = project and run.in_chat.coding and project.id == run.in_chat.coding.project_id
        return bool(is_linked) and await is_reply_wanted(aggregates, run)

    async def _cancel(self, unit: UnitOfWork, _: Session) -> None:
        await runs.cancel(unit, await self._parent(unit))

    async def _parent(self, aggregates: Aggregates) -> Session:
        run = await aggregates.find(Session, self._session.root_id)
        assert run
        return run

    async def _source(self) -> Repository:
        shell = LocalShell(self._session.place.cwd)
        return await open_repository(shell, self._services.settings.data_dir)

    async def _copy(self) -> Repository:
        return await repository_of(self._services.settings, self._session)

    def _log_fault(self, refusal: Refusal) -> None:
        """Git's words may name the host's paths, so they are kept out of the channel."""
        logger.warning(
            "git failed for a coding session", session=self._session.id, cause=refusal.message
        )
