"""Commands that change a person's membership of an organization. None changes their account."""

from commands.identity.account import Account
from commands.identity.membership import (
    Membership,
    Role,
    RoleChanged,
    UserDeactivated,
    UserReactivated,
    UserRenamed,
)
from commands.identity.organization import Organization, OwnerAdded, OwnerRemoved
from infra.errors import Conflict, Invalid
from infra.log.unit import UnitOfWork


def require_not_erased(person: Membership | Account) -> None:
    """Refuse to change an erased person or to give them anything. A removal needs no such check."""
    if person.erased:
        raise Conflict("This person has been erased.", code="USER_ERASED")


def rename(unit: UnitOfWork, person: Membership, name: str) -> Membership:
    require_not_erased(person)
    if name == person.display_name:
        return person
    return unit.record(person, UserRenamed(user_id=person.user_id, display_name=name))


async def change_role(
    unit: UnitOfWork, person: Membership, role: Role, *, by_claims: bool = False
) -> Membership:
    require_not_erased(person)
    if role is person.role:
        return person
    changed = unit.record(
        person, RoleChanged(user_id=person.user_id, role=role, by_claims=by_claims)
    )
    return await _sync_owners(unit, changed)


async def set_active(unit: UnitOfWork, person: Membership, active: bool) -> Membership:
    require_not_erased(person)
    if active == person.active:
        return person
    event = (UserReactivated if active else UserDeactivated)(user_id=person.user_id)
    return await _sync_owners(unit, unit.record(person, event))


async def is_last_owner(unit: UnitOfWork, person: Membership) -> bool:
    return (await unit.get(Organization, person.organization)).owners == {person.user_id}


async def _sync_owners(unit: UnitOfWork, person: Membership) -> Membership:
    """Update the organization's set of owners to match a changed membership, and return that.

    Raise `Invalid` if no active owner would remain. Every change of owners is an event on the
    organization, so two owners who step down at once conflict, and the second is refused.
    """
    organization = await unit.get(Organization, person.organization)
    is_owner, was_owner = (
        person.active and person.role is Role.OWNER,
        person.user_id in organization.owners,
    )
    if is_owner and not was_owner:
        unit.record(organization, OwnerAdded(user_id=person.user_id))
    elif was_owner and not is_owner:
        if await is_last_owner(unit, person):
            raise Invalid("An organization must keep one active owner.", code="LAST_OWNER")
        unit.record(organization, OwnerRemoved(user_id=person.user_id))
    return person
