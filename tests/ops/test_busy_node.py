"""Health checks and metrics wait for none of the threads and connections that users can fill."""

import asyncio
import threading
import time
from contextlib import ExitStack, asynccontextmanager
from types import SimpleNamespace

from api import probe
from api.node import running_node
from api.ops.health import readiness
from api.ops.metrics import scrape
from commands.ops import projection_control
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import following
from infra.readmodels.query import NOTHING
from infra.settings import load_settings
from infra.store.cluster import POOL_SIZE


@asynccontextmanager
async def busy_node(deployment):
    """Every reader's threads and connections are taken, and so its tail is behind the log."""
    with deployment.as_environment():
        settings = load_settings()
    with deployment.store() as store, deployment.store() as other:
        async with running_node(settings, store, "http://127.0.0.1") as node:
            for reader in node.readers.values():
                await reader.read(NOTHING, at_least=0)
            builds = [reader._build for reader in node.readers.values()]
            pools = [build.database for build in builds] * 2 + [store.database] * 2
            with ExitStack() as held:
                for pool in [store.database] * POOL_SIZE if deployment.postgres else pools:
                    held.enter_context(pool.connect())
                held.callback((done := threading.Event()).set)
                executors = [node.reads, node.searches._executor, node.reports._executor]
                queries = [
                    asyncio.create_task(executor.run(done.wait)) for executor in executors * 4
                ]
                async with following(other.recorder, other.signals) as log:
                    await log.execute(
                        lambda u: projection_control.record_retry(u, "owed"),
                        EventMetadata(new_id()),
                    )
                yield node
            await asyncio.gather(*queries)


def test_a_busy_node_is_ready_and_gives_every_metric(deployment):
    async def look():
        async with busy_node(deployment) as node, asyncio.timeout(30):
            return await readiness(node), (await scrape(node)).body.decode()

    deployment.run("migrate")
    checks, metrics = asyncio.run(look())
    assert {check["ready"] for check in checks} == {True}
    for line in ("store_up 1.0", "log_head 1.0", "job_age_seconds 0.0"):
        assert f"threadlog_{line}\n" in metrics
    assert 'lag_events{name="search",state="live"' in metrics


def test_a_node_that_stays_behind_the_log_is_not_ready(embedded, monkeypatch):
    async def look():
        async with busy_node(embedded) as node:
            at_first = await readiness(node)
            later = time.monotonic() + probe.STUCK_SECONDS + 1
            monkeypatch.setattr(probe, "time", SimpleNamespace(monotonic=lambda: later))
            return at_first[0], (await readiness(node))[0]

    embedded.run("migrate")
    assert [check["ready"] for check in asyncio.run(look())] == [True, False]
