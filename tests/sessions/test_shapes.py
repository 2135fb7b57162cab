"""The fields that existing agent clients expect of snapshots, lists, events and errors."""

import threading

import pytest

from infra import clock
from tests.harness.agents import CHAT, body
from tests.harness.model import Say, call
from tests.harness.people import data
from tests.harness.waiting import wait_for


def test_a_snapshot_and_a_summary_have_times_and_totals(agent, owner):
    gate, prompt = threading.Event(), "long " * 100
    delegate = call("subagent", description="d", prompt="p")
    session = agent(
        delegate, Say("done", usage=(30, 7), gate=gate), child=[Say("ok", usage=(100, 1))]
    )
    price = {"provider": CHAT, "model": session.get("/config")["model"]}
    data(
        owner.post(
            "/api/ledger/tokens/pricing",
            json=price | {"inputPerMillion": 2, "outputPerMillion": 10},
        )
    )

    def entry():
        return next(
            e for e in body(owner.get("/sessions")) if e["summary"]["session_id"] == session.id
        )

    run_id = session.prompt(prompt)
    wait_for(lambda: len(session.asked) == 3)
    (started,) = session.events("run_started")
    running = {"run_id": run_id, "prompt_preview": f"{prompt[:199]}…"}
    running["started_at_epoch_ms"] = started["started_at_epoch_ms"]
    assert (entry()["active"], entry()["active_run"]) == (True, running)
    assert session.get()["active_run"].items() >= running.items()
    gate.set()
    session.settled()

    snapshot, times = session.get(message_limit=3), session.get("/messages")["created_at"]
    assert snapshot["message_page"] == {"start": 1, "end": 4, "total": 4, "has_older": True}
    assert (snapshot["message_created_at"], sorted(times)) == (times[1:], times)
    assert clock.to_milliseconds(times[0]) == started["started_at_epoch_ms"]
    timing, summary = snapshot["response_timing"], entry()["summary"]
    elapsed = clock.to_milliseconds(summary["updated_at"]) - started["started_at_epoch_ms"]
    assert timing["last_response_duration_ms"] == elapsed
    assert timing["last_token_usage"] == session.usage()[-1]
    assert timing["cumulative_token_usage"]["total_tokens"] == 15 + 37
    totals = (
        "visible_message_count",
        "run_count",
        "total_tokens",
        "total_cost_micros",
        "sandboxed",
    )
    assert [summary[name] for name in totals] == [3, 1, 15 + 37 + 101, 140 * 2 + 13 * 10, False]
    assert (entry()["active"], summary["last_user_prompt"]) == (False, running["prompt_preview"])


@pytest.mark.sqlite_only
def test_a_tool_calls_events_say_how_a_command_ended(agent, work):
    commands = [
        {"cmd": "echo hi"},
        {"cmd": "echo ' D a'; exit 3"},
        {"cmd": "sleep 60", "timeout_seconds": 0.05},
    ]
    steps = [call("exec_command", **one) for one in (*commands, {"cmd": "touch began; sleep 60"})]
    session = agent(call("glob", pattern="*"), *steps)
    session.prompt()
    wait_for((work / "began").exists)
    body(session.send("POST", "/cancel-active-run"))
    started, finished = session.events("tool_call_started"), session.events("tool_call_finished")
    assert [(e["call_id"], e["name"]) for e in started] == [
        (e["call_id"], e["name"]) for e in finished
    ]
    assert (started[1]["args_preview"], finished[1]["content_preview"]) == (
        '{"cmd": "echo hi"}',
        "hi\n",
    )
    assert finished[2]["content"].startswith(" D a\n")
    assert [(e.get("command_status"), e.get("exit_code"), e["is_error"]) for e in finished] == [
        (None, None, False),
        ("completed", 0, False),
        ("completed", 3, True),
        ("timed_out", None, True),
        ("cancelled", None, True),
    ]


@pytest.mark.sqlite_only
def test_a_command_whose_sandbox_cannot_start_is_a_spawn_error(agent, work, processes):
    def lose_the_directory(_):
        work.rmdir()
        return call("exec_command", cmd="true")

    session = agent(lose_the_directory, "done", sandbox={"enabled": True})
    session.run()
    assert session.events("tool_call_finished")[0]["command_status"] == "spawn_error"


@pytest.mark.sqlite_only
def test_an_unknown_path_has_the_error_shape_of_its_neighbours(owner):
    assert owner.get("/unknown").json()["error"] == "There is no such route."
    assert owner.get("/api/unknown").json()["error"]["code"] == "NOT_FOUND"
