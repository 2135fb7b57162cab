"""Opening a direct channel with several people, or with agents."""

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import readable, require
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.chat.channel import Channel
from commands.chat.channels import direct_channel
from infra.errors import Invalid
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

MAX_PEOPLE, MAX_AGENTS = 20, 5


async def open_conversation(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, user_ids: list[str], agent_ids: list[str]
) -> tuple[Channel, bool]:
    """Find or create the caller's direct channel with these others, and say whether it is new."""
    everyone = dict.fromkeys([caller.id, *user_ids])
    if not (user_ids or agent_ids):
        raise Invalid.at("body", None, "Give userIds, agentIds or both.")
    if len(everyone) > MAX_PEOPLE:
        raise Invalid.at("body", "userIds", f"at most {MAX_PEOPLE} people, with you; use a channel")
    if len(set(agent_ids)) > MAX_AGENTS:
        raise Invalid.at("body", "agentIds", f"at most {MAX_AGENTS} agents")
    people = [(await readable(unit, caller, resources.user, userId=id)).it for id in everyone]
    agents = [(await readable(unit, caller, resources.agent, agentId=id)).it for id in agent_ids]
    channel, is_new = await direct_channel(unit, keys, people, agents)
    if is_new and agents:
        member = caller._replace(membership=unit.latest(caller.membership))
        require(member, Action.BIND_AGENT, InChannel(channel))
    return channel, is_new
