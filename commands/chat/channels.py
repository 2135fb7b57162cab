"""Creating channels, and changing who is in them."""

import re
import unicodedata

from commands.access.caller import Caller
from commands.chat.channel import (
    Channel,
    ChannelCreated,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    Visibility,
)
from commands.chat.thread import Thread, ThreadCreated
from commands.claim import take_claim
from commands.identity.membership import Membership, membership_id
from commands.identity.places import Project
from infra.errors import Conflict, Invalid, NotFound
from infra.ids import derived_id, new_id
from infra.keys import KeyRing
from infra.log.unit import Unit


def slug(label: str) -> str:
    """Labels that differ only in case, spacing, dashes or a leading # name the same channel."""
    folded = unicodedata.normalize("NFKC", label).casefold().lstrip("#")
    visible = "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")
    return re.sub(r"[\s_-]+", "-", visible).strip("-")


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
    project = await unit.find(Project, project_id)
    if project is None or project.organization != caller.organization:
        raise NotFound("There is no such project.")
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
    if not slug(label):
        raise Invalid.at("body", "label", "needs more than dashes and spaces")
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


async def add_member(unit: Unit, channel: Channel, user_id: str) -> None:
    membership = await _person(unit, channel, user_id)
    if channel.id not in membership.channels:
        unit.record(membership, ChannelMemberAdded(channel_id=channel.id, user_id=user_id))


async def remove_member(unit: Unit, channel: Channel, user_id: str) -> None:
    membership = await _person(unit, channel, user_id)
    if channel.id in membership.channels:
        unit.record(membership, ChannelMemberRemoved(channel_id=channel.id, user_id=user_id))


async def _person(unit: Unit, channel: Channel, user_id: str) -> Membership:
    membership = await unit.find(Membership, membership_id(user_id, channel.organization))
    if membership is None:
        raise NotFound("There is no such user.")
    return membership
