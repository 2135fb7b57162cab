"""Opt-in, by `make test-model`: a real model on a real server calls a tool and uses its result."""

import os
import random
import subprocess

import httpx
import pytest

from tests.harness.agents import CHAT, ENDINGS, Agent, body
from tests.harness.releases import ROOT
from tests.harness.services import free_port
from tests.harness.waiting import wait_for

INSTALLED = ROOT / ".test-model"
MODEL = os.environ.get("MODEL") or "granite-4.0-350m"


def is_healthy(url):
    """llama.cpp accepts connections at once, but answers 503 until it has loaded the model."""
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def model_url(tmp_path):
    if given := os.environ.get("MODEL_URL"):
        yield given
        return
    port, log = free_port(), tmp_path / "llama-server.log"
    url = f"http://127.0.0.1:{port}"
    command = [
        INSTALLED / "llama.cpp/bin/llama-server",
        *("--model", INSTALLED / "model.gguf", "--host", "127.0.0.1", "--port", str(port)),
        *("--ctx-size", "8192", "--parallel", "1", "--offline"),
        # Threads wait for one another, so on a busy machine several are much slower than one.
        *("--threads", "1"),
        # Without sampling, a failure is not a matter of the model's luck.
        *("--temp", "0"),
    ]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as server,
    ):
        try:
            wait_for(lambda: server.poll() is not None or is_healthy(url), 300, "llama.cpp")
            assert server.poll() is None, log.read_text()
            yield f"{url}/v1"
        finally:
            server.kill()


def streamed_text(stream):
    """Collect the pieces of text that arrive until the run ends."""
    deltas = []
    for frame in stream:
        if frame.event == "assistant_delta":
            deltas.append(frame.data["text"])
        elif frame.data.get("event", {}).get("type") in ENDINGS:
            break
    return deltas


@pytest.mark.timeout(1200)
def test_a_model_reads_a_file_and_answers_from_it(embedded, model_url, tmp_path):
    # The number is only in the file, so the model can learn it from nothing but a tool's result.
    number = str(random.randrange(100_000, 1_000_000))
    directory = tmp_path / "work"
    directory.mkdir()
    (directory / "note.txt").write_text(f"The order number is {number}.\n")
    owner = embedded.serve().bootstrap()
    wanted = {
        "behavior": "direct",
        "cwd": str(directory),
        "backend": CHAT,
        "model": MODEL,
        "base_url": model_url,
    }
    session = Agent(owner, body(owner.post("/sessions", json=wanted))["metadata"]["session_id"])

    with session.follow() as stream:
        session.prompt("Read the file note.txt and tell me the order number.")
        deltas = streamed_text(stream)

    ended, usage = session.settled(), session.events("token_usage_updated")
    print()
    for message in session.get("/messages")["messages"]:
        calls = [call["function"] for call in message.get("tool_calls", ())]
        print(f"{message['role']}: {message['content'].strip()}", *calls)
    print(f"{len(deltas)} pieces of text were streamed. Usage:", *usage, sep="\n")
    assert ended["type"] == "run_completed", ended
    assert any(number in result for result in session.results())
    assert number in ended["response"]
    assert len(deltas) > 1 and "".join(deltas).endswith(ended["response"])
    # One model call asked for the tool, and another answered.
    assert len(usage) >= 2
    for call in usage:
        assert call["usage"]["input_tokens"] > 0 and call["usage"]["output_tokens"] > 0
        assert not call["estimated"]
