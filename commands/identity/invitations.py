"""Inviting people, and accepting an invitation with a password or at an identity provider."""

from enum import StrEnum
from typing import NamedTuple

from commands.access.caller import Caller, act_as
from commands.access.decision import may
from commands.access.rules import Action
from commands.access.takeover import takeover_obstacle
from commands.chat.channel import Channel, Visibility
from commands.chat.channels import add_member
from commands.identity import federation, links
from commands.identity.account import Account
from commands.identity.address_lists import Entry
from commands.identity.invitation import (
    Invitation,
    InvitationAccepted,
    InvitationCreated,
    InvitationRevoked,
    InviteeInvited,
    invitee_at,
    pending_invitations,
)
from commands.identity.links import LinkStatus
from commands.identity.login import Login
from commands.identity.logins import set_password
from commands.identity.members import rename
from commands.identity.membership import Membership, Role, membership_id
from commands.identity.organization import Organization
from commands.identity.people import create_account, enroll, find_account, require_may_give
from commands.identity.profile import Profile
from commands.identity.signin import account_with_password, start_login
from commands.identity.tokens import Tokens
from infra.errors import Conflict
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import MAX_NAME


class InviteOutcome(StrEnum):
    INVITED = "invited"
    ALREADY_INVITED = "already_invited"
    ALREADY_MEMBER = "already_member"
    DUPLICATE = "duplicate"
    REFUSED = "refused"
    INVALID = "invalid"
    HEADER = "header"


class Result(NamedTuple):
    outcome: InviteOutcome
    reason: str | None = None
    invitation: Invitation | None = None
    token: str | None = None


class Offer(NamedTuple):
    """An invitation that can be accepted now, with what its address already has."""

    invitation: Invitation
    email: str
    account: Account | None
    member: Membership | None
    """A member who has no way to sign in yet, such as one who was imported."""

    @property
    def is_for_outside_account(self) -> bool:
        """Such an account is not the inviter's to give, so whoever accepts must sign in to it."""
        return self.account is not None and self.member is None

    @property
    def name(self) -> str | None:
        return self.member.display_name if self.member else self.invitation.display_name


async def invite(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    entries: list[Entry],
    *,
    role: Role,
    lifetime: int,
    replace: bool,
) -> list[Result]:
    """Invite each entry of a pasted list that can be invited, and return a result for every one."""
    require_may_give(caller, role)
    results, seen = [], set()

    async def invite_address(email: str, name: str | None) -> Result:
        _, member = await _account_and_member(unit, keys, email, caller.organization)
        if member and (refusal := await _refusal_of(unit, caller, member)):
            return refusal
        invitee = await invitee_at(unit, keys, email)
        if earlier := (await pending_invitations(unit, invitee)).get(caller.organization):
            if not replace and await _offer_of(unit, keys, earlier):
                reason = "Its link still works. To make a new one, set replace."
                return Result(InviteOutcome.ALREADY_INVITED, reason, earlier)
            unit.record(earlier, InvitationRevoked())
        token = links.new_token(id := new_id())
        created = InvitationCreated(
            email=email,
            display_name=name,
            token_hash=links.hash_of(token),
            role=member.role if member else role,
            team_id=caller.claims.team_id,
            project_id=caller.claims.project_id,
            user_id=member.user_id if member else None,
            invited_by=caller.id,
            login_id=caller.login.id,
            expires_at=links.expiry_after(lifetime),
        )
        unit.record(invitee, InviteeInvited(organization_id=caller.organization, invitation_id=id))
        invitation = unit.record(Invitation(id, caller.organization), created)
        return Result(InviteOutcome.INVITED, None, invitation, token)

    for entry in entries:
        if entry.is_header:
            results.append(Result(InviteOutcome.HEADER, "This row names the columns."))
        elif entry.email is None:
            results.append(Result(InviteOutcome.INVALID, "This is not an e-mail address."))
        elif entry.email in seen:
            results.append(Result(InviteOutcome.DUPLICATE, "The list has this address earlier."))
        else:
            seen.add(entry.email)
            results.append(await invite_address(entry.email, entry.name))
    return results


def revoke(unit: UnitOfWork, invitation: Invitation) -> None:
    if invitation.link.recorded_status is LinkStatus.ACCEPTED:
        raise Conflict("This invitation has been accepted. Deactivate the person instead.")
    if invitation.link.recorded_status is LinkStatus.PENDING:
        unit.record(invitation, InvitationRevoked())


async def find_offer(unit: UnitOfWork, keys: KeyRing, token: str) -> Offer:
    """Return what a token offers, or refuse it if it cannot be accepted now."""
    invitation = await unit.find(Invitation, links.id_in(token))
    if invitation is None:
        raise links.unknown_token()
    await links.require_pending(unit, invitation.link, token)
    if offer := await _offer_of(unit, keys, invitation):
        return offer
    raise links.link_invalid(links.NO_LONGER_ALLOWED)


async def accept_with_password(
    unit: UnitOfWork, keys: KeyRing, tokens: Tokens, offer: Offer, password: str, name: str | None
) -> Login:
    """The password is a new one, or the current one of an account in another organization."""
    if offer.is_for_outside_account:
        account = await account_with_password(unit, keys, offer.email, password)
    elif offer.account:
        account = await set_password(unit, offer.account, password)
    else:
        account = await create_account(unit, keys, new_id(), offer.email, password)
    member = await _admit(unit, keys, offer, account, name, offer.email.partition("@")[0])
    return start_login(unit, tokens, account, member)


async def accept_with_identity(
    unit: UnitOfWork,
    keys: KeyRing,
    tokens: Tokens,
    offer: Offer,
    profile: Profile,
    *,
    name: str | None,
    allows_passwords: bool,
) -> Login:
    """The link is the proof of who is meant, so the identity's own address may be another."""
    if offer.is_for_outside_account:
        account = await federation.account_for(
            unit, keys, profile, may_open=False, allows_passwords=allows_passwords
        )
    elif linked := await federation.linked_account(unit, keys, profile):
        account = linked
    else:
        unlinked = offer.account or await create_account(unit, keys, new_id(), offer.email, None)
        account = await federation.link_identity(unit, keys, unlinked, profile)
    if account.email != offer.email:
        raise federation.sign_in_failed(
            "your identity belongs to another account than the invited one"
        )
    member = await _admit(unit, keys, offer, account, name, profile.name)
    await federation.require_placed(unit, member, profile.placement)
    await federation.mirror(unit, keys, member, profile.placement)
    return start_login(unit, tokens, account, member, profile.provider.provider_id)


async def _admit(
    unit: UnitOfWork,
    keys: KeyRing,
    offer: Offer,
    account: Account,
    chosen_name: str | None,
    fallback_name: str,
) -> Membership:
    invitation, name = offer.invitation, chosen_name or offer.name or fallback_name[:MAX_NAME]
    act_as(unit, account.id, None)
    unit.record(invitation, InvitationAccepted(user_id=account.id))
    if offer.member:
        return rename(unit, offer.member, name)
    member = await enroll(
        unit,
        keys,
        account,
        invitation.organization,
        display_name=name,
        role=invitation.role,
        team_id=invitation.team_id,
        project_id=invitation.project_id,
    )
    # Only a channel's members are alerted by @channel, and announcements are made in this one.
    organization = await unit.get(Organization, invitation.organization)
    general = await unit.get(Channel, organization.general_channel)
    if general.visibility is Visibility.PUBLIC and not general.archived_at:
        add_member(unit, general, member)
    return await unit.get(Membership, member.id)


async def _offer_of(unit: UnitOfWork, keys: KeyRing, invitation: Invitation) -> Offer | None:
    """Return None unless the inviter could still make this pending invitation."""
    assert invitation.email
    inviter = await links.maker_of(unit, invitation.link, invitation.organization)
    needed = Action.APPOINT_OWNER if invitation.role is Role.OWNER else Action.CREATE_USER
    if not (inviter and may(inviter, needed)):
        return None
    account, member = await _account_and_member(
        unit, keys, invitation.email, invitation.organization
    )
    has_left_address = invitation.user_id not in (None, account and account.id)
    if has_left_address or (member and await _refusal_of(unit, inviter, member)):
        return None
    return Offer(invitation, invitation.email, account, member)


async def _account_and_member(
    unit: UnitOfWork, keys: KeyRing, email: str, organization: str
) -> tuple[Account | None, Membership | None]:
    account = await find_account(unit, keys, email)
    if account is None:
        return None, None
    return account, await unit.find(Membership, membership_id(account.id, organization))


async def _refusal_of(unit: UnitOfWork, inviter: Caller, member: Membership) -> Result | None:
    """Return why an invitation may not give out this member's account, or None if it may."""
    account = await unit.get(Account, member.user_id)
    if not member.active:
        return Result(InviteOutcome.REFUSED, "This person has been deactivated.")
    if account.password_hash or account.linked:
        return Result(InviteOutcome.ALREADY_MEMBER, "This person can already sign in.")
    obstacle = await takeover_obstacle(unit, inviter, member)
    return Result(InviteOutcome.REFUSED, obstacle) if obstacle else None
