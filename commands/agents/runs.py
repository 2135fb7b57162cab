"""Starting and restarting the run in which an agent answers a message or a trigger."""

from typing import NamedTuple

from commands.access.caller import Caller
from commands.access.decision import require
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.triggers.trigger import Trigger
from commands.chat.channel import Channel
from commands.chat.channels import require_open
from commands.chat.message import Message
from commands.sessions.model.chat_events import RunQueued, RunRestarted
from commands.sessions.model.session import Session
from commands.sessions.runs import steps
from infra.errors import Conflict, Invalid
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


class Question(NamedTuple):
    """What a run answers: a message, or a trigger's prompt. `RunQueued` explains the fields."""

    thread_id: str
    root_message_id: str | None = None
    trigger_message_id: str | None = None
    prompt: str = ""
    trigger_id: str | None = None
    delivery_id: str | None = None
    after_run_id: str | None = None


async def start_agent_run(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    agent: Agent,
    channel: Channel,
    message: Message,
) -> Session:
    """Queue the run in which an agent answers a message, or return the one that exists already."""
    id = derived_id(keys.ids, "run", agent.id, message.id)
    return await unit.find(Session, id) or queue_run(
        unit, id, caller.id, agent.id, channel, _question_in(channel, message)
    )


async def restart_run(unit: UnitOfWork, caller: Caller, run: Session, prompt: str) -> Session:
    """Queue a new run for what a failed or cancelled run was meant to answer.

    `prompt` is the old run's, which only a trigger's run has.
    """
    chat = run.in_chat
    channel = await unit.get(Channel, chat.channel_id)
    require(caller, Action.INVOKE_AGENT, InChannel(channel))
    if chat.status not in ("failed", "cancelled") or chat.restarted_as:
        raise Conflict(
            "Only a run that failed or was cancelled restarts, once.", code="NOT_RESTARTABLE"
        )
    if channel.id not in (await unit.get(Agent, chat.agent_id)).channels:
        raise Conflict("The agent is no longer in this channel.", code="NOT_RESTARTABLE")
    if chat.trigger_message_id:
        question = _question_in(channel, await unit.get(Message, chat.trigger_message_id))
    else:
        require(caller, Action.MANAGE_AGENTS)
        if not prompt or (await unit.get(Trigger, chat.trigger_id or "")).deleted:
            raise Conflict("Its trigger is deleted, or its text erased.", code="NOT_RESTARTABLE")
        question = Question(
            chat.thread_id, prompt=prompt, trigger_id=chat.trigger_id, delivery_id=chat.delivery_id
        )
    again = queue_run(unit, new_id(), caller.id, chat.agent_id, channel, question)
    unit.record(run, RunRestarted(restarted_as=again.id))
    return again


def queue_run(
    unit: UnitOfWork, id: str, asked_by: str, agent_id: str, channel: Channel, question: Question
) -> Session:
    require_open(channel)
    fields = question._asdict()
    prompt = fields.pop("prompt")
    fields |= {"channel_id": channel.id, "is_private": channel.is_private}
    queued = RunQueued(agent_id=agent_id, asked_by=asked_by, **fields)
    run = unit.record(Session(id, channel.organization), queued)
    return steps.begin_run(unit, run, "trigger" if question.trigger_id else "mention", prompt)


def _question_in(channel: Channel, message: Message) -> Question:
    if message.channel_id != channel.id or message.run_id or message.deleted_at:
        raise Invalid("An agent answers only a person's message that stands in its channel.")
    return Question(message.thread_id, message.root_message_id, message.id)
