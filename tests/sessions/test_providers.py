"""Sessions on stand-ins that enforce what each provider documents."""

import json
import threading
from dataclasses import replace

import pytest

from tests.harness.agents import CHAT, body, new_agent
from tests.harness.model import Fail, Say, call
from tests.harness.people import refused
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only

ANTHROPIC, RESPONSES = "anthropic-messages", "openai-responses"
BACKENDS = [CHAT, RESPONSES, ANTHROPIC]
CLAUDE = {"like": "claude-sonnet-4-5", "backend": ANTHROPIC}
GPT = {"like": "gpt-5", "backend": RESPONSES}
DEEPSEEK, GEMINI = {"like": "deepseek-reasoner"}, {"like": "gemini-3-pro"}
MISTRAL = {"like": "mistral-large"}
LOOK = call("glob", pattern="*")


def named(provider):
    return provider["like"] if isinstance(provider, dict) else None


def thinking(step, reasoning):
    return replace(Say(step) if isinstance(step, str) else step, reasoning=reasoning)


def reasoning_sent(asked, provider):
    """Whether the request holds the provider's every signature, or else its reasoning itself."""
    signed = {reply.signature for reply in provider.issued.values() if reply.calls}
    return all(wanted in json.dumps(asked.body) for wanted in signed or ["I will look"])


@pytest.mark.parametrize("provider", [CLAUDE, GPT, DEEPSEEK, GEMINI], ids=named)
def test_reasoning_goes_back_to_its_provider_also_after_a_crash(
    embedded, model, tmp_path, provider
):
    server, gate = embedded.serve(run_lease=1), threading.Event()
    steps = [thinking(LOOK, "I will look"), thinking(LOOK, "Again"), Say("..", gate=gate), "done"]
    session = new_agent(server.bootstrap(), model, tmp_path, *steps, **provider)
    session.prompt()
    wait_for(lambda: len(session.asked) == 3 or not session.get()["active_run"])
    rules = model.providers[session.asked[0].body["model"]]
    assert session.get()["active_run"] and reasoning_sent(session.asked[2], rules)
    (worker,) = server.children()
    worker.kill()
    assert session.settled()["failure"] == "interrupted"
    gate.set()
    assert session.run()["response"] == "done"
    assert len(session.asked) == 4 and reasoning_sent(session.asked[3], rules)


@pytest.mark.parametrize("provider", [CLAUDE, DEEPSEEK], ids=named)
def test_readable_reasoning_is_streamed_and_kept_without_its_signature(agent, provider):
    session, heard = agent(thinking("Paris", "The capital of France"), **provider), []
    with session.follow() as stream:
        stream.take(3)
        session.prompt()
        for frame in stream:
            if frame.event.endswith("_delta"):
                heard.append((frame.event, frame.data["text"]))
            if "".join(text for _, text in heard).endswith("Paris"):
                break
    assert (
        "".join(text for name, text in heard if name == "reasoning_delta")
        == "The capital of France"
    )
    session.settled()
    said = {"content": "Paris", "reasoning": "The capital of France", "tool_calls": []}
    assert session.get()["messages"][-1] == said | {"role": "assistant"}
    assert session.events("assistant_message") == [
        said | {"type": "assistant_message", "message_index": 1}
    ]


@pytest.mark.parametrize("provider", [CLAUDE, GPT], ids=named)
def test_reasoning_that_the_provider_cannot_verify_is_left_out(agent, model, provider):
    session = agent(thinking(LOOK, "I will look"), "first", "second", **provider)
    assert session.run()["response"] == "first"
    model.providers[session.asked[0].body["model"]].issued.clear()  # Another account's key.
    assert session.run()["response"] == "second"


def test_a_key_in_reasoning_is_not_stored(agent, server):
    key = "sk-a-key-that-must-not-leak"
    session = agent(thinking("first", f"The key is {key}"), "second", api_key=key, **CLAUDE)
    assert [session.run()["response"] for _ in range(2)] == ["first", "second"]
    with server.deployment.store() as store:
        assert store.database.rows("SELECT name FROM events WHERE private LIKE ?", f"%{key}%") == []


@pytest.mark.parametrize(
    ("provider", "effort", "sent"),
    [
        ({}, "high", {"reasoning_effort": "high", "max_tokens": 30_000}),
        ({}, "none", {"reasoning_effort": "none"}),
        (MISTRAL, None, {"max_tokens": 30_000}),
        (GPT, "low", {"reasoning": {"effort": "low"}, "max_output_tokens": 30_000}),
        (CLAUDE, "Medium", {"thinking": {"type": "enabled"}, "max_tokens": 30_000}),
    ],
)
def test_effort_limit_and_headers_reach_the_provider(agent, provider, effort, sent):
    settings = {"reasoning_effort": effort, "max_tokens": 30_000}
    session = agent("ok", extra_headers={"X-Team ": " blue\n"}, **settings, **provider)
    assert session.run()["response"] == "ok"
    (asked,) = session.asked
    assert asked.headers["x-team"] == "blue"
    for name, value in sent.items():
        got = asked.body[name]
        assert ({key: got[key] for key in value} if isinstance(value, dict) else got) == value


def test_headers_are_secret_and_go_only_where_they_were_saved_for(agent, model, server, work):
    secret = "Bearer a-gateways-own-key"
    echo = Fail(400, "invalid_request_error", f"I do not know {secret}")
    session = agent(echo, extra_headers={"X-Gateway": secret}, name="with headers")
    assert session.run()["message"].endswith("I do not know [header]")
    person = session.person
    saved = body(person.get("/model-configs"))["configurations"]
    (id,) = [config["config_id"] for config in saved if config["name"] == "with headers"]
    changed = body(person.patch(f"/model-configs/{id}", json={"max_tokens": 5}))
    assert changed["extra_header_names"] == ["X-Gateway"]
    with server.deployment.store() as store:
        found = "SELECT name FROM events WHERE body || private LIKE ?"
        assert store.database.rows(found, f"%{secret}%") == []

    wanted = {"model_config_id": id, "cwd": str(work), "backend": RESPONSES}
    moved = body(person.post("/sessions", json=wanted))["metadata"]["session_id"]
    type(session)(person, moved).run()
    assert ["x-gateway" in asked.headers for asked in session.asked] == [True, False]
    for headers in ({"Host": "elsewhere"}, {"X-A": "a\r\nX-B: b"}, {"X A": "a"}, {"X-A": "é"}):
        answer = person.patch(f"/model-configs/{id}", json={"extra_headers": headers})
        assert refused(answer) == (400, "VALIDATION_ERROR") and "header" in answer.json()["error"]


def test_mistral_gets_its_own_ids_back_and_no_prompt_after_a_result(agent):
    gate = threading.Event()
    session = agent(Say(calls=LOOK.calls * 2, gate=gate), LOOK, "done", **MISTRAL)
    session.prompt()
    wait_for(lambda: session.asked)
    body(session.send("POST", "/steering", instruction="Quickly"), 202)
    gate.set()
    assert session.settled().get("response") == "done"
    assert len(session.asked) == 3 and len(session.results()) == 3


def test_a_long_session_reads_most_of_its_input_from_anthropics_cache(agent, work):
    for number in range(50):
        (work / f"{number}.txt").write_text(f"line of file {number}\n" * 60)
    steps = [thinking(call("read", path=f"{n}.txt"), f"Step {n}") for n in range(50)]
    session = agent(*steps, "done", **CLAUDE)
    assert session.run()["response"] == "done"
    used = session.usage()
    read, total = (sum(u[k] for u in used) for k in ("cache_read_tokens", "input_tokens"))
    print(f"{read / total:.1%} of {total:,} input tokens were read from the cache.")
    assert len(used) == 51 and read / total >= 0.85


@pytest.mark.parametrize(
    ("backend", "overflow"),
    [
        (
            CHAT,
            Fail(400, "exceed_context_size_error", "request exceeds the available context size"),
        ),
        (CHAT, Say("Half a sen", finish="model_length")),
        (ANTHROPIC, Say("Half a sen", finish="model_context_window_exceeded")),
        (ANTHROPIC, Fail(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")),
    ],
)
def test_an_overflow_causes_a_summary_that_spares_the_prompt(agent, work, backend, overflow):
    (work / "file").write_text("x" * 20_000)
    steps = [call("read", path="file"), overflow, " \n", "SUMMARY", "done"]
    session = agent(*steps, backend=backend)
    assert session.run("Count the letters, exactly.").get("response") == "done"
    assert [event["summary"] for event in session.events("run_summarized")] == ["SUMMARY"]
    assert "SUMMARY" in session.asked[-1].text
    assert "Count the letters, exactly." in session.asked[-1].text


def test_llama_cpp_is_sent_only_schemas_that_it_can_compile(agent):
    session = agent(call("create_goal", objective=" "), "done", like="granite")
    assert session.run()["response"] == "done"
    assert "objective: String should match pattern" in session.results()[0]


def test_an_answer_to_a_transcript_that_ollama_cut_is_not_used(agent):
    def reply(asked):
        if asked.system.startswith("Summarize"):
            return "The word is quokka." * ("quokka" in asked.text)
        return "quokka" if "quokka" in asked.text else "I do not know."

    session = agent(reply, like="qwen3")
    prompts = ["The word is quokka.", *["Padding. " * 250] * 8, "What is the word?"]
    answers = [session.run(prompt).get("response") for prompt in prompts]
    assert answers == ["quokka"] * len(prompts) and session.events("run_summarized")
    assert "window is 4,096 tokens" in session.events("run_model_call_failed")[0]["message"]


def test_tools_count_against_the_window(agent, work):
    (work / "file").write_text("x" * 700)
    steps = [call("read", path="file")] * 12 + ["done"]

    def reply(asked):
        return "SUMMARY" if asked.system.startswith("Summarize") else steps.pop(0)

    session = agent(reply, context_window=4000)
    assert session.run("Read it.")["response"] == "done"
    for asked in session.asked:
        sent = asked.system + asked.text + json.dumps(asked.body.get("tools"), separators=",:")
        assert len(sent) < 4000 * 3 and (not asked.tools or "Read it." in asked.text)
    failed = (cramped := agent("never", context_window=1000)).run()
    assert (failed.get("failure"), cramped.asked) == ("context", [])
    assert "instructions and tools alone" in failed["message"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("calls", [[], call("write", path="made", content="x").calls])
def test_a_refusal_ends_the_run_with_its_explanation_and_runs_nothing(agent, work, backend, calls):
    session = agent(Say("Well", calls, refusal="That would do harm."), backend=backend)
    failed = session.run()
    assert (failed.get("failure"), len(session.asked)) == ("rejected", 1)
    assert "That would do harm." in failed["message"] and not (work / "made").exists()
    assert len(session.events("token_usage_updated")) == 1


def test_a_goal_waits_out_an_overload_and_says_when_it_tries_again(agent):
    over = threading.Event()
    steps = [call("update_goal", status="complete"), "done"]
    overloaded = Fail(529, "overloaded_error", "Overloaded", {"Retry-After": "0.01"})
    session = agent(lambda _: steps.pop(0) if over.is_set() else overloaded, backend=ANTHROPIC)
    body(session.send("POST", "/goal", objective="Finish"), 201)
    wait_for(lambda: len(session.events("run_model_call_failed")) >= 4)

    def between_tries():
        goal = session.get("/goal")
        return (goal["retry_at"] or "") > session.envelopes()[-1]["at"] and goal

    waiting = wait_for(between_tries)
    assert waiting["status"] == "active" and "overloaded" in waiting["last_failure"]
    over.set()
    session.settled()
    assert [session.get("/goal")[key] for key in ("status", "retry_at")] == ["complete", None]
    assert session.events("run_failed") == []


def test_openai_is_asked_to_keep_no_copy(agent, model):
    session = agent(LOOK, "done", **GPT)
    assert session.run()["response"] == "done"
    assert model.providers[session.asked[0].body["model"]].stored == []


def test_pings_keep_a_silent_model_alive(embedded, model, tmp_path):
    owner = embedded.serve(model_timeout=1).bootstrap()
    sessions = [
        new_agent(owner, model, tmp_path, Say("done", pings=20), backend=backend)
        for backend in BACKENDS
    ]
    silent = new_agent(owner, model, tmp_path, Say("..", gate=(gate := threading.Event())))
    for session in (*sessions, silent):
        session.prompt()
    assert [session.settled().get("response") for session in sessions] == ["done"] * 3
    assert "THREADLOG_MODEL_TIMEOUT" in silent.settled()["message"]
    gate.set()


def test_the_sdks_own_timeout_does_not_cap_ours(in_process, model, tmp_path):
    owner = in_process.serve(model_timeout=3600).bootstrap()
    for backend in BACKENDS:
        session = new_agent(owner, model, tmp_path, "ok", backend=backend)
        session.run()
        assert float(session.asked[0].headers["x-stainless-read-timeout"]) == 3600


def test_a_block_of_whitespace_is_not_sent_back_to_anthropic(agent):
    session = agent(Say("\n\n", LOOK.calls), " ", "done", backend=ANTHROPIC)
    assert [session.run().get("response") for _ in range(2)] == [" ", "done"]


def test_an_unknown_finish_reason_keeps_the_reply(agent):
    assert agent(Say("Whole", finish="eos")).run().get("response") == "Whole"


@pytest.mark.parametrize(
    ("backend", "path"), [(CHAT, "/chat/completions"), (ANTHROPIC, "/messages")]
)
def test_a_failure_names_the_url_and_the_providers_words(agent, model, backend, path):
    failed = agent(Fail(400, "invalid_request_error", "Too warm."), backend=backend).run()
    assert failed["message"] == (
        f"The provider refused the request. {model.url}{path} answered 400: Too warm."
    )
