"""The trigger aggregate, the delivery that each firing is, and their events."""

from typing import Literal

from commands.agents.triggers.schedule import Schedule, TriggerType
from infra.log.model import Aggregate, Event, EventScope, private

MAX_BACKLOG = 100
"""A trigger's runs take turns, and at most this many wait for theirs."""

PauseReason = Literal["admin", "restore", "access_lost", "agent_unbound", "channel_archived"]
DeliverySource = Literal["schedule", "webhook", "manual"]


class Trigger(Aggregate, kind="trigger"):
    agent_id: str
    type: TriggerType
    created_by: str
    created_at: str
    name: str | None
    prompt: str
    schedule: Schedule
    channel_id: str
    runs_as: str
    """The admin who created the trigger, or last changed or resumed it. It has their rights."""
    enabled_at_position: int
    paused_by: PauseReason | None = None
    next_run_at: str | None = None
    last_fired_at: str | None = None
    latest_run_ids: tuple[str, ...] = ()
    deleted = False

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.channel_id}")


class TriggerCreated(Event[Trigger], name="trigger.created"):
    agent_id: str
    type: TriggerType
    channel_id: str

    def apply(self, trigger: Trigger) -> None:
        trigger.agent_id, trigger.type = self.agent_id, self.type
        trigger.channel_id, trigger.enabled_at_position = self.channel_id, self.position
        trigger.created_by, trigger.created_at = self.actor or "", self.at


class TriggerConfigured(Event[Trigger], name="trigger.configured"):
    name: str | None = private(personal=False)
    prompt: str | None = private(personal=False)
    cron: str | None
    timezone: str | None
    interval_minutes: int | None
    channel_id: str
    is_private: bool
    next_run_at: str | None

    def apply(self, trigger: Trigger) -> None:
        trigger.name, trigger.prompt = self.name, self.prompt or ""
        trigger.schedule = Schedule(self.cron, self.timezone, self.interval_minutes)
        trigger.channel_id, trigger.runs_as = self.channel_id, self.actor or ""
        trigger.next_run_at = self.next_run_at


class TriggerPaused(Event[Trigger], name="trigger.paused"):
    reason: PauseReason

    def apply(self, trigger: Trigger) -> None:
        trigger.paused_by, trigger.next_run_at = self.reason, None


class TriggerResumed(Event[Trigger], name="trigger.resumed"):
    next_run_at: str | None

    def apply(self, trigger: Trigger) -> None:
        trigger.paused_by, trigger.next_run_at = None, self.next_run_at
        trigger.runs_as, trigger.enabled_at_position = self.actor or "", self.position


class TriggerFired(Event[Trigger], name="trigger.fired"):
    delivery_id: str
    run_id: str | None
    """This is None if the trigger skipped its turn."""
    next_run_at: str | None

    def apply(self, trigger: Trigger) -> None:
        trigger.next_run_at = self.next_run_at
        if self.run_id:
            trigger.last_fired_at = self.at
            trigger.latest_run_ids = (*trigger.latest_run_ids, self.run_id)[-MAX_BACKLOG:]


class TriggerDeleted(Event[Trigger], name="trigger.deleted"):
    def apply(self, trigger: Trigger) -> None:
        trigger.deleted, trigger.next_run_at = True, None


class Delivery(Aggregate, kind="trigger_delivery"):
    """One firing. Its id is derived from its key, so a repeat finds it and starts nothing."""

    trigger_id: str
    channel_id: str
    source: DeliverySource
    given_key: str | None
    run_id: str | None
    created_at: str

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.channel_id}")


class DeliveryReceived(Event[Delivery], name="trigger_delivery.received"):
    trigger_id: str
    channel_id: str
    is_private: bool
    source: DeliverySource
    key: str | None = private(personal=False)
    """The sender's id for the delivery, the idempotency key, or the time that was due."""
    run_id: str | None

    def apply(self, delivery: Delivery) -> None:
        delivery.trigger_id, delivery.channel_id = self.trigger_id, self.channel_id
        delivery.source, delivery.given_key = self.source, self.key
        delivery.run_id, delivery.created_at = self.run_id, self.at
