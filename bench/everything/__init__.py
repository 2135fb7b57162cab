"""Every operation, MCP tool, command and client, on an office and on one ten times as large."""

import itertools
import re
import statistics
from contextlib import ExitStack
from pydoc_data.topics import topics

from bench.everything import administration, clients, commands, messaging, sessions
from bench.everything.stopwatch import Stopwatch, operations_of
from bench.office import Office
from bench.rig import RUNS, wait_until_caught_up
from tests.harness.chat import Line
from tests.harness.model import ModelServer
from tests.harness.seeding import seed_messages

BUSY_MESSAGES = 100_000
"""The larger office has this many more messages in one channel, all by one person."""
GROWTH, COST = 2, 10
"""An operation is marked if its growth, or its cost as a multiple of its kind's, is above these."""


def untuned_chat():
    """Sentences of Python's own reference, on which nothing in Threadlog was tuned."""
    sentences = re.split(r"(?<=\.)\s+", " ".join(topics.values()))
    return [Line("", "", " ".join(one.split())[:1000]) for one in sentences if one.strip()]


def measure(engine, divisor):
    with ExitStack() as stack:
        office = Office(stack, engine, chat := untuned_chat(), divisor)
        office.model, office.writer = stack.enter_context(ModelServer()), office.people[0]
        office.busy = office.owner.new_channel(members=office.people)
        lines = itertools.islice(itertools.cycle(chat), BUSY_MESSAGES // divisor)
        seed_messages(office.store, ((office.writer, office.busy, one.content) for one in lines))
        stopwatch = Stopwatch(operations_of(office.server))
        for number in range(RUNS):
            wait_until_caught_up(office.store)
            office.work = office.deployment.directory / f"work-{number}"
            office.work.mkdir()
            with stopwatch.running():
                for area in (messaging, administration, sessions):
                    area.use(office)
            clients.use(office, stopwatch)
        wait_until_caught_up(office.store)
        commands.use(office, stopwatch)
        return stopwatch


def kind_of(name):
    kinds = {"GET": "read", "threadlog": "command", "tool": "tool", "client": "client"}
    return kinds.get(name.split()[0], "write")


def run(engine, _):
    small, large = measure(engine, 10), measure(engine, 1)
    timed = {name: (small.best(name), large.best(name)) for name in sorted(large.seconds)}
    usual = {
        kind: statistics.median(ms for name, (_, ms) in timed.items() if kind_of(name) == kind)
        for kind in map(kind_of, timed)
    }
    print(f"  {'':<78}{'small':>9}{'large':>9}{'growth':>8}{'/ kind':>8}")
    for name, (before, after) in timed.items():
        growth, cost = after / before, after / usual[kind_of(name)]
        marks = "  GROWS" * (growth > GROWTH) + "  COSTLY" * (cost > COST)
        print(f"  {name:<78}{before:>9.1f}{after:>9.1f}{growth:>8.1f}{cost:>8.1f}{marks}")
    print("  Medians, in ms:", ", ".join(f"{kind} {ms:.1f}" for kind, ms in usual.items()))
    missed = [name for name in large.operations if name not in timed]
    print(f"  {len(missed)} of {len(large.operations)} operations were not timed:")
    print("".join(f"    {name}\n" for name in missed), end="")
