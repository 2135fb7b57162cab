"""Reading and changing a session's model and key."""

import pytest

from tests.harness.agents import CHAT, Agent, body
from tests.harness.model import Fail, call
from tests.harness.people import refused


def accepting(key):
    def step(asked):
        is_right = asked.headers.get("authorization") == f"Bearer {key}"
        return "answered" if is_right else Fail(401, "invalid_api_key")

    return step


def configure(session, **changes):
    return body(session.send("PATCH", "/config", **changes))


def key_sent_by(session):
    session.run()
    return session.asked[-1].headers.get("authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize("where", ["session", "configuration"])
def test_a_session_whose_key_was_revoked_answers_after_one_request(agent, owner, where):
    session = agent(accepting("the-new-key"), api_key="the-revoked-key")
    assert session.run()["failure"] == session.get()["run_failure"]["failure"] == "authentication"
    saved = f"/model-configs/{session.get('/config')['model_config_id']}"
    changed = owner.patch(
        saved if where == "configuration" else f"{session.path}/config",
        json={"api_key": "the-new-key"},
    )
    assert (session.run()["response"], session.get()["run_failure"]) == ("answered", None)
    assert "-key" not in f"{body(changed)} {session.get('/config')} {session.envelopes()}"


@pytest.mark.sqlite_only
def test_a_key_goes_only_to_the_address_that_it_was_saved_for(agent, owner, model):
    session = agent("ok", api_key="first", extra_headers={"X-Secret": "hidden"})
    config_id = session.get("/config")["model_config_id"]
    saved, elsewhere = f"/model-configs/{config_id}", model.url.replace("127.0.0.1", "localhost")
    body(owner.patch(saved, json={"base_url": elsewhere, "api_key": "for-elsewhere"}))
    assert key_sent_by(session) == "first"
    body(owner.patch(saved, json={"base_url": model.url, "api_key": "second"}))
    assert key_sent_by(session) == "second"

    assert not configure(session, base_url=elsewhere)["has_api_key"]
    assert key_sent_by(session) not in ("first", "second", "for-elsewhere")
    assert "x-secret" not in session.asked[-1].headers
    assert configure(session, model_config_id=config_id)["extra_header_names"] == ["X-Secret"]
    assert key_sent_by(session) == "second"

    assert configure(session, api_key="its-own")["model_config_id"] is None
    body(owner.patch(saved, json={"api_key": "third"}))
    assert key_sent_by(session) == "its-own"


def test_a_change_reaches_the_next_run_and_existing_delegates(agent, owner, model):
    session = agent(call("subagent", description="d", prompt="p"), "ok", child=["ok"], api_key="k")
    session.run()
    (child,) = session.get("/children")
    other, read = model.script("from the other model"), session.get("/config")
    form = {key: read[key] for key in ("model_config_id", "backend", "base_url", "api_key_env")}
    changes = {"model": other, "context_window": 32_000, "reasoning_effort": "high"}
    changed = configure(session, **form, **changes, expected_version=0)
    assert changed == session.get("/config") == read | changes | {"config_version": 1}
    assert session.run()["response"] == "from the other model"
    again = body(session.delegate(description="d", child_session_id=child["child_session_id"]))
    assert (again["report"], session.summary()["model"]) == ("from the other model", other)
    assert model.requests[other][-1].headers["authorization"] == "Bearer k"

    for target, wrong, refusal in (
        (session, {"model": "m", "expected_version": 0}, (409, "STALE_VERSION")),
        (session, {"model": None}, (400, "VALIDATION_ERROR")),
        (session, {"api_key_env": "THREADLOG_SECRET_KEY"}, (400, "VALIDATION_ERROR")),
        (session, {"model_config_id": session.id}, (404, "NOT_FOUND")),
        (session.child(child), {"model": "m"}, (409, "DELEGATE_SESSION")),
    ):
        assert refused(target.send("PATCH", "/config", **wrong)) == refusal
    assert session.get("/config") == changed


@pytest.mark.sqlite_only
def test_a_session_with_no_model_can_be_given_one(owner, model, work):
    created = body(owner.post("/sessions", json={"cwd": str(work)}))
    session = Agent(owner, created["metadata"]["session_id"])
    assert session.run()["failure"] == "configuration"
    configure(session, backend=CHAT, model=model.script("hello"), base_url=model.url)
    assert session.run()["response"] == "hello"
