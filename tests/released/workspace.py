"""A team's use of everything under /api, over HTTP alone, so that any release can serve it."""

import json
import secrets

from tests.harness.devices import Device, new_installation, voice_token
from tests.harness.governance import (
    KNOWLEDGE,
    Bot,
    new_bot,
    new_inference,
    new_page,
    new_rule,
    new_space,
    resolve,
)
from tests.harness.model import Fail, call
from tests.harness.people import PASSWORD, Channel, data, refused
from tests.harness.waiting import wait_for

TEXT = 'needle\twith \\N, "quotes",\r\n\u2028naïve 日本語 🙂'
FILE = bytes(range(256)) * 4
PROVIDER_KEY = "the-key-of-a-provider-for-chat"


class Team:
    """An owner, a member and a colleague, who join each channel before anything is said in it.

    Releases differ on whether a message from before someone joined is unread. With no such message
    for these people, their unread counts must be the same in every release.
    """

    def __init__(self, server, owner):
        self.server, self.owner, self.tag = server, owner, secrets.token_hex(4)
        self.member, self.colleague = (owner.new_user(name=name) for name in ("Émile", "Zoë"))
        self.channel = self.new_channel()

    def new_channel(self, visibility="public", *others):
        return self.owner.new_channel(visibility, [self.member, self.colleague, *others])


def change_people(team):
    owner, person = team.owner, team.owner.new_user()
    for change in ({"displayName": "Renamed"}, {"role": "owner"}, {"role": "viewer"}):
        data(owner.patch(person.path, json=change))
    assert refused(person.get("/api/audit-log")) == (403, "FORBIDDEN")
    wrong = {"email": person.email, "password": "not the password"}
    assert person.post("/api/auth/session", json=wrong).status_code == 401
    change = {"currentPassword": PASSWORD, "newPassword": "another password"}
    data(person.post("/api/auth/password", json=change))
    data(person.post("/api/auth/sessions/revoke-all"))
    for verb in ("deactivate", "reactivate", "deactivate"):
        data(owner.post(f"{person.path}/{verb}"))
    team.member.again().refresh()


def arrange_teams_and_projects(team):
    owner = team.owner
    data(owner.patch("/api/organizations/current", json={"name": "Acme"}))
    team_id = data(owner.post("/api/teams", json={"name": "Team"}))["id"]
    project_id = data(owner.post("/api/projects", json={"name": "Plan", "teamId": team_id}))["id"]
    for path in (f"/api/teams/{team_id}", f"/api/projects/{project_id}"):
        data(owner.patch(path, json={"name": f"Renamed {team.tag}"}))
        for person in (team.member, team.colleague):
            data(owner.post(f"{path}/members", json={"userId": person.id}))
        data(owner.delete(f"{path}/members/{team.colleague.id}"))
    context = {"organizationId": owner.organization, "projectId": project_id}
    data(team.member.again().post("/api/auth/switch-context", json=context))


def chat(team):
    owner, member, colleague, channel = team.owner, team.member, team.colleague, team.channel
    team.keyed_message = first = member.say(channel, TEXT, key="a-key")
    team.file = colleague.upload("résumé.bin", FILE)
    second = colleague.say(channel, "a needle in a file", attachmentIds=[team.file["id"]])
    owner.say(channel, "a reply", rootMessageId=first["id"])
    data(colleague.edit(channel, second, "an edited needle"))
    data(colleague.remove(channel, colleague.say(channel, "a deleted needle")))
    reactions = f"{channel.messages}/{first['id']}/reactions"
    for method, emoji in (("PUT", "👍"), ("PUT", "🎉"), ("DELETE", "🎉")):
        data(owner.request(method, f"{reactions}/{emoji}"))
    owner.mark(channel, first)

    thread = data(member.post(f"{channel.path}/threads", json={"title": "An aside"}))
    colleague.say(Channel(channel.id, thread["id"]), "in another thread")
    direct = data(colleague.post(f"/api/dm/{owner.id}"))
    colleague.say(Channel(direct["id"], direct["defaultThreadId"]), "a direct needle")

    private = team.new_channel("private")
    member.say(private, "a private needle")
    data(owner.patch(private.path, json={"label": f"renamed-{team.tag}"}))
    data(owner.delete(f"{private.path}/members/{member.id}"))
    for verb in ("archive", "unarchive", "archive"):
        data(owner.post(f"{private.path}/{verb}"))


def keep_secrets(team):
    for name in ("kept", "revoked"):
        wanted = {"name": f"{name} {team.tag}", "value": "a value", "scopeType": "organization"}
        path = f"/api/secrets/{data(team.owner.post('/api/secrets', json=wanted))['id']}"
        data(team.owner.post(f"{path}/rotate", json={"value": "another value"}))
        for person in (team.member, team.colleague):
            data(team.owner.post(f"{path}/grants", json={"userId": person.id}))
    data(team.owner.delete(f"{path}/grants/{team.colleague.id}"))
    data(team.owner.post(f"{path}/revoke"))


def write_pages(team):
    owner = team.owner
    team.space_id = new_space(owner)
    data(owner.patch(f"{KNOWLEDGE}/spaces/{new_space(owner)}", json={"description": "Empty"}))
    for title in ("One", "Two", "Deleted"):
        path = f"{KNOWLEDGE}/pages/{new_page(owner, team.space_id, TEXT, title)['id']}"
        data(owner.post(f"{path}/publish"))
        data(team.member.patch(path, json={"expectedRevision": 1, "body": "not yet published"}))
    data(owner.delete(path))


def connect_devices(team):
    """The member ends up with an MCP client and a voice device that work."""
    member, server = team.member, team.server
    for revoked in (True, False):
        device = Device(server)
        device.approved_by(member)
        team.mcp_token = device.token()
        if revoked:
            (access,) = member.everything("/api/mcp/agent-access")
            data(member.delete(f"/api/mcp/agent-access/{access['id']}"))
    data(member.delete(f"/api/voice/installations/{new_installation(member)}"))
    team.voice_token = voice_token(member)
    phone = server.stranger()
    phone.headers["Authorization"] = f"Bearer {team.voice_token}"
    started = data(phone.post("/api/voice/sessions", json={"threadId": team.channel.thread_id}))
    path = f"/api/voice/sessions/{started['id']}"
    data(phone.post(f"{path}/transcript", json={"lines": [{"text": "said aloud"}]}))
    data(phone.post(f"{path}/end"))


def ask_agents(team, model):
    owner, member, channel = team.owner, team.member, team.new_channel()
    team.bot = new_bot(owner, model, channel, "an answer", apiKey=PROVIDER_KEY)
    for name in (team.bot.model, "another-model"):
        price = {"model": name, "inputPerMillion": 3, "outputPerMillion": 15}
        data(owner.post("/api/ledger/tokens/pricing", json=price))
    member.say(channel, "something for the agents to read")
    assert team.bot.answer(member) == "an answer"

    flaky = new_bot(owner, model, channel, Fail(400, "invalid_request_error"), "a second try")
    failed = flaky.ended(flaky.ask(member))
    flaky.ended(data(member.post(f"/api/runs/{failed['id']}/restart"))["id"])

    data(new_rule(owner, "message delete", "deny", "role:viewer"))
    data(new_rule(owner, "channel manage", "deny", "role:viewer", channel=channel))
    rule = data(new_rule(owner, "channel create", "deny", "role:member"))
    data(owner.delete(f"/api/policy/rules/{rule['id']}"))
    unused = new_inference(owner, model.url, upto="providers")
    data(owner.delete(f"/api/inference/providers/{unused['id']}"))
    data(owner.delete(Bot(owner, channel).path))

    bot, run_id, approval = ask_to_publish(member, owner, model, channel, team.space_id)
    data(resolve(owner, approval, note="Go ahead."))
    assert bot.ended(run_id)["status"] == "completed"


def overrun_a_budget(team):
    budget = {"tokenLimit": 1, "period": "total", "mode": "warn"}
    data(team.owner.put("/api/ledger/budget", json=budget))
    assert team.bot.answer(team.member) == "an answer"


def ask_to_publish(person, owner, model, channel, space_id):
    """Have a new agent draft a page, and return once it is waiting for approval to publish it."""

    def publish(asked):
        return call("publish_page", **json.loads(asked.turns[-1][-1]))

    draft = call("draft_page", space_id=space_id, title="Notes", body="a drafted needle")
    bot = new_bot(owner, model, channel, draft, publish, "published")
    return bot, bot.ask(person), bot.approval()


def erase_a_message_and_a_person(team, model):
    owner, leaver = team.owner, team.owner.new_user()
    channel = team.new_channel("private", leaver)
    file = leaver.upload("mine.txt", b"to be erased")
    leaver.say(channel, "an erased needle", attachmentIds=[file["id"]])
    team.erased_page_id = new_page(leaver, team.space_id)["id"]
    data(owner.post(f"{KNOWLEDGE}/pages/{team.erased_page_id}/publish"))
    bot, run_id, approval = ask_to_publish(leaver, owner, model, channel, team.space_id)
    data(resolve(owner, approval, "rejected"))
    bot.ended(run_id)
    message = team.member.say(channel, "another erased needle")
    for path in (f"/api/messages/{message['id']}", leaver.path):
        wait_for(lambda path=path: data(owner.post(f"{path}/erase"))["completedAt"], what=path)
