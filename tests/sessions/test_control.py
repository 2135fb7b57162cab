"""Reviewing edits, revoking grants, cancelling a named run, steering a thread, and compacting."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.agents import body
from tests.harness.model import Fail, Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

NEVER = threading.Event()


def reviewing(session):
    body(session.send("PUT", "/permissions/mode", mode="review_edits"))
    session.prompt()
    return session


def test_review_edits_shows_each_change_and_writes_only_what_was_seen(agent, work):
    (file := work / "a").write_text("one\ntwo\n")
    edit = call("edit", path="./a", old_text="two", new_text="2")
    steps = [edit, call("write", path="b", content="new"), call("exec_command", cmd="true"), "done"]
    session = reviewing(agent(*steps, auto=False))
    request = session.next_request()
    diff = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert request["resources"] == [{"action": "edit", "resource": "a", "display": diff}]
    assert session.events("permission_asked")[0]["request"] == request

    file.write_text("changed meanwhile\ntwo\n")
    session.answer(request, "once")
    first, request = request, session.next_request()
    assert request["call_id"] == first["call_id"]
    repeated = session.send("POST", f"/permissions/{first['id']}", reply="once")
    assert refused(repeated) == (404, "NOT_FOUND")
    assert " changed meanwhile\n" in request["resources"][0]["display"]
    assert file.read_text() == "changed meanwhile\ntwo\n"
    session.answer(request, "once")
    for tool in ("write", "exec_command"):
        request = session.next_request()
        assert request["tool"] == tool
        session.answer(request, "reject")
    session.settled()
    assert (file.read_text(), (work / "b").exists()) == ("changed meanwhile\n2\n", False)
    assert ["refused" in result for result in session.results()] == [False, True, True]


@pytest.mark.sqlite_only
def test_a_refusal_holds_after_the_mode_has_changed(agent, work):
    session = reviewing(agent(call("write", path="a", content="1"), "done", auto=False))
    request = session.next_request()
    body(session.send("PUT", "/permissions/mode", mode="manual"))
    session.answer(request, "reject")
    assert (session.settled()["response"], (work / "a").exists()) == ("done", False)


def test_a_grant_covers_a_file_until_it_is_revoked(agent, work):
    write, edit = (
        call("write", path="a", content="1"),
        call("edit", path="a", old_text="1", new_text="2"),
    )
    session = reviewing(agent(write, edit, "done", write, auto=False))
    (grant,) = session.answer(session.next_request(), "always")["grants"]
    assert set(grant) == {"id", "session_id", "action", "resource", "created_at"}
    assert (session.settled()["response"], (work / "a").read_text()) == ("done", "2")
    revoke = ("DELETE", f"/permissions/grants/{grant['id']}")
    body(session.send(*revoke), 204)
    assert refused(session.send(*revoke)) == (404, "NOT_FOUND")
    session.prompt()
    assert (session.next_request()["tool"], session.get("/permissions")["grants"]) == ("write", [])


def test_cancelling_a_named_run_never_cancels_the_next(agent):
    session = agent(Say("..", gate=NEVER))
    first = session.prompt()
    body(session.send("POST", "/inbox", delivery="queue", prompt="the next"))
    assert body(session.send("POST", f"/runs/{first}/cancel"), 202) == {"run_id": first}
    assert refused(session.send("POST", f"/runs/{first}/cancel")) == (409, "NO_ACTIVE_RUN")
    assert session.get()["active_run"]["prompt_preview"] == "the next"
    body(session.send("DELETE"))


def test_one_thread_is_steered_by_its_name(agent):
    gate = threading.Event()
    both = Say(
        calls=[
            *call("thread", name="a", action="A").calls,
            *call("thread", name="b/c d", action="B").calls,
        ]
    )

    def work(asked):
        return "steered" if "turn left" in asked.text else Say("straight on", gate=gate)

    session = agent(behavior="orchestrator", orchestrator=[both, "done"], worker=[work])
    session.prompt()
    wait_for(lambda: len(session.asked) == 3)
    steer = {"instruction": "turn left"}
    body(session.send("POST", "/threads/B%2Fc%20d/steering", **steer), 202)
    assert refused(session.send("POST", "/threads/e/steering", **steer)) == (404, "NOT_FOUND")
    gate.set()
    session.settled()
    assert [thread["result"] for thread in session.get()["threads"]] == ["straight on", "steered"]
    assert refused(session.send("POST", "/threads/a/steering", **steer)) == (409, "NO_ACTIVE_RUN")


def test_compacting_by_hand(agent):
    steps = [
        "a reply",
        Fail(400, "invalid_request_error"),
        Say("..", gate=NEVER),
        "the gist",
        "next",
    ]
    session = agent(*steps)

    def compact():
        return session.send("POST", "/compact")

    assert body(compact()) == {"status": "unchanged", "reason": "no_messages"}
    session.run("a prompt")
    assert refused(compact()) == (502, "COMPACTION_FAILED")
    with ThreadPoolExecutor(1) as threads:
        compacting = threads.submit(compact)
        wait_for(lambda: len(session.asked) == 3)
        for route, fields in (
            ("/compact", {}),
            ("/runs", {"prompt": "p"}),
            ("/steering", {"instruction": "i"}),
            ("/goal", {"objective": "o"}),
            ("/children", {"description": "d", "prompt": "p"}),
        ):
            assert refused(session.send("POST", route, **fields)) == (409, "RUN_ACTIVE")
        body(session.send("POST", "/cancel-active-run"))
        assert refused(compacting.result()) == (409, "RUN_CANCELLED")
    assert body(compact())["status"] == "compacted"
    assert "a reply" in session.asked[-1].text
    assert body(compact()) == {"status": "unchanged", "reason": "already_compacted"}
    assert session.get()["run_failure"] is None
    session.run("go on")
    assert [text in session.asked[-1].text for text in ("the gist", "a reply")] == [True, False]
    assert (session.texts()[:2], session.summary()["run_count"]) == (["a prompt", "a reply"], 2)
