from tests.harness.governance import new_bot
from tests.harness.manual import run_section, section
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.people import data
from tests.harness.repositories import new_repository
from tests.harness.waiting import wait_for


def test_adding_an_agent_and_connecting_a_client(embedded, model, monkeypatch):
    server = embedded.serve()
    monkeypatch.setenv("TOKEN", server.bootstrap().token)
    here = {"http://127.0.0.1:5454": server.url}
    scripted = {"http://127.0.0.1:11434/v1": model.url, "qwen3": model.script("Quite a lot.")}
    assert run_section("docs/agents.md", "Adding an agent", embedded, here | scripted).endswith(
        "Quite a lot.\n"
    )
    assert '"post_message"' in run_section(
        "docs/credentials.md", "Without a browser", embedded, here
    )


def test_triggers_outside_tools_and_a_project(embedded, model, monkeypatch, tmp_path):
    server = embedded.serve()
    owner = server.bootstrap()
    bot = new_bot(owner, model, owner.new_channel(), "A missing key.")
    given = {"API": f"{server.url}/api", "AGENT": bot.id, "CHANNEL": bot.channel.id}
    for name, value in (given | {"TOKEN": owner.token}).items():
        monkeypatch.setenv(name, value)
    for line in section("docs/agents.md", "Adding an agent").splitlines():
        if line.startswith(("api()", "field()")):
            name, _, definition = line.partition("()")
            monkeypatch.setenv(f"BASH_FUNC_{name}%%", f"(){definition}")

    run_section("docs/triggers.md", "A schedule and a webhook", embedded)
    assert wait_for(bot.replies) == ["A missing key."] and "KeyError: total" in bot.asked[0].text
    with KeyedMcpServer("the-key") as remote:
        here = {"https://notes.example.com/mcp": remote.url}
        said = run_section("docs/outside-tools.md", "Giving an agent a server", embedded, here)
    assert said.endswith("mcp__notes__note\n")
    new_repository(shop := tmp_path / "shop", {"a.txt": "a\n"})
    run_section("docs/coding-from-chat.md", "Linking a project", embedded, {"/srv/code/shop": shop})
    assert data(owner.get(f"{bot.path}/project"))["projectId"]
