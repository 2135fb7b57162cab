"""Coding sessions, with their projects, models, workspaces and MCP servers."""

import threading

from bench.everything.stopwatch import read, stream, write
from tests.harness.agents import CHAT, listed_sessions, new_agent, reorder_sessions
from tests.harness.governance import Bot
from tests.harness.mcp_server import HttpMcpServer
from tests.harness.model import Say, call
from tests.harness.model_catalogs import Catalog
from tests.harness.repositories import new_repository
from tests.released import sessions


def use(office):
    owner, model, work = office.owner, office.model, office.work
    for scenario in ("converse", "pursue_goals", "orchestrate", "arrange_projects"):
        getattr(sessions, scenario)(owner, model, work)
    with HttpMcpServer() as remote:
        sessions.add_mcp_servers(owner, remote)
        read(owner, sessions.MCP_SERVERS, server := f"{sessions.MCP_SERVERS}/authorized")
        write(owner, "PATCH", server, {"timeout_seconds": 60})
        write(owner, "POST", f"{server}/connect")
    for name in ("authorized", "unauthorized"):
        write(owner, "DELETE", f"{sessions.MCP_SERVERS}/{name}")
    _workspace(office)
    _control(office)
    _lists(office)


def _workspace(office):
    owner, repository = office.owner, office.work / "repository"
    new_repository(repository, {"a": "1"})
    writes = [step for n in "2345" for step in (call("write", path="a", content=n), "done")]
    session = new_agent(owner, office.model, repository, *writes)
    session.run()
    session.run()
    revision = session.get("/workspace/revisions")[0]["id"]
    parts = ("", "/files", "/file?path=a", "/diff?path=a", "/branches", "/revisions")
    read(owner, *(f"{session.path}/workspace{part}" for part in parts))
    read(owner, f"{session.path}/workspace/revisions/{revision}/changes")
    parts = ("", "/messages", "/config", "/skills", "/skills/skipped", "/inbox")
    read(owner, *(session.path + part for part in parts))
    stream(owner, f"{session.path}/events/stream")
    session.fork(1)
    write(owner, "POST", f"{session.path}/regenerate", {"message_idx": 4})
    session.settled()
    write(owner, "POST", f"{session.path}/revert", {"message_idx": 4})
    write(owner, "POST", f"{session.path}/compact")
    write(owner, "POST", f"{session.path}/workspace/branches", {"name": "other", "create": True})
    write(owner, "POST", f"{session.path}/workspace/commit", {"message": "Change a"})
    write(owner, "PATCH", f"{session.path}/config", {"max_tokens": 1000})
    write(owner, "DELETE", session.path)


def _control(office):
    owner, silent = office.owner, Say("never", gate=threading.Event())
    options = {"behavior": "direct-with-orchestrator", "child": [silent], "orchestrator": [silent]}
    steps = call("exec_command", cmd="true"), silent
    session = new_agent(owner, office.model, office.work, *steps, auto=False, **options)
    run_id, at = session.prompt(), session.path
    session.answer(session.next_request(), "always")
    (grant,) = session.get("/permissions")["grants"]
    write(owner, "DELETE", f"{at}/permissions/grants/{grant['id']}")
    item = write(owner, "POST", f"{at}/inbox", {"delivery": "queue", "prompt": "later"})
    change = {"expected_version": item["version"], "delivery": "queue"}
    item = write(owner, "PATCH", f"{at}/inbox/{item['id']}", change)
    write(owner, "DELETE", f"{at}/inbox/{item['id']}", {"expected_version": item["version"]})
    for kind, key in (("children", "child"), ("orchestrators", "orchestrator")):
        wanted = {"description": "helper", "prompt": "help", "background": True}
        delegate = write(owner, "POST", f"{at}/{kind}", wanted)[f"{key}_session_id"]
        read(owner, f"{at}/{kind}", f"{at}/{kind}/{delegate}")
        write(owner, "POST", f"{at}/{kind}/{delegate}/cancel")
    goal = write(owner, "POST", f"{at}/goal", {"objective": "Finish"})
    change = {"expected_version": goal["version"], "token_budget": 10**6}
    write(owner, "PATCH", f"{at}/goal/{goal['goal_id']}", change)
    write(owner, "POST", f"{at}/runs/{run_id}/cancel")
    write(owner, "DELETE", at)


def _lists(office):
    owner = office.owner
    assert reorder_sessions(owner, list(listed_sessions(owner))[::-1]).is_success
    projects = owner.get("/projects").json()["projects"]
    versions = {one["project_id"]: one["presentation_version"] for one in projects}
    order = {"pinned": False, "project_ids": list(versions), "expected_versions": versions}
    write(owner, "PUT", "/projects/order", order)
    config = owner.get("/model-configs").json()["configurations"][0]["config_id"]
    write(owner, "PATCH", f"/model-configs/{config}", {"max_tokens": 1000})
    catalog = office.model.catalog(Catalog(None, ["a"]))
    write(owner, "POST", "/providers/models", {"backend": CHAT, "base_url": catalog})
    read(owner, f"/fs/browse?path={office.work}")
    read(owner, *(f"/{name}?limit=5" for name in ("sessions", "projects", "model-configs")))

    new_repository(code := office.work / "code", {"a": "1"})
    wanted = {"cwd": str(code), "default_model_config_id": config}
    project = {"projectId": write(owner, "POST", "/projects", wanted)["project_id"]}
    write(owner, "PUT", path := f"{Bot(owner, office.busy).path}/project", project)
    read(owner, path)
    write(owner, "DELETE", path)
