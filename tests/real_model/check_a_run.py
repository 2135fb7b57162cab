"""Opt-in, by `make test-model`: one run against a real model on a real server."""

import os
import subprocess

import pytest

from tests.harness.agents import CHAT, Agent, body
from tests.harness.releases import ROOT
from tests.harness.services import accepts, free_port
from tests.harness.waiting import wait_for

MODEL = os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def model_url():
    if given := os.environ.get("MODEL_URL"):
        yield given
        return
    port = free_port()
    serve = [
        ROOT / ".venv-model/bin/transformers",
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(serve) as server:
        try:
            wait_for(lambda: accepts(port) or server.poll() is not None, 300, "the model server")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.timeout(1200)
def test_a_run_streams_completes_and_counts_usage(embedded, model_url, tmp_path):
    owner = embedded.serve().bootstrap()
    wanted = {
        "behavior": "direct",
        "cwd": str(tmp_path),
        "backend": CHAT,
        "model": MODEL,
        "base_url": model_url,
    }
    session = Agent(owner, body(owner.post("/sessions", json=wanted))["metadata"]["session_id"])
    with session.follow() as stream:
        session.prompt("What is the capital of France? Answer in one sentence.")
        deltas = []
        for frame in stream:
            if frame.event == "assistant_delta":
                deltas.append(frame.data["text"])
            elif frame.data.get("event", {}).get("type") in ("run_completed", "run_failed"):
                break
    ended, usage = session.settled(), session.events("token_usage_updated")
    print(f"\n{len(deltas)} deltas, {ended}, {usage}")
    assert ended["type"] == "run_completed" and ended["response"]
    assert len(deltas) > 1 and "".join(deltas).endswith(ended["response"])
    assert all(
        u["input_tokens"] > 0 and u["output_tokens"] > 0 and not u["estimated"] for u in usage
    )
