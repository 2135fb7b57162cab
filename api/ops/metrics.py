"""The Prometheus endpoint, GET /metrics.

A request with METRICS_TOKEN skips the read barrier, so it is answered while the store is down.
"""

import asyncio
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from api.http.call import Call, Request
from api.http.route import Rate, Routes
from api.instruments import MEASURED
from api.node import Node
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.integrations.webhook import Webhook
from commands.ops.backups import BACKUPS_ID, Backups
from infra import clock
from infra.crypto.signing import same_secret
from infra.database.base import WAIT_SECONDS
from infra.errors import Unavailable
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.unit import UnitOfWork
from infra.readmodels.build import State
from infra.readmodels.projection import Projection
from infra.readmodels.query import Query
from infra.runtime.processes import is_running
from infra.store.monitor import Monitor
from infra.webhooks.cursors import Cursors
from projections.governance.read_model import governance
from projections.integrations.webhooks import all_webhook_ids, webhook_view
from projections.ops.pending_jobs import list_pending_jobs, pending_jobs
from projections.ops.status import ProjectionStatus, projection_statuses
from projections.registry import PROJECTIONS

T = TypeVar("T")

routes = Routes("Health")


@routes("GET /metrics", Action.OPERATE, rate=Rate.PUBLIC_ROUTE, media_type="text/plain")
async def metrics(call: Call[Resource]) -> Response:
    """Read the Prometheus metrics. This takes a super admin's token, or METRICS_TOKEN."""
    return await scrape(call.node)


def has_metrics_token(request: Request) -> bool:
    expected, token = request.node.settings.metrics_token, request.bearer_token()
    return bool(expected and token and same_secret(expected.get_secret_value(), token))


async def scrape(node: Node) -> Response:
    tasks = GaugeMetricFamily(
        "threadlog_tasks", "Tasks of the process that answers.", len(asyncio.all_tasks())
    )
    found = _Found([*_measured(), tasks, *await _of_the_store(node)])
    return Response(generate_latest(found), media_type=CONTENT_TYPE_LATEST)


@dataclass
class _Found(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def _measured() -> Iterable[Metric]:
    """Return the metrics of all the processes that share this node's port, combined."""
    shared = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if shared is None:
        return MEASURED.collect()
    for file in Path(shared).glob("gauge_live*.db"):
        if not is_running(int(file.stem.rpartition("_")[2])):
            file.unlink(missing_ok=True)
    return multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call, no-any-return]


async def _of_the_store(node: Node) -> list[Metric]:
    found: list[Metric] = []
    if is_up := await node.probe.built() is not None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                found += _of_projections(
                    await node.scrapes.run(projection_statuses, node.store, PROJECTIONS.values())
                )
                for measure in (_of_jobs, _of_sealer, _of_backups, _of_space):
                    found += await node.scrapes.run(measure, node.store.monitor)
                found += await _of_webhooks(node)
    return [*found, GaugeMetricFamily("threadlog_store_up", "1 if the store answers.", is_up)]


def _read(monitor: Monitor, projection: Projection, query: Query[T]) -> T | None:
    """Return None if the read model is missing."""
    for entry in monitor.entries():
        if entry[1:] == (projection.name, projection.version, State.LIVE):
            with monitor.opening(entry) as build:
                return build.read_blocking(query)[0]
    return None


async def _of_webhooks(node: Node) -> list[Metric]:
    monitor, unit = node.store.monitor, UnitOfWork(node.log.aggregates, EventMetadata(new_id()))
    ids = await node.scrapes.run(_read, monitor, governance, all_webhook_ids()) or []
    cursors = await node.scrapes.run(Cursors(node.store.database).of, ids)
    gauge = partial(GaugeMetricFamily, labels=["webhook"])
    lag = gauge("threadlog_webhook_lag_events", "Events past an active webhook's position.")
    failures = gauge("threadlog_webhook_failures", "An active webhook's failed attempts in a row.")
    paused = gauge("threadlog_webhook_paused", "1 if paused.", labels=["webhook", "reason"])
    for id in ids:
        if (webhook := await unit.find(Webhook, id)) and not webhook.deleted:
            head = node.log.tail.position
            view = await webhook_view(unit, node.store.keys, webhook, cursors.get(id), head)
            if reason := view["pausedBecause"]:
                paused.add_metric([id, reason], 1)
            else:
                lag.add_metric([id], view["lag"])
                failures.add_metric([id], view["failures"])
    return [lag, failures, paused]


def _of_jobs(monitor: Monitor) -> list[Metric]:
    """Return the age of the oldest unclaimed job, or no metric if its read model is missing."""
    if (due := _read(monitor, pending_jobs, list_pending_jobs())) is None:
        return []
    jobs = [job for job in due if not (job.worker or job.waiting)]
    age = time.time() - clock.to_seconds(jobs[0].since) if jobs else 0
    return [GaugeMetricFamily("threadlog_job_age_seconds", "Age of the oldest pending job.", age)]


def _of_sealer(monitor: Monitor) -> list[Metric]:
    events, since = monitor.sealer_lag()
    return _gauges(
        ("sealer_lag_events", "Events that have yet to be sealed.", events),
        ("sealer_lag_seconds", "Age of the oldest unsealed event.", _age(since) if since else 0),
    )


def _of_backups(monitor: Monitor) -> list[Metric]:
    backups = monitor.latest(Backups, BACKUPS_ID)
    age = _age(clock.to_seconds(backups.taken_at)) if backups else None
    return _gauges(("backup_age_seconds", "Age of the newest recorded backup.", age))


def _of_space(monitor: Monitor) -> list[Metric]:
    space = monitor.space()
    return _gauges(
        ("store_bytes", "Size of the log and the read models.", space.used),
        ("disk_free_bytes", "Free space on the data directory's disk.", space.disk_free),
        ("disk_size_bytes", "Size of the data directory's disk.", space.disk_size),
    )


def _gauges(*gauges: tuple[str, str, float | None]) -> list[Metric]:
    """Make a gauge of each name, help text and value, but leave out those with no value."""
    return [
        GaugeMetricFamily(f"threadlog_{name}", meaning, value)
        for name, meaning, value in gauges
        if value is not None
    ]


def _age(since: float) -> float:
    return max(0, time.time() - since)  # The time may come from another machine's clock.


def _of_projections(statuses: list[ProjectionStatus]) -> list[Metric]:
    lag = GaugeMetricFamily(
        "threadlog_projection_lag_events",
        "Events that a read model has yet to fold.",
        labels=["name", "version", "state"],
    )
    # A live build and its rebuild may both have halted, and a series must not be given twice.
    for labels, behind in {
        (row["name"], str(row["version"]), row["state"]): row["lag"] for row in reversed(statuses)
    }.items():
        lag.add_metric(labels, behind)
    return [GaugeMetricFamily("threadlog_log_head", "The last position.", statuses[0]["head"]), lag]
