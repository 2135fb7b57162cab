"""The frames of a person's own alerts, follows and muted channels."""

from commands.chat.alert import AlertCreated, AlertsRead
from commands.chat.preferences import FollowChanged, NotificationsChanged
from infra.log.unit import Aggregates
from projections.chat.alert_views import alert_view
from projections.frames.notices import Notice, channel_of, renders


@renders(AlertCreated)
async def _created(event: AlertCreated, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.channel_id)
    view = await alert_view(aggregates, channel, event.source_id, event, event.at, None)
    return [Notice("alert.created", dict(view), channel, only_for=event.user_id)]


@renders(AlertsRead)
async def _read(event: AlertsRead, aggregates: Aggregates) -> list[Notice]:
    data = {"ids": event.ids or [], "all": event.ids is None, "readAt": event.at}
    return [Notice("alert.read", data, only_for=event.user_id)]


@renders(FollowChanged)
async def _followed(event: FollowChanged, aggregates: Aggregates) -> list[Notice]:
    data = {
        "rootMessageId": event.root_message_id,
        "threadId": event.thread_id,
        "following": event.following,
    }
    channel = await channel_of(aggregates, event.channel_id)
    return [Notice("thread.followed", data, channel, event.thread_id, only_for=event.user_id)]


@renders(NotificationsChanged)
async def _muted(event: NotificationsChanged, aggregates: Aggregates) -> list[Notice]:
    data, channel = (
        {"channelId": event.channel_id, "muted": event.muted},
        await channel_of(aggregates, event.channel_id),
    )
    return [Notice("channel.updated", data, channel, only_for=event.user_id)]
