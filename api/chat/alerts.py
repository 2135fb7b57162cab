"""The routes for a person's alerts, and for the conversations that they follow."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.decision import visible
from commands.access.resources import AtMessage, Resource
from commands.access.rules import Action
from commands.chat.alerts import mark_alerts_read
from commands.chat.channel import Channel
from commands.chat.marker import read_upto
from commands.chat.message import Message
from commands.chat.preferences import set_following
from projections.chat import follows
from projections.chat.alert_views import AlertView, alert_view
from projections.chat.channels import ALERTS, channels
from projections.chat.messages import messages
from projections.chat.views import MessageView, message_views
from projections.identity.names import channel_label

routes = Routes("Alerts")


class AlertQuery(PageQuery):
    unread: bool = Field(False, description="List only the alerts that are unread.")


class AlertReading(Input):
    ids: list[Id] | None = Field(None, max_length=500)
    all: Literal[True] | None = None

    @model_validator(mode="after")
    def _has_just_one(self) -> Self:
        if (self.ids is None) == (self.all is None):
            raise ValueError("Give either ids, or all as true.")
        return self


class Following(Input):
    following: bool


class AlertSummary(TypedDict):
    unreadCount: int


class FollowView(TypedDict):
    rootMessageId: str
    threadId: str
    following: bool


class FollowedConversation(TypedDict):
    rootMessageId: str
    threadId: str
    channelId: str
    channelLabel: str
    rootMessage: MessageView
    replyCount: int
    unreadReplyCount: int
    lastReplyAt: str | None


@routes("GET /api/alerts", Action.READ)
async def list_alerts(call: Call[Resource], query: AlertQuery) -> Reply[Paged[AlertView]]:
    """List your alerts, newest first."""
    wanted = ALERTS.page(call.pager(query), query.unread, **_reader(call))
    (page, position), aggregates = await call.read(channels, wanted), call.node.log.aggregates
    views = []
    for row in page.rows:
        channel = await call.unit.get(Channel, row.channel_id)
        views.append(
            await alert_view(aggregates, channel, row.id, row, row.created_at, row.read_at)
        )
    return paged(views, page, position)


@routes("GET /api/alerts/summary", Action.READ)
async def summarize_alerts(call: Call[Resource]) -> Reply[Data[AlertSummary]]:
    """Count your unread alerts."""
    count, position = await call.read(channels, ALERTS.unread_count(**_reader(call)))
    return Reply({"data": {"unreadCount": count}}, position=position)


@routes("POST /api/alerts/read", Action.MARK_READ)
async def read_alerts(call: Call[Resource], body: AlertReading) -> Reply[Data[AlertSummary]]:
    """Mark some of your alerts as read, or all. An id that is not of an unread one is ignored."""
    left, _ = await call.read(channels, ALERTS.unread_count(**_reader(call)))
    ids = (
        body.ids and (await call.read(channels, ALERTS.unread_among(body.ids, **_reader(call))))[0]
    )
    if ids or (body.all and left):
        await mark_alerts_read(call.unit, call.caller.membership, ids)
    return ok(AlertSummary(unreadCount=0 if ids is None else max(left - len(ids), 0)))


@routes(
    "PUT /api/threads/{threadId}/messages/{messageId}/follow", Action.MARK_READ, resources.message
)
async def follow_conversation(call: Call[AtMessage], body: Following) -> Reply[Data[FollowView]]:
    """Follow a message's replies, or stop. Replying to it follows it again."""
    root, following = call.resource.message, body.following
    is_so, _ = await call.read(messages, follows.is_listed_as(root.id, call.caller.id, following))
    if not is_so:
        await set_following(call.unit, call.caller.id, root, following)
    return ok(FollowView(rootMessageId=root.id, threadId=root.thread_id, following=following))


@routes("GET /api/threads/activity", Action.READ)
async def list_followed_conversations(
    call: Call[Resource], query: PageQuery
) -> Reply[Paged[FollowedConversation]]:
    """List the conversations that you follow, starting with the one that has the newest reply."""
    caller, aggregates = call.caller, call.node.log.aggregates
    wanted = follows.list_followed(call.pager(query), visible(caller), caller.id)
    page, position = await call.read(messages, wanted)
    roots = [await call.unit.get(Message, row.id) for row in page.rows]
    views = await message_views(aggregates, caller.organization, roots)
    listed: list[FollowedConversation] = []
    for row, root, view in zip(page.rows, roots, views, strict=True):
        channel = await call.unit.get(Channel, root.channel_id)
        marker = await read_upto(call.unit, call.keys, caller.id, root.thread_id)
        listed.append(
            {
                "rootMessageId": root.id,
                "threadId": root.thread_id,
                "channelId": channel.id,
                "channelLabel": await channel_label(aggregates, channel, caller.id),
                "rootMessage": view,
                "replyCount": row.replies or 0,
                "unreadReplyCount": follows.unread_replies(row, marker),
                "lastReplyAt": row.last_reply_at,
            }
        )
    return paged(listed, page, position)


def _reader(call: Call[Resource]) -> dict[str, Any]:
    return {"user_id": call.caller.id, **visible(call.caller)._asdict()}
