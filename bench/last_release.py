"""Rebuilding every read model, and the disk that a message takes, beside release 0.1.0."""

import itertools
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench.posting import rate
from bench.rig import RUNS, at_least, at_most, fresh_deployment, ratios, report
from tests.harness.load import request
from tests.harness.past_releases import PastRelease
from tests.harness.waiting import wait_for

MESSAGES = 100_000


def bytes_stored(deployment):
    if postgres := deployment.postgres:
        return postgres.execute(f"SELECT pg_database_size('{deployment.database}')")[0][0]
    return sum(file.stat().st_size for file in deployment.data_dir.rglob("*.db"))


def fill(deployment, program, chat):
    """Each release writes its own store. Return the bytes that a message has added."""
    server = deployment.serve(program=program)
    owner = server.bootstrap()
    people, channels = ([make() for _ in range(16)] for make in (owner.new_user, owner.new_channel))
    pairs = itertools.cycle(itertools.product(channels, people))
    posts = [
        request("POST", channel.messages, person.token, {"content": line.content})
        for line, (channel, person) in zip(chat, pairs, strict=False)
    ]
    before = bytes_stored(deployment)
    rate(server.port, posts, MESSAGES)
    wait_for(lambda: not any(row["lag"] for row in owner.everything("/api/ops/projections")), 300)
    wait_for(lambda: owner.get("/api/audit-log/checkpoint").is_success, 300)
    server.stop()
    return (bytes_stored(deployment) - before) / MESSAGES


def rebuild_rate(deployment, program):
    began = time.perf_counter()
    deployment.run("projections", "rebuild", "--all", program=program)
    return MESSAGES / (time.perf_counter() - began)


def run(engine, chat):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        programs = None, PastRelease("0.1.0", "d1e2938", folder).threadlog
        both = [(stack.enter_context(fresh_deployment(engine)), one) for one in programs]
        ours, theirs = (fill(*one, chat) for one in both)
        report("disk for each message", [ours], " bytes")
        report("  / 0.1.0", [ours / theirs], "x", at_most(0.75))
        ours, theirs = zip(
            *([rebuild_rate(*one) for one in both] for _ in range(RUNS)), strict=True
        )
        report("events a second through rebuild --all", ours, "/s")
        report("  / 0.1.0", ratios(ours, theirs), "x", at_least(2))
