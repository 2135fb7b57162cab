"""Changing an account's e-mail address.

Threadlog sends no mail, so it cannot check that an address is the person's own. One that they
chose themselves is therefore unconfirmed: it signs them in, but nothing is given to them for it.
"""

from commands.access.caller import Caller
from commands.access.takeover import require_may_take_over
from commands.identity.account import Account, EmailChanged
from commands.identity.invitation import invitee_at, pending_invitations
from commands.identity.logins import require_password
from commands.identity.members import require_not_erased
from commands.identity.membership import Membership, UserEmailChanged, membership_id
from commands.identity.people import email_key, take_email
from commands.unique_keys import release_unique_key
from infra.errors import Conflict
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


async def change_own_email(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, password: str, email: str
) -> Account:
    await require_password(caller, password)
    if email == caller.account.email:
        return caller.account
    return await set_email(unit, keys, caller.account, email, confirmed=False)


async def change_email_of(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, person: Membership, email: str
) -> None:
    """Whoever has the new address at a provider can link to the account, so this is a takeover."""
    require_not_erased(person)
    await require_may_take_over(unit, caller, person)
    await set_email(unit, keys, await unit.get(Account, person.user_id), email, confirmed=True)


async def set_email(
    unit: UnitOfWork, keys: KeyRing, account: Account, email: str, *, confirmed: bool
) -> Account:
    """Give an account an address that is in its normal form, and free the old one."""
    if (email, confirmed) == (account.email, account.email_confirmed):
        return account
    if email != account.email:
        await take_email(unit, keys, email, account.id)
        if await pending_invitations(unit, await invitee_at(unit, keys, email)):
            raise Conflict(
                "This e-mail address has a pending invitation.", code="USER_ALREADY_EXISTS"
            )
        if account.email:
            await release_unique_key(unit, email_key(keys, account.email))
    for organization in account.organizations:
        member = await unit.get(Membership, membership_id(account.id, organization))
        if not member.erased:
            unit.record(member, UserEmailChanged(user_id=account.id))
    return unit.record(account, EmailChanged(email=email, confirmed=confirmed))
