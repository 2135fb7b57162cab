"""GET /metrics. With METRICS_TOKEN it needs no barrier, so it answers while the store is away."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import fastapi
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from api.http.call import Request
from api.http.failures import Failure
from api.instruments import MEASURED
from api.node import Node
from commands.access.caller import authenticate
from commands.access.decision import require
from commands.access.rules import Action
from commands.identity.tokens import same_secret
from infra import clock
from infra.errors import Unavailable
from infra.ids import new_id
from infra.log.codec import Stamp
from infra.log.unit import Unit
from infra.processes import is_running
from projections.owed import list_owed, owed
from projections.registry import PROJECTIONS
from projections.status import ProjectionStatus, projection_statuses

router = fastapi.APIRouter(tags=["Health"])


@router.get(
    "/metrics",
    summary="Prometheus metrics, for a super admin's token or METRICS_TOKEN",
    response_class=fastapi.responses.PlainTextResponse,
    responses={"4XX": {"model": Failure}},
)
async def metrics(http: fastapi.Request) -> fastapi.Response:
    node: Node = http.scope["node"]
    await _admit(Request(node, http.scope, dict(http.scope["headers"])))
    found = _Found([*_measured(), *await _of_the_store(node)])
    return fastapi.Response(generate_latest(found), media_type=CONTENT_TYPE_LATEST)


async def _admit(request: Request) -> None:
    node, token = request.node, request.bearer_token()
    expected = node.settings.metrics_token
    if expected and token and same_secret(expected.get_secret_value(), token):
        return
    claims = request.claims()

    async def decide(unit: Unit) -> None:
        require(await authenticate(unit, claims), Action.OPERATE)

    await node.log.execute(decide, Stamp(new_id()))


@dataclass
class _Found(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def _measured() -> Iterable[Metric]:
    """Of every process that shares this node's port."""
    shared = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if shared is None:
        return MEASURED.collect()
    for file in Path(shared).glob("gauge_live*.db"):
        if not is_running(int(file.stem.rpartition("_")[2])):
            file.unlink(missing_ok=True)
    return multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call, no-any-return]


async def _of_the_store(node: Node) -> list[Metric]:
    found: list[Metric] = []
    with suppress(Unavailable):
        await node.log.barrier()
        statuses = await node.reads.run(projection_statuses, node.store, PROJECTIONS.values())
        found += _of_projections(statuses)
        debts, _ = await node.readers[owed].read(list_owed, at_least=0)
        age = time.time() - clock.to_seconds(debts[0].since) if debts else 0
        found.append(
            GaugeMetricFamily("threadlog_job_age_seconds", "Age of the oldest work owed.", age)
        )
    return [*found, GaugeMetricFamily("threadlog_store_up", "1 if the store answers.", bool(found))]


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
