"""The invitation aggregate, and the index that finds the invitations to an address."""

from collections.abc import Mapping

from commands.identity.account import Account
from commands.identity.links import Link, LinkStatus, status_of
from commands.identity.membership import Role
from commands.scopes import only_for
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


class Invitation(Aggregate, kind="invitation"):
    email: str | None
    display_name: str | None
    role: Role
    team_id: str | None
    project_id: str | None
    user_id: str | None
    """The member whom it was made for, or who accepted it."""
    invited_by: str
    created_at: str
    link: Link
    erased = False


class InvitationCreated(Event[Invitation], name="invitation.created"):
    """Its private values are not the inviter's, so they are erased only with the invitation."""

    email: str | None = private(personal=False)
    display_name: str | None = private(personal=False)
    token_hash: str | None = private(secret=True, personal=False)
    role: str
    team_id: str | None
    project_id: str | None
    user_id: str | None
    invited_by: str
    login_id: str
    expires_at: str

    def apply(self, invitation: Invitation) -> None:
        invitation.email, invitation.display_name = self.email, self.display_name
        invitation.role = Role(self.role)
        invitation.team_id, invitation.project_id = self.team_id, self.project_id
        invitation.user_id = self.user_id
        invitation.invited_by, invitation.created_at = self.invited_by, self.at
        invitation.link = Link(self.token_hash, self.login_id, self.expires_at, self.position)


class InvitationAccepted(Event[Invitation], name="invitation.accepted"):
    user_id: str

    def apply(self, invitation: Invitation) -> None:
        invitation.user_id = self.user_id
        invitation.link = invitation.link._replace(recorded_status=LinkStatus.ACCEPTED)


class InvitationRevoked(Event[Invitation], name="invitation.revoked"):
    def apply(self, invitation: Invitation) -> None:
        invitation.link = invitation.link._replace(recorded_status=LinkStatus.REVOKED)


class InvitationErased(Event[Invitation], name="invitation.erased"):
    user_id: str | None
    """The person whose erasure this is part of. The worker finds the invitation by them."""

    def apply(self, invitation: Invitation) -> None:
        invitation.email = invitation.display_name = None
        invitation.link = invitation.link._replace(
            token_hash=None, recorded_status=LinkStatus.REVOKED
        )
        invitation.erased = True

    def event_scope(self, invitation: Invitation) -> EventScope:
        return only_for(self.user_id) if self.user_id else invitation.event_scope()


class Invitee(Aggregate, kind="invitee"):
    """The invitations to one e-mail address. Its id is a keyed hash of that address."""

    invitations: Mapping[str, tuple[str, ...]] = {}
    """Their ids by organization, oldest first. Only an organization's last can be pending."""


class InviteeInvited(Event[Invitee], name="invitee.invited"):
    organization_id: str
    invitation_id: str

    def apply(self, invitee: Invitee) -> None:
        ids = (*invitee.invitations.get(self.organization_id, ()), self.invitation_id)
        invitee.invitations = {**invitee.invitations, self.organization_id: ids}


async def invitee_at(unit: UnitOfWork, keys: KeyRing, email: str) -> Invitee:
    id = derived_id(keys.ids, "invitee", email)
    return await unit.find(Invitee, id) or Invitee(id, INSTANCE)


async def pending_invitations(unit: UnitOfWork, invitee: Invitee) -> dict[str, Invitation]:
    """Return the invitee's pending invitations by organization."""
    latest = [await unit.get(Invitation, ids[-1]) for ids in invitee.invitations.values()]
    return {
        one.organization: one
        for one in latest
        if await status_of(unit, one.link) is LinkStatus.PENDING
    }


async def invitations_of(
    unit: UnitOfWork, keys: KeyRing, account: Account, organization: str
) -> list[Invitation]:
    """Return an organization's unerased invitations to any address that the account has had.

    An address can pass from one person to another, so those that are someone else's are left out.
    """
    found = []
    for email in {*account.former_emails, account.email} - {None}:
        assert email
        for id in (await invitee_at(unit, keys, email)).invitations.get(organization, ()):
            one = await unit.get(Invitation, id)
            in_their_time = (
                email == account.email or one.link.made_at_position < account.former_emails[email]
            )
            is_theirs = one.user_id == account.id if one.user_id else in_their_time
            if is_theirs and not one.erased:
                found.append(one)
    return found
