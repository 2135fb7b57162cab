"""The job that removes a deleted session's sandbox folder and checkpoints."""

import asyncio
from functools import partial

from commands.sessions.cleanup import SessionCleanup, complete_cleanup
from commands.sessions.model.session import Session
from infra.errors import Refusal
from infra.git.checkpoints import forget_checkpoints
from infra.git.repository import open_repository
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.runtime.diagnostics import logger
from infra.settings import Settings
from infra.shells.location import shell_for
from infra.shells.sandbox import remove_scratch


async def clean_up(settings: Settings, log: Log, session_id: str) -> None:
    await log.barrier()
    cleanup = await log.aggregates.find(SessionCleanup, session_id)
    if cleanup is None or cleanup.done:
        return
    if session := await log.aggregates.find(Session, session_id):
        await remove_leftovers(settings, session)
    metadata = EventMetadata(new_id(), cause=cleanup.position)
    await log.execute(partial(complete_cleanup, session_id=session_id), metadata)


async def remove_leftovers(settings: Settings, session: Session) -> None:
    """An erasure calls this too, before it takes the session's paths out of the log."""
    if session.place.scratch:
        await asyncio.to_thread(remove_scratch, session.place.scratch)
    elif session.has_checkpoints and session.place.cwd:
        try:
            repository = await open_repository(
                shell_for(session.place, settings), settings.data_dir
            )
            await forget_checkpoints(repository, session.id)
        except Refusal as refusal:
            # The repository or its host may be gone for good, so this is not tried again.
            logger.warning("checkpoints were not removed", session=session.id, code=refusal.code)
