"""Creating channels, and changing who is in them."""

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import readable
from commands.chat.channel import (
    Channel,
    ChannelCreated,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    Visibility,
)
from commands.chat.thread import Thread, ThreadCreated
from commands.claim import take_claim
from commands.identity.membership import Membership
from commands.identity.places import Project
from infra.errors import Conflict, Invalid
from infra.ids import derived_id, new_id
from infra.keys import KeyRing
from infra.log.unit import Unit
from infra.text import slug


async def create_channel(
    unit: Unit,
    keys: KeyRing,
    caller: Caller,
    label: str,
    visibility: Visibility,
    project_id: str | None,
) -> Channel:
    project_id = project_id or caller.claims.project_id
    if project_id is None:
        raise Invalid.at("body", "projectId", "required, since you are in no project")
    project = (await readable(unit, caller, resources.project, projectId=project_id)).it
    return await open_channel(unit, keys, new_id(), caller.membership, project, label, visibility)


async def open_channel(
    unit: Unit,
    keys: KeyRing,
    channel_id: str,
    creator: Membership,
    project: Project,
    label: str,
    visibility: Visibility,
) -> Channel:
    organization = project.organization
    claim_id = derived_id(keys.ids, "channel", project.id, slug(label))
    if not await take_claim(unit, claim_id, organization, channel_id):
        raise Conflict(
            "This project already has a channel of that name.", code="CHANNEL_SLUG_CONFLICT"
        )
    created = ChannelCreated(
        label=label,
        type="standard",
        visibility=visibility,
        project_id=project.id,
        team_id=project.team_id,
        default_thread_id=new_id(),
    )
    channel = unit.record(Channel(channel_id, organization), created)
    unit.record(
        Thread(channel.default_thread_id, organization), ThreadCreated(channel_id=channel_id)
    )
    unit.record(creator, ChannelMemberAdded(channel_id=channel_id, user_id=creator.user_id))
    return channel


def add_member(unit: Unit, channel: Channel, person: Membership) -> None:
    if channel.id not in person.channels:
        unit.record(person, ChannelMemberAdded(channel_id=channel.id, user_id=person.user_id))


def remove_member(unit: Unit, channel: Channel, person: Membership) -> None:
    if channel.id in person.channels:
        unit.record(person, ChannelMemberRemoved(channel_id=channel.id, user_id=person.user_id))
