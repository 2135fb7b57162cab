"""Offers each pending job to the queue, again and again until the log says that it is done."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing

from infra.jobs.leases import Leases
from infra.jobs.long_job import LongJob
from infra.jobs.queue import Job, JobQueue
from infra.log.history import history_of
from infra.log.log import Log
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor
from infra.runtime.periodic import every
from infra.store.store import Store
from projections.ops.pending_jobs import (
    PendingJob,
    list_pending_jobs,
    list_standing_jobs,
    pending_jobs,
)

POLL_SECONDS = 0.5
REPEAT_SECONDS = 2


async def dispatch(
    store: Store,
    log: Log,
    queue: JobQueue,
    handlers: Mapping[str, Job],
    worker: str,
    is_executing: Callable[[str], bool],
) -> None:
    """Run until cancelled. `is_executing` says whether this worker is running a session's run."""
    offered_at: dict[PendingJob, float] = {}
    executor = BoundedExecutor("pending jobs", 1)
    reader = Reader(pending_jobs, store.catalog, store.signals, executor)

    async def jobs_that_need_a_worker() -> list[PendingJob]:
        jobs, _ = await reader.read(list_pending_jobs(), at_least=0)
        restored_at = (await history_of(log.aggregates)).revoked_at
        live_workers = await executor.run(Leases(store.database).holders) if jobs else set()
        return [
            job
            for job in jobs
            # A run from before a restore has to be ended, whatever it was doing.
            if job.position < restored_at
            or not (job.waiting or job.worker in live_workers)
            # This worker's claim may have been committed without its learning so.
            or (job.worker == worker and not is_executing(job.key))
        ]

    def has_begun_here(job: PendingJob) -> bool:
        """Offering a backlog of these again and again would take the time that they need."""
        handler = handlers.get(job.job)
        return isinstance(handler, LongJob) and handler.is_running(job.key)

    async def offer_jobs() -> None:
        nonlocal offered_at
        standing, _ = await reader.read(list_standing_jobs(), at_least=0)
        jobs = await jobs_that_need_a_worker() + standing
        offered_at = {job: offered_at.get(job, -REPEAT_SECONDS) for job in jobs}
        for job in jobs:
            if time.monotonic() >= offered_at[job] + REPEAT_SECONDS and not has_begun_here(job):
                offered_at[job] = time.monotonic()
                await queue.offer(job.job, job.key)

    with closing(reader):
        await every(POLL_SECONDS, offer_jobs, "the dispatcher")
