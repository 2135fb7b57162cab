"""The job that releases or deletes the remaining sessions of a deleted project."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from commands.sessions.workdir_deletion import WorkdirDeletion, continue_deletion
from commands.sessions.workdirs import Workdir
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from projections.sessions.workdir_sessions import session_ids_of


async def finish_deletion(log: Log, workdir_id: str) -> None:
    await log.barrier()
    deletion = await log.aggregates.find(WorkdirDeletion, workdir_id)
    workdir = await log.aggregates.find(Workdir, workdir_id)
    if workdir is None or deletion is None or deletion.done:
        return
    # No session can join a deleted project, so one read finds all that are left.
    ids: Sequence[str] = await asyncio.to_thread(session_ids_of, log.recorder, workdir)
    while True:
        began = time.monotonic()
        step = partial(continue_deletion, workdir_id=workdir_id, session_ids=ids)
        ids, _ = await log.execute(step, EventMetadata(new_id()))
        if not ids:
            return
        # A pause as long as the step leaves at least half of the time to everyone else.
        await asyncio.sleep(time.monotonic() - began)
