"""The routes for channels, direct channels and their members."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Id, Input, Keyword, PageQuery, SearchQuery, Strict, Title
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.identity.members import MemberView, NewMember, list_members, person
from commands.access import resources
from commands.access.decision import may_manage, require, visible
from commands.access.resources import ChannelMember, InChannel, OrphanedChannel, Owned, Resource
from commands.access.rules import Action
from commands.chat import channels, conversations
from commands.chat.channel import Channel, Visibility
from commands.chat.messages import refuse_credentials
from commands.chat.preferences import set_muted
from commands.identity.membership import Membership
from commands.identity.team import Project
from infra.errors import Invalid
from infra.text import folded
from projections.chat import channels as read_model
from projections.identity.names import channel_label

routes = Routes("Channels")

CHANNEL = "/api/channels/{channelId}"


Topic = Annotated[str, StringConstraints(strip_whitespace=True, max_length=250)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


class Described(Input, Strict):
    topic: Topic | None = None
    description: Description | None = None


class NewChannel(Described):
    label: Title
    visibility: Keyword[Visibility] = Visibility.PUBLIC
    project_id: Id | None = None


class ChannelQuery(SearchQuery):
    sort: Literal["label", "createdAt"] = "label"
    team_id: Id | None = None
    include_archived: bool = False
    joined: bool = Field(False, description="List only the channels that you are a member of.")
    orphaned: bool = Field(
        False, description="For owners: list the private channels that have no active member."
    )


class ChannelChange(Described):
    label: Title | None = None
    visibility: Keyword[Visibility] | None = Field(None, description="It cannot be changed.")


class NewConversation(Input, Strict):
    user_ids: list[Id] = Field([], max_length=1000, description="You are always included.")
    agent_ids: list[Id] = Field([], max_length=1000)


class NotificationChoice(Input):
    muted: bool


class ChannelView(TypedDict):
    id: str
    label: str
    topic: str | None
    description: str | None
    userIds: list[str]
    agentIds: list[str]
    type: str
    visibility: Visibility
    projectId: str
    projectName: str
    teamId: str
    defaultThreadId: str
    unreadCount: int
    mentionCount: int
    muted: bool
    lastMessageAt: str | None
    archivedAt: str | None
    viewerCanManage: bool
    viewerIsMember: bool


@routes("GET /api/channels", Action.READ)
async def list_channels(call: Call[Resource], query: ChannelQuery) -> Reply[Paged[ChannelView]]:
    """List the channels that you can see."""
    if query.orphaned:
        require(call.caller, Action.RECOVER_CHANNELS)
    direct_matches = await _direct_channels_named(call, query.q) if query.q else []
    page, position = await call.read(
        read_model.channels,
        read_model.list_channels(
            call.pager(query),
            visible(call.caller),
            call.caller.id,
            search_of(query),
            query.team_id,
            query.include_archived,
            query.joined,
            query.orphaned,
            direct_matches,
        ),
    )
    found = await load_page(call, Channel, page)
    views = await _views(call, found, [None] * len(found) if query.orphaned else page.rows)
    return paged(views, page, position)


@routes("POST /api/channels", Action.CREATE_CHANNEL, status=201)
async def create_channel(call: Call[Resource], body: NewChannel) -> Reply[Data[ChannelView]]:
    """Create a channel, with its default thread and its creator as a member."""
    channel = await channels.create_channel(
        call.unit, call.keys, call.caller, body.label, body.visibility, body.project_id
    )
    return created(await _view(call, _described(call, channel, body), activity=None))


@routes(f"GET {CHANNEL}", Action.READ, resources.channel)
async def get_channel(call: Call[InChannel]) -> Reply[Data[ChannelView]]:
    """Read a channel."""
    return await _answer(call, call.resource.channel)


@routes(f"PATCH {CHANNEL}", Action.MANAGE_CHANNEL, resources.channel)
async def change_channel(call: Call[InChannel], body: ChannelChange) -> Reply[Data[ChannelView]]:
    """Change a channel's label, topic or description. `null` clears either of the last two."""
    channel = call.resource.channel
    if body.visibility not in (None, channel.visibility):
        raise Invalid.at("body", "visibility", "cannot be changed; create another channel")
    if body.label:
        channel = await channels.rename(call.unit, call.keys, channel, body.label)
    return await _answer(call, _described(call, channel, body))


@routes(f"PATCH {CHANNEL}/notifications", Action.MARK_READ, resources.channel)
async def change_notifications(
    call: Call[InChannel], body: NotificationChoice
) -> Reply[Data[ChannelView]]:
    """Mute a channel for yourself, or unmute it."""
    await set_muted(call.unit, call.caller.id, call.resource.channel, body.muted)
    reply = await _answer(call, call.resource.channel)
    reply.body["data"]["muted"] = body.muted
    return reply


@routes(f"POST {CHANNEL}/archive", Action.MANAGE_CHANNEL, resources.channel)
async def archive_channel(call: Call[InChannel]) -> Reply[Data[ChannelView]]:
    """Close a channel to posts, edits and reactions. It can still be read."""
    return await _answer(call, channels.set_archived(call.unit, call.resource.channel, True))


@routes(f"POST {CHANNEL}/unarchive", Action.MANAGE_CHANNEL, resources.channel)
async def unarchive_channel(call: Call[InChannel]) -> Reply[Data[ChannelView]]:
    """Open an archived channel again."""
    return await _answer(call, channels.set_archived(call.unit, call.resource.channel, False))


@routes(f"POST {CHANNEL}/join", Action.JOIN_CHANNEL, resources.channel)
async def join_channel(call: Call[InChannel]) -> Reply[Data[ChannelView]]:
    """Become a member of a public channel."""
    channels.add_member(call.unit, call.resource.channel, call.caller.membership)
    return await _answer(call, call.resource.channel)


@routes("POST /api/dm/{userId}", Action.CREATE_CHANNEL, resources.user, or_status=201)
async def open_direct_channel(call: Call[Owned[Membership]]) -> Reply[Data[ChannelView]]:
    """Find or create your direct channel with a user. The status is 201 if it was created."""
    channel, made = await channels.direct_channel(
        call.unit, call.keys, [call.caller.membership, call.resource.it]
    )
    return created(await _view(call, channel, None)) if made else await _answer(call, channel)


@routes("POST /api/channels/conversations", Action.CREATE_CHANNEL, or_status=201)
async def open_conversation(
    call: Call[Resource], body: NewConversation
) -> Reply[Data[ChannelView]]:
    """Find or create your direct channel with several people, or with agents.

    An agent answers every message in it. The status is 201 if the channel was created.
    """
    channel, made = await conversations.open_conversation(
        call.unit, call.keys, call.caller, body.user_ids, body.agent_ids
    )
    return created(await _view(call, channel, None)) if made else await _answer(call, channel)


@routes(f"GET {CHANNEL}/members", Action.READ, resources.channel)
async def list_channel_members(call: Call[InChannel], query: PageQuery) -> Reply[Paged[MemberView]]:
    """List a channel's members, in the order that they joined."""
    return await list_members(call, read_model.MEMBERS, call.resource.channel.id, query)


@routes(
    f"POST {CHANNEL}/members",
    Action.ADD_TO_CHANNEL,
    resources.channel_even_if_orphaned,
    status=204,
)
async def add_channel_member(call: Call[InChannel], body: NewMember) -> Reply[None]:
    """Add a member to a channel that you manage.

    An owner may also add one to a private channel that has no active member.
    """
    add = channels.recover if isinstance(call.resource, OrphanedChannel) else channels.add_member
    add(call.unit, call.resource.channel, await person(call, body.user_id))
    return no_content()


@routes(
    f"DELETE {CHANNEL}/members/{{userId}}",
    Action.REMOVE_FROM_CHANNEL,
    resources.channel_member,
    status=204,
)
async def remove_channel_member(call: Call[ChannelMember]) -> Reply[None]:
    """Leave a channel, or remove a member from a channel that you manage."""
    channels.remove_member(call.unit, call.resource.channel, await person(call, call.ids["userId"]))
    return no_content()


def _described(call: Call[Any], channel: Channel, body: Described) -> Channel:
    texts = {"topic": channel.topic, "description": channel.description}
    for name in texts.keys() & body.model_fields_set:
        texts[name] = getattr(body, name) or None
        refuse_credentials(texts[name] or "")
    return channels.describe(call.unit, channel, **texts)


async def _answer(call: Call[Any], channel: Channel) -> Reply[Data[ChannelView]]:
    activity, _ = await call.read(
        read_model.channels,
        read_model.find_channel(channel.id, call.caller.id),
    )
    return ok(await _view(call, channel, activity))


async def _label(call: Call[Any], channel: Channel) -> str:
    return await channel_label(call.node.log.aggregates, channel, call.caller.id)


async def _direct_channels_named(call: Call[Any], text: str) -> list[str]:
    own = [await call.node.log.aggregates.find(Channel, id) for id in visible(call.caller).channels]
    direct = [channel for channel in own if channel and channel.between]
    return [one.id for one in direct if folded(text) in folded(await _label(call, one))]


async def _view(call: Call[Any], channel: Channel, activity: Any) -> ChannelView:
    return (await _views(call, [channel], [activity]))[0]


async def _views(call: Call[Any], found: list[Channel], rows: Sequence[Any]) -> list[ChannelView]:
    """Render channels, each with its row of activity, or with None if it is to show none."""
    # The caller may have joined a channel in this request.
    viewer = call.caller._replace(membership=call.unit.latest(call.caller.membership))
    projects = {id: await call.unit.get(Project, id) for id in {one.project_id for one in found}}
    return [
        {
            "id": channel.id,
            "label": await _label(call, channel),
            "topic": channel.topic,
            "description": channel.description,
            "userIds": list(channel.between),
            "agentIds": list(channel.with_agents),
            "type": channel.type,
            "visibility": channel.visibility,
            "projectId": channel.project_id,
            "projectName": projects[channel.project_id].name,
            "teamId": channel.team_id,
            "defaultThreadId": channel.default_thread_id,
            "unreadCount": activity.unread_count if activity else 0,
            "mentionCount": activity.mention_count if activity else 0,
            "muted": bool(activity and activity.muted),
            "lastMessageAt": activity.last_message_at if activity else None,
            "archivedAt": channel.archived_at,
            "viewerCanManage": await may_manage(call.unit, viewer, channel),
            "viewerIsMember": channel.id in viewer.membership.channels,
        }
        for channel, activity in zip(found, rows, strict=True)
    ]
