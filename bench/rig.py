"""What the benchmarks share: fresh stores, and how figures are reported."""

import statistics
import tempfile
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from infra.proofs.tree import sealed_upto
from projections.ops.status import projection_statuses
from projections.registry import PROJECTIONS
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


class Target(NamedTuple):
    bound: float
    side: str

    def margin(self, value):
        """1 or more if it is met."""
        return value / self.bound if self.side == "more" else self.bound / value


class Result(NamedTuple):
    what: str
    median: float
    target: Target


reported = []
"""Each figure so far. A name that is indented goes with the last that is not."""


def report(what, values, unit="", target=None):
    """The median, with the range of the runs."""
    median = statistics.median(values)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2
    line = f"  {what:<58}{median:>10,.{digits}f}{unit}"
    if len(values) > 1:
        line += f"  ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
    if target:
        verdict = "met" if target.margin(median) >= 1 else "MISSED"
        line += f"  target {target.bound} or {target.side}: {verdict}"
    print(line, flush=True)
    reported.append(
        Result(reported[-1].what if what.startswith(" ") and reported else what, median, target)
    )


def at_least(bound):
    return Target(bound, "more")


def at_most(bound):
    return Target(bound, "less")


def p99(values):
    return statistics.quantiles(values, n=100)[-1]


def ratios(ours, baseline):
    return [one / other for one, other in zip(ours, baseline, strict=True)]


def compare_sizes(sizes, what, measure, small, large, target=None, unit=" ms"):
    """Measure two stores in turns, so that changes in the machine's speed touch both alike."""
    at_small, at_large = zip(*((measure(small), measure(large)) for _ in range(RUNS)), strict=True)
    report(f"{what}, at {sizes[0]:,}", at_small, unit)
    report(f"  at {sizes[1]:,}", at_large, unit)
    report("  large / small", ratios(at_large, at_small), "x", target)
