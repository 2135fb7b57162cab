"""Repeating erasures, legal holds and releases, whose outcome depends on their order.

They are repeated in the order of the source's log. A worker carries out a person's erasure some
time after its request, and a hold can come between the two. So that erasure takes the place at
which it was completed, or comes last if it never was.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from commands.audit import erasure, retention
from commands.audit.erasure import (
    ERASERS,
    Erasure,
    ErasureCompleted,
    ErasureRequested,
    RetentionApplied,
)
from commands.audit.held import is_covered, require_no_held_message
from commands.audit.hold import HoldPlaced, HoldReleased, LegalHold
from commands.audit.holds import record_hold, release_hold
from commands.chat.channel import Channel
from commands.chat.message import Message, MessageErased
from commands.identity.invitation import Invitation
from commands.identity.membership import Membership, UserReactivated, membership_id
from commands.ops.reapplying.step import Absent, Restored, Step, existing
from infra.errors import Conflict
from infra.ids import new_id
from infra.log.model import Event
from infra.log.row import MAX_POSITION
from infra.log.unit import UnitOfWork

_REQUESTED_KINDS = (Membership.KIND, Message.KIND, Invitation.KIND)


class Evidence:
    EVENTS = (
        HoldPlaced,
        HoldReleased,
        ErasureRequested,
        ErasureCompleted,
        MessageErased,
        RetentionApplied,
    )

    def __init__(self, store: Restored) -> None:
        self._store = store
        self._holds: list[HoldPlaced] = []
        self._releases: dict[str, HoldReleased] = {}
        self._requests: dict[int, ErasureRequested] = {}
        self._expiries: list[RetentionApplied] = []
        self._completed_at: dict[str, int] = {}
        self._messages: list[tuple[int, str, str, int | None]] = []
        """The position, organization, id and cause of each `message.erased`."""

    def add(self, event: Event[Any], cause: int | None) -> bool:
        """Take a lost event into account, and return False if it will not be repeated."""
        if isinstance(event, HoldPlaced):
            self._holds.append(event)
        elif isinstance(event, HoldReleased):
            self._releases[event.id] = event
        elif isinstance(event, RetentionApplied):
            self._expiries.append(event)
        elif isinstance(event, ErasureCompleted):
            self._completed_at[event.id] = event.position
        elif isinstance(event, MessageErased):
            self._messages.append((event.position, event.organization, event.id, cause))
        elif isinstance(event, ErasureRequested) and event.resource_type in _REQUESTED_KINDS:
            self._requests[event.position] = event
        else:
            return False
        return True

    def steps(self) -> list[Step]:
        # The sort is stable, so a person's erasure stays ahead of their messages.
        return [step for _, step in sorted(self._placed_steps(), key=lambda pair: pair[0])]

    def _placed_steps(self) -> Iterator[tuple[int, Step]]:
        for hold in self._holds:
            yield hold.position, Step("legal holds", hold.originator_id, partial(self._place, hold))
        for release in self._releases.values():
            step = Step("released holds", release.originator_id, partial(self._release, release))
            yield release.position, step
        for request in self._requests.values():
            about = f"{request.resource_type}:{request.resource_id}"
            if request.resource_type == Membership.KIND:
                step = Step("erased people", about, partial(self._erase_person, request))
                yield self._completed_at.get(request.id, MAX_POSITION), step
            else:
                kind = f"erased {request.resource_type}s"
                yield request.position, Step(kind, about, partial(self._erase_one, request))
        for batch in self._expiries:
            step = Step("batches of expired messages", batch.originator_id, partial(_expire, batch))
            yield batch.position, step
        requested = {request.resource_id for request in self._requests.values()}
        for position, organization, id, cause in self._messages:
            later = [hold for hold in self._holds_of(organization) if hold.position > position]
            if later and id not in requested:
                erasure_id = self._requests[cause].id if cause in self._requests else ""
                decide = partial(self._erase_before_holds, id, erasure_id, later)
                step = Step("erased messages", f"{Message.KIND}:{id}", decide)
                yield self._completed_at.get(erasure_id, position), step

    def _holds_of(self, organization: str) -> list[HoldPlaced]:
        """Return the lost holds that were still active when the source ended."""
        active = (hold for hold in self._holds if hold.id not in self._releases)
        return [hold for hold in active if hold.organization == organization]

    async def _place(self, lost: HoldPlaced, unit: UnitOfWork) -> str | None:
        is_released = lost.id in self._releases
        if await unit.find(LegalHold, lost.id) or (is_released and not _has_scope(lost)):
            return None
        if not _has_scope(lost):
            raise Conflict(
                "The export does not show whom this hold covers. Use one that an owner took with"
                " include=content, or place the hold again before you resume retention."
            )
        was, organization = lost.mutate(None), lost.organization
        people = [
            id
            for id in was.scope.user_ids
            if await unit.find(Membership, membership_id(id, organization))
        ]
        places = [id for id in was.scope.channel_ids if await unit.find(Channel, id)]
        if not (people or places):
            raise Absent
        scope = was.scope._replace(user_ids=frozenset(people), channel_ids=frozenset(places))
        # Investigators may read private messages, which is a right that only an owner gives.
        await record_hold(unit, LegalHold(lost.id, organization), was.name, scope, [])
        return None if is_released else "has no investigators until an owner names them"

    async def _release(self, lost: HoldReleased, unit: UnitOfWork) -> None:
        hold = await existing(unit, LegalHold, lost.id)
        if not hold.released_at:
            await self._store.require_unchanged(hold)
            await self._require_holds_known(unit, lost.organization)
            await release_hold(unit, hold)

    async def _erase_person(self, lost: ErasureRequested, unit: UnitOfWork) -> None:
        id = membership_id(lost.resource_id, lost.organization)
        person = await existing(unit, Membership, id)
        if person.erased:
            return
        await self._store.require_unchanged(person, lambda one: isinstance(one, UserReactivated))
        if lost.id in self._completed_at:
            await require_no_held_message(unit, self._store.recorder, person)
        else:
            await self._require_holds_known(unit, lost.organization)
        await erasure.request_for_person(unit, self._store.keys, person)

    async def _erase_one(self, lost: ErasureRequested, unit: UnitOfWork) -> None:
        keys, id = self._store.keys, lost.resource_id
        if lost.resource_type == Invitation.KIND:
            await erasure.request_for_invitation(unit, keys, await existing(unit, Invitation, id))
        else:
            await erasure.request_for_message(unit, keys, await existing(unit, Message, id))

    async def _erase_before_holds(
        self, id: str, erasure_id: str, later: list[HoldPlaced], unit: UnitOfWork
    ) -> None:
        """Erase a message that a worker had erased, if a later hold would keep it from doing so."""
        message = await existing(unit, Message, id)
        scopes = [hold.mutate(None).scope for hold in later]
        if message.erased or not await is_covered(unit, message, scopes):
            return
        pending = await unit.find(Erasure, erasure_id) if erasure_id else None
        if pending and not pending.completed_at:
            # That erasure's job removes the text, so the message needs no job of its own.
            await ERASERS[Message.KIND](unit, id)
        else:
            await erasure.request_for_message(unit, self._store.keys, message)

    async def _require_holds_known(self, unit: UnitOfWork, organization: str) -> None:
        """Refuse a step that could destroy what a hold of unknown scope was keeping."""
        for hold in self._holds_of(organization):
            if not (_has_scope(hold) or await unit.find(LegalHold, hold.id)):
                raise Conflict(f"The hold {hold.id}, which may cover the same, was not placed.")


async def _expire(lost: RetentionApplied, unit: UnitOfWork) -> None:
    batch = Erasure(new_id(), lost.organization)
    await retention.erase_batch(unit, batch, lost.resources, lambda _: True)


def _has_scope(hold: HoldPlaced) -> bool:
    return hold.user_ids is not None and hold.channel_ids is not None
