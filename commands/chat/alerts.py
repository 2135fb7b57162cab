"""Who is alerted to a message, an approval or a trigger that has paused itself.

The post itself alerts the few people that it names, and those in a direct channel. A conversation's
followers and a channel's members are listed only in read models and may be thousands, so a worker
alerts those.
"""

from collections.abc import Mapping
from typing import NamedTuple

from commands.access.absent import as_caller
from commands.access.decision import may
from commands.access.resources import InChannel
from commands.access.rules import Action
from commands.agents.approval import Approval
from commands.agents.triggers.trigger import Trigger
from commands.chat.alert import (
    Alert,
    AlertCreated,
    Alerting,
    AlertingCompleted,
    AlertKind,
    AlertReader,
    AlertsRead,
    request_alerting,
)
from commands.chat.channel import Channel
from commands.chat.mentions import Mentions
from commands.chat.message import Message
from commands.chat.preferences import is_muted
from commands.identity.membership import Membership, membership_id
from commands.sessions.model.session import Session
from infra.log.unit import UnitOfWork


class Reason(NamedTuple):
    kind: AlertKind
    is_personal: bool = False
    """A personal alert is raised even in a muted channel."""


Recipients = Mapping[str, Reason]


class Source(NamedTuple):
    """What an alert is about."""

    id: str
    position: int
    """This is 0 while the source is being recorded."""
    channel: Channel
    thread_id: str
    stands: bool
    needs: Action
    """Only those who may take this action in the channel are alerted."""
    message: Message | None = None
    agent_id: str | None = None
    approval_id: str | None = None
    trigger_id: str | None = None
    concerns: str | None = None
    """The person who asked the agent, or whose rights the trigger had."""

    @property
    def is_message(self) -> bool:
        return not (self.approval_id or self.trigger_id)


def _of_message(channel: Channel, message: Message) -> Source:
    where = (message.id, message.posted_position, channel, message.thread_id)
    agent_id = message.user_id if message.run_id else None
    return Source(*where, not message.deleted_at, Action.READ, message, agent_id)


async def alert_to_post(
    unit: UnitOfWork, channel: Channel, message: Message, mentions: Mentions
) -> None:
    if mentions.user_ids or channel.between:
        await raise_alerts(unit, _of_message(channel, message), named_by(channel, mentions))
    has_others = message.root_message_id or mentions.everyone
    if mentions.is_partial or (has_others and not channel.between):
        request_alerting(unit, message)


def named_by(channel: Channel, mentions: Mentions) -> Recipients:
    """Return the people whom a message alerts without a look at any list."""
    mentioned = dict.fromkeys(mentions.user_ids, Reason("mention", is_personal=True))
    return dict.fromkeys(channel.between, Reason("direct_message")) | mentioned


async def source_of(unit: UnitOfWork, alerting: Alerting) -> Source:
    if alerting.trigger_id:
        trigger = await unit.get(Trigger, alerting.trigger_id)
        channel = await unit.get(Channel, trigger.channel_id)
        return Source(
            *(alerting.id, alerting.position, channel, channel.default_thread_id),
            stands=bool(trigger.paused_by) and not trigger.deleted,
            needs=Action.MANAGE_AGENTS,
            agent_id=trigger.agent_id,
            trigger_id=trigger.id,
            concerns=trigger.runs_as,
        )
    if alerting.is_approval:
        approval = await unit.get(Approval, alerting.id)
        chat = (await unit.get(Session, approval.run_id)).in_chat
        channel, asked = await unit.get(Channel, chat.channel_id), chat.trigger_message_id
        return Source(
            *(approval.id, approval.position, channel, chat.thread_id),
            stands=approval.status == "pending",
            needs=Action.RESOLVE_APPROVAL,
            message=await unit.get(Message, asked) if asked else None,
            agent_id=approval.agent_id,
            approval_id=approval.id,
            concerns=chat.asked_by,
        )
    message = await unit.get(Message, alerting.id)
    return _of_message(await unit.get(Channel, message.channel_id), message)


def recipients_of(
    source: Source, mentions: Mentions, members: list[str], followers: list[str]
) -> Recipients:
    """Return everyone to alert, each for their strongest reason."""
    if source.concerns:
        kind: AlertKind = "approval" if source.approval_id else "trigger_paused"
        others = Reason(kind, is_personal=not source.approval_id)
        return dict.fromkeys(members, others) | {source.concerns: Reason(kind, is_personal=True)}
    return {
        **dict.fromkeys(followers, Reason("reply")),
        **dict.fromkeys(members if mentions.everyone else (), Reason("mention")),
        **named_by(source.channel, mentions),
    }


async def raise_alerts(unit: UnitOfWork, source: Source, recipients: Recipients) -> None:
    channel, message = source.channel, source.message
    for user_id, reason in recipients.items() if source.stands else ():
        id = f"{source.id}:{user_id}"
        is_repeat = source.position and await unit.find(Alert, id)
        if not is_repeat and await _is_wanted(unit, source, user_id, reason):
            created = AlertCreated(
                user_id=user_id,
                kind=reason.kind,
                channel_id=channel.id,
                thread_id=source.thread_id,
                message_id=message.id if message else None,
                root_message_id=message.root_message_id if message else None,
                approval_id=source.approval_id,
                actor_user_id=message.user_id if message and not source.agent_id else None,
                actor_agent_id=source.agent_id,
                trigger_id=source.trigger_id,
            )
            unit.record(Alert(id, channel.organization), created)


async def complete_alerting(unit: UnitOfWork, id: str) -> None:
    if not (alerting := await unit.get(Alerting, id)).done:
        unit.record(alerting, AlertingCompleted())


async def mark_alerts_read(unit: UnitOfWork, person: Membership, ids: list[str] | None) -> None:
    reader = await unit.find(AlertReader, person.id) or AlertReader(person.id, person.organization)
    unit.record(reader, AlertsRead(user_id=person.user_id, ids=ids))


async def _is_wanted(unit: UnitOfWork, source: Source, user_id: str, reason: Reason) -> bool:
    channel, message = source.channel, source.message
    if source.is_message and message and user_id == message.user_id:
        return False
    person = await unit.find(Membership, membership_id(user_id, channel.organization))
    if not (person and person.active):
        return False
    # Someone who was added to a private channel afterwards could not read the message at the time.
    joined = person.channels.get(channel.id, 0) if channel.is_private else 0
    if 0 < source.position < joined:
        return False
    if not may(await as_caller(unit, person), source.needs, InChannel(channel)):
        return False
    return reason.is_personal or not await is_muted(unit, user_id, channel)
