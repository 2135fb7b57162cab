"""Rebuilding the messages read model from 1,000,000 events."""

import itertools
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

from bench.rig import RUNS, at_least, at_most, fresh_deployment, ratios, report
from infra.log.row import MAX_POSITION
from infra.readmodels.checkpoint import CHECKPOINT
from projections.chat.messages import MESSAGES, TOTALS, messages
from projections.registry import PROJECTIONS
from tests.harness.deployment import THREADLOG
from tests.harness.load import request, send_all
from tests.harness.seeding import seed_messages

SMALL, LARGE = 100_000, 1_000_000
BASELINE_EVENTS = 3000
READERS, QUIET_READS = 4, 10_000


def start_rebuild(deployment):
    command = [*THREADLOG, "projections", "rebuild", "messages"]
    return subprocess.Popen(command, env=deployment.environment(), stdout=subprocess.DEVNULL)


def rebuild(deployment):
    """The whole command, start-up, indexes and swap included: its seconds and its peak MB."""
    began = time.perf_counter()
    process = start_rebuild(deployment)
    peak = 0
    while process.poll() is None:
        peak = max(peak, high_water_mark(process.pid))
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - began, peak


def high_water_mark(pid):
    with Path(f"/proc/{pid}/status").open() as status:
        return next((int(line.split()[1]) / 1000 for line in status if "VmHWM" in line), 0)


def one_transaction_each(store):
    """Events a second for the same fold and tables, with a synced commit for each event."""
    rows = store.recorder.between(0, MAX_POSITION, messages.names, BASELINE_EVENTS)
    entry = store.catalog.begin(messages)
    with closing(store.catalog.open(entry)) as build, build.lead() as connection:
        build.create_tables(connection, messages)
        build.create_indexes(connection, messages)
        connection.exec_driver_sql("SET synchronous_commit = on")
        counting = build.upsert(TOTALS).on_conflict_do_update(
            index_elements=["parent_id"], set_={"count": TOTALS.c["count"] + 1}
        )
        inserting, advancing = MESSAGES.insert(), CHECKPOINT.update()
        began = time.perf_counter()
        for row in rows:
            insert, count = messages.fold(row)
            with build.database.transaction(connection):
                connection.execute(inserting, insert.row)
                connection.execute(counting, {"parent_id": count.key, "count": 1})
                connection.execute(advancing, {"position": row.position})
        seconds = time.perf_counter() - began
    store.catalog.drop(entry)
    return len(rows) / seconds


def read_p99(server, pages, going_on):
    def requests():
        for number, page in enumerate(itertools.cycle(pages)):
            if not going_on(number):
                return
            yield page

    answers = send_all(server.port, requests(), READERS, seconds=1800)
    assert {answer.status for answer in answers} == {200}
    return statistics.quantiles((answer.seconds * 1000 for answer in answers), n=100)[-1]


def run(engine, chat):
    with fresh_deployment(engine) as deployment, deployment.store() as store:
        server = deployment.serve(auth_token_ttl=86_400)
        owner = server.bootstrap()
        people = [owner.new_user() for _ in range(16)]
        channels = [owner.new_channel() for _ in range(16)]
        server.stop()
        posts = (
            (people[number % 16], channels[number // 16 % 16], line.content)
            for number, line in enumerate(itertools.cycle(chat))
        )
        seed_messages(store, itertools.islice(posts, SMALL))
        small_peaks = [rebuild(deployment)[1] for _ in range(RUNS)]
        seed_messages(store, itertools.islice(posts, LARGE - SMALL))
        rates, peaks, baselines = [], [], []
        for _ in range(RUNS):
            seconds, peak = rebuild(deployment)
            rates.append(LARGE / seconds)
            peaks.append(peak)
            baselines += [one_transaction_each(store)] if deployment.postgres else []
        report("events rebuilt", rates, "/s")
        if baselines:
            report("with a transaction for each event", baselines, "/s")
            report("rebuild / a transaction for each", ratios(rates, baselines), "x", at_least(40))
        report(f"peak memory at {SMALL:,} events", small_peaks, " MB")
        report(f"peak memory at {LARGE:,} events", peaks, " MB")
        report("large / small", ratios(peaks, small_peaks), "x", at_most(1.5))

        deployment.run("projections", "rebuild", *(PROJECTIONS.keys() - {"messages"}))
        server = deployment.serve()
        pages = [request("GET", one.messages, owner.token) for one in channels]
        quiet, busy = [], []
        for _ in range(RUNS):
            quiet.append(read_p99(server, pages, lambda number: number < QUIET_READS))
            with start_rebuild(deployment) as process:
                busy.append(read_p99(server, pages, lambda _, p=process: p.poll() is None))
            assert process.returncode == 0
        report("p99 of reading a page", quiet, " ms")
        report("the same during a rebuild", busy, " ms")
