"""The sandbox's limits. Each command here is bounded by itself, in case its limit fails."""

import json
import os
import subprocess
import sys

import pytest
import uvloop

from infra.errors import Invalid
from infra.settings import Settings
from infra.shells import limits
from infra.shells.cgroups import PREFIX, usable_parents
from infra.shells.location import WorkLocation, shell_for
from tests.harness.model import call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

PARENTS = usable_parents(is_delegated=False)
needs_cgroups = pytest.mark.skipif(len(PARENTS) < 2, reason="needs root, and cgroup version 1")
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="needs root")


def holding(mib):
    """Return a command that holds this much memory until the pipe that it writes to is read."""
    return f"dd if=/dev/zero bs={mib}M count=1 status=none"


def sleepers(count):
    return f"sh -c 'for i in $(seq {count}); do sleep 30 & done'"


def filling(folder, mib):
    return f"head -c {mib}M /dev/zero >{folder}/file"


def cgroups_of(pid):
    return [found for one in PARENTS.values() for found in one.folder.glob(f"{PREFIX}{pid}-*")]


def shell_in(folder):
    settings = Settings(data_dir=folder.parent / "data")
    return shell_for(WorkLocation(str(folder), sandboxed=True), settings)


def as_ordinary_user(*commands, memory_mib=None, **settings):
    program = [sys.executable, "-m", "tests.sessions.sandboxed_command"]
    variables = {f"THREADLOG_{name}": str(value) for name, value in settings.items()}
    variables |= {"PATH": os.environ["PATH"], "THREADLOG_DATA_DIR": "/nowhere", "HOME": "/nowhere"}
    wanted = json.dumps([memory_mib, commands])
    return json.loads(subprocess.check_output([*program, wanted], env=variables))


@needs_cgroups
def test_memory_mib_limits_a_commands_processes_together(agent):
    # The first holds its memory while the second runs, since only one byte of its output is read.
    two = f"{holding(80)} | {{ head -c 1 >/dev/null; {holding(80)} >/dev/null; }}"
    commands = f"{holding(80)} >/dev/null", two, filling("/tmp", 65), filling("/dev/shm", 33)
    steps = [call("exec_command", cmd=cmd) for cmd in (*commands, filling("/dev", 1))]
    session = agent(*steps, "done", sandbox={"enabled": True, "memory_mib": 128})
    assert session.run()["response"] == "done"
    one, both, tmp, shm, dev = session.results()
    assert not one.startswith("Error") and "sandbox" not in one
    assert "killed for lack of memory. The sandbox allows 128 MiB." in both
    assert all("/tmp holds 64 MiB, and /dev/shm 32 MiB" in result for result in (tmp, shm))
    assert "Read-only file system" in dev


@needs_cgroups
def test_the_defaults_limit_processes_and_leave_no_cgroup_behind(work):
    async def run():
        shell = shell_in(work)
        commands = sleepers(100), sleepers(1100), "unshare --user true"
        return [await shell.command(command, 30) for command in commands]

    few, (many, _), (_, unshared) = uvloop.run(run())
    assert (few, "allows 1,024 processes" in many, unshared) == (("", 0), True, 1)
    assert cgroups_of(os.getpid()) == []


@needs_cgroups
def test_the_cgroups_of_a_killed_process_are_below_its_own_and_are_removed(work):
    script = (
        "import sys, pathlib, uvloop; from tests.sessions.test_sandbox_limits import shell_in;"
        "uvloop.run(shell_in(pathlib.Path(sys.argv[1])).command('touch started; sleep 30', 30))"
    )
    with subprocess.Popen([sys.executable, "-c", script, work]) as worker:
        wait_for((work / "started").exists)
        made = cgroups_of(worker.pid)
        (limit,) = [file for folder in made for file in folder.glob("memory.limit_in_bytes")]
        assert (len(made), int(limit.read_text())) == (2, 4096 * 2**20)
        worker.kill()
    wait_for(lambda: uvloop.run(shell_in(work).run("true", {}, 10)) and not cgroups_of(worker.pid))


@needs_root
def test_without_a_cgroup_each_process_is_limited_and_so_is_their_number():
    commands = [f"{holding(mib)} >/dev/null" for mib in (80, 200)]
    commands += [sleepers(20), sleepers(100), "ulimit -d unlimited || ulimit -u 100"]
    small, large, few, many, raised = as_ordinary_user(
        *commands, SANDBOX_MEMORY_MIB=128, SANDBOX_PROCESSES=50
    )
    assert (small, few, raised[1]) == (["", 0], ["", 0], 1)
    assert "limits each process to 128 MiB" in large[0]
    assert "allows 50 processes" in many[0]
    assert as_ordinary_user("ulimit -d; ulimit -u") == [[f"{4096 * 1024}\n1024\n", 0]]


@needs_root
def test_a_limit_that_cannot_be_enforced_is_refused_with_what_to_change(work, monkeypatch):
    code, message = as_ordinary_user("true", memory_mib=128)
    assert (code, "Leave memory_mib out, or run" in message) == ("SANDBOX_UNAVAILABLE", True)
    monkeypatch.setattr(limits, "usable_parents", lambda is_delegated: {})
    with pytest.raises(Invalid, match="Run it as another user"):
        uvloop.run(shell_in(work).command("touch ran", 10))
    assert not (work / "ran").exists()


def test_a_limit_that_makes_no_sense_is_refused(owner, work):
    wanted = [{"enabled": True, "memory_mib": mib} for mib in (0, 63, 2**60, "much")]
    for sandbox in (*wanted, {"memory_mib": 512}):
        answer = owner.post("/sessions", json={"cwd": str(work), "sandbox": sandbox})
        assert (refused(answer), "sandbox: " in answer.text) == ((400, "VALIDATION_ERROR"), True)
