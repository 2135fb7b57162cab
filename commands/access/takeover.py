"""Whose account an admin may take control of, with a link or by changing its e-mail address."""

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.denials import Denied
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.identity.account import Account
from commands.identity.membership import Membership, membership_id
from infra.errors import Forbidden
from infra.log.unit import UnitOfWork


async def takeover_obstacle(unit: UnitOfWork, caller: Caller, person: Membership) -> str | None:
    """Return why the caller may not control how this person signs in, or None if they may."""
    account = await unit.get(Account, person.user_id)
    if account.id == caller.id:
        # Otherwise a stolen token would do in place of the current password.
        return "This account is your own, so make the change with your current password."
    outranks = account.super_admin and not may(caller, Action.OPERATE)
    if outranks or not may(caller, Action.MANAGE_USER, Owned(person)):
        return "This account has more rights than yours."
    for organization in set(account.organizations) - {person.organization}:
        if not (await unit.get(Membership, membership_id(account.id, organization))).erased:
            return "This account belongs to another organization too."
    return None


async def require_may_take_over(unit: UnitOfWork, caller: Caller, person: Membership) -> None:
    if obstacle := await takeover_obstacle(unit, caller, person):
        attempted = Action.MANAGE_USER.name.lower()
        raise Denied(
            Forbidden(obstacle), caller.organization, caller.id, attempted, target_id=person.user_id
        )
