"""What an agent posts: its reply at the end of its run, and the status of its coding session."""

from commands.agents.agent import Agent
from commands.agents.triggers.trigger import Trigger
from commands.chat.alert import request_alerting
from commands.chat.attachment import attach
from commands.chat.channel import Channel
from commands.chat.message import Message, MessageEdited, MessagePosted
from commands.chat.messages import MAX_PROGRAM_CHARACTERS
from commands.chat.uploads import Upload, record_file
from commands.sessions.model.chat_events import RunAnswered
from commands.sessions.model.session import Session
from infra.crypto.credential_scanner import credential_in
from infra.ids import new_id
from infra.log.unit import Aggregates, UnitOfWork
from infra.text import cut

_STATUS_TEXTS = {
    "running": "I am working on this in a coding session. Reply here to steer me.",
    "completed": "My coding session has finished.",
    "cancelled": "My coding session was cancelled, and its changes were discarded.",
}


async def is_reply_wanted(aggregates: Aggregates, run: Session) -> bool:
    """Return whether the run may still go on and reply.

    It may not once its agent has left the channel, the channel is archived, or the message or the
    trigger that it answers is deleted.
    """
    chat = run.in_chat
    agent = await aggregates.find(Agent, chat.agent_id)
    channel = await aggregates.find(Channel, chat.channel_id)
    assert agent and channel
    if channel.id not in agent.channels or channel.archived_at:
        return False
    if chat.trigger_message_id:
        question = await aggregates.find(Message, chat.trigger_message_id)
        return bool(question and not question.deleted_at)
    trigger = await aggregates.find(Trigger, chat.trigger_id or "")
    return bool(trigger and not trigger.deleted)


async def post_reply(
    unit: UnitOfWork, run: Session, text: str, file: Upload | None = None, *, failed: bool
) -> None:
    chat, text = run.in_chat, text.strip() or "I have nothing to add."
    text = cut(text, MAX_PROGRAM_CHARACTERS)
    if kind := credential_in(text):
        text = f"My reply looked like it held {kind}, so it was not posted."
    file_ids = [record_file(unit, run.organization, chat.agent_id, file).id] if file else []
    message = post_as_agent(unit, run, f"I could not answer. {text}" if failed else text, file_ids)
    for id in file_ids:
        await attach(unit, id, message.id, chat.agent_id, run.organization)
    request_alerting(unit, message)
    unit.record(run, RunAnswered(message_id=message.id))


def post_as_agent(
    unit: UnitOfWork, run: Session, text: str, file_ids: list[str] | None = None
) -> Message:
    """An agent's message never starts a run, so agents cannot start each other in a loop."""
    chat = run.in_chat
    posted = MessagePosted(
        thread_id=chat.thread_id,
        channel_id=chat.channel_id,
        user_id=chat.agent_id,
        run_id=run.id,
        content=text,
        root_message_id=chat.root_message_id,
        attachment_ids=file_ids or [],
        client_message_id=None,
    )
    return unit.record(Message(new_id(), run.organization), posted)


def status_text(status: str) -> str:
    return _STATUS_TEXTS.get(status, "My coding session has failed.")


async def show_coding_status(unit: UnitOfWork, message_id: str, status: str) -> None:
    message = await unit.get(Message, message_id)
    if not message.deleted_at:
        text = status_text(status)
        unit.record(message, MessageEdited(posted_position=message.posted_position, content=text))
