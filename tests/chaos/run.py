"""One run. The seed fixes its faults and each client's choices, though not their timing."""

import os
import random
import re
import time
from contextlib import suppress
from unittest import mock

from tests.chaos.clients import Clients
from tests.chaos.features import READ_MODEL, Features
from tests.chaos.steady import SteadyLoad
from tests.chaos.system import Cluster, Embedded
from tests.harness.packages import Packages, example_source
from tests.harness.receiver import Receiver
from tests.harness.waiting import wait_for

SYSTEMS = {"cluster": Cluster, "embedded": Embedded}
OUTAGE = re.compile(r'child process died|"error": "(Connection(Lost|Error)|\w*Unavailable)')


def run(mode, seed, fault_count, directory, model, posts_a_second):
    """Gives the history."""
    rng = random.Random(seed)
    with _with_a_read_model(directory), SYSTEMS[mode](directory) as system, Receiver() as receiver:
        system.nodes[0].wait_until_ready()
        clients = Clients(system.nodes[0].bootstrap(), system.urls, model, seed)
        features = Features(clients, system.deployment, receiver, model)
        faults = system.faults + rng.choices(
            system.faults, k=max(fault_count - len(system.faults), 0)
        )
        steady = SteadyLoad(clients, system.nodes, posts_a_second)
        with clients.working([*features.loops, *steady.loops]):
            for fault in rng.sample(faults, fault_count):
                time.sleep(rng.uniform(0.1, 0.8))
                wait_for(steady.is_keeping_up, 90, "the posts that the last fault held up")
                clients.records.append(
                    {"kind": "fault", "name": fault.__name__, "began": time.monotonic()}
                )
                fault(rng)
            wait_for(clients.have_done_everything, 90, "each kind of request to be answered")
            for proxy in system.proxies:
                proxy.lose_reply_to(None)
        features.record_how_they_ended(system.urls[0])
        return clients.records + _at_rest(system, clients) + _errors(system)


def _with_a_read_model(directory):
    (packages := Packages(directory / "packages")).install(READ_MODEL, example_source())
    return mock.patch.dict(os.environ, PYTHONPATH=str(packages.folder))


def _errors(system):
    """But for those that only name the fault."""
    lines = (line for one in system.deployment.processes for line in one.output.splitlines())
    errors = (line for line in lines if '"level": "error"' in line and not OUTAGE.search(line))
    return [{"kind": "error", "line": line} for line in errors]


def _at_rest(system, clients):
    deployment = system.deployment
    wait_for(
        lambda: all(row["state"] == "live" and not row["lag"] for row in deployment.status()),
        60,
        "read models",
    )
    final = [
        {"kind": "final", "channel": id, "messages": messages}
        for id, messages in clients.lists().items()
    ]
    calls, differences = (
        len(clients.bot.asked),
        deployment.run("projections", "verify", check=False),
    )
    deployment.run("projections", "rebuild", "--all")
    with suppress(TimeoutError):  # So that a run that the rebuild started would have called.
        wait_for(clients.runs_have_ended)
    rebuilt = {
        "kind": "rebuilt",
        "lists": clients.lists(),
        "differences": differences.stdout + differences.stderr if differences.returncode else "",
        "model_calls": len(clients.bot.asked) - calls,
    }
    return [*final, rebuilt]
