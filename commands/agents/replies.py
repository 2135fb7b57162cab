"""Posting an agent's reply at the end of its run."""

from commands.agents.agent import Agent
from commands.chat.alert import request_alerting
from commands.chat.channel import Channel
from commands.chat.message import Message, MessagePosted
from commands.chat.messages import MAX_PROGRAM_CHARACTERS
from commands.sessions.model.chat_events import RunAnswered
from commands.sessions.model.session import Session
from infra.crypto.credential_scanner import credential_in
from infra.ids import new_id
from infra.log.unit import Aggregates, UnitOfWork
from infra.text import cut


async def is_reply_wanted(aggregates: Aggregates, run: Session) -> bool:
    """Return whether the run may still go on and reply.

    It may not once its agent has left the channel, the channel is archived, or the message that
    it answers is deleted.
    """
    chat = run.in_chat
    agent = await aggregates.find(Agent, chat.agent_id)
    channel = await aggregates.find(Channel, chat.channel_id)
    question = await aggregates.find(Message, chat.trigger_message_id)
    assert agent and channel and question
    return channel.id in agent.channels and not (channel.archived_at or question.deleted_at)


def post_reply(unit: UnitOfWork, run: Session, text: str, *, failed: bool) -> None:
    chat, text = run.in_chat, text.strip() or "I have nothing to add."
    text = cut(text, MAX_PROGRAM_CHARACTERS)
    if kind := credential_in(text):
        text = f"My reply looked like it held {kind}, so it was not posted."
    posted = MessagePosted(
        thread_id=chat.thread_id,
        channel_id=chat.channel_id,
        user_id=chat.agent_id,
        run_id=run.id,
        content=f"I could not answer. {text}" if failed else text,
        root_message_id=chat.root_message_id,
        attachment_ids=[],
        client_message_id=None,
    )
    message = unit.record(Message(new_id(), run.organization), posted)
    request_alerting(unit, message)
    unit.record(run, RunAnswered(message_id=message.id))
