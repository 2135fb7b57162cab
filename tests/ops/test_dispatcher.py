"""Which pending jobs a worker offers to the queue."""

import asyncio

from commands.ops.projection_control import request_rebuild
from infra.ids import new_id
from infra.jobs.long_job import LongJob
from infra.jobs.queue import LocalQueue
from infra.log.codec import EventMetadata
from infra.log.log import following
from infra.runtime.concurrency import alongside
from projections.ops.pending_jobs import REBUILD, pending_jobs
from workers.jobs.dispatcher import dispatch
from workers.projections.rebuild import finish_build


def test_a_job_is_not_offered_until_it_has_stopped_running_here(store):
    async def request_both(unit):
        for name in ("begun", "other"):
            await request_rebuild(unit, name, 1)

    async def main():
        queue, offered, may_stop = LocalQueue(), asyncio.Queue(), asyncio.Event()
        job = LongJob(REBUILD, lambda key: may_stop.wait())
        async with following(store.recorder, store.signals) as log, asyncio.timeout(60):
            await log.execute(request_both, EventMetadata(new_id()))
            list(finish_build(store, pending_jobs, store.catalog.begin(pending_jobs)))
            job.start("begun:1")
            offering = dispatch(store, log, queue, {REBUILD: job}, "worker", lambda key: False)
            async with alongside(offering, queue.work({REBUILD: offered.put})):
                assert [await offered.get(), await offered.get()] == ["other:1", "other:1"]
                may_stop.set()
                assert "begun:1" in [await offered.get() for _ in range(3)]

    asyncio.run(main())
