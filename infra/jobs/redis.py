"""The job queue of a cluster: arq on Redis."""

import asyncio
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

import arq.worker
import orjson
from arq import ArqRedis, Worker, func

from infra.database.redis import RedisWarning, redis_pool
from infra.jobs.queue import Job, run_job
from infra.runtime.outages import Backoff

POLL_SECONDS = 0.2
"""No prompt waits for this, since a worker claims a new run as soon as it sees the event."""
JOB_SECONDS = 30


async def _log_nothing(*_: object) -> None:
    pass


# An arq worker begins by logging Redis's `INFO`, which an ACL of `-@dangerous` denies.
arq.worker.log_redis_info = _log_nothing  # type: ignore[attr-defined, assignment]


class _Worker(Worker):
    warning: RedisWarning

    async def run_job(self, job_id: str, score: int) -> None:
        # A job that is lost to a fault of Redis is still pending, and is offered again.
        with self.warning.instead_of_raising():
            await super().run_job(job_id, score)


class RedisQueue:
    def __init__(self, url: str, namespace: str) -> None:
        # During a rolling upgrade, an older worker would take and drop the jobs that it does not
        # know.
        self._name = f"{namespace}:jobs:{version('threadlog')}"
        # Jobs are JSON, since arq's default of pickle would run whatever anyone put in Redis.
        self._redis = ArqRedis(redis_pool(url), orjson.dumps, orjson.loads, self._name)
        self._warning = RedisWarning("jobs wait")

    async def offer(self, job: str, key: str) -> None:
        with self._warning.instead_of_raising():
            await self._redis.enqueue_job("run", job, key, _expires=JOB_SECONDS)

    async def work(self, jobs: Mapping[str, Job]) -> None:
        async def run(ctx: dict[Any, Any], *arguments: Any, **_: Any) -> None:
            backoff.reset()
            await run_job(jobs, *arguments)

        backoff = Backoff()
        while True:
            worker = _Worker(
                [func(run, name="run")],
                queue_name=self._name,
                redis_pool=self._redis,
                # arq also serializes the exception of a job that has expired.
                job_serializer=partial(orjson.dumps, default=repr),
                job_deserializer=orjson.loads,
                poll_delay=POLL_SECONDS,
                job_timeout=JOB_SECONDS,
                keep_result=0,
                max_jobs=100,
                handle_signals=False,
            )
            worker.warning = self._warning
            with self._warning.instead_of_raising():
                await worker.main()
            await asyncio.sleep(backoff.next_pause())
