"""Agent runs on one worker, against a scripted model that answers at once."""

import statistics
import threading
import time

from bench.rig import RUNS, at_most, fresh_deployment, report
from tests.harness.agents import QUICK_SNAPSHOT, new_agent
from tests.harness.load import request, send_all
from tests.harness.model import ModelServer, Say, call
from tests.harness.waiting import wait_for

PROMPTS, CONCURRENT, STEPS = 30, 200, 1010


def prompt_to_model_ms(session):
    """From sending the prompt, so its own commit is included."""
    times = []
    for _ in range(PROMPTS):
        began, asked = time.time(), len(session.asked)
        session.prompt()
        wait_for(lambda asked=asked: len(session.asked) > asked)
        times.append((session.asked[-1].at - began) * 1000)
        session.settled()
    return statistics.median(times)


def all_at_once(server, owner, make):
    """Seconds until every run is in its model call together, and until all have ended."""
    gate = threading.Event()
    sessions = [
        make(Say("..", call("glob", pattern="*").calls, gate=gate), "done")
        for _ in range(CONCURRENT)
    ]
    began = time.perf_counter()
    send_all(
        server.port,
        [request("POST", f"{s.path}/runs", owner.token, {"prompt": "go"}) for s in sessions],
    )
    wait_for(lambda: all(session.asked for session in sessions), 120)
    together = time.perf_counter() - began
    gate.set()
    for session in sessions:
        wait_for(lambda session=session: not session.get(**QUICK_SNAPSHOT)["active_run"], 120)
    ended = time.perf_counter() - began
    assert all(session.settled()["response"] == "done" for session in sessions)
    return together, ended


def step_ms(make):
    """From one model request to the next, around step 10 and around step 1,000."""
    steps = [call("glob", pattern="*")] * STEPS + ["done"]
    session = make(
        lambda asked: "a summary" if asked.system.startswith("Summarize") else steps.pop(0),
        context_window=4096,
    )
    session.prompt()
    wait_for(lambda: not steps, 600)
    assert session.settled()["response"] == "done"
    times = [asked.at for asked in session.asked if asked.tools]
    return [(times[middle + 10] - times[middle - 9]) * 1000 / 19 for middle in (10, 1000)]


def run(engine, chat):
    with fresh_deployment(engine) as deployment, ModelServer() as model:
        server = deployment.serve()
        owner, work = server.bootstrap(), deployment.directory / "work"
        work.mkdir()

        def make(*steps, **config):
            return new_agent(owner, model, work, *steps, **config)

        began = time.perf_counter()
        make("warm").run()
        report(
            "a worker's first run, which loads the libraries", [time.perf_counter() - began], " s"
        )
        latencies = [prompt_to_model_ms(make("done")) for _ in range(RUNS)]
        report("from a prompt to the model request", latencies, " ms", at_most(50))
        together, ended = all_at_once(server, owner, make)
        report(f"until {CONCURRENT} runs are all in a model call", [together], " s")
        report("until each has used a tool and answered", [ended], " s")
        early, late = step_ms(make)
        report("step 10", [early], " ms")
        report("step 1,000", [late], " ms")
        report("step 1,000 / step 10", [late / early], "x", at_most(2))
