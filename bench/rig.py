"""What the benchmarks share: fresh stores, and how figures are reported."""

import statistics
import tempfile
from contextlib import ExitStack, contextmanager

from infra.proofs.tree import sealed_upto
from projections.registry import PROJECTIONS
from projections.status import projection_statuses
from tests.harness.deployment import Deployment
from tests.harness.services import Postgres, Redis
from tests.harness.waiting import wait_for

RUNS = 3


@contextmanager
def fresh_deployment(engine):
    """Under /var/tmp, since /tmp is often in memory, where a sync costs nothing."""
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
        services = [] if engine == "sqlite" else [Postgres("/var/tmp"), Redis()]
        yield stack.enter_context(Deployment(directory, *map(stack.enter_context, services)))


def wait_until_caught_up(store):
    def caught_up():
        rows = projection_statuses(store, PROJECTIONS.values())
        return sealed_upto(store.database) == store.recorder.head() and all(
            row["state"] == "live" and row["lag"] == 0 for row in rows
        )

    wait_for(caught_up, 1800, "every projection, and the sealer")


def report(what, values, unit="", target=None):
    """The median, with the range of the runs. `target` is its wording and its test."""
    median = statistics.median(values)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2
    line = f"  {what:<58}{median:>10,.{digits}f}{unit}"
    if len(values) > 1:
        line += f"  ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
    if target:
        wording, met = target
        line += f"  target {wording}: {'met' if met(median) else 'MISSED'}"
    print(line, flush=True)


def at_least(bound):
    return f"{bound} or more", lambda value: value >= bound


def at_most(bound):
    return f"{bound} or less", lambda value: value <= bound


def ratios(ours, baseline):
    return [one / other for one, other in zip(ours, baseline, strict=True)]
