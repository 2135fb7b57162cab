"""The frames for all events other than those of messages and of the sessions API."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from commands.agents.approval import Approval, ApprovalErased, ApprovalRequested, ApprovalResolved
from commands.chat import channel as channels
from commands.chat.channel import Channel
from commands.chat.marker import ThreadRead
from commands.chat.reactions import Reacted
from commands.chat.thread import ThreadCreated
from commands.identity.handles import HandleChanged, handle_of
from commands.identity.membership import Membership, UserErased, UserRenamed, membership_id
from commands.sessions.model.session import Session
from infra.log.model import Event
from infra.log.unit import Aggregates
from projections.agents.views import RUN_STATUS_AFTER, approval_view
from projections.identity.names import display_name

REMOVED = "channel.removed"


class Notice(NamedTuple):
    """A frame's name and data, with the fields that decide which subscribers get it."""

    event: str
    data: dict[str, Any]
    channel: Channel | None = None
    """The channel whose readers get the frame, or None if the whole organization does."""
    thread_id: str | None = None
    only_for: str | None = None
    agent_id: str | None = None


E = TypeVar("E", bound=Event[Any])
Renderer = Callable[[E, Aggregates], Awaitable[list[Notice]]]
RENDERERS: dict[str, Renderer[Any]] = {}


def renders(*events: type[E]) -> Callable[[Renderer[E]], None]:
    """Register the decorated function as the renderer of these events.

    A renderer reads names and labels from aggregates, not from the event, so that a replay shows
    their current values.
    """
    return lambda renderer: RENDERERS.update({event.TOPIC: renderer for event in events})


async def channel_of(aggregates: Aggregates, id: str) -> Channel:
    channel = await aggregates.find(Channel, id)
    assert channel
    return channel


@renders(channels.ChannelCreated)
async def _created(event: channels.ChannelCreated, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.id)
    data = {
        "channelId": channel.id,
        "label": channel.label,
        "type": channel.type,
        "userIds": channel.between,
        "agentIds": channel.with_agents,
        "visibility": channel.visibility,
        "projectId": channel.project_id,
        "teamId": channel.team_id,
        "defaultThreadId": channel.default_thread_id,
    }
    return [Notice("channel.created", data, channel)]


@renders(channels.ChannelRenamed)
async def _renamed(event: channels.ChannelRenamed, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.id)
    return [Notice("channel.updated", {"channelId": channel.id, "label": channel.label}, channel)]


@renders(channels.ChannelDescribed)
async def _described(event: channels.ChannelDescribed, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.id)
    data = {"channelId": channel.id, "topic": channel.topic, "description": channel.description}
    return [Notice("channel.updated", data, channel)]


@renders(channels.ChannelArchived, channels.ChannelUnarchived)
async def _archived(event: Event[Channel], aggregates: Aggregates) -> list[Notice]:
    at = event.at if isinstance(event, channels.ChannelArchived) else None
    data = {"channelId": event.id, "archivedAt": at}
    return [Notice("channel.updated", data, await channel_of(aggregates, event.id))]


@renders(channels.ChannelMemberAdded)
async def _joined(event: channels.ChannelMemberAdded, aggregates: Aggregates) -> list[Notice]:
    data = {"channelId": event.channel_id, "userId": event.user_id}
    return [Notice("channel.joined", data, await channel_of(aggregates, event.channel_id))]


@renders(channels.ChannelMemberRemoved)
async def _left(event: channels.ChannelMemberRemoved, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.channel_id)
    left = Notice(
        "channel.updated", {"channelId": channel.id, "leftUserId": event.user_id}, channel
    )
    lost = Notice(REMOVED, {"channelId": channel.id}, channel, only_for=event.user_id)
    return [left, lost] if channel.is_private else [left]


@renders(ThreadCreated)
async def _thread_created(event: ThreadCreated, aggregates: Aggregates) -> list[Notice]:
    channel = await channel_of(aggregates, event.channel_id)
    data = {"channelId": channel.id, "thread": {"id": event.id, "title": event.title}}
    return (
        [] if event.id == channel.default_thread_id else [Notice("channel.updated", data, channel)]
    )


@renders(ThreadRead)
async def _read(event: ThreadRead, aggregates: Aggregates) -> list[Notice]:
    data = {"threadId": event.thread_id, "lastReadMessageId": event.message_id}
    channel = await channel_of(aggregates, event.channel_id)
    return [Notice("thread.read", data, channel, event.thread_id, only_for=event.user_id)]


@renders(Reacted)
async def _reacted(event: Reacted, aggregates: Aggregates) -> list[Notice]:
    data = {"messageId": event.message_id, "threadId": event.thread_id, "userId": event.user_id}
    what = {"emoji": event.emoji, "added": event.added}
    channel = await channel_of(aggregates, event.channel_id)
    return [Notice("message.reaction", data | what, channel, event.thread_id)]


@renders(*RUN_STATUS_AFTER)
async def _run_updated(event: Event[Session], aggregates: Aggregates) -> list[Notice]:
    session = await aggregates.find(Session, event.id)
    assert session
    chat, status = session.in_chat, RUN_STATUS_AFTER[type(event)]
    data = {
        "runId": event.id,
        "agentId": chat.agent_id,
        "channelId": chat.channel_id,
        "threadId": chat.thread_id,
        "triggerMessageId": chat.trigger_message_id,
        "status": status,
        "replyMessageId": chat.reply_id if status == chat.status else None,
    }
    channel = await channel_of(aggregates, chat.channel_id)
    return [Notice("run.updated", data, channel, chat.thread_id, agent_id=chat.agent_id)]


_APPROVAL_FRAMES: dict[type[Event[Approval]], str] = {
    ApprovalRequested: "approval.needed",
    ApprovalResolved: "approval.resolved",
    ApprovalErased: "approval.erased",
}


@renders(*_APPROVAL_FRAMES)
async def _approval(event: Event[Approval], aggregates: Aggregates) -> list[Notice]:
    approval = await aggregates.find(Approval, event.id)
    assert approval
    name = _APPROVAL_FRAMES[type(event)]
    data, channel = (
        {"approvalId": approval.id, **approval_view(approval)},
        await channel_of(aggregates, approval.channel_id),
    )
    return [Notice(name, data, channel, approval.thread_id, agent_id=approval.agent_id)]


ORGANIZATION_WIDE = (UserRenamed.TOPIC, UserErased.TOPIC, HandleChanged.TOPIC)
"""The rendered events whose audience is the whole organization.

Most events with that audience become no frame, so a replay finds these by name.
"""


@renders(UserRenamed, UserErased, HandleChanged)
async def _user_changed(event: Event[Any], aggregates: Aggregates) -> list[Notice]:
    assert isinstance(event, UserRenamed | UserErased | HandleChanged)
    # No frame announces a new person, so none announces their first handle either.
    if isinstance(event, HandleChanged) and event.originator_version == 1:
        return []
    person = await aggregates.find(Membership, membership_id(event.user_id, event.organization))
    assert person
    shown = {"displayName": display_name(person), "handle": await handle_of(aggregates, person)}
    frame = "user.erased" if isinstance(event, UserErased) else "user.updated"
    return [Notice(frame, {"userId": event.user_id, **shown})]
