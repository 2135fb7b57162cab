"""The one access decision.

`may` decides an action on one resource. `visible` gives the channels that a query is limited to.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, TypeVar

from commands.access.caller import Caller
from commands.access.denials import Denied
from commands.access.governed import ALWAYS_NEED_APPROVAL, GOVERNED, OUTSIDE_TOOL, TOOL
from commands.access.resources import (
    AtFile,
    AtHold,
    AtPage,
    AtSecret,
    ChannelMember,
    Ids,
    InChannel,
    Locator,
    OrphanedChannel,
    Owned,
    OwnLogin,
    Resource,
    UserOwned,
    active_members,
)
from commands.access.rules import (
    ALSO_REQUIRES,
    AUDITED_ACTIONS,
    IMPLIED_BY,
    RULES,
    Action,
    controls_secret,
    knows_of_hold,
)
from commands.chat.channel import Channel, Visibility
from commands.governance.policy import EVERYONE, Policy, rules_by_act
from commands.identity.membership import Membership, Role, membership_id
from commands.knowledge.page import Page
from commands.sessions.model.session import Session
from infra.errors import Forbidden, NotFound
from infra.log.unit import UnitOfWork

R = TypeVar("R", bound=Resource)

_OWN_ORGANIZATION = Resource()


class Visible(NamedTuple):
    """The channels that someone can read: an organization's public ones, plus `channels`."""

    organization: str
    channels: Collection[str]


class Verdict(NamedTuple):
    allowed: bool
    requires_approval: bool = False
    rule_id: str | None = None


_YES, _NO = Verdict(True), Verdict(False)


def visible(caller: Caller) -> Visible:
    return Visible(caller.organization, caller.membership.channels.keys())


def sees(caller: Caller, resource: Resource) -> bool:
    """Return whether the caller may know that a resource exists. A hidden one answers 404."""
    if isinstance(resource, OrphanedChannel):
        return may(caller, Action.RECOVER_CHANNELS)
    if isinstance(resource, InChannel):
        return _shows_channel(visible(caller), resource.channel)
    if isinstance(resource, Owned):
        return bool(resource.it.organization == caller.organization)
    if isinstance(resource, OwnLogin):
        return resource.login.user_id == caller.id
    if isinstance(resource, AtFile):
        if (resource.file.user_id, resource.file.organization) == (caller.id, caller.organization):
            return True
        return resource.channel is not None and sees(caller, InChannel(resource.channel))
    if isinstance(resource, AtSecret):
        known = caller.id in resource.secret.grants or controls_secret(caller, resource)
        return known and resource.secret.organization == caller.organization
    if isinstance(resource, AtPage):
        return _shows_page(visible(caller), resource.page)
    if isinstance(resource, AtHold):
        return knows_of_hold(caller, resource)
    if isinstance(resource, UserOwned):
        known = resource.it.user_id == caller.id or (
            resource.admins_too and may(caller, Action.MANAGE_ORGANIZATION)
        )
        return known and resource.it.organization == caller.organization
    return True


def may(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> bool:
    return verdict_on(caller, action, resource).allowed


def verdict_on(caller: Caller, action: Action, resource: Resource) -> Verdict:
    """Decide whether the caller may take an action on a resource.

    A policy rule decides if one applies, and otherwise the caller's role does. No rule can allow an
    action on a resource that the caller cannot see.
    """
    if not sees(caller, resource):
        return _NO
    governed = caller.policy.rules and GOVERNED.get(action)
    if governed and governed.act in rules_by_act(caller.policy):
        role, channel = (
            caller.membership.role,
            resource.channel if isinstance(resource, InChannel) else None,
        )
        names = {f"role:{role}", f"user:{caller.id}", f"role:{EVERYONE}", f"user:{EVERYONE}"}
        exempt = action is Action.MANAGE_POLICY and role is Role.OWNER
        by_policy = _policy_verdict(caller.policy, governed.act, channel, names)
        unmanageable = action is Action.MANAGE_CHANNEL and channel and channel.between
        if by_policy and not (exempt or unmanageable):
            return by_policy
    if RULES[action](caller, resource):
        return (
            verdict_on(caller, ALSO_REQUIRES[action], resource) if action in ALSO_REQUIRES else _YES
        )
    return verdict_on(caller, IMPLIED_BY[action], resource) if action in IMPLIED_BY else _NO


def visible_to_agent(run: Session) -> Visible:
    """Return the channels that an agent's run can read: the public ones, and the one it runs in.

    Everyone in that channel sees the reply, so the other private channels of the person who asked
    are left out.
    """
    return Visible(run.organization, (run.in_chat.channel_id,))


def agent_sees(run: Session, it: Channel | Page) -> bool:
    scope = visible_to_agent(run)
    return _shows_channel(scope, it) if isinstance(it, Channel) else _shows_page(scope, it)


def agent_may(policy: Policy, agent_id: str, tool: str, channel: Channel) -> Verdict:
    """Decide whether an agent may call a tool in a channel. It may, unless a rule denies it."""
    names = {f"agent:{agent_id}", f"agent:{EVERYONE}"}
    by_default = Verdict(True, requires_approval=bool(OUTSIDE_TOOL.fullmatch(tool)))
    verdict = _policy_verdict(policy, (TOOL, tool), channel, names) or by_default
    return (
        verdict._replace(requires_approval=True)
        if verdict.allowed and tool in ALWAYS_NEED_APPROVAL
        else verdict
    )


def _policy_verdict(
    policy: Policy, act: tuple[str, str], channel: Channel | None, names: set[str]
) -> Verdict | None:
    """Return the verdict of the policy rule that decides this action, or None if none applies."""
    within = (channel.id, channel.team_id, channel.project_id) if channel else ()
    found = policy.deciding(act, (policy.organization, *filter(None, within)), names)
    return found and Verdict(found[1].effect == "allow", found[1].requires_approval, found[0])


def _shows_channel(scope: Visible, channel: Channel) -> bool:
    is_open = channel.visibility is Visibility.PUBLIC or channel.id in scope.channels
    return is_open and channel.organization == scope.organization


def _shows_page(scope: Visible, page: Page) -> bool:
    is_open = page.private_channel is None or page.private_channel in scope.channels
    return is_open and page.organization == scope.organization


def require(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> None:
    """Raise `NotFound` if the resource is hidden, or a refusal if the action is not allowed."""
    if may(caller, action, resource):
        return
    if not sees(caller, resource):
        raise not_found()
    refusal = Forbidden(f"You may not {action.value}.")
    if action in AUDITED_ACTIONS:
        raise Denied(
            refusal,
            caller.organization,
            caller.id,
            action.name.lower(),
            target_id=_person_in(resource),
            channel_id=resource.channel.id if isinstance(resource, InChannel) else None,
        )
    raise refusal


def _person_in(resource: Resource) -> str | None:
    match resource:
        case ChannelMember(user_id=user_id) | Owned(Membership(user_id=user_id)):
            return user_id
    return None


async def authorize(
    unit: UnitOfWork, caller: Caller, action: Action, locate: Locator[R], ids: Ids
) -> R:
    """Find the resource that `ids` name, and return it if the caller may take the action on it."""
    resource = await locate(unit, caller, ids)
    if resource is None:
        raise not_found()
    if not may(caller, action, resource):
        resource = await with_steward(unit, caller, action, resource)
        require(caller, action, resource)
    return resource


async def may_manage(unit: UnitOfWork, caller: Caller, channel: Channel) -> bool:
    """Return whether the caller may manage a channel, as its steward if in no other way."""
    action, resource = Action.MANAGE_CHANNEL, InChannel(channel)
    if may(caller, action, resource):
        return True
    return (await with_steward(unit, caller, action, resource)).steward is not None


async def with_steward(unit: UnitOfWork, caller: Caller, action: Action, resource: R) -> R:
    """Return the resource, with the caller marked as its steward if the action depends on that.

    A steward is the member who manages a private channel when no active member can by their role.
    Finding the steward takes a list of the members, so it is tried only when nothing else allows
    the action.
    """
    if not (isinstance(resource, InChannel) and resource.channel.is_by_invitation):
        return resource
    as_steward = replace(resource, steward=caller.id)
    depends = may(caller, action, as_steward) and not may(caller, action, resource)
    return as_steward if depends and await _is_steward(unit, caller, resource.channel) else resource


async def _is_steward(unit: UnitOfWork, caller: Caller, channel: Channel) -> bool:
    """Return whether the caller is the steward of a private channel.

    There is a steward only if no active member can manage the channel. It is then the active member
    who joined first. Members with a read-only role are skipped, unless no other is left.
    """

    def can_manage(member: Membership, steward: str | None = None) -> bool:
        resource = InChannel(channel, steward=steward)
        return may(caller._replace(membership=member), Action.MANAGE_CHANNEL, resource)

    # Nearly always the creator is still there, and then the members need not be listed.
    creator = await unit.find(
        Membership, membership_id(channel.creator or "", channel.organization)
    )
    if creator and creator.active and can_manage(creator):
        return False
    first: Membership | None = None
    async for member in active_members(unit, caller, channel):
        if can_manage(member):
            return False
        comes_first = first is None or (member.role.writes and not first.role.writes)
        if comes_first and can_manage(member, steward=member.user_id):
            first = member
        if first and first.role.writes and first.user_id != caller.id:
            return False
    return first is not None and first.user_id == caller.id


def not_found() -> NotFound:
    """Return the error for a missing resource. A hidden one gets the same, so as not to leak it."""
    return NotFound("There is no such resource.")


async def readable(unit: UnitOfWork, caller: Caller, locate: Locator[R], **ids: str) -> R:
    """Find a resource besides the route's own, and return it if the caller may read it."""
    return await authorize(unit, caller, Action.READ, locate, ids)
