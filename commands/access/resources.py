"""The resources that actions apply to, and the locators that find one from a request's ids.

A locator returns None if there is no such resource. It does not check access.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from commands.access.caller import Caller
from commands.agents.agent import Agent
from commands.agents.approval import Approval
from commands.agents.inference import Inference, inference_of
from commands.agents.triggers.trigger import Trigger
from commands.audit.hold import LegalHold
from commands.chat.attachment import Attachment
from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.chat.thread import Thread
from commands.governance.secret import Secret
from commands.identity.invitation import Invitation
from commands.identity.login import Login
from commands.identity.membership import Membership, membership_id
from commands.identity.team import Project, Team
from commands.integrations.agent_access import AgentAccess
from commands.integrations.hook import Hook
from commands.integrations.voice import Installation, VoiceCall
from commands.integrations.webhook import Webhook
from commands.knowledge.page import Page, Space
from commands.sessions.model.session import Session
from infra.log.model import A
from infra.log.unit import UnitOfWork

R = TypeVar("R", covariant=True)
Ids = Mapping[str, str]
Locator = Callable[[UnitOfWork, Caller, Ids], Awaitable[R | None]]


@dataclass(slots=True)
class Resource:
    """The base class of resources. A plain instance means the caller's own organization."""


@dataclass(slots=True)
class Owned(Resource, Generic[A]):
    """An aggregate that everyone in its organization can see."""

    it: A


@dataclass(slots=True)
class OwnLogin(Resource):
    login: Login


@dataclass(slots=True)
class InChannel(Resource):
    channel: Channel
    steward: str | None = field(default=None, kw_only=True)
    """The member who manages a private channel because no other active member can.

    It is None unless `with_steward` has looked it up.
    """


@dataclass(slots=True)
class OrphanedChannel(InChannel):
    """A private channel that has no active member."""


@dataclass(slots=True)
class ChannelMember(InChannel):
    user_id: str


@dataclass(slots=True)
class AtHook(InChannel):
    hook: Hook


@dataclass(slots=True)
class InThread(InChannel):
    thread: Thread


@dataclass(slots=True)
class AtMessage(InThread):
    message: Message


@dataclass(slots=True)
class AtFile(Resource):
    file: Attachment
    channel: Channel | None
    """The channel of the message that the file is attached to, or None if it is unattached."""


@dataclass(slots=True)
class AtSecret(Resource):
    secret: Secret


@dataclass(slots=True)
class AtRun(InChannel):
    run: Session


@dataclass(slots=True)
class AtApproval(InChannel):
    approval: Approval


@dataclass(slots=True)
class AtTrigger(InChannel):
    trigger: Trigger


@dataclass(slots=True)
class AtHold(Resource):
    hold: LegalHold


@dataclass(slots=True)
class AtPage(Resource):
    page: Page


@dataclass(slots=True)
class UserOwned(Resource, Generic[A]):
    """An aggregate that only its own user can see, and admins as well if `admins_too` is set."""

    it: A
    admins_too: bool = False


async def own_organization(unit: UnitOfWork, caller: Caller, ids: Ids) -> Resource:
    return Resource()


async def login(unit: UnitOfWork, caller: Caller, ids: Ids) -> OwnLogin | None:
    found = await unit.find(Login, ids["sessionId"])
    return OwnLogin(found) if found else None


async def user(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Membership] | None:
    return _owned(await unit.find(Membership, membership_id(ids["userId"], caller.organization)))


async def invitation(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Invitation] | None:
    return _owned(await unit.find(Invitation, ids["invitationId"]))


async def team(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Team] | None:
    return _owned(await unit.find(Team, ids["teamId"]))


async def project(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Project] | None:
    return _owned(await unit.find(Project, ids["projectId"]))


def _owned(found: A | None) -> Owned[A] | None:
    return Owned(found) if found else None


async def channel(unit: UnitOfWork, caller: Caller, ids: Ids) -> InChannel | None:
    found = await unit.find(Channel, ids["channelId"])
    return InChannel(found) if found else None


async def channel_even_if_orphaned(unit: UnitOfWork, caller: Caller, ids: Ids) -> InChannel | None:
    """Find a channel, as an `OrphanedChannel` if it is private and has no active member."""
    found = await channel(unit, caller, ids)
    if (
        found
        and caller.members_of
        and found.channel.is_by_invitation
        and found.channel.organization == caller.organization
        and found.channel.id not in caller.membership.channels
        and await anext(active_members(unit, caller, found.channel), None) is None
    ):
        return OrphanedChannel(found.channel)
    return found


async def active_members(
    unit: UnitOfWork, caller: Caller, channel: Channel
) -> AsyncIterator[Membership]:
    """Yield a channel's active members, in the order that they joined."""
    for user_id in await caller.members_of(channel.id) if caller.members_of else ():
        member = await unit.get(Membership, membership_id(user_id, channel.organization))
        if member.active and channel.id in member.channels:
            yield member


async def channel_member(unit: UnitOfWork, caller: Caller, ids: Ids) -> ChannelMember | None:
    found = await channel(unit, caller, ids)
    return ChannelMember(found.channel, ids["userId"]) if found else None


async def hook(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtHook | None:
    place, found = await channel(unit, caller, ids), await unit.find(Hook, ids["hookId"])
    if place and found and found.channel_id == place.channel.id:
        return AtHook(place.channel, found)
    return None


async def thread(unit: UnitOfWork, caller: Caller, ids: Ids) -> InThread | None:
    found = await unit.find(Thread, ids["threadId"])
    return InThread(await unit.get(Channel, found.channel_id), found) if found else None


async def message(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtMessage | None:
    in_thread, found = await thread(unit, caller, ids), await unit.find(Message, ids["messageId"])
    if in_thread and found and found.thread_id == in_thread.thread.id:
        return AtMessage(in_thread.channel, in_thread.thread, found)
    return None


async def any_message(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Message] | None:
    """Find a message in any channel, even one that is hidden from the caller.

    Use this only for an action that reveals nothing of the message.
    """
    return _owned(await unit.find(Message, ids["messageId"]))


async def attachment(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtFile | None:
    file = await unit.find(Attachment, ids["attachmentId"])
    if file is None or file.gone:
        return None
    if file.message_id is None:
        return AtFile(file, None)
    attached_to = await unit.get(Message, file.message_id)
    return (
        None
        if attached_to.deleted_at
        else AtFile(file, await unit.get(Channel, attached_to.channel_id))
    )


async def secret(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtSecret | None:
    found = await unit.find(Secret, ids["secretId"])
    return AtSecret(found) if found and not found.erased else None


async def agent(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Agent] | None:
    found = await unit.find(Agent, ids["agentId"])
    return Owned(found) if found and not found.deleted else None


async def trigger(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtTrigger | None:
    found = await unit.find(Trigger, ids["triggerId"])
    if found is None or found.deleted or (await unit.get(Agent, found.agent_id)).deleted:
        return None
    return AtTrigger(await unit.get(Channel, found.channel_id), found)


async def hold(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtHold | None:
    found = await unit.find(LegalHold, ids["holdId"])
    return AtHold(found) if found else None


async def webhook(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Webhook] | None:
    found = await unit.find(Webhook, ids["webhookId"])
    return Owned(found) if found and not found.deleted else None


async def run(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtRun | None:
    found = await unit.find(Session, ids["runId"])
    return (
        AtRun(await unit.get(Channel, found.chat.channel_id), found)
        if found and found.chat
        else None
    )


async def approval(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtApproval | None:
    found = await unit.find(Approval, ids["approvalId"])
    return AtApproval(await unit.get(Channel, found.channel_id), found) if found else None


async def rule(unit: UnitOfWork, caller: Caller, ids: Ids) -> Resource | None:
    return Resource() if ids["ruleId"] in caller.policy.rules else None


async def inference(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Inference] | None:
    catalog = await inference_of(unit, caller.organization)
    items = {*catalog.providers, *catalog.models, *catalog.profiles}
    return None if "itemId" in ids and ids["itemId"] not in items else Owned(catalog)


async def space(unit: UnitOfWork, caller: Caller, ids: Ids) -> Owned[Space] | None:
    return _owned(await unit.find(Space, ids["spaceId"]))


async def page(unit: UnitOfWork, caller: Caller, ids: Ids) -> AtPage | None:
    found = await unit.find(Page, ids["pageId"])
    return AtPage(found) if found and not found.deleted else None


async def installation(
    unit: UnitOfWork, caller: Caller, ids: Ids
) -> UserOwned[Installation] | None:
    found = await unit.find(Installation, ids["installationId"])
    return UserOwned(found) if found and not found.revoked_at else None


async def voice_call(unit: UnitOfWork, caller: Caller, ids: Ids) -> UserOwned[VoiceCall] | None:
    found = await unit.find(VoiceCall, ids["voiceSessionId"])
    return UserOwned(found) if found else None


async def agent_access(unit: UnitOfWork, caller: Caller, ids: Ids) -> UserOwned[AgentAccess] | None:
    found = await unit.find(AgentAccess, ids["accessId"])
    return UserOwned(found, admins_too=True) if found else None
