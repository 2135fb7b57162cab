"""Chat, pages, agents and MCP tools, used in the office's busiest channel."""

import json

from bench.everything.stopwatch import read, stream, write
from tests.harness.devices import CodeClient, Device
from tests.harness.governance import KNOWLEDGE, give_server, granted_secret, new_bot
from tests.harness.hooks import new_hook
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.people import Person, data
from tests.harness.triggers import new_trigger
from tests.released import workspace


def use(office):
    owner, team = office.owner, workspace.Team(office.server, office.owner)
    team.channel = office.busy
    for scenario in (
        workspace.change_people,
        workspace.arrange_teams_and_projects,
        workspace.chat,
        workspace.keep_secrets,
        workspace.write_pages,
        workspace.connect_devices,
    ):
        scenario(team)
    workspace.ask_agents(team, office.model)
    for rule in owner.everything("/api/policy/rules"):
        if rule["resourceType"] == "message":  # The next round adds it again.
            write(owner, "DELETE", f"/api/policy/rules/{rule['id']}")
    workspace.erase_a_message_and_a_person(team, office.model)
    _chat(office, team)
    _agents(office)
    _clients(office, team)
    space, page = (
        f"{KNOWLEDGE}/spaces/{office.spaces[0]}",
        f"{KNOWLEDGE}/pages/{office.pages[0]}",
    )
    read(owner, f"{KNOWLEDGE}/spaces?limit=5", space, f"{space}/pages?limit=5", page)
    read(owner, f"{page}/versions?limit=5", f"{KNOWLEDGE}/search?q=needle")


def _chat(office, team):
    owner, busy, member = office.owner, office.busy, team.member
    thread, oldest = (
        f"/api/threads/{busy.thread_id}",
        data(owner.get(f"{busy.messages}?order=asc"))[0],
    )
    one = f"{busy.messages}/{oldest['id']}"
    write(member, "POST", f"{busy.path}/join")
    write(member, "PATCH", f"{busy.path}/notifications", {"muted": False})
    write(member, "PUT", f"{one}/follow", {"following": True})
    write(owner, "POST", "/api/alerts/read", {"all": True})
    write(owner, "POST", "/api/channels/conversations", {"userIds": [member.id, office.writer.id]})
    write(owner, "POST", "/api/markdown", {"texts": ["**a** `b` https://example.com"] * 25})
    (hook := new_hook(owner, busy)).say("from a hook")
    write(owner.on(office.server), "POST", f"/api/hooks/{hook.token}", {"text": "again"})
    write(owner, "POST", f"{hook.path}/enable")
    write(owner, "DELETE", hook.path)
    reader = office.people[1]
    read(reader, busy.path, one, f"{thread}/unread", f"{busy.path}/members?limit=5")
    filters = ("", f"around={oldest['id']}", f"senderId={owner.id}", f"senderId={office.writer.id}")
    read(reader, *(f"{busy.messages}?limit=5&{query}" for query in filters))
    read(reader, *(f"/api/channels?limit=5&{query}" for query in ("", "joined=true", "q=a")))
    searches = ("the", "generator", "zzz", f"object&channelId={busy.id}", f"a&senderId={owner.id}")
    read(reader, *(f"/api/messages/search?q={query}" for query in searches))
    read(owner, "/api/alerts?limit=5", "/api/alerts/summary", "/api/threads/activity?limit=5")
    read(owner, f"{busy.path}/threads", f"{office.public[0].path}/hooks?limit=5")
    read(owner, *(f"/api{part}/attachments/{team.file['id']}" for part in ("", "/audit-log")))
    stream(reader, busy.stream, "/api/events/stream")


def _agents(office):
    owner, bot = office.owner, new_bot(office.owner, office.model, office.busy, "Done.")
    write(owner, "PATCH", bot.path, {"systemPrompt": "Be kind."})
    run = bot.ended(bot.ask(owner))
    hook, timed = new_trigger(bot, "webhook"), new_trigger(bot, "interval", interval_minutes=60)
    bot.ended(data(hook.post(b"{}"))["runId"])
    bot.ended(data(timed.fire())["runId"])
    write(owner, "PUT", timed.path, {"prompt": "Something else."})
    write(owner, "POST", f"{timed.path}/pause")
    write(owner, "POST", f"{timed.path}/resume")
    read(owner, timed.path, f"{office.trigger.path}/history?limit=5", f"{bot.path}/triggers")
    write(owner, "DELETE", timed.path)
    with KeyedMcpServer("key") as remote:
        server = give_server(bot, remote, granted_secret(owner, "key"))
        write(owner, "PATCH", server, {"timeoutSeconds": 60})
    read(owner, bot.path, f"{bot.path}/mcp-servers", f"/api/runs/{run['id']}")
    write(owner, "DELETE", server)
    write(owner, "DELETE", f"{bot.path}/bindings/{office.busy.id}")
    _, run_id, approval = workspace.ask_to_publish(
        owner, owner, office.model, office.busy, office.spaces[1]
    )
    read(owner, f"/api/approvals/{approval['id']}")
    write(owner, "POST", f"/api/runs/{run_id}/cancel")
    read(owner, *(f"/api/{name}?limit=5" for name in ("agents", "runs", "approvals", "triggers")))


def _clients(office, team):
    owner, server = office.owner, office.server
    client = CodeClient(server)
    client.redeem(client.code_from(owner))
    device = Device(server)
    read(owner, f"/api/mcp/agent-access/pending?userCode={device.asked['user_code']}")
    device.approved_by(owner)
    read(owner, "/api/mcp/agent-access?limit=5", "/.well-known/oauth-authorization-server")
    read(owner, *(f"/.well-known/oauth-protected-resource{rest}" for rest in ("", "/mcp")))
    phone = Person(server.url, headers={"Authorization": f"Bearer {team.voice_token}"})
    write(phone, "POST", "/api/voice/device-token/refresh")

    accepts = {"Accept": "application/json, text/event-stream"}
    mcp = Person(server.url, headers=accepts | {"Authorization": f"Bearer {device.token()}"})
    write(mcp, "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})

    def call(name, **arguments):
        asked = {"name": name, "arguments": arguments}
        rpc = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": asked}
        result = write(mcp, "POST", "/mcp", rpc)["result"]
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    call("list_channels")
    call("list_threads", channelId=office.busy.id)
    call("list_messages", threadId=office.busy.thread_id)
    call("search_messages", q="object")
    call("post_message", threadId=office.busy.thread_id, content="through MCP")
    call("list_spaces")
    call("search_knowledge", q="needle")
    page = call("create_page", spaceId=office.spaces[0], title="Title", body="text")["data"]
    call("get_page", pageId=page["id"])
    call("edit_page", pageId=page["id"], expectedRevision=1, body="other text")
