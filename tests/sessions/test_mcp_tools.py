"""Which of an MCP server's tools a model is offered, and what it is told of their results."""

import json

from tests.harness.agents import body, new_agent
from tests.harness.deployment import DEFAULT_LIMITS
from tests.harness.model import Fail, call
from tests.harness.people import refused
from tests.harness.stand_ins import stdio_mcp_server
from tests.harness.waiting import wait_for

SERVERS = "/mcp_library/servers"


def add_catalog(owner, name, size, **fields):
    """A server with `tool_0` and so on, and the two tools `answer` and `settings`."""
    return owner.post(SERVERS, json={"name": name} | stdio_mcp_server(size) | fields)


def offered(session):
    return [name for name in session.asked[-1].tools if name.startswith("mcp__")]


def test_a_tool_that_is_left_out_is_neither_offered_nor_called(embedded, model, work):
    server = embedded.serve()
    owner, path = server.bootstrap(), f"{SERVERS}/a"
    lists = {"allowed_tools": ["tool_0", " tool_1 ", "mcp__a__tool_2"], "denied_tools": ["tool_1"]}
    added = body(add_catalog(owner, "a", 4, **lists), 201)
    assert {tool["name"] for tool in added["tools"] if tool["offered"]} == {"tool_0", "tool_2"}

    # A misspelt denial would leave the tool open, so it is refused and changes nothing.
    typo = owner.patch(path, json={"denied_tools": ["tool-0"]})
    assert refused(typo) == (400, "VALIDATION_ERROR") and "Did you mean tool_0?" in typo.text
    assert "no wildcards" in owner.patch(path, json={"denied_tools": ["tool_*"]}).text
    body(owner.patch(path, json={"timeout_seconds": 60}))
    server.stop()
    owner = owner.on(embedded.serve())
    assert body(owner.get(path))["denied_tools"] == ["tool_1"]

    steps = [call(f"mcp__a__tool_{number}") for number in (1, 3, 0, 2)]
    session = new_agent(owner, model, work, *steps, "done", auto=False)
    session.prompt()
    wait_for(lambda: session.get("/permissions")["requests"])
    assert offered(session) == ["mcp__a__tool_0", "mcp__a__tool_2"]
    # It is denied while its call waits for permission.
    body(owner.patch(path, json={"denied_tools": ["tool_0", "tool_1"]}))
    session.send("PUT", "/permissions/mode", mode="auto_approve")
    session.settled()
    *left_out, ran = session.results()
    assert [result[:29] for result in left_out] == ["Error: There is no such tool."] * 3
    assert ran == "ran"

    for change, count in (({"allowed_tools": []}, 0), ({"allowed_tools": None}, 4)):
        body(owner.patch(path, json=change))
        session.run()
        assert len(offered(session)) == count


def test_too_many_tools_fail_once_with_the_remedy(embedded, model, work):
    def openai(asked):
        if (count := len(asked.tools)) <= 128:
            return "done"
        return Fail(
            400,
            "array_above_max_length",
            "Invalid 'tools': array too long. Expected an array with maximum length 128,"
            f" but got an array with length {count} instead.",
        )

    owner = embedded.serve().bootstrap()
    for name in "ab":
        body(add_catalog(owner, name, 58))
    session = new_agent(owner, model, work, openai)
    failed = json.dumps(session.run())
    assert len(session.asked) == 1
    assert "132 tools" in failed and "a: 60, b: 60" in failed and "allowed_tools" in failed

    body(owner.patch(f"{SERVERS}/b", json={"denied_tools": [f"tool_{n}" for n in range(4)]}))
    assert session.run()["response"] == "done"
    before = list(session.asked[-1].tools)
    assert len(before) == 128
    # A provider caches a prompt only as far as it is unchanged, and the tools come first.
    body(owner.post(f"{SERVERS}/a/connect"))
    session.run()
    assert list(session.asked[-1].tools) == before


def test_a_server_with_over_100_tools_works_once_some_are_chosen(embedded, model, work):
    owner, path = embedded.serve().bootstrap(), f"{SERVERS}/a"
    added = body(add_catalog(owner, "a", 99))
    assert (added["status"], len(added["tools"])) == ("failed", 101)
    assert "allowed_tools" in added["error"]
    session = new_agent(owner, model, work, "done")
    for allowed, status, names in (
        (["tool_7"], "connected", ["mcp__a__tool_7"]),
        (None, "failed", []),
    ):
        assert body(owner.patch(path, json={"allowed_tools": allowed}))["status"] == status
        session.run()
        assert offered(session) == names


def test_results_keep_links_and_structured_content(embedded, model, work):
    def text(words):
        return {"type": "text", "text": words}

    link = {"type": "resource_link", "uri": "file:///r.pdf", "name": "Report"}
    blob = {"type": "resource", "resource": {"uri": "file:///b.bin", "blob": "AAAA"}}
    cases = [
        ([link], None, "[resource_link file:///r.pdf] Report"),
        (
            [link | {"description": "For May", "mimeType": "application/pdf"}],
            None,
            "[resource_link file:///r.pdf] Report, application/pdf, For May",
        ),
        ([blob], None, "[resource file:///b.bin left out]"),
        ([text("Found 1.")], {"städte": [7]}, 'Found 1.\n{"städte": [7]}'),
        # Structured content that only repeats the text is not sent twice.
        ([text('{\n  "a": 1\n}')], {"a": 1}, '{\n  "a": 1\n}'),
        ([text("x"), text("2")], {"result": ["x", 2]}, "x\n2"),
    ]
    owner = embedded.serve().bootstrap()
    body(add_catalog(owner, "a", 0, env={"KEY": 'a "quoted" secret\nof two lines'}))
    steps = [
        call("mcp__a__answer", result={"content": content, "structuredContent": structured})
        for content, structured, _ in cases
    ]
    session = new_agent(owner, model, work, *steps, call("mcp__a__settings"), "done")
    session.run()
    assert session.results() == [*(shown for *_, shown in cases), '{"key": "[secret]"}']


def test_switching_tools_off_is_not_rate_limited(embedded):
    owner = embedded.serve(**DEFAULT_LIMITS).bootstrap()
    body(add_catalog(owner, "a", 25), 201)
    for number in range(25):
        body(owner.patch(f"{SERVERS}/a", json={"denied_tools": [f"tool_{number}"]}))
