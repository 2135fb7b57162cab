"""Finding or creating the channel for each conversation in an export, and adding its members."""

import asyncio
from itertools import count

from commands.chat.channel import Channel, Visibility
from commands.chat.channels import (
    add_member,
    describe,
    direct_channel,
    label_key,
    open_channel,
    remove_member,
    set_archived,
)
from commands.chat.message import MessagePosted
from commands.identity.membership import Membership, membership_id
from commands.identity.organization import Organization
from commands.identity.team import Project
from commands.unique_keys import holder_of, take_unique_key
from infra.ids import derived_id, new_id
from infra.log.model import Aggregate, Event, EventScope
from infra.log.recorder import Recorder
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.slack.records import Conversation
from infra.slack.report import CHANGED, IMPORTED, SKIPPED, Report
from infra.text import MAX_NAME, slug

SUFFIX = "-slack"


class ChannelImport(Aggregate, kind="channel_import"):
    """What imports have done to a channel, whose id it has."""

    user_ids: frozenset[str] = frozenset()
    """An import adds each person only once, so that someone who has left here stays out."""
    removed_user_ids: frozenset[str] = frozenset()
    """It also removes each only once, so that someone who was let back in here stays in."""

    def event_scope(self) -> EventScope:
        return EventScope(f"channel:{self.id}")


class ChannelImported(Event[ChannelImport], name="channel.imported"):
    source: str
    user_ids: list[str]
    removed_user_ids: list[str] | None = None

    def apply(self, imported: ChannelImport) -> None:
        imported.user_ids |= set(self.user_ids)
        imported.removed_user_ids |= set(self.removed_user_ids or ())


async def import_channel(
    unit: UnitOfWork,
    keys: KeyRing,
    recorder: Recorder,
    organization: Organization,
    conversation: Conversation,
    founder_id: str,
    report: Report,
) -> Channel:
    """Return a named conversation's channel. Its topic and purpose must already be in Markdown."""
    key = derived_id(keys.ids, "slack channel", organization.id, conversation.id)
    if channel_id := await holder_of(unit, key):
        channel = await unit.get(Channel, channel_id)
        if channel.is_private or not conversation.is_private:
            report.add(SKIPPED, "channels imported before")
            return channel
        # The channel has since been made private in Slack, so its later messages need another.
        key = derived_id(keys.ids, "private slack channel", organization.id, conversation.id)
        if channel_id := await holder_of(unit, key):
            report.add(SKIPPED, "channels imported before")
            return await unit.get(Channel, channel_id)
        report.add(
            CHANGED, "channels made private in Slack, which go on in a new one", channel.label
        )
    project = await unit.get(Project, organization.first_project)
    name = conversation.name if slug(conversation.name) else conversation.id
    for number in count():
        suffix = f"{SUFFIX}-{number}" if number > 1 else SUFFIX * number
        label = name[: MAX_NAME - len(suffix)] + suffix
        if not (channel_id := await holder_of(unit, label_key(keys, project.id, label))):
            channel = await _create(unit, keys, project, label, conversation, founder_id)
            break
        channel = await unit.get(Channel, channel_id)
        if not number and await _can_take_history(unit, recorder, channel, conversation):
            break
    if number:
        report.add(CHANGED, "channels whose name was taken", f"#{name} is #{label}")
    report.add(IMPORTED, "channels")
    await take_unique_key(unit, key, organization.id, channel.id)
    imported = ChannelImported(source="slack", user_ids=[])
    unit.record(ChannelImport(channel.id, organization.id), imported)
    topic, purpose = conversation.topic or None, conversation.purpose or None
    return describe(unit, channel, channel.topic or topic, channel.description or purpose)


async def import_members(unit: UnitOfWork, channel: Channel, user_ids: list[str]) -> None:
    imported = await unit.get(ChannelImport, channel.id)
    if new := [id for id in dict.fromkeys(user_ids) if id not in imported.user_ids]:
        unit.record(imported, ChannelImported(source="slack", user_ids=new))
    for person in await _memberships(unit, channel.organization, new):
        if not person.erased:
            add_member(unit, channel, person)


async def remove_former_members(
    unit: UnitOfWork, channel: Channel, user_ids: list[str], report: Report
) -> None:
    """Remove those whom an earlier export listed in a private channel, and this one does not.

    They would otherwise read what was said in Slack after they had been taken out.
    """
    imported = await unit.get(ChannelImport, channel.id)
    if not (former := sorted(imported.user_ids - imported.removed_user_ids - set(user_ids))):
        return
    unit.record(imported, ChannelImported(source="slack", user_ids=[], removed_user_ids=former))
    for person in await _memberships(unit, channel.organization, former):
        if channel.id in person.channels and not person.erased:
            remove_member(unit, channel, person)
            what = "people removed from a private channel, as they were in Slack"
            report.add(CHANGED, what, f"{person.display_name} from #{channel.label}")


async def import_direct_channel(
    unit: UnitOfWork, keys: KeyRing, organization: str, user_ids: list[str], report: Report
) -> Channel:
    people = await _memberships(unit, organization, user_ids)
    channel, is_new = await direct_channel(unit, keys, people, with_deactivated=True)
    if is_new:
        report.add(IMPORTED, "direct conversations")
    else:
        report.add(SKIPPED, "direct conversations that exist already, and get what is new")
    return channel


async def _create(
    unit: UnitOfWork,
    keys: KeyRing,
    project: Project,
    label: str,
    conversation: Conversation,
    founder_id: str,
) -> Channel:
    (founder,) = await _memberships(unit, project.organization, [founder_id])
    visibility = Visibility.PRIVATE if conversation.is_private else Visibility.PUBLIC
    channel = await open_channel(unit, keys, new_id(), founder, project, label, visibility)
    if not conversation.members:
        remove_member(unit, channel, unit.latest(founder))
    return set_archived(unit, channel, conversation.is_archived)


async def _can_take_history(
    unit: UnitOfWork, recorder: Recorder, channel: Channel, conversation: Conversation
) -> bool:
    """Only an empty public channel can. A private one would show the history to other people."""
    if conversation.is_private or conversation.is_archived or channel.is_private:
        return False
    if channel.archived_at or await unit.find(ChannelImport, channel.id):
        return False
    audience = channel.event_scope().audience
    return not await asyncio.to_thread(
        recorder.last_in, "audience", audience, MessagePosted.TOPIC, 0
    )


async def _memberships(unit: UnitOfWork, organization: str, ids: list[str]) -> list[Membership]:
    return [await unit.get(Membership, membership_id(id, organization)) for id in ids]
