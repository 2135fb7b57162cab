"""The routes that make, list, revoke and accept invitations."""

from contextlib import nullcontext
from functools import partial
from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call, PublicCall
from api.http.inputs import Input, Keyword, Name, PageQuery, Strict
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import PUBLIC, Rate, Routes
from api.identity.auth import counting_failures, counting_wrong_passwords, with_cookie
from api.identity.cookies import SLOT_HEADER
from api.identity.me import SignedIn
from api.identity.providers import ProviderCode, redeem_code
from api.identity.users import NewPassword
from commands.access import resources
from commands.access.resources import Owned, Resource
from commands.access.rules import Action
from commands.identity import invitations
from commands.identity.address_lists import MAX_CHARACTERS, MAX_ENTRIES, read_address_list
from commands.identity.invitation import Invitation
from commands.identity.invitations import InviteOutcome
from commands.identity.links import LinkStatus, status_of
from commands.identity.membership import Role
from commands.identity.organization import Organization
from commands.identity.signin import require_passwords
from infra import clock
from infra.errors import Invalid
from infra.log.history import history_of
from infra.text import preview
from projections.identity import invitations as read_model
from projections.identity.directory import directory

routes = Routes("Invitations")

INVITATIONS = "/api/invitations"


class NewInvitations(Input, Strict):
    emails: str = Field(
        max_length=MAX_CHARACTERS, description="Text from a mail program or a spreadsheet."
    )
    role: Keyword[Role] = Role.MEMBER
    replace: bool = Field(False, description="Revoke a pending link, and make a new one.")


class InvitationQuery(PageQuery):
    status: Keyword[LinkStatus] | None = None


class LinkToken(Input):
    token: str = Field(max_length=200)


class Acceptance(LinkToken, ProviderCode):
    password: NewPassword | None = None
    display_name: Name | None = None


class InvitationView(TypedDict):
    id: str
    email: str | None
    displayName: str | None
    role: Role
    status: LinkStatus
    userId: str | None
    invitedBy: str
    createdAt: str
    expiresAt: str


class InviteResult(TypedDict):
    entry: str
    email: str | None
    outcome: InviteOutcome
    reason: str | None
    invitation: InvitationView | None
    url: str | None


class InviteResults(TypedDict):
    results: list[InviteResult]


class InvitationPreview(TypedDict):
    email: str
    displayName: str | None
    organizationName: str
    needsCurrentPassword: bool


@routes(f"POST {INVITATIONS}", Action.CREATE_USER, status=201, or_status=200)
async def create_invitations(
    call: Call[Resource], body: NewInvitations
) -> Reply[Data[InviteResults]]:
    """Invite a pasted list of addresses to your current team and project.

    Each entry gets a result. A link is shown only here, and you pass it on yourself. The status is
    200 if no one was invited.
    """
    entries = read_address_list(body.emails)
    if not 0 < len(entries) <= MAX_ENTRIES:
        raise Invalid.at("body", "emails", f"must have 1 to {MAX_ENTRIES} entries")
    results = await invitations.invite(
        call.unit,
        call.keys,
        call.caller,
        entries,
        role=body.role,
        lifetime=call.node.settings.invitation_ttl,
        replace=body.replace,
    )
    views = [
        InviteResult(
            entry=preview(entry.text),
            email=entry.email,
            outcome=result.outcome,
            reason=result.reason,
            invitation=await _view(call, result.invitation) if result.invitation else None,
            url=result.token and link_to(call, "invite", result.token),
        )
        for entry, result in zip(entries, results, strict=True)
    ]
    return (created if any(result.token for result in results) else ok)(
        InviteResults(results=views)
    )


@routes(f"GET {INVITATIONS}", Action.CREATE_USER)
async def list_invitations(
    call: Call[Resource], query: InvitationQuery
) -> Reply[Paged[InvitationView]]:
    """List the organization's invitations, newest first."""
    restored_at = (await history_of(call.unit)).revoked_at
    page, position = await call.read(
        directory,
        read_model.list_invitations(
            call.pager(query), call.organization, query.status, clock.now(), restored_at
        ),
    )
    found = [await call.unit.get(Invitation, row.id) for row in page.rows]
    return paged([await _view(call, one) for one in found], page, position)


@routes(
    f"DELETE {INVITATIONS}/{{invitationId}}", Action.CREATE_USER, resources.invitation, status=204
)
async def revoke_invitation(call: Call[Owned[Invitation]]) -> Reply[None]:
    """Revoke an invitation that has not been accepted."""
    invitations.revoke(call.unit, call.resource.it)
    return no_content()


@routes(f"POST {INVITATIONS}/preview", PUBLIC, rate=Rate.LOGIN)
async def preview_invitation(call: PublicCall, body: LinkToken) -> Reply[Data[InvitationPreview]]:
    """Read whom a link invites, and to what, without using it up."""
    offer = await _offer(call, body)
    organization = await call.unit.get(Organization, offer.invitation.organization)
    return ok(
        InvitationPreview(
            email=offer.email,
            displayName=offer.name,
            organizationName=organization.name,
            needsCurrentPassword=offer.is_for_outside_account,
        )
    )


@routes(f"POST {INVITATIONS}/accept", PUBLIC, rate=Rate.LOGIN, headers=SLOT_HEADER)
async def accept_invitation(call: PublicCall, body: Acceptance) -> Reply[Data[SignedIn]]:
    """Accept an invitation and sign in, with a new password or with a provider's code.

    If the address has an account in another organization, sign in to that account instead: give
    its current password, or a code for its identity.
    """
    node, offer = call.node, await _offer(call, body)
    accepting = (call.unit, call.keys, node.tokens, offer)
    if body.is_meant(has_password=body.password is not None):
        accept = partial(
            invitations.accept_with_identity,
            *accepting,
            name=body.display_name,
            allows_passwords=node.settings.allows_passwords,
        )
        async with counting_failures(call):
            login = await redeem_code(call, body, accept)
        return await with_cookie(call, login)
    require_passwords(node.settings)
    if body.password is None:
        raise Invalid.at("body", "password", "Field required")
    # A new password is no guess, so earlier failures to sign in to the address must not block it.
    is_guess = offer.is_for_outside_account
    async with counting_wrong_passwords(call, offer.email) if is_guess else nullcontext():
        login = await invitations.accept_with_password(*accepting, body.password, body.display_name)
    return await with_cookie(call, login)


def link_to(call: PublicCall, screen: str, token: str) -> str:
    """A browser sends a fragment to no server, so the token stays out of every access log."""
    return f"{call.node.edge.public_url.rstrip('/')}/#/{screen}/{token}"


async def _offer(call: PublicCall, body: LinkToken) -> invitations.Offer:
    async with counting_failures(call):
        return await invitations.find_offer(call.unit, call.keys, body.token)


async def _view(call: Call[Any], invitation: Invitation) -> InvitationView:
    return {
        "id": invitation.id,
        "email": invitation.email,
        "displayName": invitation.display_name,
        "role": invitation.role,
        "status": await status_of(call.unit, invitation.link),
        "userId": invitation.user_id,
        "invitedBy": invitation.invited_by,
        "createdAt": invitation.created_at,
        "expiresAt": invitation.link.expires_at,
    }
