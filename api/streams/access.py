"""Whether a subscriber may still read, for as long as its stream is open."""

import time
from collections.abc import Collection
from typing import Any

from api.http.call import Call
from commands.access.caller import authenticate
from commands.access.decision import authorize
from commands.access.resources import Locator
from commands.access.rules import Action
from commands.identity.federation import require_placed
from infra.log.unit import Unit

STANDING_SECONDS = 10


class StreamAccess:
    def __init__(self, call: Call[Any], locate: Locator[Any]) -> None:
        self._node, self._locate, self._ids = call.node, locate, call.ids
        self._claims, self._stamp = call.caller.claims, call.unit.stamp
        by_provider = call.caller.login.provider_id is not None
        self._standing_until = time.time() + STANDING_SECONDS if by_provider else float("inf")

    @property
    def good_until(self) -> float:
        """When to check again even if the log has said nothing."""
        return min(self._claims.expires_at, self._standing_until)

    async def check(self) -> Collection[str]:
        """Raises a refusal, or gives the aggregates that access now rests on."""
        unit = Unit(self._node.log.aggregates, self._stamp)
        caller = await authenticate(unit, self._claims)
        if time.time() >= self._standing_until:
            if profile := await self._node.standing.of(caller.login):
                await require_placed(unit, caller.membership, profile)
            self._standing_until = time.time() + STANDING_SECONDS
            return await self.check()  # The log may have moved while the provider answered.
        await authorize(unit, caller, Action.READ, self._locate, self._ids)
        return tuple(unit.expected)
