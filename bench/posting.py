"""Durable posts and pages a second, at 64 connections."""

import itertools
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from bench.peers import synapse
from bench.rig import RUNS, at_least, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.load import request, send_all
from tests.harness.services import accepts, free_port
from tests.harness.waiting import wait_for

CONNECTIONS = 64
POSTS = 30_000
PLAIN_POSTS, SYNAPSE_POSTS, PAGES = 2000, 500, 10_000
PEOPLE, CHANNELS = 16, 16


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

        def requests(path=None):
            return [
                request(
                    "POST",
                    path or channels[number // PEOPLE % CHANNELS].messages,
                    people[number % PEOPLE].token,
                    {"content": line.content},
                )
                for number, line in enumerate(chat)
            ]

        pages = [
            request("GET", one.messages, person.token) for one in channels for person in people
        ]

        def deeper():
            cursors = {
                one: owner.get(one.messages).json()["meta"]["nextCursor"] for one in channels
            }
            return [
                request("GET", f"{one.messages}?cursor={at}", owner.token)
                for one, at in cursors.items()
            ]

        with deployment.store() as store:

            def one_round(share):
                posts, plain_posts = int(POSTS * share), int(PLAIN_POSTS * share)
                return (
                    rate(server.port, requests(), posts, lambda: wait_until_caught_up(store)),
                    rate(baseline, requests("/empty"), posts),
                    rate(baseline, requests("/plain"), plain_posts),
                    rate(server.port, pages, int(PAGES * share), status=200),
                    rate(server.port, deeper(), int(PAGES * share / 4), status=200),
                )

            one_round(0.1)  # To warm up.
            ours, empty, plain, read, uncached = zip(
                *(one_round(1) for _ in range(RUNS)), strict=True
            )
        report("an empty FastAPI route", empty, "/s")
        report("a plain route that calls Application.save", plain, "/s")
        report("posts", ours, "/s")
        report("posts / empty", ratios(ours, empty), "x", at_least(0.6))
        report("posts / plain", ratios(ours, plain), "x", at_least(4))
        report("first pages of 25, which a node keeps", read, "/s")
        report("first pages / empty", ratios(read, empty), "x", at_least(0.3))
        report("second pages, from the read model", uncached, "/s")
        report("second pages / empty", ratios(uncached, empty), "x", at_least(0.3))
        if deployment.postgres:
            server.discard()
            theirs = synapse_rates(deployment, chat)
            report("Synapse", theirs, "/s")
            report("posts / Synapse", ratios(ours, theirs), "x", at_least(50))


def synapse_rates(deployment, chat):
    with synapse(deployment.directory, deployment.postgres, PEOPLE, CHANNELS) as (
        port,
        tokens,
        rooms,
    ):
        sends = (
            request(
                "PUT",
                f"/_matrix/client/v3/rooms/{rooms[number % CHANNELS]}/send/m.room.message/{number}",
                tokens[number // CHANNELS % PEOPLE],
                {"msgtype": "m.text", "body": line.content},
            )
            for number, line in enumerate(itertools.cycle(chat))
        )
        return [rate(port, sends, SYNAPSE_POSTS, status=200) for _ in range(1 + RUNS)][1:]
