"""The loop, against a model server that speaks the real protocols."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.agents import CHAT, body
from tests.harness.model import Fail, Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

ANTHROPIC = "anthropic-messages"
BACKENDS = [CHAT, "openai-responses", ANTHROPIC]
KEY = "sk-a-key-that-must-not-leak"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_streams_uses_tools_and_counts_usage(agent, work, backend):
    (work / "AGENTS.md").write_text("Be brief.")
    gate = threading.Event()
    two = Say(
        "Two calls.",
        call("write", path="a/b.txt", content="é\n").calls + call("read", path="a/b.txt").calls,
    )
    session = agent(two, Say("All done", usage=(30, 7), gate=gate), backend=backend)
    with session.follow() as stream:
        boundary, *frames = stream.take(3)
        assert (boundary.event, boundary.data["replay_boundary_sequence_id"]) == (
            "replay_boundary",
            2,
        )
        run_id, said = session.prompt("Write it"), ""
        for frame in stream:
            if frame.event == "assistant_delta":
                if (said := said + frame.data["text"]).endswith("All "):
                    assert refused(session.send("POST", "/runs", prompt="busy")) == (
                        409,
                        "RUN_ACTIVE",
                    )
                    gate.set()
                continue
            frames.append(frame)
            if frame.data["event"]["type"] == "run_completed":
                break
    assert [frame.data for frame in frames] == session.envelopes()
    assert (frames[-1].data["run_id"], frames[-1].data["event"]["response"]) == (run_id, "All done")
    assert session.results() == ["Wrote a/b.txt.", "é\n"]
    used = [(one["input_tokens"], one["output_tokens"]) for one in session.usage()]
    assert used == [(10, 5), (30, 7)]
    assert "Be brief." in session.asked[0].system and "subagent" in session.asked[0].tools

    page = session.get("/messages", before=4, limit=2)
    assert page["page"] == {"start": 2, "end": 4, "total": 5, "has_older": True}
    assert [message["role"] for message in session.get(message_limit=2)["messages"]] == [
        "tool",
        "assistant",
    ]
    cursor = {"after_epoch_id": boundary.data["epoch_id"], "after_sequence_id": 4}
    for last_id, query, first in [
        (None, cursor, 5),
        (frames[6].id, cursor, 8),
        (None, cursor | {"after_epoch_id": "old"}, 1),
    ]:
        with session.follow(last_id, **query) as stream:
            assert stream.take(2)[1].data["sequence_id"] == first
    assert session.get("/events", limit=0)["events"] == []
    assert refused(session.send("GET", "/events?after_sequence_id=1")) == (400, "VALIDATION_ERROR")


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("backend", "step", "kind", "calls"),
    [
        (CHAT, Fail(401, "invalid_api_key", f"Incorrect API key: {KEY}"), "authentication", 1),
        (CHAT, Fail(429, "insufficient_quota"), "quota", 1),
        (CHAT, Fail(404, "model_not_found"), "configuration", 1),
        (CHAT, Fail(429, "rate_limit_exceeded", headers={"Retry-After": "999"}), "quota", 1),
        (CHAT, Say("half a sen", finish="length"), "transient", 1),
        (ANTHROPIC, Fail(402, "billing_error"), "quota", 1),
        (ANTHROPIC, Fail(400, "invalid_request_error"), "rejected", 1),
        (ANTHROPIC, Fail(529, "overloaded_error", headers={"Retry-After": "0.01"}), "transient", 4),
        *[(backend, Say("cut off here", breaks_off=True), "transient", 4) for backend in BACKENDS],
    ],
)
def test_failures_are_sorted_into_kinds(agent, backend, step, kind, calls):
    session = agent(step, backend=backend, api_key=KEY)
    failed = session.run()
    assert (failed.get("failure"), len(session.asked)) == (kind, calls), failed
    assert KEY not in str(session.envelopes())


@pytest.mark.sqlite_only
def test_retry_after_is_honoured(agent):
    session = agent(Fail(429, "rate_limit_exceeded", headers={"Retry-After": "1"}), "at last")
    assert session.run()["response"] == "at last"
    assert session.asked[1].at - session.asked[0].at >= 1


def test_broken_calls_and_odd_text_get_results_and_the_run_goes_on(agent):
    broken = Say(
        calls=[
            ("read", '{"path": '),
            ("no such tool", "{}"),
            ("read", "[]"),
            ("write", '{"path": 1}'),
        ]
    )
    session = agent(broken, call("exec_command", cmd=f"printf 'a\\0b {KEY}'"), "x\0y", api_key=KEY)
    assert session.run()["response"] == "x\ufffdy"
    *errors, output = session.results()
    assert all(result.startswith("Error") for result in errors) and "no such tool" in errors[1]
    assert output == "a\ufffdb [API key]"


@pytest.mark.sqlite_only
def test_steers_join_the_run_and_queued_items_follow_it_once_each(agent):
    gate = threading.Event()
    session = agent(Say("first", gate=gate), lambda asked: f"heard {asked.turns[-1][1]}")
    assert refused(session.send("POST", "/steering", instruction="idle")) == (409, "NO_ACTIVE_RUN")
    run_id = session.prompt()
    wait_for(lambda: session.asked)
    for prompt in ("queued", "promoted", "withdrawn"):
        assert (
            body(session.send("POST", "/inbox", delivery="queue", prompt=prompt), 202)["status"]
            == "pending"
        )
    assert refused(session.send("PATCH", "/inbox/2", expected_version=1, delivery="steer")) == (
        409,
        "STALE_VERSION",
    )
    assert (
        body(session.send("PATCH", "/inbox/2", expected_version=0, delivery="steer"))[
            "target_run_id"
        ]
        == run_id
    )
    body(session.send("DELETE", "/inbox/3", expected_version=0))
    body(session.send("POST", "/steering", instruction="steered"), 202)
    gate.set()
    session.settled()
    said = [message["content"] for message in session.get()["messages"]]
    assert said == ["go", "first", "promoted", "steered", "heard steered", "queued", "heard queued"]
    items = [(item["status"], item["delivered_run_id"] == run_id) for item in session.get("/inbox")]
    assert items == [
        ("delivered", False),
        ("delivered", True),
        ("cancelled", False),
        ("delivered", True),
    ]
    assert [
        session.send("DELETE", f"/inbox/{id}", expected_version=1).status_code for id in (1, 9, "x")
    ] == [409, 404, 404]


def with_window(characters, steps):
    def reply(asked):
        if len(asked.text) > characters:
            return Fail(
                400, "context_length_exceeded", "This model's maximum context length is exceeded."
            )
        return "SUMMARY" if asked.system.startswith("Summarize") else steps.pop(0)

    return reply


@pytest.mark.sqlite_only
def test_a_long_transcript_is_summarized_between_whole_calls(agent, work):
    (work / "file").write_text("x" * 700)
    pair = Say(calls=call("read", path="file").calls * 2)
    session = agent(with_window(12_000, [pair] * 20 + ["done"]), context_window=4000)
    assert session.run()["response"] == "done"
    assert 2 <= len(session.events("run_summarized")) <= 8
    assert "SUMMARY" in session.asked[-1].turns[0][1] and len(session.results()) == 40


@pytest.mark.parametrize(("characters", "ending"), [(15_000, "run_completed"), (50, "run_failed")])
@pytest.mark.sqlite_only
def test_one_result_larger_than_the_window(agent, work, characters, ending):
    (work / "file").write_text("x" * 200_000)
    session = agent(with_window(characters, [call("read", path="file"), "done"]))
    ended = session.run()
    assert (ended["type"], ended.get("failure", "context"), len(session.asked) <= 8) == (
        ending,
        "context",
        True,
    )


def test_a_prompt_with_a_key_is_taken_once(server, agent):
    session = agent(Say("..", gate=(gate := threading.Event())), "more")

    def send(route, key="k", **fields):
        answer = session.person.post(
            session.path + route, json=fields, headers={"Idempotency-Key": key}
        )
        return body(answer, 202)

    wanted = {
        "/runs": {"prompt": "first words"},
        "/steering": {"instruction": "second words"},
        "/inbox": {"delivery": "queue", "prompt": "third words"},
    }
    with ThreadPoolExecutor(6) as pool:
        racing = [list(pool.map(lambda r: send(r, **wanted[r]), [route] * 6)) for route in wanted]
    send("/inbox", delivery="queue", prompt="other words")
    gate.set()
    session.settled()
    assert racing == [[send(route, **fields)] * 6 for route, fields in wanted.items()]
    said = [m["content"] for m in session.get("/messages")["messages"] if m["role"] == "user"]
    assert said == ["first words", "second words", "third words", "other words"]
    with server.deployment.store() as store:
        assert store.database.rows("SELECT name FROM events WHERE body LIKE ?", "%d words%") == []
