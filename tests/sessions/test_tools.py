"""One suite for local, SSH and sandboxed sessions."""

import functools
import os
import secrets

import psutil
import pytest

from tests.harness.agents import Agent, body, new_agent
from tests.harness.deployment import is_gone
from tests.harness.model import Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def anywhere(agent, place):
    return functools.partial(agent, **place)


def sleeper():
    """A command, and a way to find its process from outside any sandbox."""
    words = ["sleep", f"600.{secrets.randbelow(10**9)}"]
    return " ".join(words), lambda: any(
        p.info["cmdline"] == words for p in psutil.process_iter(["cmdline"])
    )


def results_of(make, *calls):
    session = make(Say(calls=[one for step in calls for one in step.calls]), "done")
    assert session.run()["type"] == "run_completed"
    return session.results()


def test_file_tools(anywhere, work):
    (work / "src").mkdir()
    (work / "src" / "a.py").write_bytes(b"one\r\ntwo \xff\r\ntwo\r\n")
    (work / "slow").write_text("a" * 5000 + "!")
    assert results_of(
        anywhere,
        call("edit", path="src/a.py", old_text="two", new_text="2"),
        call("edit", path="src/a.py", old_text="one", new_text="1"),
        call("read", path=str(work / "src/a.py"), offset=3),
        call("glob", pattern="**/*.py"),
        call("grep", pattern="^tw.\\s$"),
    ) == [
        "Error: old_text occurs 2 times in src/a.py; it must occur exactly once.",
        "Made 1 replacement(s) in src/a.py.",
        "two\r\n",
        "src/a.py",
        "src/a.py:3:two\r",
    ]
    assert (work / "src" / "a.py").read_bytes() == b"1\r\ntwo \xff\r\ntwo\r\n"
    assert all(
        r.startswith("Error")
        for r in results_of(
            anywhere,
            call("grep", pattern="("),
            call("glob", pattern="{1..2000}"),
            call("grep", pattern="x", path="no"),
            call("read", path="no"),
            call("grep", pattern="(a|aa)+$"),
        )
    )


def test_names_and_text_stay_data_and_commands_see_what_files_see(anywhere, work):
    names = ["-rf", 'a b/it\'s "x"', "$(touch pwned)", "two\nlines\n", "back\\n", "[é]*"]
    text = "$HOME `x` \\n\\\\ '\"\r\n%s é" * 2000
    results = results_of(
        anywhere,
        *(call("write", path=name, content=text) for name in names),
        *(call("read", path=name) for name in names),
        *(call("grep", pattern="(?i)É$", path=name) for name in names),
        call("exec_command", cmd="cat ./-rf | wc -c; printf '%s\\n' 'a\\b' >made"),
        call("read", path="made"),
        call("write", path="empty", content=""),
        call("glob", pattern="**"),
    )
    assert results[6:12] == [text] * 6
    assert results[12:18] == [f"{name}:2001:%s é" for name in names]
    assert results[18:20] == [f"{len(text.encode())}\n", "a\\b\n"]
    assert results[-1] == "\n".join(sorted([*names, "made", "empty"]))
    assert all((work / name).read_bytes() == text.encode() for name in names)


def test_file_tools_stay_inside_and_out_of_the_store(embedded, model, place, ssh_config):
    owner, cwd = embedded.serve(ssh_config=ssh_config).bootstrap(), embedded.directory
    if place == {
        "sandbox": {"enabled": True}
    }:  # A sandbox is refused a folder with the store in it.
        (cwd := cwd / "work").mkdir()
        (cwd / "data").symlink_to(embedded.data_dir)
        (cwd / "1-serve.log").touch()
    (outside := cwd.parent / "outside").write_text("marker")
    (cwd / "link").symlink_to(outside)
    (cwd / "up").symlink_to(cwd.parent)
    os.mkfifo(cwd / "pipe")
    paths = [
        "../outside",
        str(outside),
        "link",
        "up/outside",
        "data/secret.key",
        "pipe",
        "no/../../outside",
    ]
    *refusals, found, listed = results_of(
        lambda *steps: new_agent(owner, model, cwd, *steps, **place),
        *(call("read", path=path) for path in paths),
        *(call("write", path=path, content="x") for path in [*paths, ".git/config"]),
        call("grep", pattern="marker|^[\\w-]{43}$"),
        call("glob", pattern="**"),
    )
    assert all(result.startswith("Error") for result in refusals)
    assert (found, listed, outside.read_text()) == ("No matches.", "1-serve.log", "marker")


def test_commands_have_a_clean_environment_and_limits(anywhere, work):
    sleep, is_asleep = sleeper()
    environment, failed, slow, loud, endless, background = results_of(
        anywhere,
        call("exec_command", cmd="env; cat; pwd"),
        call("exec_command", cmd="echo oops >&2; exit 3"),
        call("exec_command", cmd="echo begun; sleep 60", timeout_seconds=2),
        call("exec_command", cmd="seq 200000"),
        call("exec_command", cmd="yes"),
        call("exec_command", cmd=f"{sleep} & echo left"),
    )
    assert "THREADLOG" not in environment and environment.endswith(f"{work}\n")
    assert failed == "Error: oops\n\nExit status 3."
    assert slow.startswith("Error: begun") and "Stopped" in slow and "Stopped" in endless
    assert len(loud) < 31_000 and loud.startswith("1\n2\n") and loud.endswith("200000\n")
    assert background == "left\n"
    wait_for(lambda: not is_asleep())


def test_cancelling_ends_the_command(anywhere):
    sleep, is_asleep = sleeper()
    session = anywhere(call("exec_command", cmd=f"{sleep} & wait"))
    session.prompt()
    wait_for(is_asleep)
    session.send("POST", "/cancel-active-run")
    wait_for(lambda: not is_asleep())


def test_the_instructions_are_read_where_the_session_works(anywhere, work):
    (work / "AGENTS.md").write_text("Use tabs.")
    (session := anywhere("ok")).run()
    assert "Use tabs." in session.asked[0].system


def test_permissions(agent, work):
    session = agent(
        *(call("exec_command", cmd=f"echo {n} >> ran") for n in (1, 2, 2, 3)), "done", auto=False
    )
    session.prompt()
    for command, reply in (
        ("echo 1 >> ran", "reject"),
        ("echo 2 >> ran", "always"),
        ("echo 3 >> ran", None),
    ):
        (request,) = wait_for(lambda: session.get("/permissions")["requests"])
        assert (request["resources"][0]["resource"], session.get()["active_run"]["waiting"]) == (
            command,
            True,
        )
        if reply:
            body(session.send("POST", f"/permissions/{request['id']}", reply=reply))
            assert (
                refused(session.send("POST", f"/permissions/{request['id']}", reply="once"))[0]
                == 404
            )
    body(session.send("PUT", "/permissions/mode", mode="auto_approve"))
    assert session.settled()["response"] == "done"
    assert (work / "ran").read_text() == "2\n2\n3\n"
    assert "refused" in session.results()[0]


def test_cancelling_before_during_and_between_calls(agent, work):
    slow = (
        call("exec_command", cmd="sleep 600 & echo $! > pid; wait").calls
        + call("read", path="x").calls
    )
    paused = call("glob", pattern="*").calls + slow
    session = agent(Say(calls=slow), Say(calls=slow), Say(calls=paused), "answered", auto=False)
    body(session.send("POST", "/cancel-active-run"), 202)
    session.prompt()
    wait_for(lambda: session.get("/permissions")["requests"])
    session.send("POST", "/cancel-active-run")
    assert session.get("/permissions")["requests"] == []
    session.send("PUT", "/permissions/mode", mode="auto_approve")
    session.prompt()
    command = psutil.Process(
        int(wait_for(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    )
    session.send("POST", "/cancel-active-run")
    wait_for(lambda: is_gone(command))
    session.send("PUT", "/permissions/mode", mode="manual")
    session.prompt()
    wait_for(lambda: session.get("/permissions")["requests"])
    session.send("POST", "/cancel-active-run")
    assert session.run()["response"] == "answered"
    assert ["in part" in result for result in session.results()[:4]] == [False, False, True, False]
    assert [result.startswith("Error") for result in session.results()[4:]] == [False, True, True]


def test_edits_at_the_same_time_are_all_kept(anywhere, work):
    (file := work / "shared").write_text("".join(f"<{n}>{'.' * 100_000}" for n in range(8)))
    file.chmod(0o750)
    edits = [call("edit", path="shared", old_text=f"<{n}>", new_text=f"[{n}]") for n in range(8)]
    sessions = [anywhere(edit, "done") for edit in edits]
    for step in (Agent.prompt, Agent.settled):
        list(map(step, sessions))
    assert (file.read_text().count("["), file.stat().st_mode & 0o777) == (8, 0o750)
    assert list(work.iterdir()) == [file]
