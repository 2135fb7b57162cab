"""Single sign-on: who may sign in through an identity provider, and with which role and teams.

To mirror is to copy the role and teams in the provider's claims to a person's membership.
"""

from commands.access.caller import Caller, act_as
from commands.access.denials import Denied
from commands.identity import founding
from commands.identity.account import Account, AccountLinked, PasswordChanged
from commands.identity.login import Login
from commands.identity.members import change_role, is_last_owner
from commands.identity.membership import Membership, Role, membership_id
from commands.identity.organization import Organization
from commands.identity.people import create_account, enroll, find_account
from commands.identity.profile import EmailStatus, Placement, Profile, access_revoked
from commands.identity.signin import start_in_first_active, start_login
from commands.identity.team import Team
from commands.identity.teams import add_member, create_team, find_team, remove_member
from commands.identity.tokens import Tokens
from commands.unique_keys import holder_of, release_unique_key, take_unique_key
from infra.errors import Unauthenticated
from infra.ids import derived_id, new_id, parse_id
from infra.log.row import INSTANCE
from infra.log.unit import Aggregates, CommitThenRaise, ConcurrencyConflict, UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug


def sign_in_failed(why: str) -> Exception:
    refusal = Unauthenticated(f"Single sign-on failed: {why}.", code="EXTERNAL_AUTH_FAILED")
    return Denied(refusal, INSTANCE, None)


async def sign_in_first_owner(
    unit: UnitOfWork, keys: KeyRing, tokens: Tokens, profile: Profile
) -> Login:
    account = await founding.open_first_account(unit, keys, profile.email, None)
    account = await link_identity(unit, keys, account, profile)
    name = (profile.placement.organizations or [founding.FIRST_NAME])[0]
    owner = await founding.create_instance(unit, keys, name, account, profile.name)
    return start_login(unit, tokens, account, owner, profile.provider.provider_id)


async def sign_in(
    unit: UnitOfWork, keys: KeyRing, tokens: Tokens, profile: Profile, *, allows_passwords: bool
) -> Login:
    """Start a login from a provider's profile, creating the account and memberships if needed."""
    placed = await _organizations_named(unit, keys, profile.placement)
    account = await account_for(
        unit, keys, profile, may_open=bool(placed), allows_passwords=allows_passwords
    )
    admitted = []
    for organization_id in dict.fromkeys([*placed, *account.organizations]):
        membership = await unit.find(Membership, membership_id(account.id, organization_id))
        if membership is None:
            organization = placed[organization_id]
            membership = await enroll(
                unit,
                keys,
                account,
                organization.id,
                display_name=profile.name,
                role=profile.placement.role or Role.MEMBER,
                team_id=organization.first_team if profile.placement.teams is None else None,
                project_id=organization.first_project,
                by_claims=True,
            )
        if await _is_placed(unit, membership, profile.placement):
            await mirror(unit, keys, membership, profile.placement)
            admitted.append(organization_id)
    if not admitted:
        raise sign_in_failed(_NOT_PLACED)
    account = await unit.get(Account, account.id)
    return await start_in_first_active(
        unit, tokens, account, admitted, profile.provider.provider_id
    )


async def require_placed(
    aggregates: Aggregates, membership: Membership, placement: Placement
) -> None:
    """Raise `Forbidden` if the provider no longer puts this person in the organization."""
    if not await _is_placed(aggregates, membership, placement):
        raise access_revoked("it has taken you out of this organization")


async def keep_mirrored(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, placement: Placement | None
) -> None:
    """Mirror the provider's current claims before a request is handled.

    If that changes anything, the change is committed on its own and the request starts again, so
    that access is decided with the new role and teams.
    """
    if placement:
        await mirror(unit, keys, caller.membership, placement)
    if unit.events:
        unit.metadata.actor_type = "provider"
        raise CommitThenRaise(ConcurrencyConflict(caller.membership.key))


_NOT_PLACED = "your claims name none of this server's organizations"
_NOT_ADDED = "no one has added you here"
# These messages are the same whether or not an account has the address, because only someone who
# has proved that they own the address may learn that.
_UNUSABLE_EMAIL = {
    EmailStatus.MISSING: "your provider gave no e-mail address by which to find your account",
    EmailStatus.UNVERIFIED: (
        "your provider does not say that your e-mail address is verified (verify it there, or ask"
        " this server's operator about the provider's trustEmail setting)"
    ),
    EmailStatus.DOMAIN_UNVERIFIED: (
        "your provider says that the domain of your e-mail address is not verified (xms_edov)"
    ),
}


async def account_for(
    unit: UnitOfWork, keys: KeyRing, profile: Profile, *, may_open: bool, allows_passwords: bool
) -> Account:
    """Find, link or create the account for a provider's identity.

    An identity is its issuer and subject. An e-mail address is used only to find an account that is
    not linked to any identity yet. A new account is created only if `may_open` is set.
    """
    if known := await linked_account(unit, keys, profile):
        act_as(unit, known.id, None)
        return known
    email = profile.email
    added = await find_account(unit, keys, email) if email else None
    if added is None:
        obstacle = _UNUSABLE_EMAIL.get(profile.email_status, _NOT_ADDED)
    elif added.linked:
        obstacle = "the account with your e-mail address belongs to another identity"
    elif not added.email_confirmed:
        obstacle = "the account with your e-mail address needs an admin to confirm that address"
    elif (
        profile.email_status is EmailStatus.TRUSTED
        and allows_passwords
        and added.password_hash
        and await _is_owner_or_super_admin(unit, added)
    ):
        # Linking removes the password, so a wrong link to this account would lock out the very
        # person who could undo it.
        obstacle = (
            "an address that is not verified cannot take over an owner's account (use its password)"
        )
    else:
        act_as(unit, added.id, None)
        if added.password_hash:
            # Whoever added the address chose this password, and must not keep a way in.
            added = unit.record(added, PasswordChanged(password_hash=None))
        return await link_identity(unit, keys, added, profile)
    if not may_open:
        raise sign_in_failed(f"{obstacle}, and {_NOT_PLACED}")
    act_as(unit, user_id := new_id(), None)
    opened = await create_account(unit, keys, user_id, None if added else email, None)
    return await link_identity(unit, keys, opened, profile)


async def linked_account(unit: UnitOfWork, keys: KeyRing, profile: Profile) -> Account | None:
    """Return the account of a provider's identity. If that was erased, free the identity."""
    if user_id := await holder_of(unit, _identity_key(keys, profile)):
        if not (known := await unit.get(Account, user_id)).erased:
            return known
        await release_unique_key(unit, _identity_key(keys, profile))
    return None


async def _is_owner_or_super_admin(unit: UnitOfWork, account: Account) -> bool:
    memberships = [
        await unit.get(Membership, membership_id(account.id, organization))
        for organization in account.organizations
    ]
    return account.super_admin or any(membership.role == Role.OWNER for membership in memberships)


async def link_identity(
    unit: UnitOfWork, keys: KeyRing, account: Account, profile: Profile
) -> Account:
    await take_unique_key(unit, _identity_key(keys, profile), INSTANCE, account.id)
    return unit.record(account, AccountLinked(provider_id=profile.provider.provider_id))


def _identity_key(keys: KeyRing, profile: Profile) -> str:
    return derived_id(
        keys.ids, "identity", profile.provider.issuer.removesuffix("/"), profile.subject
    )


async def _organizations_named(
    unit: UnitOfWork, keys: KeyRing, placement: Placement
) -> dict[str, Organization]:
    found = {}
    for name in placement.organizations or ():
        for id in (await holder_of(unit, founding.organization_key(keys, name)), parse_id(name)):
            if id and (organization := await unit.find(Organization, id)):
                found[id] = organization
                break
    return found


async def _is_named(aggregates: Aggregates, membership: Membership, names: list[str]) -> bool:
    organization = await aggregates.find(Organization, membership.organization)
    return organization is not None and not {organization.id, organization.slug}.isdisjoint(
        map(slug, names)
    )


async def _is_placed(aggregates: Aggregates, membership: Membership, placement: Placement) -> bool:
    """Return whether the claims still allow a membership. One that an admin made needs none."""
    names = placement.organizations
    return (
        not membership.by_claims or names is None or await _is_named(aggregates, membership, names)
    )


async def mirror(
    unit: UnitOfWork, keys: KeyRing, membership: Membership, placement: Placement
) -> None:
    """Set a membership's role and teams from the provider's claims.

    Missing teams are created. An organization's last owner is never demoted.
    """
    # Someone who was erased in this organization may still sign in to another.
    if membership.erased:
        return
    names = placement.organizations
    # The claimed role and teams apply only in the organizations that the claims name. In any other,
    # the person has the role that an admin gave them.
    if names is not None and not await _is_named(unit, membership, names):
        placement = placement._replace(role=membership.own_role, teams=None)
    if (
        placement.role
        and placement.role != membership.role
        and not await is_last_owner(unit, membership)
    ):
        membership = await change_role(unit, membership, placement.role, by_claims=True)
    if placement.teams is not None:
        organization, wanted = membership.organization, {}
        for name in placement.teams:
            team = await find_team(unit, keys, organization, name)
            team = team or await create_team(unit, keys, organization, name)
            wanted[team.id] = team
            membership = add_member(unit, team, membership)
        for team_id in set(membership.teams) - wanted.keys():
            membership = remove_member(unit, await unit.get(Team, team_id), membership)
