import subprocess

import pytest

from tests.harness.agents import CHAT, Agent, body
from tests.harness.people import refused


def new_session(owner, **fields):
    return owner.post("/sessions", json={"behavior": "direct"} | fields)


def agent_of(owner, response):
    return Agent(owner, body(response, 201)["metadata"]["session_id"])


@pytest.mark.usefixtures("processes")
def test_a_project_owns_one_canonical_directory(owner, work):
    (work / "file").touch()
    (work / "link").symlink_to(work)
    subprocess.run(
        "git init -q && git remote add origin git@example.com:acme/tool.git",
        shell=True,
        cwd=work,
        check=True,
    )
    project = body(
        owner.post("/projects", json={"cwd": f" {work}/link/. ", "description": "d"}), 201
    )
    assert (project["cwd"], project["name"], project["presentation_version"]) == (
        str(work),
        "acme/tool",
        0,
    )
    for cwd, refusal in {
        f"{work}/": (409, "LOCATION_TAKEN"),
        f"{work}/file": (400, "VALIDATION_ERROR"),
        f"{work}/missing": (404, "NOT_FOUND"),
        " ": (400, "VALIDATION_ERROR"),
    }.items():
        assert refused(owner.post("/projects", json={"cwd": cwd})) == refusal
    path = f"/projects/{project['project_id']}"
    changed = body(owner.patch(path, json={"description": None, "pinned": True}))
    assert [changed[key] for key in ("name", "description", "presentation_version")] == [
        "acme/tool",
        None,
        1,
    ]

    inside = agent_of(owner, new_session(owner, project_id=project["project_id"]))
    outside, elsewhere = (
        agent_of(owner, new_session(owner, cwd=str(cwd))) for cwd in (work, work.parent)
    )
    assert outside.get()["metadata"]["project_id"] is None
    attach = [
        owner.post(f"{path}/sessions", json={"session_id": a.id})
        for a in (outside, inside, elsewhere)
    ]
    assert [answer.status_code for answer in attach] == [200, 409, 409]
    listed = body(owner.get("/sessions", params={"project_id": project["project_id"]}))
    assert [entry["summary"]["session_id"] for entry in listed] == [inside.id, outside.id]
    assert body(owner.delete(path)) == {
        "released_session_ids": [inside.id, outside.id],
        "deleted_session_ids": [],
    }
    again = body(owner.post("/projects", json={"cwd": str(work)}), 201)["project_id"]
    body(owner.post(f"/projects/{again}/sessions", json={"session_id": inside.id}))
    assert body(owner.delete(f"/projects/{again}?sessions=delete"))["deleted_session_ids"] == [
        inside.id
    ]
    assert refused(inside.send("GET")) == (404, "NOT_FOUND")


def test_ordering_presentation_and_link_paging_with_no_token(embedded, work):
    server = embedded.serve(sessions_auth="none")
    local = server.stranger()
    assert refused(local.post("/sessions", headers={"Origin": "https://other.example"})) == (
        403,
        "FORBIDDEN",
    )
    for name in "abc":
        (work / name).mkdir()
        body(local.post("/projects", json={"cwd": str(work / name)}))
    ids = [project["project_id"] for project in body(local.get("/projects"))["projects"]]
    order = {"pinned": False, "project_ids": ids[::-1], "expected_versions": dict.fromkeys(ids, 0)}
    for wrong in (
        {"project_ids": ids[:2]},
        {"project_ids": [*ids, ids[0]]},
        {"expected_versions": dict.fromkeys(ids, 1)},
    ):
        assert refused(local.put("/projects/order", json=order | wrong)) == (409, "STALE_VERSION")
    assert [p["name"] for p in body(local.put("/projects/order", json=order))["projects"]] == list(
        "cba"
    )
    first = local.get("/projects?limit=2")
    rest = local.get(first.links["next"]["url"])
    assert ([p["name"] for page in (first, rest) for p in body(page)["projects"]], rest.links) == (
        list("cba"),
        {},
    )

    one, two = (agent_of(local, new_session(local)) for _ in range(2))
    assert one.get()["metadata"]["cwd"] == str(embedded.directory.resolve())
    body(two.send("PUT", "/presentation", title="Two", pinned=True, expected_version=0))
    stale = two.send("PUT", "/presentation", title="x", pinned=False, expected_version=0)
    assert refused(stale) == (409, "STALE_VERSION")
    assert [entry["summary"]["title"] for entry in body(local.get("/sessions"))] == ["Two", None]
    failed = one.run()
    assert (failed["failure"], "model_config_id" in failed["message"]) == ("configuration", True)
    with one.follow() as stream:
        stream.take(1 + len(one.envelopes()))
        assert one.send("DELETE").content == b""
        assert list(stream)[-1].event == "closed"


@pytest.mark.sqlite_only
def test_what_is_refused(owner, work):
    project = body(owner.post("/projects", json={"cwd": str(work)}))["project_id"]
    for fields in (
        {"project_id": project, "cwd": "/"},
        {"first_chat": True},
        {"behavior": "other"},
        {"ssh_port": 22},
        {"base_url": "https://user:password@example.com"},
    ):
        assert refused(new_session(owner, **fields)) == (400, "VALIDATION_ERROR"), fields
    assert refused(new_session(owner, model_config_id=project)) == (404, "NOT_FOUND")
    assert refused(owner.get("/sessions/nothing/at/all")) == (404, "NOT_FOUND")


def test_model_settings_are_copied_and_a_key_is_never_shown(server, owner, model, work):
    key, name = "sk-a-key-that-must-not-leak", model.script("hello")
    wanted = {
        "name": "c",
        "backend": CHAT,
        "model": name,
        "base_url": model.url,
        "api_key": f" {key}\n",
    }
    config = body(owner.post("/model-configs", json=wanted), 201)
    path = f"/model-configs/{config['config_id']}"
    project = {"cwd": str(work), "default_model_config_id": config["config_id"]}
    project_id = body(owner.post("/projects", json=project))["project_id"]
    session = agent_of(owner, new_session(owner, project_id=project_id))
    redirected = agent_of(
        owner,
        new_session(
            owner, project_id=project_id, base_url=model.url.replace("127.0.0.1", "localhost")
        ),
    )
    assert refused(owner.delete(path)) == (409, "MODEL_CONFIG_IN_USE")
    assert body(owner.patch(path, json={"model": "later"}))["has_api_key"]
    assert session.run()["response"] == redirected.run()["response"] == "hello"
    assert [key in asked.headers["authorization"] for asked in model.requests[name]] == [
        True,
        False,
    ]
    body(owner.patch(f"/projects/{project_id}", json={"default_model_config_id": None}))
    shown = owner.get("/model-configs").text + str(session.envelopes()) + server.output
    assert key not in shown and "sealed_key" not in shown
    body(owner.delete(path), 204)
    assert refused(owner.patch(path, json={"name": "gone"})) == (404, "NOT_FOUND")
