"""Durable posts a second, at 64 connections."""

import itertools
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

from bench.peers import synapse
from bench.rig import RUNS, at_least, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.load import request, send_all
from tests.harness.services import accepts, free_port
from tests.harness.waiting import wait_for

CONNECTIONS = 64
POSTS = 30_000
PLAIN_POSTS, SYNAPSE_POSTS = 2000, 500
PEOPLE, CHANNELS = 16, 16
TARGETS = {"sqlite": 0.6, "postgresql": 0.45}


def rate(port, requests, count, then=lambda: None, status=201):
    began = time.perf_counter()
    answers = send_all(port, itertools.islice(itertools.cycle(requests), count), CONNECTIONS)
    then()
    seconds = time.perf_counter() - began
    others = [answer for answer in answers if not answer or answer.status != status]
    assert not others, others[0]
    return count / seconds


@contextmanager
def baseline_server(deployment):
    if postgres := deployment.postgres:
        settings = {
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_DBNAME": postgres.create_database(),
            "POSTGRES_HOST": "127.0.0.1",
            "POSTGRES_PORT": str(postgres.port),
            "POSTGRES_USER": "threadlog",
            "POSTGRES_PASSWORD": "unused",
        }
    else:
        settings = {
            "PERSISTENCE_MODULE": "eventsourcing.sqlite",
            "SQLITE_DBNAME": str(deployment.directory / "baseline.db"),
        }
    port = free_port()
    command = [sys.executable, "-m", "bench.baselines", str(port)]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            wait_for(lambda: accepts(port), what="the baseline server")
            yield port
        finally:
            process.kill()


def run(engine, chat):
    with fresh_deployment(engine) as deployment, baseline_server(deployment) as baseline:
        server = deployment.serve()
        owner = server.bootstrap()
        people = [owner.new_user() for _ in range(PEOPLE)]
        channels = [owner.new_channel() for _ in range(CHANNELS)]

        def requests(path=None, keys=None):
            lines = itertools.islice(itertools.cycle(chat), POSTS) if keys else chat
            return [
                request(
                    "POST",
                    path or channels[number // PEOPLE % CHANNELS].messages,
                    people[number % PEOPLE].token,
                    {"content": line.content},
                    keys and str(next(keys)),
                )
                for number, line in enumerate(lines)
            ]

        with deployment.store() as store:
            keys, caught_up = itertools.count(), partial(wait_until_caught_up, store)

            def one_round(share):
                posts, plain_posts = int(POSTS * share), int(PLAIN_POSTS * share)
                return (
                    rate(server.port, requests(), posts, caught_up),
                    rate(server.port, requests(keys=keys), posts, caught_up),
                    rate(baseline, requests("/empty"), posts),
                    rate(baseline, requests("/plain"), plain_posts),
                )

            one_round(0.1)  # To warm up.
            ours, keyed, empty, plain = zip(*(one_round(1) for _ in range(RUNS)), strict=True)
        report("an empty FastAPI route", empty, "/s")
        report("a plain route that calls Application.save", plain, "/s")
        report("posts", ours, "/s")
        report("posts with idempotency keys / without", ratios(keyed, ours), "x")
        report("posts / empty", ratios(ours, empty), "x", at_least(TARGETS[engine]))
        report("posts / plain", ratios(ours, plain), "x", at_least(4))
        if deployment.postgres:
            server.discard()
            theirs = synapse_rates(deployment, chat)
            report("Synapse", theirs, "/s")
            report("posts / Synapse", ratios(ours, theirs), "x", at_least(60))


def synapse_sends(chat, tokens, rooms):
    for number, line in enumerate(itertools.cycle(chat)):
        room, token = rooms[number % len(rooms)], tokens[number // len(rooms) % len(tokens)]
        path = f"/_matrix/client/v3/rooms/{room}/send/m.room.message/{number}"
        yield request("PUT", path, token, {"msgtype": "m.text", "body": line.content})


def synapse_rates(deployment, chat):
    with synapse(deployment.directory, deployment.postgres, PEOPLE, CHANNELS) as (port, *users):
        sends = synapse_sends(chat, *users)
        return [rate(port, sends, SYNAPSE_POSTS, status=200) for _ in range(1 + RUNS)][1:]
