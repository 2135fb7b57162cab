"""Placing and releasing legal holds, and reading under one."""

from typing import Literal

from commands.access.absent import as_caller
from commands.access.caller import Caller
from commands.access.decision import may, not_found, sees
from commands.access.resources import AtHold
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.audit.held import hold_roster_of, is_covered
from commands.audit.hold import (
    HoldDelisted,
    HoldListed,
    HoldPlaced,
    HoldReleased,
    InvestigatorsChanged,
    LegalHold,
    Scope,
)
from commands.audit.reads import AuditRead
from commands.chat.attachment import Attachment
from commands.chat.channel import Channel
from commands.chat.message import Message
from commands.identity.membership import Membership, membership_id
from commands.integrations.hook import Hook
from infra import clock
from infra.errors import Conflict, Invalid
from infra.ids import new_id
from infra.log.model import Event, EventScope, private
from infra.log.unit import UnitOfWork

MAX_ACTIVE = 1000
SHORTEST_MILLISECONDS = 23 * 3600 * 1000 - 1
"""The day on which clocks go forward has 23 hours, and a period includes both its ends."""


class HoldRead(Event[AuditRead], name="audit.hold_read"):
    hold_id: str
    what: Literal["messages", "file", "bundle"]
    detail: str | None = private(personal=False)
    """The search or the file's id, which would tell an admin whom the hold concerns."""

    def event_scope(self, _: AuditRead) -> EventScope:
        return EventScope(f"{LegalHold.KIND}:{self.hold_id}")


async def place_hold(
    unit: UnitOfWork, organization: str, name: str, scope: Scope, investigator_ids: list[str]
) -> LegalHold:
    if not (scope.user_ids or scope.channel_ids):
        raise Invalid.at("body", None, "A hold needs a scope: give `userIds` or `channelIds`.")
    for id in sorted(scope.user_ids):
        await _member(unit, organization, "userIds", id)
    for id in sorted(scope.channel_ids):
        await require_channel(unit, organization, "body", "channelIds", id)
    _check_period(scope)
    await _check_investigators(unit, organization, scope, investigator_ids)
    if len((await hold_roster_of(unit, organization)).active_ids) >= MAX_ACTIVE:
        raise Conflict(f"An organization has at most {MAX_ACTIVE:,} active holds.")
    return await record_hold(unit, LegalHold(new_id(), organization), name, scope, investigator_ids)


async def record_hold(
    unit: UnitOfWork, hold: LegalHold, name: str, scope: Scope, investigator_ids: list[str]
) -> LegalHold:
    """Record a new hold whose scope and investigators need no check."""
    placed = HoldPlaced(
        name=name,
        user_ids=" ".join(sorted(scope.user_ids)),
        channel_ids=" ".join(sorted(scope.channel_ids)),
        since=scope.since,
        until=scope.until,
        investigator_ids=list(dict.fromkeys(investigator_ids)),
    )
    hold = unit.record(hold, placed)
    unit.record(await hold_roster_of(unit, hold.organization), HoldListed(hold_id=hold.id))
    return hold


async def set_investigators(unit: UnitOfWork, hold: LegalHold, ids: list[str]) -> LegalHold:
    require_active(hold)
    added = [id for id in ids if id not in hold.investigator_ids]
    await _check_investigators(unit, hold.organization, hold.scope, added)
    if set(ids) == set(hold.investigator_ids):
        return hold
    return unit.record(hold, InvestigatorsChanged(investigator_ids=list(dict.fromkeys(ids))))


async def release_hold(unit: UnitOfWork, hold: LegalHold) -> LegalHold:
    if hold.released_at:
        return hold
    hold = unit.record(hold, HoldReleased())
    unit.record(await hold_roster_of(unit, hold.organization), HoldDelisted(hold_id=hold.id))
    return hold


async def holds_known_to(unit: UnitOfWork, caller: Caller) -> list[LegalHold]:
    roster = await hold_roster_of(unit, caller.organization)
    holds = [await unit.get(LegalHold, id) for id in roster.hold_ids]
    return [hold for hold in holds if sees(caller, AtHold(hold))]


def require_active(hold: LegalHold) -> None:
    if hold.released_at:
        raise Conflict("This hold has been released.", code="HOLD_RELEASED")


def record_hold_read(
    unit: UnitOfWork,
    hold: LegalHold,
    what: Literal["messages", "file", "bundle"],
    detail: str | None = None,
) -> None:
    require_active(hold)
    read = HoldRead(hold_id=hold.id, what=what, detail=detail)
    unit.record(AuditRead(new_id(), hold.organization), read)


async def read_held_file(unit: UnitOfWork, hold: LegalHold, attachment_id: str) -> Attachment:
    """Find the file of a message that the hold covers, even a deleted one, and record the read."""
    record_hold_read(unit, hold, "file", attachment_id)
    file = await unit.find(Attachment, attachment_id)
    if not (file and file.message_id) or file.gone or file.organization != hold.organization:
        raise not_found()
    if not await is_covered(unit, await unit.get(Message, file.message_id), [hold.scope]):
        raise not_found()
    return file


async def require_channel(
    unit: UnitOfWork, organization: str, where: Literal["body", "query"], field: str, id: str
) -> None:
    channel = await unit.find(Channel, id)
    if channel is None or channel.organization != organization:
        raise Invalid.at(where, field, f"{id} is not a channel of this organization")


async def is_author(unit: UnitOfWork, organization: str, id: str) -> bool:
    person = await unit.find(Membership, membership_id(id, organization))
    found = person or await unit.find(Agent, id) or await unit.find(Hook, id)
    return found is not None and found.organization == organization


def _check_period(scope: Scope) -> None:
    # A mistyped year would otherwise hold nothing, and no one would notice.
    if scope.since and scope.since > clock.now():
        raise Invalid.at("body", "from", "is in the future, so nothing would be held yet")
    if scope.since and scope.until:
        length = clock.to_milliseconds(scope.until) - clock.to_milliseconds(scope.since)
        if length < SHORTEST_MILLISECONDS:
            raise Invalid.at("body", "to", "must be at least a day after `from`")


async def _check_investigators(
    unit: UnitOfWork, organization: str, scope: Scope, ids: list[str]
) -> None:
    for id in ids:
        person = await _member(unit, organization, "investigatorIds", id)
        if id in scope.user_ids:
            raise Invalid.at("body", "investigatorIds", f"{id} is one of the people held")
        if not (person.active and may(await as_caller(unit, person), Action.READ_AUDIT_LOG)):
            fault = f"{id} must be an active auditor, admin or owner"
            raise Invalid.at("body", "investigatorIds", fault)


async def _member(unit: UnitOfWork, organization: str, field: str, id: str) -> Membership:
    if person := await unit.find(Membership, membership_id(id, organization)):
        return person
    raise Invalid.at("body", field, f"{id} is not a person of this organization")
