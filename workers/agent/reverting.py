"""A revert's run: restore the files, and then take back the transcript.

Every step can be repeated. If the worker dies, another takes the run over and starts again from the
files as it finds them.
"""

import asyncio
from functools import partial
from typing import Any

from commands.sessions import reverting
from commands.sessions.model.session import Failure, Revert, Session
from commands.sessions.model.transcript_events import checkpoint_before, surviving
from commands.sessions.reverting import Restored
from commands.sessions.runs import revisions, runs
from commands.sessions.runs.endings import Outcome, end_run
from infra.errors import NotFound, Refusal
from infra.git.checkpoints import make_durable, take_checkpoint
from infra.git.repository import NoRepository, Repository
from infra.git.restoring import Checkpoint, read_checkpoint, require_same_branch, restore
from infra.log.model import Event
from infra.log.unit import UnitOfWork
from infra.runtime.diagnostics import logger
from infra.runtime.outages import when_available
from infra.text import storable
from projections.sessions.history import events_of
from workers.agent.checkpointing import checkpoint_in, difference_in, repository_of
from workers.agent.recording import StepRecorder
from workers.agent.strategy import RunServices


class RevertRun:
    def __init__(self, services: RunServices, session: Session) -> None:
        self._settings, self._log = services.settings, services.log
        self._recorder = StepRecorder(services.log, session, actor=None)

    @property
    def _revert(self) -> Revert:
        revert = self._recorder.held_run().revert
        assert revert
        return revert

    async def execute(self) -> None:
        try:
            try:
                restored = await self._restore_files()
                complete = partial(
                    reverting.complete_revert, history=self._history, restored=restored
                )
                await self._recorder.step(complete)
            except runs.Superseded:
                raise
            except Exception as error:
                await self._fail(error)
        except runs.Superseded:
            return

    async def _history(self, session: Session) -> list[Event[Any]]:
        return surviving(await asyncio.to_thread(events_of, self._log.recorder, session))

    async def _restore_files(self) -> Restored:
        session, start = self._recorder.session, self._revert.from_sequence_id
        events = await when_available(partial(self._history, session))
        commit, error = checkpoint_before(e for e in events if e.originator_version >= start)
        try:
            repository = await repository_of(self._settings, session)
        except NoRepository as outside:
            if self._revert.saved_sha:
                raise
            return Restored(storable(outside.message))
        if commit is None:
            return Restored(f"No checkpoint was taken before that prompt. {error or ''}".strip())
        if not self._revert.saved_sha:
            try:
                target = await read_checkpoint(repository, commit)
            except NotFound:
                return Restored("Git no longer has the checkpoint from before that prompt.")
            await self._save_files(repository, target)
        return Restored(None, tuple(await self._restore(repository, commit)))

    async def _save_files(self, repository: Repository, target: Checkpoint) -> None:
        checkpoint = await checkpoint_in(repository, self._recorder.session)
        saved = checkpoint.commit_sha or ""
        require_same_branch(await read_checkpoint(repository, saved), target)
        difference = await difference_in(repository, target.commit, saved)
        await make_durable(repository)

        async def record(unit: UnitOfWork, session: Session) -> None:
            revisions.close_overdue(unit, session, checkpoint)
            revisions.record_before_revert(unit, session, saved, difference)

        await self._recorder.step(record)

    async def _restore(self, repository: Repository, target: str) -> list[str]:
        """Restore from a new checkpoint, since the files may have changed since they were saved."""
        current = await take_checkpoint(repository, self._recorder.session.id)
        commits = (current, target, self._revert.saved_sha or "")
        checkpoints = await asyncio.gather(*(read_checkpoint(repository, one) for one in commits))
        left_alone = await restore(repository, *checkpoints)
        await make_durable(repository)
        return left_alone

    async def _fail(self, error: Exception) -> None:
        if isinstance(error, Refusal):
            cause = storable(error.message)
        else:
            logger.error("a revert failed", session=self._recorder.session.id, exc_info=error)
            cause = "See the worker's log."
        message = f"{await self._undo()} {cause}"
        outcome = Outcome.failed(Failure.INTERNAL, message)
        await self._recorder.step(lambda unit, session: end_run(unit, session, outcome))

    async def _undo(self) -> str:
        """Put back any files that were changed, and say what state that leaves."""
        if saved := self._revert.saved_sha:
            try:
                await self._restore(
                    await repository_of(self._settings, self._recorder.session), saved
                )
            except Refusal:
                return (
                    "The revert failed with only some files restored. Send it again. The commit"
                    f" {saved} has the files as they were."
                )
        return "The revert failed, and nothing was changed."
