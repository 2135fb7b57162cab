"""Workers die and freeze, Redis is emptied, nodes race, and the store is restored."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.harness.agents import ENDINGS, Agent, body, new_agent
from tests.harness.deployment import Deployment, is_gone
from tests.harness.model import Say, call
from tests.harness.people import refused
from tests.harness.services import Redis
from tests.harness.waiting import wait_for

NEVER = threading.Event()


def text_of(file):
    return wait_for(lambda: file.exists() and file.read_text())


def test_a_worker_is_killed_with_a_run_at_each_step(deployment, model, work):
    server = deployment.serve(run_lease=1, model_timeout=60)
    owner, (worker,) = server.bootstrap(), server.children()
    two_calls = Say(
        calls=call("exec_command", cmd="echo $$ >> ran; sleep 600").calls
        + call("read", path="x").calls
    )
    in_model = new_agent(owner, model, work, Say("..", gate=NEVER), "next")
    in_tool = new_agent(owner, model, work, two_calls, "next")
    after_tool = new_agent(
        owner, model, work, call("glob", pattern="*"), Say("..", gate=NEVER), "next"
    )
    asking = new_agent(owner, model, work, call("exec_command", cmd="true"), "allowed", auto=False)
    with_child = new_agent(
        owner,
        model,
        work,
        call("subagent", description="d", prompt="p"),
        "went on",
        child=[Say("..", gate=NEVER)],
    )
    with_goal = new_agent(
        owner, model, work, Say("..", gate=NEVER), call("update_goal", status="complete"), "done"
    )
    ending = "echo $$ >> ended; until [ -e go ]; do sleep 0.1; done"
    before_result = new_agent(owner, model, work, call("exec_command", cmd=ending), "next")
    unclaimed = new_agent(owner, model, work, "claimed later")
    for session in (in_model, in_tool, before_result, after_tool, asking, with_child):
        session.prompt()
    with_goal.send("POST", "/goal", objective="Go on")
    command = psutil.Process(int(text_of(work / "ran")))
    wait_for(
        lambda: (
            [len(s.asked) for s in (in_model, after_tool, with_child, with_goal)] == [1, 2, 2, 1]
        )
    )
    (request,) = wait_for(lambda: asking.get("/permissions")["requests"])
    ended = psutil.Process(int(text_of(work / "ended")))
    deployment.freeze(worker)
    (work / "go").touch()
    wait_for(lambda: is_gone(ended), what="a command to end with no one to record it")
    worker.kill()
    unclaimed.prompt()

    wait_for(lambda: is_gone(command), what="the command to die with its worker")
    for session in (in_model, in_tool, before_result, after_tool):
        assert session.settled()["failure"] == "interrupted"
        assert session.run()["response"] == "next"
    assert ["interrupted" in result for result in in_tool.results()] == [True, True]
    assert ["interrupted" in result for result in before_result.results()] == [True]
    assert [text_of(work / name).count("\n") for name in ("ran", "ended")] == [1, 1]
    asking.send("POST", f"/permissions/{request['id']}", reply="once")
    answers = [s.settled()["response"] for s in (asking, with_child, with_goal, unclaimed)]
    assert answers == ["allowed", "went on", "done", "claimed later"]
    assert (with_child.get("/children")[0]["status"], with_goal.get("/goal")["status"]) == (
        "interrupted",
        "complete",
    )


def test_a_long_step_runs_once_and_a_silent_or_absent_model_fails_the_run(deployment, model, work):
    owner = deployment.serve(run_lease=4, model_timeout=5).bootstrap()
    deployment.start("worker", run_lease=4, model_timeout=5)
    long = new_agent(owner, model, work, call("exec_command", cmd="echo x >> ran; sleep 8"), "done")
    silent = new_agent(owner, model, work, Say("half a reply", gate=NEVER), "next")
    absent = new_agent(owner, model, work, "x", base_url="http://127.0.0.1:1/v1")
    for session in (long, silent, absent):
        session.prompt()
    assert "said nothing for 5 s" in silent.settled()["message"]
    assert silent.events("token_usage_updated")[0]["estimated"]
    assert silent.run()["response"] == "next"
    assert "could not be reached" in absent.settled()["message"]
    assert (long.settled()["response"], text_of(work / "ran")) == ("done", "x\n")


def test_a_goal_set_mid_run_from_another_node(cluster, model, work):
    first, here, there = (
        cluster.start("worker", run_lease=4),
        *(cluster.serve("--api-only") for _ in "ab"),
    )
    gate, owner = threading.Event(), here.bootstrap()
    step = Say(calls=call("glob", pattern="*").calls, usage=(700, 77))
    late = Say("..", call("write", path="late", content="x").calls, gate=gate)
    bound = new_agent(
        owner,
        model,
        work,
        step,
        Say("..", call("update_goal", status="complete").calls, gate=gate),
        "done",
    )
    bound.prompt()
    wait_for(lambda: len(bound.asked) == 2)
    assert body(bound.on(there).send("POST", "/goal", objective="From here"), 201)[
        "accounting_run_id"
    ]
    gate.set()
    bound.settled()
    assert (
        bound.events("goal_created")[0]["baseline_tokens"],
        bound.get("/goal")["tokens_used"],
    ) == (777, 30)

    gate.clear()
    session = new_agent(owner, model, work, late, "next")
    session.prompt()
    wait_for(lambda: session.asked)
    psutil.Process(first.pid).suspend()
    gate.set()
    with cluster.store() as store:
        wait_for(
            lambda: (
                not store.database.rows(
                    f"SELECT 1 FROM leases WHERE expires_at > {store.database.NOW_MILLISECONDS}"
                )
            )
        )
    assert refused(session.on(there).send("POST", "/goal", objective="x")) == (
        409,
        "RUN_OWNED_ELSEWHERE",
    )


def test_a_frozen_workers_late_writes_are_refused(deployment, model, work):
    server = deployment.serve(run_lease=1)
    owner, (first,), gate = server.bootstrap(), server.children(), threading.Event()
    late = Say("..", call("write", path="late", content="x").calls, gate=gate)
    session = new_agent(owner, model, work, late, "next")
    session.prompt()
    # On SQLite no one can take a read model from a frozen leader, so the run must be in them.
    wait_for(lambda: session.asked and not any(row["lag"] for row in deployment.status()))
    deployment.freeze(first)
    second = deployment.start("worker", run_lease=1)
    gate.set()
    wait_for(lambda: session.events("run_failed"))
    assert second.stop() == 0
    first.resume()
    # The thawed worker has the late reply in hand, and must drop it to carry this run.
    assert session.run()["response"] == "next"
    assert (session.results(), (work / "late").exists()) == ([], False)
    assert [ending["type"] for ending in session.events(*ENDINGS)] == [
        "run_failed",
        "run_completed",
    ]


def test_redis_is_emptied_amid_60_prompts_on_4_workers(tmp_path, postgres, model, work):
    with Redis() as redis, Deployment(tmp_path, postgres, redis, run_lease=30) as cluster:
        for _ in range(4):
            cluster.start("worker")
        owner = cluster.serve("--api-only").bootstrap()
        name = model.script(lambda asked: f"answer {asked.text}")
        wanted = {
            "behavior": "direct",
            "cwd": str(work),
            "backend": "openai-chat-completions",
            "model": name,
            "base_url": model.url,
        }
        sessions = [
            Agent(owner, body(owner.post("/sessions", json=wanted))["metadata"]["session_id"])
            for _ in range(60)
        ]
        for number, session in enumerate(sessions):
            session.prompt(str(number))
            if number in (20, 40):
                redis.kill() if number == 20 else redis.start()
        for number, session in enumerate(sessions):
            ending = session.settled(120)
            assert ending.get("response") == f"answer {number}", ending
        assert len(model.requests[name]) == 60


def test_races_across_two_nodes(cluster, model, work):
    nodes = cluster.start_cluster()
    owner = nodes[0].bootstrap()

    def race(attempt, count):
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(attempt, nodes * (count // 2)))

    def statuses(answers):
        return sorted(answer.status_code for answer in answers)

    project_id = body(owner.post("/projects", json={"cwd": str(work)}))["project_id"]
    first_chat = {"behavior": "direct", "project_id": project_id, "first_chat": True}
    chats = race(lambda node: body(owner.on(node).post("/sessions", json=first_chat), 201), 20)
    assert len({chat["metadata"]["session_id"] for chat in chats}) == 1

    parent = new_agent(owner, model, work, Say("..", gate=NEVER), child=[Say("..", gate=NEVER)])
    assert (
        statuses(race(lambda node: parent.on(node).delegate(background=True), 6))
        == [201] * 4 + [409] * 2
    )
    assert len(body(owner.get("/sessions"))) == 2 + 4
    path = f"/goal/{body(parent.send('POST', '/goal', objective='x'))['goal_id']}"
    assert statuses(
        race(lambda n: parent.on(n).send("PATCH", path, expected_version=0, objective="y"), 2)
    ) == [200, 409]

    for turn in range(6):
        gate = threading.Event()
        parent = new_agent(owner, model, work, "noted", child=[Say("report", gate=gate)])
        child = parent.child(body(parent.delegate(background=True)))
        wait_for(lambda parent=parent: parent.asked)
        threading.Timer(0.01 * (turn % 3), gate.set).start()
        if turn >= 3:
            gate.wait()
        race(lambda n, p=parent, c=child: body(p.on(n).send("POST", f"/children/{c.id}/cancel")), 2)
        (ending,), (found,) = child.events(*ENDINGS), parent.get("/children")
        assert (ending["type"], len(parent.get("/inbox"))) == (f"run_{found['status']}", 1)


@pytest.mark.parametrize("waiting", [False, True])
def test_a_restore_stops_agents_from_repeating_their_work(embedded, model, work, waiting):
    server = embedded.serve()
    owner = server.bootstrap()
    step = call("exec_command", cmd="true") if waiting else Say("..", gate=NEVER)
    session = new_agent(owner, model, work, step, child=[Say("..", gate=NEVER)], auto=False)
    session.send("POST", "/goal", objective="Once only")
    session.delegate(background=True)
    session.send("POST", "/inbox", delivery="queue", prompt="Once only")
    wait_for(lambda: len(session.asked) == 2 and session.get()["active_run"]["waiting"] == waiting)
    epoch = session.get()["thread_event_boundary"]["epoch_id"]
    embedded.run("backup", backup := embedded.directory / "backup")
    server.stop()
    embedded.settings["data_dir"] = embedded.directory / "restored"
    embedded.run("restore", backup)
    session.person = owner = embedded.serve().stranger().sign_in(owner.email)
    # By a worker, before anyone has looked at the session.
    wait_for(lambda: not any(entry["active_run"] for entry in body(owner.get("/sessions"))))
    assert (session.settled()["failure"], session.get("/goal")["status"]) == (
        "interrupted",
        "paused",
    )
    assert [item["status"] for item in session.get("/inbox") + session.get("/children")] == [
        "cancelled",
        "interrupted",
    ]
    assert (session.get("/permissions")["requests"], len(session.asked)) == ([], 2)
    assert session.get()["thread_event_boundary"]["epoch_id"] != epoch
