"""Checkpoints and reverts in a small repository and a large one, beside `git status`."""

import statistics
import time
from itertools import count

import uvloop

from bench.rig import RUNS, at_most, fresh_deployment, ratios, report
from infra.git.checkpoints import take_checkpoint
from infra.git.repository import open_repository
from infra.shells.local import LocalShell
from tests.harness.agents import body, new_agent
from tests.harness.model import ModelServer, call
from tests.harness.repositories import git, new_repository, write_files
from tests.harness.waiting import wait_for

SIZES, REPEATS, TARGETED_SIZE = (200, 20_000), 9, 20_000
IGNORED = ("*.pyc", "*.log", "*.o", "/build/", "node_modules/", ".venv/", ".env", "*.egg-info/")
numbers = count()


def path_of(number):
    return f"package{number // 1000}/module{number // 20 % 50}/file_{number}.py"


def timed_ms(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def checkpoint(work, data_dir):
    """Do what a worker does for one."""

    async def take():
        return await take_checkpoint(
            await open_repository(LocalShell(str(work)), data_dir), "bench"
        )

    return uvloop.run(take())


def beside_git_status(work, data_dir, changed_path):
    """The median of each, taken in turns, with one change before each pair."""
    pairs = []
    for _ in range(REPEATS):
        write_files(work, {changed_path(): f"changed = {next(numbers)}\n"})
        status = timed_ms(lambda: git(work, "status"))
        pairs.append((timed_ms(lambda: checkpoint(work, data_dir)), status))
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def through_the_api(session):
    """A prompt's wait for the model, a snapshot, and the revert of that prompt's one write."""
    began, asked = time.time(), len(session.asked)
    session.prompt()
    wait_for(lambda: len(session.asked) > asked)
    session.settled()
    snapshot = timed_ms(session.get)
    revert = timed_ms(lambda: body(session.send("POST", "/revert", message_idx=0)))
    return (session.asked[asked].at - began) * 1000, snapshot, revert


def run(engine, chat):
    with fresh_deployment(engine) as deployment, ModelServer() as model:
        owner, data_dir = deployment.serve().bootstrap(), deployment.data_dir
        for size in SIZES:
            work = deployment.directory / f"repository-{size}"
            files = {path_of(number): f"value = {number}\n" * 20 for number in range(size)}
            new_repository(work, files | {".gitignore": "\n".join(IGNORED)})
            # Git reads every file that is as new as its index, which would flatter the ratio.
            time.sleep(2)
            git(work, "status")
            report(
                f"the first checkpoint of {size:,} files",
                [timed_ms(lambda w=work: checkpoint(w, data_dir))],
                " ms",
            )
            changes = {
                "an edit": lambda: path_of(7),
                "a new file": lambda: f"new_{next(numbers)}.py",
            }
            for name, path in changes.items():
                runs = (beside_git_status(work, data_dir, path) for _ in range(RUNS))
                ours, status = zip(*runs, strict=True)
                report(f"a checkpoint of {size:,} files after {name}", ours, " ms")
                target = at_most(3) if size == TARGETED_SIZE else None
                report("  checkpoint / git status", ratios(ours, status), "x", target)
            steps = [call("write", path=path_of(8), content="by the agent\n"), "done"] * (RUNS + 1)
            session = new_agent(owner, model, work, *steps)
            _, *times = (through_the_api(session) for _ in range(RUNS + 1))
            names = ("from a prompt to the model request", "a snapshot", "a revert")
            for name, values in zip(names, zip(*times, strict=True), strict=True):
                report(f"{name}, with {size:,} files", values, " ms")
