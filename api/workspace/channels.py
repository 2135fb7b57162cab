"""/api/channels"""

from typing import Any, Literal

from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Id, Input, Keyword, PageQuery, SearchQuery, Title
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.workspace.members import MemberView, NewMember, list_members, person
from commands.access import resources
from commands.access.decision import may, visible
from commands.access.resources import ChannelSeat, InChannel, Resource
from commands.access.rules import Action
from commands.chat import channels
from commands.chat.channel import Channel, Visibility
from commands.identity.membership import Membership
from commands.identity.places import Project
from projections import channels as read_model

routes = Routes("Channels")

CHANNEL = "/api/channels/{channelId}"


class NewChannel(Input):
    label: Title
    visibility: Keyword[Visibility] = Visibility.PUBLIC
    project_id: Id | None = None


class ChannelQuery(SearchQuery):
    sort: Literal["label", "createdAt"] = "label"
    team_id: Id | None = None


class ChannelView(TypedDict):
    id: str
    label: str
    type: str
    visibility: Visibility
    projectId: str
    projectName: str
    teamId: str
    defaultThreadId: str
    unreadCount: int
    lastMessageAt: str | None
    archivedAt: str | None
    viewerCanManage: bool
    viewerIsMember: bool


@routes("GET /api/channels", Action.READ)
async def list_channels(call: Call[Resource], query: ChannelQuery) -> Reply[Paged[ChannelView]]:
    """List the channels that one can see."""
    page, position = await call.read(
        read_model.channels,
        lambda connection: read_model.list_channels(
            connection,
            call.pager(query),
            visible(call.caller),
            call.caller.id,
            search_of(query),
            query.team_id,
        ),
    )
    views = [await _view(call, await call.unit.get(Channel, row.id), row) for row in page.rows]
    return paged(views, page, position)


@routes("POST /api/channels", Action.CREATE_CHANNEL, status=201)
async def create_channel(call: Call[Resource], body: NewChannel) -> Reply[Data[ChannelView]]:
    """Create a channel, with its default thread and its creator as a member."""
    channel = await channels.create_channel(
        call.unit, call.keys, call.caller, body.label, body.visibility, body.project_id
    )
    return created(await _view(call, channel, activity=None))


@routes(f"GET {CHANNEL}", Action.READ, resources.channel)
async def get_channel(call: Call[InChannel]) -> Reply[Data[ChannelView]]:
    """Read a channel."""
    channel = call.resource.channel
    activity, _ = await call.read(
        read_model.channels,
        lambda connection: read_model.find_channel(connection, channel.id, call.caller.id),
    )
    return ok(await _view(call, channel, activity))


@routes(f"GET {CHANNEL}/members", Action.READ, resources.channel)
async def list_channel_members(call: Call[InChannel], query: PageQuery) -> Reply[Paged[MemberView]]:
    """List a channel's members, in the order that they joined."""
    return await list_members(call, read_model.MEMBERS, call.resource.channel.id, query)


@routes(f"POST {CHANNEL}/members", Action.MANAGE_CHANNEL, resources.channel, status=204)
async def add_channel_member(call: Call[InChannel], body: NewMember) -> Reply[None]:
    """Add a member, as the channel's creator or an admin."""
    channels.add_member(call.unit, call.resource.channel, await person(call, body.user_id))
    return no_content()


@routes(
    f"DELETE {CHANNEL}/members/{{userId}}",
    Action.REMOVE_FROM_CHANNEL,
    resources.channel_seat,
    status=204,
)
async def remove_channel_member(call: Call[ChannelSeat]) -> Reply[None]:
    """Leave a channel, or remove a member as its creator or an admin."""
    channels.remove_member(call.unit, call.resource.channel, await person(call, call.ids["userId"]))
    return no_content()


async def _view(call: Call[Any], channel: Channel, activity: Any) -> ChannelView:
    # As this command leaves them: they may have joined in it.
    viewer = call.caller._replace(
        membership=await call.unit.get(Membership, call.caller.membership.id)
    )
    return {
        "id": channel.id,
        "label": channel.label,
        "type": channel.type,
        "visibility": channel.visibility,
        "projectId": channel.project_id,
        "projectName": (await call.unit.get(Project, channel.project_id)).name,
        "teamId": channel.team_id,
        "defaultThreadId": channel.default_thread_id,
        "unreadCount": activity.unread_count if activity else 0,
        "lastMessageAt": activity.last_message_at if activity else None,
        "archivedAt": channel.archived_at,
        "viewerCanManage": may(viewer, Action.MANAGE_CHANNEL, InChannel(channel)),
        "viewerIsMember": channel.id in viewer.membership.channels,
    }
