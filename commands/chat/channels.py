"""Commands that create and change channels, and that add and remove their members."""

from collections.abc import Iterable

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import readable
from commands.agents.agent import Agent, AgentBindingChanged
from commands.chat.channel import (
    Channel,
    ChannelArchived,
    ChannelCreated,
    ChannelDescribed,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    ChannelRenamed,
    ChannelUnarchived,
    Visibility,
)
from commands.chat.recovery import ChannelRecovered, Recovery
from commands.chat.thread import Thread, ThreadCreated
from commands.identity.members import require_not_erased
from commands.identity.membership import Membership
from commands.identity.organization import Organization
from commands.identity.team import Project
from commands.unique_keys import release_unique_key, take_unique_key
from infra.errors import Conflict, Invalid
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug


async def create_channel(
    unit: UnitOfWork,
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
    unit: UnitOfWork,
    keys: KeyRing,
    channel_id: str,
    creator: Membership,
    project: Project,
    label: str,
    visibility: Visibility,
) -> Channel:
    await _take_label(unit, keys, project.organization, project.id, label, channel_id)
    return _record_new_channel(unit, channel_id, project, [creator], label, visibility)


async def direct_channel(
    unit: UnitOfWork,
    keys: KeyRing,
    people: Iterable[Membership],
    agents: Iterable[Agent] = (),
    *,
    with_deactivated: bool = False,
) -> tuple[Channel, bool]:
    """Find or create the direct channel of just these participants, and say whether it is new."""
    by_id, agents_by_id = {one.user_id: one for one in people}, {one.id: one for one in agents}
    organization_id = next(iter(by_id.values())).organization
    id = derived_id(keys.ids, "direct", organization_id, *sorted(by_id), *sorted(agents_by_id))
    if found := await unit.find(Channel, id):
        return found, False
    if not (with_deactivated or all(one.active for one in by_id.values())):
        raise _deactivated()
    organization = await unit.get(Organization, organization_id)
    project = await unit.get(Project, organization.first_project)
    members = list(by_id.values())
    channel = _record_new_channel(
        unit, id, project, members, None, Visibility.PRIVATE, list(agents_by_id)
    )
    for agent in agents_by_id.values():
        unit.record(agent, AgentBindingChanged(channel_id=id, bound=True))
    return channel, True


def describe(
    unit: UnitOfWork, channel: Channel, topic: str | None, description: str | None
) -> Channel:
    if (topic, description) == (channel.topic, channel.description):
        return channel
    return unit.record(channel, ChannelDescribed(topic=topic, description=description))


async def rename(unit: UnitOfWork, keys: KeyRing, channel: Channel, label: str) -> Channel:
    if slug(label) != slug(channel.label):
        await _take_label(unit, keys, channel.organization, channel.project_id, label, channel.id)
        await release_unique_key(unit, label_key(keys, channel.project_id, channel.label))
    return channel if label == channel.label else unit.record(channel, ChannelRenamed(label=label))


def set_archived(unit: UnitOfWork, channel: Channel, archived: bool) -> Channel:
    if archived == bool(channel.archived_at):
        return channel
    return unit.record(channel, ChannelArchived() if archived else ChannelUnarchived())


def open_thread(unit: UnitOfWork, channel: Channel, title: str | None) -> Thread:
    require_open(channel)
    created = ThreadCreated(channel_id=channel.id, title=title)
    return unit.record(Thread(new_id(), channel.organization), created)


def require_open(channel: Channel) -> None:
    if channel.archived_at:
        raise Conflict("This channel has been archived.", code="CHANNEL_ARCHIVED")


def add_member(
    unit: UnitOfWork, channel: Channel, person: Membership, *, founding: bool = False
) -> None:
    require_not_erased(person)
    if channel.id not in person.channels:
        added = ChannelMemberAdded(channel_id=channel.id, user_id=person.user_id, founding=founding)
        unit.record(person, added)


def recover(unit: UnitOfWork, channel: Channel, person: Membership) -> None:
    """Add a member to an orphaned channel, with an extra event that auditors can search for."""
    if not person.active:
        raise _deactivated()
    recovered = ChannelRecovered(channel_id=channel.id, user_id=person.user_id)
    unit.record(Recovery(new_id(), channel.organization), recovered)
    add_member(unit, channel, person)


def remove_member(unit: UnitOfWork, channel: Channel, person: Membership) -> None:
    if channel.id in person.channels:
        unit.record(person, ChannelMemberRemoved(channel_id=channel.id, user_id=person.user_id))


def _record_new_channel(
    unit: UnitOfWork,
    id: str,
    project: Project,
    members: list[Membership],
    label: str | None,
    visibility: Visibility,
    agent_ids: list[str] | None = None,
) -> Channel:
    """Record a new channel, its default thread and its first members.

    A channel with no label is a direct channel.
    """
    created = ChannelCreated(
        label=label,
        type="standard" if label else "dm",
        visibility=visibility,
        project_id=project.id,
        team_id=project.team_id,
        default_thread_id=new_id(),
        between=[] if label else [member.user_id for member in members],
        with_agents=agent_ids or None,
    )
    channel = unit.record(Channel(id, project.organization), created)
    unit.record(
        Thread(channel.default_thread_id, project.organization),
        ThreadCreated(channel_id=id, title=None),
    )
    for member in members:
        add_member(unit, channel, member, founding=True)
    return channel


async def _take_label(
    unit: UnitOfWork, keys: KeyRing, organization: str, project_id: str, label: str, channel_id: str
) -> None:
    if not await take_unique_key(
        unit, label_key(keys, project_id, label), organization, channel_id
    ):
        raise Conflict(
            "This project already has a channel of that name.", code="CHANNEL_SLUG_CONFLICT"
        )


def _deactivated() -> Conflict:
    return Conflict("This person has been deactivated.", code="USER_DEACTIVATED")


def label_key(keys: KeyRing, project_id: str, label: str) -> str:
    return derived_id(keys.ids, "channel", project_id, slug(label))
