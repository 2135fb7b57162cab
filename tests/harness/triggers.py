"""Creating triggers, firing them, and making them due."""

import hmac
import secrets

import httpx

from commands.agents.triggers.trigger import Trigger, TriggerConfigured, TriggerCreated
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.unit import NOTHING, UnitOfWork
from tests.harness.people import data

LONG_AGO = "2020-01-01T00:00:00.000Z"


def try_trigger(bot, type, by=None, channel=None, **config):
    wanted = {"type": type, "prompt": "Report.", "targetChannelId": (channel or bot.channel).id}
    return (by or bot.admin).post(f"{bot.path}/triggers", json=wanted | {"config": config})


def new_trigger(bot, type, **more):
    return OneTrigger(bot.admin, data(try_trigger(bot, type, **more), 201))


class OneTrigger:
    def __init__(self, admin, created):
        self.admin, self.created, self.id = admin, created, created["id"]
        self.path = f"/api/triggers/{self.id}"

    def read(self):
        return data(self.admin.get(self.path))

    def history(self):
        return self.admin.everything(f"{self.path}/history")

    def fire(self, key=None, **body):
        headers = {"Idempotency-Key": key or secrets.token_hex(4)}
        return self.admin.post(f"{self.path}/fire", json=body, headers=headers)

    def post(self, body, header="X-Hub-Signature-256", signed=None, **headers):
        digest = hmac.new(self.created["secret"].encode(), signed or body, "sha256").hexdigest()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers[header] = f"sha256={digest}"
        return httpx.post(self.created["webhookUrl"], content=body, headers=headers)


def seed_triggers(store, bot, count, due=LONG_AGO, type="scheduled"):
    """Record triggers whose next time is `due`, and after that far away. Return their ids."""
    unit = UnitOfWork(NOTHING, EventMetadata(new_id(), actor=bot.admin.id))
    ids = [new_id() for _ in range(count)]
    for id in ids:
        created = TriggerCreated(agent_id=bot.id, type=type, channel_id=bot.channel.id)
        trigger = unit.record(Trigger(id, bot.admin.organization), created)
        configured = TriggerConfigured(
            name=None,
            prompt=f"Report {id}.",
            cron="0 0 29 2 *" if type == "scheduled" else None,
            timezone="UTC" if type == "scheduled" else None,
            interval_minutes=None if type == "scheduled" else 600,
            channel_id=bot.channel.id,
            is_private=False,
            next_run_at=due,
        )
        unit.record(trigger, configured)
    store.recorder.append(unit.rows(), [])
    return ids


def make_due(store, id):
    """Move a trigger's next time into the past, as if the time had come."""
    trigger = store.recorder.load(Trigger, id)
    unit = UnitOfWork(NOTHING, EventMetadata(new_id(), actor=trigger.runs_as))
    configured = TriggerConfigured(
        name=trigger.name,
        prompt=trigger.prompt,
        **trigger.schedule._asdict(),
        channel_id=trigger.channel_id,
        is_private=False,
        next_run_at=LONG_AGO,
    )
    unit.record(trigger, configured)
    store.recorder.append(unit.rows(), [])
