"""Asking the access decision about a person who is not making the request."""

from typing import Any, cast

from commands.access.caller import Caller
from commands.governance.policy import policy_of
from commands.identity.account import Account
from commands.identity.membership import Membership
from infra.log.unit import UnitOfWork


async def as_caller(unit: UnitOfWork, person: Membership) -> Caller:
    """Return a caller with no login or token, which no rule on a channel looks at."""
    account, none = await unit.get(Account, person.user_id), cast(Any, None)
    return Caller(none, none, account, person, await policy_of(unit, person.organization))
