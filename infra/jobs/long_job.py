"""A job that runs as a task of its own, since the queue or the tail cannot wait for it."""

import asyncio
from functools import partial

from infra.jobs.queue import Job, run_job


class LongJob:
    """Starts the work as a task and returns, and ignores a repeat while that task is running."""

    def __init__(self, name: str, work: Job) -> None:
        self._work = partial(run_job, {name: work}, name)
        self._running: dict[str, asyncio.Task[None]] = {}

    async def __call__(self, key: str) -> None:
        self.start(key)

    def is_running(self, key: str) -> bool:
        return key in self._running

    def start(self, key: str) -> None:
        if not self.is_running(key):
            self._running[key] = asyncio.create_task(self._run(key))

    def cancel(self) -> list[asyncio.Task[None]]:
        """Cancel the running tasks at shutdown, and return them for the caller to wait for."""
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        return tasks

    async def _run(self, key: str) -> None:
        try:
            await self._work(key)
        finally:
            # A done callback would run a turn of the loop later, and a start in between be lost.
            del self._running[key]
