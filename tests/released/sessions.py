"""A super admin's use of agent sessions, over HTTP alone. Every session is left idle."""

import threading

import httpx

from tests.harness.agents import CHAT, body, new_agent
from tests.harness.model import Fail, Say, call
from tests.harness.waiting import wait_for

MCP_SERVERS = "/mcp_library/servers"
MODEL_KEY = "the-key-of-a-model-for-sessions"


def converse(owner, model, work):
    """Return a session that has run a command, and has been steered, cancelled and prompted."""
    steered, never = threading.Event(), threading.Event()
    steps = [call("exec_command", cmd="echo hello"), Say("first", gate=steered), "steered"]
    steps += ["from the inbox", Say("cut off", gate=never), Fail(400, "invalid_request_error")]
    session = new_agent(owner, model, work, *steps, "still here", auto=False, api_key=MODEL_KEY)
    session.keyed_run_id = body(prompt_with_key(session))["run_id"]
    (request,) = wait_for(lambda: session.get("/permissions")["requests"])
    session.answer({"id": request.get("id") or request["request_id"]}, "always")
    wait_for(lambda: len(session.asked) == 2)
    body(session.send("POST", "/steering", instruction="change course"))
    body(session.send("POST", "/inbox", delivery="queue", prompt="and then this"))
    steered.set()
    assert session.settled()["response"] == "from the inbox"
    session.prompt()
    wait_for(lambda: len(session.asked) == 5)
    body(session.send("POST", "/cancel-active-run"))
    assert session.run()["type"] == "run_failed"
    body(session.send("PUT", "/presentation", title="Titled", pinned=True, expected_version=0))
    return session


def prompt_with_key(session):
    headers = {"Idempotency-Key": "a-key"}
    return session.person.post(f"{session.path}/runs", json={"prompt": "go"}, headers=headers)


def pursue_goals(owner, model, work):
    delegate = call("subagent", description="helper", prompt="help")
    finish = [call("update_goal", status="complete"), "done"]
    session = new_agent(owner, model, work, delegate, *finish, delegate, *finish, child=["helped"])
    body(session.send("POST", "/goal", objective="To be deleted"))
    session.settled()
    goal = session.get("/goal")
    body(session.send("DELETE", f"/goal/{goal['goal_id']}", expected_version=goal["version"]))
    body(session.send("POST", "/goal", objective="To be kept", token_budget=10_000))
    session.settled()


def orchestrate(owner, model, work):
    """The orchestrator's worker is held back until the session that launched it is waiting."""

    def wait_for_it(_):
        return call(
            "orchestrator_wait", orchestrator_session_id=launched["orchestrator_session_id"]
        )

    waiting = threading.Event()
    options = {
        "behavior": "direct-with-orchestrator",
        "orchestrator": [call("thread", name="one", action="work"), "planned"],
        "worker": [Say("worked", gate=waiting)],
    }
    session = new_agent(owner, model, work, wait_for_it, "noted", **options)
    wanted = {"description": "plan", "prompt": "do it", "background": True}
    launched = body(session.send("POST", "/orchestrators", **wanted))
    session.prompt()
    wait_for(lambda: session.get()["active_run"]["waiting"])
    waiting.set()
    assert session.settled()["response"] == "noted"


def outgrow_a_context_window(owner, model, work):
    too_long = Fail(400, "context_length_exceeded", "The maximum context length is exceeded.")
    session = new_agent(owner, model, work, "first", too_long, "a summary", "second")
    session.run("a long prompt " * 200)
    assert session.run()["response"] == "second"


def arrange_projects(owner, model, work):
    wanted = {"name": "spare", "backend": CHAT, "model": "spare", "base_url": model.url}
    config_id = body(owner.post("/model-configs", json=wanted))["config_id"]
    for name in ("one", "two", "deleted"):
        (cwd := work / name).mkdir()
        project = f"/projects/{body(owner.post('/projects', json={'cwd': str(cwd)}))['project_id']}"
        body(owner.patch(project, json={"description": name}))
    body(owner.patch(project, json={"default_model_config_id": config_id}))
    session = new_agent(owner, model, cwd, "unused")
    body(owner.post(f"{project}/sessions", json={"session_id": session.id}))
    body(owner.delete(project, params={"sessions": "delete"}))
    body(owner.delete(f"/model-configs/{config_id}"))


def add_mcp_servers(owner, remote):
    """The server named `authorized` is left with OAuth tokens, which are kept in the vault."""
    for name in ("authorized", "unauthorized", "removed"):
        body(owner.post(MCP_SERVERS, json={"name": name, "url": remote.url}))
    body(owner.delete(f"{MCP_SERVERS}/removed"))
    page = body(owner.post(f"{MCP_SERVERS}/authorized/oauth/start"))["authorization_url"]
    callback = httpx.get(page, trust_env=False).headers["location"]
    assert body(owner.get(callback))["status"] == "connected"
