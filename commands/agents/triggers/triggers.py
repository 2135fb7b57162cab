"""Creating, changing, pausing and deleting triggers."""

from typing import NamedTuple

from commands.access.absent import as_caller
from commands.access.caller import Caller
from commands.access.decision import may, require
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.triggers.schedule import Schedule, TriggerType, checked_schedule
from commands.agents.triggers.trigger import (
    PauseReason,
    Trigger,
    TriggerConfigured,
    TriggerCreated,
    TriggerDeleted,
    TriggerPaused,
    TriggerResumed,
)
from commands.chat.channel import Channel
from commands.chat.channels import require_open
from commands.chat.messages import refuse_credentials
from commands.identity.membership import Membership, membership_id
from infra import clock
from infra.errors import Invalid
from infra.ids import new_id
from infra.log.history import history_of
from infra.log.unit import UnitOfWork


class Setup(NamedTuple):
    """What can be changed of a trigger."""

    name: str | None
    prompt: str
    schedule: Schedule
    channel_id: str


async def create_trigger(
    unit: UnitOfWork, caller: Caller, agent: Agent, type: TriggerType, setup: Setup
) -> Trigger:
    created = TriggerCreated(agent_id=agent.id, type=type, channel_id=setup.channel_id)
    trigger = unit.record(Trigger(new_id(), agent.organization), created)
    return await change_trigger(unit, caller, trigger, setup)


async def change_trigger(
    unit: UnitOfWork, caller: Caller, trigger: Trigger, setup: Setup
) -> Trigger:
    """The trigger then has the caller's rights, so that no one's words run with another's."""
    schedule = checked_schedule(trigger.type, setup.schedule)
    refuse_credentials(f"{setup.name or ''}\n{setup.prompt}")
    channel = await _target(unit, caller, trigger.agent_id, setup.channel_id)
    keeps_time = trigger.paused_by or (trigger.next_run_at and schedule == trigger.schedule)
    configured = TriggerConfigured(
        name=setup.name,
        prompt=setup.prompt,
        **schedule._asdict(),
        channel_id=channel.id,
        is_private=channel.is_private,
        next_run_at=trigger.next_run_at if keeps_time else schedule.next_after(clock.now()),
    )
    return unit.record(trigger, configured)


def pause_trigger(unit: UnitOfWork, trigger: Trigger) -> Trigger:
    return trigger if trigger.paused_by else unit.record(trigger, TriggerPaused(reason="admin"))


async def resume_trigger(unit: UnitOfWork, caller: Caller, trigger: Trigger) -> Trigger:
    """Resume it with the caller's rights. The times that it has missed are not made up."""
    if not await why_paused(unit, trigger):
        return trigger
    await _target(unit, caller, trigger.agent_id, trigger.channel_id)
    next_run_at = trigger.schedule.next_after(clock.now())
    return unit.record(trigger, TriggerResumed(next_run_at=next_run_at))


def delete_trigger(unit: UnitOfWork, trigger: Trigger) -> None:
    unit.record(trigger, TriggerDeleted())


async def why_paused(unit: UnitOfWork, trigger: Trigger) -> PauseReason | None:
    """Return why a trigger may not fire now, even if no event has paused it yet."""
    if trigger.paused_by:
        return trigger.paused_by
    # A restored log may have lost firings, or the trigger's deletion. An event that is recorded in
    # this same unit of work has no position yet, so it has 0.
    if 0 < trigger.enabled_at_position < (await history_of(unit)).revoked_at:
        return "restore"
    channel = await unit.get(Channel, trigger.channel_id)
    if channel.archived_at:
        return "channel_archived"
    if channel.id not in (await unit.get(Agent, trigger.agent_id)).channels:
        return "agent_unbound"
    person = await unit.get(Membership, membership_id(trigger.runs_as, trigger.organization))
    caller = await as_caller(unit, person)
    may_invoke = may(caller, Action.INVOKE_AGENT, InChannel(channel))
    has_rights = person.active and may(caller, Action.MANAGE_AGENTS) and may_invoke
    return None if has_rights else "access_lost"


async def _target(unit: UnitOfWork, caller: Caller, agent_id: str, channel_id: str) -> Channel:
    channel, agent = await unit.find(Channel, channel_id), await unit.get(Agent, agent_id)
    if not (channel and may(caller, Action.READ, InChannel(channel))):
        fault = f"{channel_id} is not a channel that you can read"
        raise Invalid.at("body", "targetChannelId", fault)
    if channel.id not in agent.channels:
        fault = f"the agent is not bound to the channel {channel.id}, so bind it there first"
        raise Invalid.at("body", "targetChannelId", fault)
    require_open(channel)
    require(caller, Action.INVOKE_AGENT, InChannel(channel))
    return channel
