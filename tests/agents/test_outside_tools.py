"""The MCP servers of agents in chat."""

import pytest

from tests.harness.auditing import AUDIT
from tests.harness.deployment import everything_stored
from tests.harness.governance import (
    Bot,
    give_server,
    granted_secret,
    new_bot,
    new_rule,
    resolve,
    try_give_server,
)
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.model import call
from tests.harness.people import data, refused
from tests.harness.waiting import wait_for

NOTE, FIRST, SECOND = "mcp__notes__note", "zqxjone", "zqxjtwo"


@pytest.fixture
def remote():
    with KeyedMcpServer(FIRST, SECOND) as server:
        yield server


def note_and_repeat(asked):
    """Call the tool, and then say what it gave."""
    kind, *_, text = asked.turns[-1]
    return text if kind == "result" else call(NOTE, text="hang" if "hang" in text else "milk")


def allow(bot):
    data(new_rule(bot.admin, f"tool {NOTE}", "allow", f"agent:{bot.id}"), 201)


def test_a_call_needs_approval_and_uses_the_secret_as_it_is_then(deployment, model, remote):
    server = deployment.serve()
    owner = server.bootstrap()
    member, secret = owner.new_user(), granted_secret(owner, f"Bearer {FIRST}\n")
    bot = new_bot(owner, model, owner.new_channel(), note_and_repeat)
    path = give_server(bot, remote, secret)

    run_id, approval = bot.ask(member), bot.approval()
    assert (approval["tool"], approval["arguments"], remote.calls) == (NOTE, {"text": "milk"}, [])
    assert [name for name in bot.asked[0].tools if name.startswith("mcp__")] == [NOTE]
    data(owner.post(f"/api/secrets/{secret}/rotate", json={"value": SECOND}))
    data(resolve(member, approval))
    bot.ended(run_id)
    assert (bot.replies(), remote.last_key) == (["noted for [secret]"], SECOND)

    allow(bot)
    assert bot.answer(member) == "noted for [secret]"
    data(owner.delete(f"/api/secrets/{secret}/grants/{owner.id}"))
    assert "needs a `use` grant" in bot.answer(member)
    data(owner.post(f"/api/secrets/{secret}/revoke"))
    assert "has been revoked" in bot.answer(member)
    data(owner.delete(path))
    assert "no such tool" in bot.answer(member) and remote.calls == ["milk"] * 2

    seen = [server.output, everything_stored(deployment), *(str(one.body) for one in bot.asked)]
    seen.append(owner.get(f"{AUDIT}/export?include=content").text)
    assert "zqxj" not in "".join(seen)


@pytest.mark.sqlite_only
def test_what_is_refused(in_process, model, remote):
    owner = in_process.serve().bootstrap()
    channel, admin = owner.new_channel(), owner.new_user("admin")
    bot, secret = new_bot(owner, model, channel, note_and_repeat), granted_secret(owner, FIRST)
    assert "Did you mean note?" in try_give_server(bot, remote, secret, allowedTools=["notte"]).text
    assert "is not a secret" in try_give_server(bot, remote, owner.id).text
    wrong = try_give_server(bot, remote, granted_secret(owner, "wrong"))
    assert refused(wrong) == (502, "MCP_FAILED") and "check its credentials" in wrong.text
    assert refused(try_give_server(Bot(admin, channel), remote, secret)) == (403, "PRIVATE_ADDRESS")

    path = give_server(bot, remote, secret)
    assert refused(try_give_server(bot, remote, secret)) == (409, "NAME_TAKEN")
    assert refused(admin.patch(path, json={"timeoutSeconds": 5})) == (403, "GRANT_REQUIRED")
    with KeyedMcpServer(FIRST) as elsewhere:
        assert refused(owner.patch(path, json={"url": elsewhere.url})) == (502, "MCP_FAILED")

    of_another = granted_secret(owner, FIRST, scopeType="channel", scopeId=owner.new_channel().id)
    data(owner.patch(path, json={"credentials": [{"secretId": of_another}]}))
    allow(bot)
    assert "is for another channel" in bot.answer(owner) and not remote.calls


def test_a_call_that_a_crash_interrupted_is_not_made_again(cluster, model, remote):
    server, worker = cluster.serve("--api-only"), cluster.start("worker")
    owner = server.bootstrap()
    bot = new_bot(owner, model, owner.new_channel(), note_and_repeat)
    give_server(bot, remote, granted_secret(owner, FIRST))
    allow(bot)
    run_id = bot.ask(owner, "hang")
    wait_for(lambda: remote.calls)
    worker.kill()
    cluster.start("worker")
    assert bot.ended(run_id)["status"] == "completed"
    assert "A crash interrupted this call" in bot.replies()[0] and remote.calls == ["hang"]


@pytest.mark.sqlite_only
def test_a_post_through_an_agents_tool_starts_no_agent(owner, channel, model):
    bot = new_bot(owner, model, channel, "Again.")
    headers = {"User-Agent": "threadlog-agent"}
    data(owner.post(channel.messages, json={"content": f"@{bot.name}"}, headers=headers), 201)
    assert bot.runs() == []


@pytest.mark.sqlite_only
def test_a_tool_is_taken_away_while_its_server_is_down(in_process):
    owner = in_process.serve().bootstrap()
    bot, secret = Bot(owner, owner.new_channel()), granted_secret(owner, FIRST)
    with KeyedMcpServer(FIRST) as remote:
        path = give_server(bot, remote, secret, allowedTools=["note", "text.echo"])
    assert data(owner.patch(path, json={"allowedTools": ["note"]}))["allowedTools"] == ["note"]
