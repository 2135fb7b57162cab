from tests.harness.manual import run_section
from tests.harness.model import call


def test_from_an_empty_store_to_a_finished_goal(embedded, model, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "meant for another server")
    server = embedded.serve()
    monkeypatch.setenv("TOKEN", server.bootstrap().token)
    name = model.script(
        call("write", path="hello.txt", content="Hello!\n"),
        call("update_goal", status="complete"),
        "done",
    )
    replace = {
        "http://127.0.0.1:5454": server.url,
        "http://127.0.0.1:11434/v1": model.url,
        "qwen3-coder": name,
    }
    output = run_section(
        "docs/sessions.md", "From an empty store to a finished goal", embedded, replace
    )
    assert '"status":"complete"' in output and output.endswith("Hello!\n")
    assert "another server" not in str(model.requests[name][0].headers)
