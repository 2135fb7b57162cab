"""Creating agents, changing them, and binding them to channels."""

from typing import TypedDict, Unpack

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import authorize, readable, require
from commands.access.rules import Action
from commands.agents.agent import (
    Agent,
    AgentBindingChanged,
    AgentConfigured,
    AgentCreated,
    AgentDeleted,
    RosterChanged,
    roster_of,
)
from commands.agents.inference import inference_of
from commands.agents.runs import start_agent_run
from commands.chat.messages import refuse_credentials
from commands.identity.handles import RESERVED, person_with_handle
from commands.sessions.model.session import Session
from infra.errors import Conflict, Invalid
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug

MAX_AGENTS = 200


class AgentChanges(TypedDict, total=False):
    """A field that is left out keeps its value. None clears a field, except for the name."""

    name: str | None
    system_prompt: str | None
    routing_profile_id: str | None


async def create_agent(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    name: str,
    system_prompt: str | None,
    profile_id: str | None,
) -> Agent:
    refuse_credentials(system_prompt or "")
    if len((await roster_of(unit, caller.organization)).slugs) >= MAX_AGENTS:
        raise Conflict(f"An organization has at most {MAX_AGENTS} agents.")
    agent = unit.record(Agent(new_id(), caller.organization), AgentCreated())
    return await _configure(unit, keys, agent, name, system_prompt, profile_id)


async def change_agent(
    unit: UnitOfWork, keys: KeyRing, agent: Agent, **changes: Unpack[AgentChanges]
) -> Agent:
    refuse_credentials(changes.get("system_prompt") or "")
    return await _configure(
        unit,
        keys,
        agent,
        changes.get("name") or agent.name,
        changes.get("system_prompt", agent.system_prompt),
        changes.get("routing_profile_id", agent.routing_profile_id),
    )


async def delete_agent(unit: UnitOfWork, agent: Agent) -> None:
    roster = await roster_of(unit, agent.organization)
    unit.record(roster, RosterChanged(agent_id=agent.id, slug=None))
    unit.record(agent, AgentDeleted())


async def bind_agent(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    agent: Agent,
    channel_id: str,
    trigger_message_id: str | None = None,
) -> Session | None:
    """Add an agent to a channel. If a message is named, start and return the run to answer it."""
    in_channel = await authorize(
        unit, caller, Action.BIND_AGENT, resources.channel, {"channelId": channel_id}
    )
    if channel_id not in agent.channels:
        agent = unit.record(agent, AgentBindingChanged(channel_id=channel_id, bound=True))
    if trigger_message_id is None:
        return None
    require(caller, Action.INVOKE_AGENT, in_channel)
    trigger = await readable(unit, caller, resources.any_message, messageId=trigger_message_id)
    return await start_agent_run(unit, keys, caller, agent, in_channel.channel, trigger.it)


async def unbind_agent(unit: UnitOfWork, caller: Caller, agent_id: str, channel_id: str) -> None:
    agent = (await readable(unit, caller, resources.agent, agentId=agent_id)).it
    if channel_id in agent.channels:
        unit.record(agent, AgentBindingChanged(channel_id=channel_id, bound=False))


async def _configure(
    unit: UnitOfWork,
    keys: KeyRing,
    agent: Agent,
    name: str,
    system_prompt: str | None,
    profile_id: str | None,
) -> Agent:
    roster, new_slug = await roster_of(unit, agent.organization), slug(name)
    if roster.slugs.get(agent.id) != new_slug:
        if new_slug in roster.slugs.values():
            raise Conflict("There is already an agent of that name.", code="AGENT_NAME_CONFLICT")
        if new_slug in RESERVED or await person_with_handle(
            unit, keys, agent.organization, new_slug
        ):
            raise Conflict(
                "That name is reserved, or is a person's handle.", code="AGENT_NAME_CONFLICT"
            )
        unit.record(roster, RosterChanged(agent_id=agent.id, slug=new_slug))
    if profile_id and profile_id not in (await inference_of(unit, agent.organization)).profiles:
        raise Invalid.at("body", "routingProfileId", "is not a routing profile")
    configured = AgentConfigured(
        name=name, system_prompt=system_prompt, routing_profile_id=profile_id
    )
    return unit.record(agent, configured)
