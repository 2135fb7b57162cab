"""What idle triggers cost a server, and how soon due ones fire."""

import time

import psutil

from bench.rig import RUNS, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.governance import new_bot
from tests.harness.model import ModelServer
from tests.harness.triggers import seed_triggers
from tests.harness.waiting import wait_for

IDLE, DUE, SECONDS = 10_000, 200, 10
FAR_AWAY = "2999-01-01T00:00:00.000Z"


def serving(deployment, model, idle):
    """Return a bot, and the processes that serve it, the database's among them."""
    server = deployment.serve()
    owner = server.bootstrap()
    bot = new_bot(owner, model, owner.new_channel(), "Done.")
    with deployment.store() as store:
        for _ in range(idle // 500):
            seed_triggers(store, bot, 500, FAR_AWAY)
        wait_until_caught_up(store)
    roots = [server.pid] + ([deployment.postgres.process.pid] if deployment.postgres else [])
    return bot, list(map(psutil.Process, roots))


def seconds_used(roots):
    family = [one for root in roots for one in (root, *root.children(recursive=True))]
    return sum(sum(one.cpu_times()[:4]) for one in family)


def percent_of_a_core(*servers):
    before = list(map(seconds_used, servers))
    time.sleep(SECONDS)
    return [
        (seconds_used(one) - start) / SECONDS * 100
        for one, start in zip(servers, before, strict=True)
    ]


def run(engine, _):
    with (
        ModelServer() as model,
        fresh_deployment(engine) as empty,
        fresh_deployment(engine) as full,
    ):
        (_, without), (bot, beside) = serving(empty, model, 0), serving(full, model, IDLE)
        rounds = [percent_of_a_core(without, beside) for _ in range(1 + RUNS)]
        none, many = zip(*rounds[1:], strict=True)  # The first round lets start-up's work end.
        report("an idle server with no triggers", none, "% of a core")
        report(f"with {IDLE:,} idle triggers", many, "% of a core")
        report("  / with none", ratios(many, none), "x")
        bot.answer(bot.admin)  # A worker's first run loads the providers' libraries.
        with full.store() as store:
            started = time.perf_counter()
            seed_triggers(store, bot, DUE)
            wait_for(lambda: len(bot.asked) > DUE, 120)
        report(f"until {DUE} due ones have asked the model", [time.perf_counter() - started], " s")
