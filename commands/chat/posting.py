"""Posting a message, with the alerts and the agents' runs that it causes."""

from typing import NamedTuple

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.coding import steer_with, steered_by
from commands.agents.runs import start_agent_run
from commands.chat.alerts import alert_to_post
from commands.chat.channel import Channel
from commands.chat.mentions import NO_MENTIONS, Mentions, has_at_sign, mentions_in
from commands.chat.messages import MAX_CHARACTERS, Draft, Posting, post_message
from commands.chat.thread import Thread
from infra.log.unit import UnitOfWork
from infra.mcp.types import AGENT_IN_CHAT
from infra.secrets.keys import KeyRing

MAX_MENTIONS = 20
"""A worker looks up the people in a message with more than this many, so that no post is slow."""


class Posted(NamedTuple):
    posting: Posting
    unbound: list[Agent]
    """The agents that the message mentions but that have not been added to the channel."""


async def post_with_alerts(
    unit: UnitOfWork, keys: KeyRing, author_id: str, thread: Thread, draft: Draft, key: str | None
) -> tuple[Posting, Mentions]:
    posting = await post_message(unit, keys, author_id, thread, draft, key)
    channel = await unit.get(Channel, thread.channel_id)
    may_alert = has_at_sign(draft.content) or draft.root_message_id or channel.between
    if posting.mismatched or not may_alert:
        return posting, NO_MENTIONS
    if len(draft.content) > MAX_CHARACTERS:
        # Only a program's message is this long. Parsing it is slow, so a worker does that.
        mentions = NO_MENTIONS._replace(is_partial=True)
    else:
        mentions = await mentions_in(unit, keys, thread.organization, draft.content, MAX_MENTIONS)
    if not posting.repeated:
        await alert_to_post(unit, channel, posting.message, mentions)
    return posting, mentions


async def post_with_mentions(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, thread: Thread, draft: Draft, key: str | None
) -> Posted:
    """Post a person's message, and start or steer the agents that it calls on."""
    posting, mentions = await post_with_alerts(unit, keys, caller.id, thread, draft, key)
    channel, unbound = await unit.get(Channel, thread.channel_id), []
    if posting.mismatched:
        return Posted(posting, [])
    asked = dict.fromkeys([*mentions.agent_ids, *channel.with_agents])
    sessions = await steered_by(unit, posting.message) if draft.root_message_id else []
    # An agent that was given Threadlog's own MCP server posts as a person, and could loop.
    is_by_agent = unit.metadata.user_agent == AGENT_IN_CHAT
    if (
        not (asked or sessions)
        or is_by_agent
        or not may(caller, Action.INVOKE_AGENT, InChannel(channel))
    ):
        return Posted(posting, [])
    for session in sessions:
        asked.pop(session.for_agent_id or "", None)
        if not posting.repeated:
            steer_with(unit, session, posting.message)
    for id in asked:
        agent = await unit.get(Agent, id)
        if channel.id not in agent.channels:
            unbound += [agent] if id in mentions.agent_ids else []
        elif not posting.repeated:
            await start_agent_run(unit, keys, caller, agent, channel, posting.message)
    return Posted(posting, unbound)
