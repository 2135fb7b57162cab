"""Commands for whoever runs the host. They take no caller, since the command line has no login."""

from commands.identity import founding
from commands.identity.account import Account, SuperAdminGranted
from commands.identity.members import require_not_erased
from commands.identity.people import create_account, require_confirmed_email
from infra.errors import SetupError
from infra.ids import new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


async def create_organization(
    unit: UnitOfWork,
    keys: KeyRing,
    name: str,
    *,
    owner_id: str | None,
    owner_email: str,
    owner_name: str,
    password: str | None,
) -> str:
    """Create a further organization, and return its id.

    Its owner is the account `owner_id`, or else a new account with this address and password.
    """
    if not await founding.has_owner(unit):
        raise SetupError("create the server's first owner before any further organization")
    if owner_id:
        account = await unit.get(Account, owner_id)
        require_confirmed_email(account)
    else:
        account = await create_account(unit, keys, new_id(), owner_email, password)
    return (await founding.create_organization(unit, keys, name, account, owner_name)).organization


def grant_super_admin(unit: UnitOfWork, account: Account) -> None:
    require_not_erased(account)
    if not account.super_admin:
        unit.record(account, SuperAdminGranted())
