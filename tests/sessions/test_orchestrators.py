import json
import threading

import psutil
import pytest

from tests.harness.agents import Agent, body, new_agent
from tests.harness.deployment import is_gone
from tests.harness.model import Fail, Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

NEVER = threading.Event()
ORCHESTRATOR, MANAGER = {"behavior": "orchestrator"}, {"behavior": "direct-with-orchestrator"}


def dispatch(*threads):
    """Each is a name, an action, and the threads that it needs."""
    return Say(
        calls=[
            ("thread", json.dumps({"name": name, "action": action, "threads": needs}))
            for name, action, *needs in threads
        ]
    )


def action_of(asked):
    return asked.turns[-1][1].rpartition("\n")[2]


def launch(session, **fields):
    wanted = {"description": "plan", "prompt": "do it", "background": True} | fields
    return session.send("POST", "/orchestrators", **wanted)


def test_independent_dispatches_run_at_once_and_results_flow(agent):
    gate = threading.Event()
    session = agent(
        dispatch(("sum", "add", "A", "b"), ("a", "one"), ("b", "two"), ("a", "three", "b")),
        call("threads"),
        call("thread_read", name="a"),
        "planned",
        worker=[lambda asked: Say(f"did {action_of(asked)}", gate=gate)],
        **ORCHESTRATOR,
    )
    session.prompt()
    wait_for(lambda: len(session.asked) == 3)
    assert [(t["name"], t["status"]) for t in session.get()["threads"]] == [
        ("a", "running"),
        ("b", "running"),
    ]
    gate.set()
    assert session.settled()["response"] == "planned"
    assert session.asked[0].tools == ["thread", "threads", "thread_read"]
    by_action = {action_of(asked): asked for asked in session.asked if "a worker." in asked.system}
    assert "exec_command" in by_action["one"].tools and "subagent" not in by_action["one"].tools
    assert all(text in by_action["three"].text for text in ("did one", "did two"))
    assert [text in by_action["add"].text for text in ("did one", "did two", "did three")] == [
        False,
        True,
        True,
    ]
    *dispatched, listed, read = session.results()
    assert dispatched[0] == "Thread sum: completed.\n\ndid add"
    assert (len(json.loads(listed)), json.loads(read)["result"]) == (3, "did three")
    assert [e["name"] for e in session.events("thread_started")] == ["a", "b", "a", "sum"]
    assert len(session.events("thread_finished")) == 4


@pytest.mark.sqlite_only
def test_a_cycle_is_refused_and_a_failure_stops_only_what_needs_it(agent):
    session = agent(
        dispatch(("a", "x", "b"), ("b", "x", "a"), ("c", "x")),
        dispatch(("a", "fail"), ("b", "x", "a"), ("c", "x"), ("d", "x", "none"), ("e", " ")),
        dispatch(*((f"many {number}", "x") for number in range(10))),
        call("read", path="x"),
        "over",
        worker=[lambda asked: Fail(400, "bad") if action_of(asked) == "fail" else "fine"],
        **ORCHESTRATOR,
    )
    assert session.run()["response"] == "over"
    causes = [*["cycle"] * 3, "a: failed", "has no result", "fine", "no thread none", "action"]
    for cause, result in zip(
        [*causes, *["fine"] * 10, "no such tool"], session.results(), strict=True
    ):
        assert cause in result and result.startswith("Error") == (cause != "fine")


def test_the_worker_process_is_killed_amid_three_workers(deployment, model, work):
    server = deployment.serve(run_lease=1)
    owner, (process,) = server.bootstrap(), server.children()
    parent = new_agent(
        *(owner, model, work),
        call("orchestrator_launch", description="plan", prompt="do it", background=True),
        *("launched", "heard"),
        orchestrator=[
            dispatch(("a", "quick"), ("b", "slow"), ("c", "slow")),
            lambda asked: asked.text,
        ],
        worker=[lambda asked: Say("kept", gate=NEVER if action_of(asked) == "slow" else None)],
        **MANAGER,
    )
    assert parent.run()["response"] == "launched"
    managed = Agent(owner, parent.get("/orchestrators")[0]["orchestrator_session_id"])
    wait_for(lambda: len(parent.asked) == 6 and managed.events("thread_finished"))
    process.kill()
    wait_for(lambda: parent.get("/orchestrators")[0]["status"] != "running")
    assert parent.settled()["response"] == "heard"
    (item,), (outcome,) = parent.get("/inbox"), parent.get("/orchestrators")
    assert (outcome["status"], outcome["completion_inbox_id"]) == ("completed", item["id"])
    assert (item["prompt"].count("kept"), item["prompt"].count("interrupted")) == (1, 2)
    assert [t["status"] for t in managed.get()["threads"]] == ["completed", *["interrupted"] * 2]


def test_generations_lineage_permissions_and_the_goal(owner, agent, work):
    parent = agent(
        Say("..", gate=NEVER),
        orchestrator=[dispatch(("w", "go")), "first", lambda asked: asked.text],
        worker=[call("exec_command", cmd="touch made"), "made"],
        auto=False,
        **MANAGER,
    )
    parent.send("POST", "/goal", objective="Go on")
    id = body(launch(parent), 201)["orchestrator_session_id"]
    (request,) = wait_for(lambda: parent.get("/permissions")["requests"])
    body(launch(parent, orchestrator_session_id=id, prompt="a steer"), 201)
    parent.send("POST", f"/permissions/{request['id']}", reply="once")
    wait_for(lambda: parent.get(f"/orchestrators/{id}")["report"] == "first")
    second = body(launch(parent, orchestrator_session_id=id, background=False), 201)
    assert (second["generation"], "a steer" in second["report"], "profile" in second) == (
        2,
        True,
        False,
    )
    assert (len(parent.get("/inbox")), parent.get("/goal")["tokens_used"]) == (1, 5 * 15)
    managed = Agent(owner, id).get()
    assert (managed["metadata"]["behavior"], (work / "made").exists()) == ("orchestrator", True)
    assert managed["lineage"] == {
        "kind": "managed-orchestrator",
        "parent_session_id": parent.id,
        "root_session_id": parent.id,
        "description": "plan",
    }
    worker = Agent(owner, managed["threads"][0]["session_id"])
    listed = {entry["summary"]["session_id"] for entry in body(owner.get("/sessions"))}
    assert (id in listed, worker.id in listed) == (True, False)
    body(parent.send("DELETE"))
    assert refused(worker.send("GET")) == (404, "NOT_FOUND")


@pytest.mark.sqlite_only
def test_the_tools_wait_steer_read_and_cancel(owner, agent):
    def on_it(tool, gate=None, **more):
        def step(_):
            id = parent.get("/orchestrators")[-1]["orchestrator_session_id"]
            wanted = call(f"orchestrator_{tool}", orchestrator_session_id=id, **more)
            return Say(calls=wanted.calls, gate=gate)

        return step

    def first_reply(_):
        has_asked.set()
        return Say("..", gate=gate)

    gate, has_asked = threading.Event(), threading.Event()
    # An earlier steer would join the first call, and leave a "report" for the one to be cancelled.
    steer = on_it("steer", gate=has_asked, instruction="hurry")
    begin = call("orchestrator_launch", description="d", prompt="p", background=True)
    parent = agent(
        *(begin, steer, on_it("wait"), on_it("wait"), on_it("read")),
        *(call("orchestrator_launch", description="d", prompt="p"), begin, on_it("cancel"), "done"),
        orchestrator=[first_reply, "report", "report", Say("..", gate=NEVER)],
        **MANAGER,
    )
    for cancel in (True, False):
        parent.prompt()
        wait_for(lambda: parent.get()["active_run"]["waiting"])
        if cancel:
            parent.send("POST", "/cancel-active-run")
    assert parent.get("/orchestrators")[0]["status"] == "running"
    gate.set()
    assert parent.settled()["response"] == "done"
    _, _, given_up, waited, read, foreground, _, cancelled = parent.results()
    assert "cancelled" in given_up and "completed" in waited and "completed" in foreground
    assert [json.loads(r)["status"] for r in (read, cancelled)] == ["completed", "cancelled"]
    assert len(parent.get("/inbox")) == 2


@pytest.mark.sqlite_only
def test_what_is_refused_and_cancelling(owner, agent):
    stuck = [Say("..", gate=NEVER)]
    scripts = {"child": stuck, "worker": stuck, "orchestrator": [dispatch(("w", "go"))]}
    parent, other = (agent(*stuck, **scripts, **MANAGER) for _ in range(2))
    direct, orchestrator = agent("x"), agent("x", **ORCHESTRATOR)
    ids = [body(launch(parent), 201)["orchestrator_session_id"] for _ in range(4)]
    sessions = len(body(owner.get("/sessions")))
    assert refused(launch(parent)) == (409, "TOO_MANY_ORCHESTRATORS")
    assert len(body(owner.get("/sessions"))) == sessions
    child, managed = parent.child(body(parent.delegate(background=True), 201)), Agent(owner, ids[0])
    item = {"delivery": "queue", "prompt": "p"}
    for refusal, answers in {
        (400, "VALIDATION_ERROR"): [
            *(launch(session) for session in (direct, orchestrator, managed, child)),
            *(session.delegate() for session in (orchestrator, managed, child)),
            *(s.send("POST", "/goal", objective="o") for s in (orchestrator, managed, child)),
            *(orchestrator.send("GET", path) for path in ("/goal", "/inbox", "/children")),
            orchestrator.send("POST", "/inbox", **item),
            launch(parent, orchestrator_session_id=ids[0], description="changed"),
            parent.delegate(child_session_id=child.id, description="changed"),
            parent.delegate(child_session_id=child.id, profile="other"),
        ],
        (404, "NOT_FOUND"): [
            launch(other, orchestrator_session_id=ids[0]),
            other.send("GET", f"/orchestrators/{ids[0]}"),
            other.send("POST", f"/orchestrators/{ids[0]}/cancel"),
            parent.send("GET", f"/orchestrators/{child.id}"),
            parent.send("GET", f"/children/{ids[0]}"),
        ],
        (409, "DELEGATE_SESSION"): [
            managed.send("DELETE"),
            managed.send("POST", "/inbox", **item),
            managed.send("POST", "/runs", prompt="p"),
        ],
        (409, "NO_ACTIVE_RUN"): [orchestrator.send("POST", "/steering", instruction="i")],
    }.items():
        assert list(map(refused, answers)) == [refusal] * len(answers)
    wait_for(lambda: managed.get()["threads"])
    assert body(parent.send("POST", f"/orchestrators/{ids[0]}/cancel"))["status"] == "cancelled"
    assert (managed.get()["threads"][0]["status"], len(parent.get("/inbox"))) == ("cancelled", 1)
    body(parent.send("DELETE"))


def test_a_run_that_cannot_be_stopped_keeps_its_session_and_project(embedded, model, work):
    server = embedded.serve(run_lease=0.5)
    owner, (worker,) = server.bootstrap(), server.children()
    session = new_agent(owner, model, work, call("exec_command", cmd="echo $$ >pid; sleep 600"))
    project = f"/projects/{body(owner.post('/projects', json={'cwd': str(work)}))['project_id']}"
    body(owner.post(f"{project}/sessions", json={"session_id": session.id}))
    session.prompt()
    command = psutil.Process(
        int(wait_for(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    )
    embedded.freeze(worker)
    assert refused(session.send("DELETE")) == (409, "RUN_NOT_STOPPED")
    assert refused(owner.delete(f"{project}?sessions=delete")) == (409, "RUN_NOT_STOPPED")
    worker.resume()
    deleted = wait_for(lambda: (a := owner.delete(f"{project}?sessions=delete")).is_success and a)
    assert body(deleted)["deleted_session_ids"] == [session.id]
    wait_for(lambda: is_gone(command))
