"""The same clients with no faults, beside steady posting, to see whether anything grows."""

import argparse
import itertools
import statistics
import sys
import tempfile
import time

import psutil

from tests.chaos.clients import Clients
from tests.chaos.run import SYSTEMS
from tests.harness.load import request, send_all
from tests.harness.model import ModelServer
from tests.harness.waiting import wait_for

GROWTH = 1.03
TEXT = "steady " * 50
POSTS_A_SECOND = 500
POSTS_TO_FILL_A_NODE = 120_000
"""A third of these fill the aggregate cache. Its hash tables then grow once more as it evicts."""
POSTS_TO_FILL_A_WORKER = 30_000


def megabytes(processes):
    """Without the pages of files, which a host may reclaim, and so hide a leak."""
    return sum(one.rss - one.shared for one in map(psutil.Process.memory_info, processes)) / 1e6


def sample(system):
    started = [psutil.Process(process.pid) for process in system.deployment.processes]
    processes = started + [child for process in started for child in process.children()]
    nodes = {node.pid for node in system.nodes}
    if postgres := system.deployment.postgres:
        ((wal,),) = postgres.execute("SELECT sum(size)::bigint FROM pg_ls_waldir()")
    else:
        wal = sum(file.stat().st_size for file in system.deployment.data_dir.rglob("*-wal"))
    return {
        "API memory, MB": megabytes(p for p in processes if p.pid in nodes),
        "worker memory, MB": megabytes(p for p in processes if p.pid not in nodes),
        "descriptors": sum(process.num_fds() for process in processes),
        "threads": sum(process.num_threads() for process in processes),
        "tasks of the API": sum(node.metric("threadlog_tasks") for node in system.nodes),
        "WAL, MB": wal / 1e6,
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--mode", choices=SYSTEMS, default="embedded")
parser.add_argument("--seconds", type=int, default=600)
parser.add_argument("--warm-up", type=int, default=120, help="seconds, once caches are full")
options = parser.parse_args()

with (
    tempfile.TemporaryDirectory() as directory,
    ModelServer() as model,
    SYSTEMS[options.mode](directory) as system,
):
    node, samples = system.nodes[0], []
    node.wait_until_ready()
    if postgres := system.deployment.postgres:
        # It fills this much whatever we do, and the default is more than a soak writes.
        postgres.execute("ALTER SYSTEM SET max_wal_size = '128MB'")
        postgres.execute("SELECT pg_reload_conf()")
    owner, keys = node.bootstrap(), itertools.count()
    filled, busy = owner.new_channel("private"), owner.new_channel()
    nodes = itertools.cycle(system.nodes)

    def post_some(channel, text=TEXT):
        posts = (
            request("POST", channel.messages, owner.token, {"content": text}, str(next(keys)))
            for _ in range(POSTS_A_SECOND)
        )
        answers = send_all(port := next(nodes).port, posts, 64)
        assert {answer.status for answer in answers} == {201}
        # Each read leaves its message in the aggregate cache, so that fills and has to evict.
        paths = (f"{channel.messages}/{answer.data['message']['id']}" for answer in answers)
        reads = (request("GET", path, owner.token) for path in paths)
        assert {answer.status for answer in send_all(port, reads, 64)} == {200}

    def post_for_a_second():
        post_some(busy)
        time.sleep(-time.monotonic() % 1)
        clients.records.clear()

    for _ in range(POSTS_TO_FILL_A_WORKER // POSTS_A_SECOND):
        post_some(filled, f"@channel {TEXT}")  # Every worker loads each, for its alerts.
        wait_for(lambda: node.metric("threadlog_job_age_seconds") < 2, 120)
    for _ in range(POSTS_TO_FILL_A_NODE // POSTS_A_SECOND * len(system.nodes)):
        post_some(filled)
    clients = Clients(owner.refresh(), system.urls, model, seed=1)
    with clients.working([clients.stay_signed_in]):
        warm = time.monotonic() + options.warm_up
        while time.monotonic() < warm:
            post_for_a_second()
        print("The warm-up is over.", flush=True)
        over = time.monotonic() + options.seconds
        while time.monotonic() < over:
            post_for_a_second()
            samples.append(sample(system))
    with system.deployment.store() as store:
        print(f"{store.recorder.head():,} events were written.")
    assert clients.runs_have_ended(), "an agent's run is stuck"

grew, size = [], len(samples) // 5
print(f"The median of each fifth of {options.seconds} s, after warming up.")
for name in samples[0]:
    fifths = [
        statistics.median(one[name] for one in samples[n * size : (n + 1) * size]) for n in range(5)
    ]
    print(f"  {name:<20}", *(f"{value:8,.0f}" for value in fifths))
    grew += [name] * (statistics.mean(fifths[3:]) > GROWTH * statistics.mean(fifths[:2]) + 2)
sys.exit(f"These grew: {', '.join(grew)}" if grew else 0)
