"""Records failed sign-ins and refused admin actions in the log, at a bounded rate."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from commands.identity.membership import Membership, membership_id
from infra.errors import Refusal, Unavailable
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.model import Aggregate, Event, EventScope
from infra.log.unit import UnitOfWork
from infra.runtime.periodic import every

WINDOW_SECONDS = 60
IN_A_WINDOW = 5


class Denied(Exception):
    """A refusal to record in the log. It is of the action `attempted`, or else of a sign-in.

    `target_id` and `channel_id` name the person and the channel that the action was aimed at.
    """

    def __init__(
        self,
        refusal: Refusal,
        organization: str,
        user_id: str | None,
        attempted: str | None = None,
        *,
        target_id: str | None = None,
        channel_id: str | None = None,
    ) -> None:
        self.refusal = refusal
        self.organization = organization
        self.user_id = user_id
        self.attempted = attempted
        self.target_id = target_id
        self.channel_id = channel_id


class Denial(Aggregate, kind="denial"):
    pass


class SignInDenied(Event[Denial], name="session.denied"):
    user_id: str | None
    reason: str
    suppressed: int

    def event_scope(self, denial: Denial) -> EventScope:
        return denial.event_scope()._replace(subject=self.user_id)


class AccessDenied(Event[Denial], name="access.denied"):
    attempted: str
    route: str
    suppressed: int
    user_id: str | None = None
    channel_id: str | None = None


@dataclass
class _Window:
    recorded: int = 0
    left_out: int = 0
    last: tuple[Denied, EventMetadata, str] | None = None


class Denials:
    """Limits the denials recorded for each person, so that a flood hides no one else's."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._windows: dict[tuple[str, str | None, bool], _Window] = {}

    async def report(self, denied: Denied, metadata: EventMetadata, route: str) -> None:
        """Record a denial, or only count it if this person's window is full."""
        key = (denied.organization, denied.user_id, denied.attempted is None)
        window = self._windows.setdefault(key, _Window())
        if window.recorded < IN_A_WINDOW:
            window.recorded += 1
            await self._append(denied, metadata, route, suppressed=0)
        else:
            window.left_out += 1
            window.last = (denied, metadata, route)

    async def run(self) -> None:
        await every(WINDOW_SECONDS, self.close_windows, "recording refusals")

    async def close_windows(self) -> None:
        """End every window, and record its last suppressed denial with a count of the others."""
        windows, self._windows = self._windows, {}
        await asyncio.gather(
            *(self._append(*w.last, suppressed=w.left_out - 1) for w in windows.values() if w.last)
        )

    async def _append(
        self, denied: Denied, metadata: EventMetadata, route: str, suppressed: int
    ) -> None:
        async def decide(unit: UnitOfWork) -> None:
            person = await unit.find(
                Membership, membership_id(denied.user_id or "", denied.organization)
            )
            if person and person.erased:
                unit.metadata.address = unit.metadata.user_agent = None
            unit.record(Denial(new_id(), denied.organization), event)

        event: Event[Denial]
        if denied.attempted:
            event = AccessDenied(
                attempted=denied.attempted,
                route=route,
                suppressed=suppressed,
                user_id=denied.target_id,
                channel_id=denied.channel_id,
            )
        else:
            reason = denied.refusal.code
            event = SignInDenied(user_id=denied.user_id, reason=reason, suppressed=suppressed)
            metadata = replace(metadata, actor=None, actor_type="anonymous", login=None)
        with suppress(Unavailable):
            await self._log.execute(decide, metadata)
