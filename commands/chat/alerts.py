"""Who is alerted to a message or an approval.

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

    channel: Channel
    message: Message
    approval: Approval | None = None

    @property
    def stands(self) -> bool:
        return self.approval.status == "pending" if self.approval else not self.message.deleted_at


async def alert_to_post(
    unit: UnitOfWork, channel: Channel, message: Message, mentions: Mentions
) -> None:
    if mentions.user_ids or channel.between:
        await raise_alerts(unit, Source(channel, message), named_by(channel, mentions))
    has_others = message.root_message_id or mentions.everyone
    if mentions.is_partial or (has_others and not channel.between):
        request_alerting(unit, message)


def named_by(channel: Channel, mentions: Mentions) -> Recipients:
    """Return the people whom a message alerts without a look at any list."""
    mentioned = dict.fromkeys(mentions.user_ids, Reason("mention", is_personal=True))
    return dict.fromkeys(channel.between, Reason("direct_message")) | mentioned


async def source_of(unit: UnitOfWork, alerting: Alerting) -> Source:
    approval, message_id = None, alerting.id
    if alerting.is_approval:
        approval = await unit.get(Approval, alerting.id)
        message_id = (await unit.get(Session, approval.run_id)).in_chat.trigger_message_id
    message = await unit.get(Message, message_id)
    return Source(await unit.get(Channel, message.channel_id), message, approval)


def recipients_of(
    source: Source, mentions: Mentions, members: list[str], followers: list[str]
) -> Recipients:
    """Return everyone to alert, each for their strongest reason."""
    if source.approval:
        asker = {source.message.user_id: Reason("approval", is_personal=True)}
        return dict.fromkeys(members, Reason("approval")) | asker
    return {
        **dict.fromkeys(followers, Reason("reply")),
        **dict.fromkeys(members if mentions.everyone else (), Reason("mention")),
        **named_by(source.channel, mentions),
    }


async def raise_alerts(unit: UnitOfWork, source: Source, recipients: Recipients) -> None:
    channel, message, approval = source
    agent_id = approval.agent_id if approval else message.run_id and message.user_id
    for user_id, reason in recipients.items() if source.stands else ():
        id = f"{(approval or message).id}:{user_id}"
        # A message that is being posted has no position, and no alerts yet.
        is_repeat = message.position and await unit.find(Alert, id)
        if not is_repeat and await _is_wanted(unit, source, user_id, reason):
            created = AlertCreated(
                user_id=user_id,
                kind=reason.kind,
                channel_id=channel.id,
                thread_id=message.thread_id,
                message_id=message.id,
                root_message_id=message.root_message_id,
                approval_id=approval.id if approval else None,
                actor_user_id=None if agent_id else message.user_id,
                actor_agent_id=agent_id,
            )
            unit.record(Alert(id, channel.organization), created)


async def complete_alerting(unit: UnitOfWork, id: str) -> None:
    if not (alerting := await unit.get(Alerting, id)).done:
        unit.record(alerting, AlertingCompleted())


async def mark_alerts_read(unit: UnitOfWork, person: Membership, ids: list[str] | None) -> None:
    reader = await unit.find(AlertReader, person.id) or AlertReader(person.id, person.organization)
    unit.record(reader, AlertsRead(user_id=person.user_id, ids=ids))


async def _is_wanted(unit: UnitOfWork, source: Source, user_id: str, reason: Reason) -> bool:
    channel, message, approval = source
    if user_id == message.user_id and not approval:
        return False
    person = await unit.find(Membership, membership_id(user_id, channel.organization))
    if not (person and person.active):
        return False
    # Someone who was added to a private channel afterwards could not read the message at the time.
    joined = person.channels.get(channel.id, 0) if channel.is_private else 0
    if 0 < (approval.position if approval else message.posted_position) < joined:
        return False
    action = Action.RESOLVE_APPROVAL if approval else Action.READ
    if not may(await as_caller(unit, person), action, InChannel(channel)):
        return False
    return reason.is_personal or not await is_muted(unit, user_id, channel)
