"""Rendering an alert, for its list and its frame."""

from typing import Protocol

from typing_extensions import TypedDict

from commands.chat.alert import AlertKind
from commands.chat.channel import Channel
from infra.log.unit import Aggregates
from projections.identity.names import agent_name, channel_label, display_names


class AlertFacts(Protocol):
    """What both a read model's row and the event have."""

    user_id: str
    kind: AlertKind
    thread_id: str
    message_id: str
    root_message_id: str | None
    approval_id: str | None
    actor_user_id: str | None
    actor_agent_id: str | None


class AlertView(TypedDict):
    id: str
    kind: AlertKind
    createdAt: str
    readAt: str | None
    messageId: str
    rootMessageId: str | None
    approvalId: str | None
    threadId: str
    channelId: str
    channelLabel: str
    actorUserId: str | None
    actorAgentId: str | None
    actorDisplayName: str


async def alert_view(
    aggregates: Aggregates,
    channel: Channel,
    alert: AlertFacts,
    created_at: str,
    read_at: str | None,
) -> AlertView:
    if alert.actor_user_id:
        (name,) = (
            await display_names(aggregates, channel.organization, [alert.actor_user_id])
        ).values()
    else:
        name = await agent_name(aggregates, alert.actor_agent_id or "")
    return {
        "id": alert.approval_id or alert.message_id,
        "kind": alert.kind,
        "createdAt": created_at,
        "readAt": read_at,
        "messageId": alert.message_id,
        "rootMessageId": alert.root_message_id,
        "approvalId": alert.approval_id,
        "threadId": alert.thread_id,
        "channelId": channel.id,
        "channelLabel": await channel_label(aggregates, channel, alert.user_id),
        "actorUserId": alert.actor_user_id,
        "actorAgentId": alert.actor_agent_id,
        "actorDisplayName": name,
    }
