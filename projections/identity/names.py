"""Looking up the display names of people, agents, hooks and channels.

Names are shown from aggregates, never from a read model, so a change or an erasure takes effect
everywhere at once.
"""

from collections.abc import Iterable
from typing import NamedTuple

from commands.agents.agent import Agent
from commands.chat.channel import Channel
from commands.identity.membership import Membership, membership_id
from commands.integrations.hook import Hook
from infra.log.unit import Aggregates
from infra.text import folded


def display_name(membership: Membership | None) -> str:
    return (membership and membership.display_name) or "Erased user"


async def display_names(
    aggregates: Aggregates, organization: str, user_ids: Iterable[str]
) -> dict[str, str]:
    return {
        id: display_name(await aggregates.find(Membership, membership_id(id, organization)))
        for id in set(user_ids)
    }


class Sender(NamedTuple):
    """The author of a message. Only the id of its own kind is set."""

    name: str
    user_id: str | None = None
    agent_id: str | None = None
    hook_id: str | None = None


async def sender_of(aggregates: Aggregates, organization: str, id: str, is_agent: bool) -> Sender:
    if is_agent:
        return Sender(await agent_name(aggregates, id), agent_id=id)
    # A hook's message is stored exactly as a person's is, so that release 0.1.0 can serve it.
    person = await aggregates.find(Membership, membership_id(id, organization))
    if person is None and (hook := await aggregates.find(Hook, id)):
        return Sender(hook.name, hook_id=id)
    return Sender(display_name(person), user_id=id)


async def channel_label(aggregates: Aggregates, channel: Channel, reader_id: str) -> str:
    """Return a channel's label. For a direct channel, that is the other participants' names."""
    if not channel.between:
        return channel.label
    others = [
        id
        for id in channel.between
        if id != reader_id or len(channel.between) + len(channel.with_agents) == 1
    ]
    names = [*(await display_names(aggregates, channel.organization, others)).values()]
    names += [await agent_name(aggregates, id) for id in channel.with_agents]
    return ", ".join(sorted(names, key=lambda name: (folded(name), name)))


async def agent_name(aggregates: Aggregates, id: str) -> str:
    agent = await aggregates.find(Agent, id)
    assert agent
    return agent.name
