"""Where one log ends: the busiest worker, a node's tail, and the ordering lock.

On a machine with few cores, more workers cannot be faster. So this measures processor time, and
gives the rate at which the busiest process would fill one core.
"""

import itertools
import operator
import time
from unittest import mock

import psutil

from bench.alerting import REPLIES, replies_to_another
from bench.posting import rate
from bench.rig import RUNS, fresh_deployment, report, wait_until_caught_up
from projections.registry import PROJECTIONS
from tests.harness.alerts import wait_for_alerts
from tests.harness.deployment import led_by
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

EVENTS, BATCH_EVENTS, WORKERS = 30_000, 100, (1, 2, 4)


def seconds_used(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def one_round(store, posts, node, workers):
    """Return the events a second that the busiest worker, the node and the lock each allow."""
    append, appending = store.recorder.append, []

    def append_in_batches(rows, expected):
        began = time.perf_counter()
        for start in range(0, len(rows), BATCH_EVENTS):
            append(rows[start : start + BATCH_EVENTS], expected)
        appending.append(time.perf_counter() - began)

    before = [seconds_used(one) for one in (node, *workers)]
    with mock.patch.object(store.recorder, "append", append_in_batches):
        seed_messages(store, itertools.islice(posts, EVENTS))
    wait_until_caught_up(store)
    node.wait_until_ready()
    tail, *folding = (
        seconds_used(one) - start for one, start in zip((node, *workers), before, strict=True)
    )
    return EVENTS / max(folding), EVENTS / tail, EVENTS / sum(appending)


def alert_jobs_a_second(cluster, node, replies, workers):
    """Return the rate of replies, each with a job for its alert, that fills the busiest worker."""
    before = list(map(seconds_used, workers))
    rate(node.port, replies, REPLIES, lambda: wait_for_alerts(cluster))
    return REPLIES / max(map(operator.sub, map(seconds_used, workers), before))


def run(engine, chat):
    if engine != "postgresql":
        print("  skipped: only a cluster has several workers")
        return
    with fresh_deployment(engine) as cluster, cluster.store() as store:
        workers, node = [cluster.start("worker")], cluster.serve("--api-only")
        owner = node.bootstrap()
        channels = itertools.cycle([owner.new_channel() for _ in range(16)])
        posts = ((owner, next(channels), line.content) for line in itertools.cycle(chat))

        replies = replies_to_another(owner, next(channels))

        def are_shared_out():
            sizes = [len(led_by(worker)) for worker in workers]
            return sum(sizes) == len(PROJECTIONS) and max(sizes) - min(sizes) <= 1

        for count in WORKERS:
            workers += [cluster.start("worker") for _ in range(count - len(workers))]
            wait_for(are_shared_out, 60)
            rounds = [one_round(store, posts, node, workers) for _ in range(RUNS)]
            busiest, tail, lock = zip(*rounds, strict=True)
            report(f"events that fill the busiest of {count} workers", busiest, "/s")
            rates = [alert_jobs_a_second(cluster, node, replies, workers) for _ in range(RUNS)]
            report("  replies that raise an alert", rates, "/s")
            if count == 1:
                report("events that fill a node which streams none", tail, "/s")
                report(f"events appended by one writer, {BATCH_EVENTS} to a commit", lock, "/s")
