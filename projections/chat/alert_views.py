"""Rendering an alert, for its list and its frame."""

from typing import Protocol

from typing_extensions import TypedDict

from commands.chat.alert import AlertKind
from commands.chat.channel import Channel
from infra.log.unit import Aggregates
from projections.identity.names import channel_label, sender_of


class AlertFacts(Protocol):
    """What both a read model's row and the event have."""

    user_id: str
    kind: AlertKind
    thread_id: str
    message_id: str | None
    root_message_id: str | None
    approval_id: str | None
    trigger_id: str | None
    actor_user_id: str | None
    actor_agent_id: str | None


class AlertView(TypedDict):
    id: str
    kind: AlertKind
    createdAt: str
    readAt: str | None
    messageId: str | None
    rootMessageId: str | None
    approvalId: str | None
    triggerId: str | None
    threadId: str
    channelId: str
    channelLabel: str
    actorUserId: str | None
    actorAgentId: str | None
    actorHookId: str | None
    actorDisplayName: str


async def alert_view(
    aggregates: Aggregates,
    channel: Channel,
    id: str,
    alert: AlertFacts,
    created_at: str,
    read_at: str | None,
) -> AlertView:
    actor_id = alert.actor_user_id or alert.actor_agent_id or ""
    actor = await sender_of(aggregates, channel.organization, actor_id, not alert.actor_user_id)
    return {
        "id": id,
        "kind": alert.kind,
        "createdAt": created_at,
        "readAt": read_at,
        "messageId": alert.message_id,
        "rootMessageId": alert.root_message_id,
        "approvalId": alert.approval_id,
        "triggerId": alert.trigger_id,
        "threadId": alert.thread_id,
        "channelId": channel.id,
        "channelLabel": await channel_label(aggregates, channel, alert.user_id),
        "actorUserId": actor.user_id,
        "actorAgentId": actor.agent_id,
        "actorHookId": actor.hook_id,
        "actorDisplayName": actor.name,
    }
