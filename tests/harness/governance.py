"""Agents in chat, and what admins set up around them."""

import secrets

from tests.harness.agents import CHAT
from tests.harness.people import data
from tests.harness.waiting import wait_for

KNOWLEDGE = "/api/knowledge-base"


def new_inference(admin, url, *models, upto="routing-profiles", **provider):
    """A provider, its models, and a profile that tries them in order."""

    def create(family, **fields):
        return data(admin.post(f"/api/inference/{family}", json=fields), 201)

    made = create(
        "providers",
        **{"providerKey": secrets.token_hex(6), "backend": CHAT, "baseUrl": url} | provider,
    )
    if upto == "providers":
        return made
    made = [create("models", providerId=made["id"], model=model) for model in models]
    if upto == "models":
        return made[0]
    return create(upto, label="profile", modelIds=[model["id"] for model in made], default=False)


def new_bot(admin, server, channel, *steps, fallback=(), **provider):
    """An agent bound to the channel, whose model follows these steps."""
    models = [server.script(*script) for script in (steps, fallback) if script]
    bot = Bot(admin, channel, new_inference(admin, server.url, *models, **provider)["id"])
    bot.model, bot.asked = models[0], server.requests[models[0]]
    return bot


class Bot:
    def __init__(self, admin, channel, profile_id=None, name=None):
        self.admin, self.channel, self.name = admin, channel, name or f"bot{secrets.token_hex(4)}"
        wanted = {"name": self.name, "systemPrompt": "Be brief.", "routingProfileId": profile_id}
        self.id = data(admin.post("/api/agents", json=wanted), 201)["id"]
        self.path = f"/api/agents/{self.id}"
        data(admin.post(f"{self.path}/bindings", json={"channelId": channel.id}), 201)

    def runs(self):
        return self.admin.everything("/api/runs", agentId=self.id)

    def ask(self, person, text="hello", key=None, **more):
        """The id of the run."""
        message = person.say(self.channel, f"@{self.name} {text}", key, **more)
        (run,) = [run for run in self.runs() if run["triggerMessageId"] == message["id"]]
        return run["id"]

    def ended(self, run_id):
        def run():
            found = data(self.admin.get(f"/api/runs/{run_id}"))
            return found["endedAt"] and found

        return wait_for(run, 60, "the run to end")

    def answer(self, person, text="hello"):
        reply_id = self.ended(self.ask(person, text))["replyMessageId"]
        return data(self.admin.get(f"{self.channel.messages}/{reply_id}"))["content"]

    def replies(self):
        return [m["content"] for m in self.admin.history(self.channel) if m["agentId"] == self.id]

    def approval(self):
        query = {"agentId": self.id, "status": "pending"}
        (found,) = wait_for(
            lambda: self.admin.everything("/api/approvals", **query), 60, "an approval"
        )
        return found


def resolve(person, approval, resolution="approved", **more):
    return person.post(
        f"/api/approvals/{approval['id']}/resolve", json={"resolution": resolution} | more
    )


def new_rule(admin, act, effect, *bindings, channel=None, **more):
    rule = (
        dict(zip(("resourceType", "action"), act.split(), strict=True)) | {"effect": effect} | more
    )
    rule |= {"scope": "channel", "scopeId": channel.id} if channel else {"scope": "organization"}
    named = [dict(zip(("actorType", "actorId"), one.split(":"), strict=True)) for one in bindings]
    return admin.post("/api/policy/rules", json=rule | {"bindings": named})


def new_space(person):
    return data(person.post(f"{KNOWLEDGE}/spaces", json={"name": "Handbook"}), 201)["id"]


def new_page(person, space_id, body="text", title="Title"):
    return data(
        person.post(f"{KNOWLEDGE}/spaces/{space_id}/pages", json={"title": title, "body": body}),
        201,
    )


def granted_secret(admin, value, **scope):
    """Store a secret that the admin may use, and return its id."""
    wanted = {"name": secrets.token_hex(4), "value": value, "scopeType": "organization"} | scope
    id = data(admin.post("/api/secrets", json=wanted))["id"]
    data(admin.post(f"/api/secrets/{id}/grants", json={"userId": admin.id, "permission": "use"}))
    return id


def try_give_server(bot, remote, secret_id, **more):
    wanted = {"name": "notes", "url": remote.url, "allowedTools": ["note"]}
    wanted |= {"credentials": [{"secretId": secret_id}]}
    return bot.admin.post(f"{bot.path}/mcp-servers", json=wanted | more)


def give_server(bot, *given, **more):
    """Return the server's path."""
    return f"{bot.path}/mcp-servers/{data(try_give_server(bot, *given, **more), 201)['id']}"
