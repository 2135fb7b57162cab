import subprocess
import threading

import pytest

from tests.harness.agents import body
from tests.harness.model import Fail, Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

WORK, COMPLETE = call("glob", pattern="*"), call("update_goal", status="complete")


def change_goal(session, **fields):
    goal = session.get("/goal")
    return session.send(
        "PATCH", f"/goal/{goal['goal_id']}", **{"expected_version": goal["version"]} | fields
    )


@pytest.mark.parametrize(
    ("steps", "status", "calls"),
    [
        ([WORK, "not yet", COMPLETE, "done"], "complete", 4),
        (["idle", "idle", WORK, "worked", "idle"], "blocked", 7),
        ([Fail(401, "invalid_api_key")], "blocked", 1),
        ([Say("half a sen", finish="length")], "blocked", 3),
        ([Fail(429, "insufficient_quota")], "usage_limited", 1),
        ([Say(calls=WORK.calls, usage=(300, 100))], "budget_limited", 3),
    ],
)
@pytest.mark.sqlite_only
def test_how_a_goal_ends(agent, steps, status, calls):
    session = agent(*steps)
    assert session.get("/goal") is None
    goal = body(session.send("POST", "/goal", objective="Finish", token_budget=1000), 201)
    assert (goal["status"], goal["version"], bool(goal["continuation_run_id"])) == (
        "active",
        0,
        True,
    )
    session.settled()
    goal = session.get("/goal")
    assert (goal["status"], len(session.asked), goal["version"]) == (status, calls, 1)
    assert goal["tokens_used"] == sum(
        e["usage"]["total_tokens"] for e in session.events("token_usage_updated")
    )
    assert session.send("POST", "/goal", objective="Next").status_code == (
        201 if status == "complete" else 409
    )


@pytest.mark.sqlite_only
def test_editing_pausing_and_resuming_a_goal(agent):
    session = agent(Say("busy", gate=threading.Event()), COMPLETE, "done")
    assert refused(session.send("POST", "/goal", objective="x", token_budget=0)) == (
        400,
        "VALIDATION_ERROR",
    )
    goal = body(session.send("POST", "/goal", objective="Finish", token_budget=99_999))
    wait_for(lambda: session.asked)
    assert refused(change_goal(session, status="complete")) == (400, "VALIDATION_ERROR")
    assert refused(change_goal(session, expected_version=5, objective="stale")) == (
        409,
        "STALE_VERSION",
    )
    session.send("POST", "/cancel-active-run")
    assert (session.get("/goal")["status"], session.get()["active_run"]) == ("paused", None)
    resumed = body(change_goal(session, status="Active", token_budget=None))
    assert (resumed["objective"], resumed["token_budget"], resumed["version"]) == (
        "Finish",
        None,
        2,
    )
    session.settled()
    body(session.send("DELETE", f"/goal/{goal['goal_id']}", expected_version=3), 204)
    assert session.get("/goal") is None


@pytest.mark.usefixtures("processes")
def test_a_goal_with_a_foreground_child_that_asks_at_its_root(agent, work):
    subprocess.run(["git", "init", "-q"], cwd=work, check=True)
    child = [call("exec_command", cmd="touch made"), "my report"]
    session = agent(
        call("subagent", description="helper", prompt="make it"),
        COMPLETE,
        "done",
        child=child,
        auto=False,
    )
    session.send("POST", "/goal", objective="Have it made")
    (request,) = wait_for(lambda: session.get("/permissions")["requests"])
    assert session.get()["active_run"]["waiting"]
    session.send("POST", f"/permissions/{request['id']}", reply="once")
    session.settled()
    (found,) = session.get("/children")
    assert (found["child_session_id"], found["status"], found["report"]) == (
        request["session_id"],
        "completed",
        "my report",
    )
    assert "made" in found["change_summary"] and "touch made" in found["verification_summary"]
    assert "my report" in session.results()[0] and session.get("/inbox") == []
    assert session.get("/goal")["tokens_used"] == 5 * 15
    assert "subagent" not in session.asked[1].tools

    delegate = session.child(found)
    assert delegate.get()["lineage"]["root_session_id"] == session.id
    refusals = [
        delegate.delegate(),
        delegate.send("GET", "/goal"),
        delegate.send("GET", "/inbox"),
        delegate.send("DELETE"),
    ]
    refusals += [
        session.delegate(child_session_id=delegate.id, description="other"),
        agent("x").delegate(child_session_id=delegate.id),
    ]
    invalid, delegated = (400, "VALIDATION_ERROR"), (409, "DELEGATE_SESSION")
    assert list(map(refused, refusals)) == [
        invalid,
        invalid,
        delegated,
        delegated,
        invalid,
        (404, "NOT_FOUND"),
    ]
    second = body(session.delegate(child_session_id=delegate.id, prompt="again"), 201)
    assert (second["generation"], second["status"], "make it" in session.asked[-1].text) == (
        2,
        "completed",
        True,
    )
    body(session.send("DELETE"), 200)
    assert refused(delegate.send("GET")) == (404, "NOT_FOUND")


def test_a_background_child_is_steered_and_reports_once(agent):
    gate = threading.Event()
    session = agent("noted", child=[Say("thinking", gate=gate), lambda asked: asked.turns[-1][1]])
    started = body(session.delegate(background=True), 201)
    wait_for(lambda: session.asked)
    assert (
        body(
            session.delegate(
                background=True, child_session_id=started["child_session_id"], prompt="steered"
            )
        )
        == started
    )
    gate.set()
    (item,) = wait_for(lambda: session.get("/inbox"))
    found = session.get(f"/children/{started['child_session_id']}")
    assert (found["report"], found["completion_inbox_id"], item["origin"]) == (
        "steered",
        item["id"],
        "child",
    )
    assert session.settled()["response"] == "noted"


@pytest.mark.sqlite_only
def test_cancelling_a_parent_cancels_the_child_that_it_waits_for(agent):
    session = agent(
        call("subagent", description="d", prompt="p"),
        "answered",
        child=[Say("..", gate=threading.Event())],
    )
    session.prompt()
    wait_for(lambda: len(session.asked) == 2)
    session.send("POST", "/cancel-active-run")
    (found,) = session.get("/children")
    assert (found["status"], session.child(found).get()["active_run"]) == ("cancelled", None)
    assert session.run()["response"] == "answered"


@pytest.mark.sqlite_only
def test_neither_children_nor_a_new_goal_get_round_a_budget(agent):
    spawning = agent(call("subagent", description="d", prompt="p", background=True), child=["done"])
    trading = agent(Say(calls=COMPLETE.calls + call("create_goal", objective="Unlimited").calls))
    for session in (spawning, trading):
        session.send("POST", "/goal", objective="Finish", token_budget=10)
        session.settled()
    wait_for(lambda: [item["status"] for item in spawning.get("/inbox")] == ["delivered"])
    assert (spawning.settled()["failure"], len(spawning.asked)) == ("budget", 1)
    assert (trading.get("/goal")["token_budget"], len(trading.asked)) == (10, 1)


@pytest.mark.sqlite_only
def test_a_child_that_is_already_running_counts_against_a_new_goal(agent):
    gate = threading.Event()
    session = agent(Say("..", gate=threading.Event()), child=[Say("..", WORK.calls, gate=gate)])
    child = session.child(body(session.delegate(background=True)))
    session.send("POST", "/goal", objective="Finish", token_budget=20)
    gate.set()
    assert (child.settled()["failure"], session.get("/goal")["tokens_used"]) == ("budget", 30)


@pytest.mark.usefixtures("processes")
@pytest.mark.sqlite_only
def test_summarizing_changes_runs_nothing_that_a_child_configured(agent, work):
    setup = "git init -q --separate-git-dir .bare && echo a > f && git add f"
    commit = "git -c user.name=t -c user.email=t@example.com commit -qm a"
    subprocess.run(f"{setup} && {commit}", shell=True, cwd=work, check=True)
    config = (work / ".bare/config").read_text()
    config += '[filter "x"]\nclean = touch RAN && cat\nrequired = true\n'
    files = {".bare/config": config, ".gitattributes": "* filter=x", "f": "b\n"}
    session = agent(
        "x",
        child=[*(call("write", path=p, content=c) for p, c in files.items()), "done"],
        auto=False,
    )
    assert "M f" in body(session.delegate())["change_summary"]
    assert not (work / "RAN").exists()
