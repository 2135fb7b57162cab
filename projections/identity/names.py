"""Looking up the display names of people, agents and channels.

Names are shown from aggregates, never from a read model, so a change or an erasure takes effect
everywhere at once.
"""

from collections.abc import Iterable

from commands.agents.agent import Agent
from commands.chat.channel import Channel
from commands.identity.membership import Membership, membership_id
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
