"""What reads, audits and start-up cost once the log has 1,000,000 events."""

from contextlib import ExitStack

from bench import auditing, reading
from bench.reading import SIZES, Filled, timed
from bench.rig import RUNS, at_most, fresh_deployment, ratios, report
from tests.harness.load import post_all


def start(deployment):
    def until_ready():
        deployment.serve().wait_until_ready()

    milliseconds = timed(until_ready)
    deployment.processes[-1].stop()
    return milliseconds


def run(engine, chat):
    with ExitStack() as stack:
        both = [Filled(stack, engine, chat, size) for size in SIZES]
        reading.measure(both)
        auditing.measure(both)
        young = stack.enter_context(fresh_deployment(engine))
        owner = (server := young.serve()).bootstrap()
        post_all(server, owner, owner.new_channel(), (line.content for line in chat[:1000]))
        for running in (server, *(filled.server for filled in both)):
            running.stop()
        small, large = zip(
            *((start(young), start(both[1].deployment)) for _ in range(RUNS)), strict=True
        )
    report("from start to ready", large, " ms")
    report("  at 1,000 events", small, " ms")
    report("  large / small", ratios(large, small), "x", at_most(1.5))
