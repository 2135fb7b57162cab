"""Creating accounts, and adding them to organizations."""

import re
import unicodedata

from commands.access.caller import Caller
from commands.access.decision import may, require
from commands.access.rules import Action
from commands.identity.account import Account, AccountCreated, AccountJoined
from commands.identity.handles import give_handle
from commands.identity.members import change_role, require_not_erased
from commands.identity.membership import (
    Membership,
    ProjectMemberAdded,
    Role,
    TeamMemberAdded,
    UserCreated,
    membership_id,
)
from commands.identity.organization import Organization, OwnerAdded
from commands.unique_keys import holder_of, take_unique_key
from infra.crypto.passwords import hash_password
from infra.errors import Conflict
from infra.ids import derived_id, new_id
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing

MAX_EMAIL = 320


def normal_email(email: str) -> str:
    return unicodedata.normalize("NFC", email.strip().lower())


def checked_email(email: str) -> str:
    email = normal_email(email)
    if not (email.isprintable() and re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", email)):
        raise ValueError("must be an e-mail address, such as name@example.com")
    return email


def email_key(keys: KeyRing, email: str) -> str:
    return derived_id(keys.ids, "email", normal_email(email))


async def find_account(unit: UnitOfWork, keys: KeyRing, email: str) -> Account | None:
    user_id = await holder_of(unit, email_key(keys, email))
    return await unit.get(Account, user_id) if user_id else None


def require_confirmed_email(account: Account) -> None:
    """Call this before giving an account anything on the strength of its address alone."""
    if not account.email_confirmed:
        raise Conflict(
            "That account chose its own e-mail address, and no admin has confirmed it.",
            code="EMAIL_UNCONFIRMED",
        )


async def create_user(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    *,
    email: str,
    display_name: str,
    password: str | None,
    role: Role,
) -> Membership:
    require_may_give(caller, role)
    known = await find_account(unit, keys, email)
    # Only a super admin may add an account that already exists in another organization.
    if known and caller.organization not in known.organizations and may(caller, Action.OPERATE):
        if password:
            raise Conflict(
                "This address has an account in another organization, whose admins may know its"
                " password. To add that account as it is, leave the password out.",
                code="USER_ALREADY_EXISTS",
            )
        require_confirmed_email(known)
        account = known
    else:
        account = await create_account(unit, keys, new_id(), email, password)
    return await enroll(
        unit,
        keys,
        account,
        caller.organization,
        display_name=display_name,
        role=role,
        team_id=caller.claims.team_id,
        project_id=caller.claims.project_id,
    )


async def assign_role(
    unit: UnitOfWork, caller: Caller, person: Membership, role: Role
) -> Membership:
    require_may_give(caller, role)
    return await change_role(unit, person, role)


def require_may_give(caller: Caller, role: Role) -> None:
    if role is Role.OWNER:
        require(caller, Action.APPOINT_OWNER)


async def take_email(unit: UnitOfWork, keys: KeyRing, email: str, user_id: str) -> None:
    if not await take_unique_key(unit, email_key(keys, email), INSTANCE, user_id):
        raise Conflict("Someone already has this e-mail address.", code="USER_ALREADY_EXISTS")


async def create_account(
    unit: UnitOfWork,
    keys: KeyRing,
    user_id: str,
    email: str | None,
    password: str | None,
    *,
    super_admin: bool = False,
) -> Account:
    if email:
        await take_email(unit, keys, email, user_id)
    created = AccountCreated(
        email=email and normal_email(email),
        password_hash=await hash_password(password) if password else None,
        super_admin=super_admin,
    )
    return unit.record(Account(user_id, INSTANCE), created)


async def enroll(
    unit: UnitOfWork,
    keys: KeyRing,
    account: Account,
    organization: str,
    *,
    display_name: str,
    role: Role,
    team_id: str | None,
    project_id: str | None,
    by_claims: bool = False,
    handle: str | None = None,
) -> Membership:
    """Create an account's membership of an organization, optionally in a team and a project."""
    require_not_erased(account)
    user_id = account.id
    unit.record(account, AccountJoined(organization_id=organization))
    membership = unit.record(
        Membership(membership_id(user_id, organization), organization),
        UserCreated(user_id=user_id, display_name=display_name, role=role, by_claims=by_claims),
    )
    await give_handle(unit, keys, membership, handle or display_name)
    if role is Role.OWNER:
        unit.record(await unit.get(Organization, organization), OwnerAdded(user_id=user_id))
    if team_id:
        membership = unit.record(membership, TeamMemberAdded(team_id=team_id, user_id=user_id))
    if project_id:
        joined = ProjectMemberAdded(project_id=project_id, user_id=user_id)
        membership = unit.record(membership, joined)
    return membership
