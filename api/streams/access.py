"""Checking a subscriber's access again for as long as its stream is open."""

import time
from collections.abc import Awaitable, Callable, Collection
from math import inf
from typing import Any

from api.http.call import Call, PublicCall
from commands.access.caller import Caller, authenticate
from commands.access.decision import authorize
from commands.access.denials import Denied
from commands.access.resources import Locator, own_organization
from commands.access.rules import Action
from commands.governance.policy import Policy
from commands.identity.federation import require_placed
from commands.identity.tokens import Claims
from infra.log.unit import UnitOfWork

PROVIDER_CHECK_SECONDS = 10
LONGEST_SECONDS = 3600


class StreamAccess:
    def __init__(
        self,
        call: PublicCall,
        action: Action,
        locate: Locator[Any] = own_organization,
        also: Callable[[UnitOfWork], Awaitable[None]] | None = None,
    ) -> None:
        """Remember what to check. `also` is an extra check, which raises to refuse.

        A call with no caller comes from the local user, and only `also` applies to it.
        """
        self._node, self._ids, self._metadata = call.node, call.ids, call.unit.metadata
        self._action, self._locate, self._also = action, locate, also
        caller = call.caller if isinstance(call, Call) else None
        self._claims = caller.claims if caller else None
        by_provider = caller and caller.login.provider_id
        self._provider_checked_until = time.time() + PROVIDER_CHECK_SECONDS if by_provider else inf

    @property
    def good_until(self) -> float:
        """Return the Unix time at which to check again, even if no event has affected access."""
        expiry = self._claims.expires_at if self._claims else time.time() + LONGEST_SECONDS
        return min(expiry, self._provider_checked_until)

    async def check(self) -> tuple[Caller | None, Collection[str]]:
        """Check access, and raise a refusal if it has ended.

        Return the caller and the keys of the aggregates that the check read. An event on one of
        those calls for another check.
        """
        if self._claims and time.time() >= self._provider_checked_until:
            await self._check_provider(self._claims)
        unit, caller = UnitOfWork(self._node.log.aggregates, self._metadata), None
        if self._claims:
            caller = await authenticate(unit, self._claims)
            try:
                await authorize(unit, caller, self._action, self._locate, self._ids)
            except Denied as denied:
                # The subscriber has attempted nothing new, so the refusal is not recorded.
                raise denied.refusal from None
        if self._also:
            await self._also(unit)
        # No policy rule governs reading, so a change of policy needs no new check.
        return caller, tuple(key for key in unit.expected if not key.startswith(Policy.KIND))

    async def _check_provider(self, claims: Claims) -> None:
        unit = UnitOfWork(self._node.log.aggregates, self._metadata)
        caller = await authenticate(unit, claims)
        if placement := await self._node.provider_check.of(caller.login):
            await require_placed(unit, caller.membership, placement)
        self._provider_checked_until = time.time() + PROVIDER_CHECK_SECONDS
