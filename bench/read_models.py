"""Installed read models: rebuilding beside one of our own, and listing beside an empty route."""

import itertools
import os
import sys
import time
from unittest import mock

from bench.lists import OTHER_LISTS, pages_of
from bench.posting import baseline_server
from bench.rig import RUNS, at_least, fresh_deployment, ratios, report, wait_until_caught_up
from bench.wrk import requests_a_second
from projections.registry import all_projections
from tests.harness.load import request
from tests.harness.packages import Packages, example_source
from tests.harness.seeding import seed_messages
from workers.projections.rebuild import finish_build

EVENTS, CHANNELS = 50_000, 100
ROW_FOR_EACH = """
    model = ReadModel(version=1)
    posts = model.table("posts", key={"id": str}, columns={"channel_id": str, "user_id": str})

    @model.on("message.posted")
    def keep(event):
        ids = {"channel_id": event["channel_id"], "user_id": event["user_id"]}
        yield posts.put(id=event.resource_id, **ids)
"""
NAMES = {"messages_per_day": "the example", "posts": "one with a row for each message"}


def rebuild_rate(store, name):
    projection, began = all_projections(store)[name], time.perf_counter()
    for _ in finish_build(store, projection, store.catalog.begin(projection)):
        pass
    return EVENTS / (time.perf_counter() - began)


def run(engine, chat):
    with fresh_deployment(engine) as deployment:
        packages = Packages(deployment.directory / "packages")
        packages.install("messages_per_day", example_source())
        packages.install("posts", ROW_FOR_EACH)
        with (
            mock.patch.dict(os.environ, PYTHONPATH=str(packages.folder)),
            mock.patch.object(sys, "path", [*sys.path, str(packages.folder)]),
            deployment.store() as store,
        ):
            measure(deployment, store, chat)


def measure(deployment, store, chat):
    server = deployment.serve()
    owner = server.bootstrap()
    channels = itertools.cycle([owner.new_channel() for _ in range(CHANNELS)])
    server.stop()
    lines = itertools.islice(itertools.cycle(chat), EVENTS)
    seed_messages(store, ((owner, next(channels), line.content) for line in lines))
    rounds = [{n: rebuild_rate(store, n) for n in ("messages", *NAMES)} for _ in range(RUNS)]
    report("events rebuilt, by messages", ours := [one["messages"] for one in rounds], "/s")
    for name, what in NAMES.items():
        report(f"events rebuilt, by {what}", rates := [one[name] for one in rounds], "/s")
        report("  / messages", ratios(rates, ours), "x")

    server = deployment.serve()
    wait_until_caught_up(store)
    urls = pages_of(owner.on(server), "/api/read-models/messages_per_day/days")
    pages = [request("GET", url, owner.token) for url in urls]
    with baseline_server(deployment) as baseline:
        rounds = [
            (
                requests_a_second(server.port, pages),
                requests_a_second(baseline, [request("GET", "/empty")], seconds=1),
            )
            for _ in range(1 + RUNS)
        ]
    rates, empty = zip(*rounds[1:], strict=True)  # The first round warms up.
    report("pages of the example", rates, "/s")
    report("  / empty", ratios(rates, empty), "x", at_least(OTHER_LISTS[bool(deployment.postgres)]))
