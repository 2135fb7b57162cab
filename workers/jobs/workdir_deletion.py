"""The job that releases or deletes the remaining sessions of a deleted project."""

import asyncio
import time
from contextlib import closing
from functools import partial

from commands.sessions.workdir_deletion import WorkdirDeletion, continue_deletion
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.store.store import Store
from projections.sessions.sessions import oldest_in_project, sessions
from workers.agent.read_models import ReadModels


async def finish_deletion(store: Store, log: Log, workdir_id: str) -> None:
    await log.barrier()
    deletion = await log.aggregates.find(WorkdirDeletion, workdir_id)
    if deletion is None or deletion.done:
        return
    # No session can join a deleted project, so one read finds all that are left.
    with closing(ReadModels(store, log)) as read_models:
        ids = await read_models.read(sessions, oldest_in_project(workdir_id))
    while True:
        began = time.monotonic()
        step = partial(continue_deletion, workdir_id=workdir_id, session_ids=ids)
        ids, _ = await log.execute(step, EventMetadata(new_id()))
        if not ids:
            return
        # A pause as long as the step leaves at least half of the time to everyone else.
        await asyncio.sleep(time.monotonic() - began)
