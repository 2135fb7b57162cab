"""A server that an office has used for a while, with at least a full page in each of its lists."""

import itertools
import random

from bench.rig import fresh_deployment, wait_until_caught_up
from commands.integrations.webhooks import MAX_WEBHOOKS
from tests.harness.agents import CHAT, body
from tests.harness.devices import Device
from tests.harness.governance import (
    KNOWLEDGE,
    new_bot,
    new_page,
    new_rule,
    new_space,
)
from tests.harness.holds import place_hold
from tests.harness.hooks import new_hook
from tests.harness.model import ModelServer, call
from tests.harness.people import data
from tests.harness.receiver import IDLE_WEBHOOK
from tests.harness.seeding import seed_messages
from tests.harness.triggers import new_trigger

MESSAGES, PEOPLE, CHANNELS, SESSIONS = 196_000, 300, 100, 500
ROWS = 60
"""How many rows each of the other lists has."""


class Office:
    def __init__(self, stack, engine, chat, divisor=1):
        """With a `divisor`, it has that many times less of everything."""
        self._divisor = divisor
        self.deployment = stack.enter_context(fresh_deployment(engine))
        self.store = stack.enter_context(self.deployment.store())
        self.server = self.deployment.serve(auth_token_ttl=86_400)
        self.owner = owner = self.server.bootstrap()
        self.random = random.Random(1)
        self.people = [
            owner.new_user(name=f"Person {number}") for number in range(PEOPLE // divisor)
        ]
        self.admins = [owner, *(owner.new_user("admin") for _ in range(7))]
        channels = CHANNELS // divisor
        self.public = [owner.new_channel(members=self._some(30)) for _ in range(channels * 3 // 4)]
        private = [owner.new_channel("private", self._some(30)) for _ in range(channels // 4)]
        self._fill_other_lists(stack.enter_context(ModelServer()))

        channels, choose = self.public + private, self.random.choice
        lines = itertools.islice(itertools.cycle(chat), MESSAGES // divisor)
        posts = ((choose(self.people), choose(channels), line.content) for line in lines)
        seed_messages(self.store, posts)
        wait_until_caught_up(self.store)
        self.edited = []
        for channel in self.public:
            for message in data(owner.get(channel.messages))[::8]:
                data(choose(self.people).put(f"{channel.messages}/{message['id']}/reactions/👍"))
                choose(self.people).mark(channel, message)
            self.edited.append(data(owner.edit(channel, owner.say(channel, "a"), "b"))["id"])
        wait_until_caught_up(self.store)

    def _some(self, count):
        return self.random.sample(self.people, count // self._divisor)

    def _fill_other_lists(self, model):
        owner, channel, rows = self.owner, self.public[0], ROWS // self._divisor
        self.spaces = [new_space(owner) for _ in range(rows)]
        self.pages = [new_page(owner, self.spaces[0])["id"] for _ in range(rows)]
        publish = call("publish_page", page_id=self.pages[1], revision=1)
        for number in range(rows):
            name = f"Number {number}"
            team = data(owner.post("/api/teams", json={"name": name}))
            data(owner.post("/api/invitations", json={"emails": f"invited{number}@example.com"}))
            data(owner.post("/api/projects", json={"name": name, "teamId": team["id"]}))
            data(owner.post(f"{channel.path}/threads", json={"title": name}))
            data(owner.patch(self.public[1].path, json={"label": f"label-{number}"}))
            data(
                owner.patch(
                    f"{KNOWLEDGE}/pages/{self.pages[0]}",
                    json={"title": name, "body": name, "expectedRevision": number + 1},
                )
            )
            secret = {"name": name, "value": "a value", "scopeType": "organization"}
            data(owner.post("/api/secrets", json=secret))
            Device(self.server).approved_by(owner)
            new_hook(owner, channel)
            owner.again()
            bot = new_bot(owner, model, channel, publish, "done")
            data(new_rule(owner, "tool read_page", "deny", f"agent:{bot.id}"))
            trigger = new_trigger(bot, "manual")
            bot.ask(owner)
            bot.approval()
            root = owner.say(self.public[2], name)
            self.people[number].say(self.public[2], name, rootMessageId=root["id"])
        self.trigger = trigger
        for _ in range(rows):
            data(trigger.fire())
        for _ in range((MAX_WEBHOOKS - 1) // self._divisor):
            webhook = data(owner.post("/api/webhooks", json=IDLE_WEBHOOK))
            data(owner.post(f"/api/webhooks/{webhook['id']}/pause"))
        for person in self.people[-30 // self._divisor :]:
            place_hold(owner, [person])
        config = {"name": "test", "backend": CHAT, "model": "unused", "base_url": model.url}
        config_id = body(owner.post("/model-configs", json=config))["config_id"]
        wanted = {"cwd": str(self.deployment.directory), "model_config_id": config_id}
        for _ in range(SESSIONS // self._divisor):
            body(owner.post("/sessions", json=wanted))
