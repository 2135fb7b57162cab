"""Deciding whether a legal hold covers something, and refusing to erase what one does."""

import asyncio

from commands.audit.hold import HoldRoster, LegalHold, Scope
from commands.chat.channel import Channel
from commands.chat.message import Message, MessagePosted
from commands.identity.membership import Membership, membership_id
from infra.errors import Conflict
from infra.log.codec import decode
from infra.log.recorder import Recorder
from infra.log.unit import UnitOfWork

PAGE_ROWS = 2000


class Held(Conflict):
    """It does not name the hold, which the caller may not be allowed to know of."""

    code = "LEGAL_HOLD"

    def __init__(self) -> None:
        super().__init__("A legal hold covers this, or some of it, so it cannot be erased.")


async def hold_roster_of(unit: UnitOfWork, organization: str) -> HoldRoster:
    return await unit.find(HoldRoster, organization) or HoldRoster(organization, organization)


async def held_scopes(unit: UnitOfWork, organization: str, but_for: str = "") -> list[Scope]:
    roster = await hold_roster_of(unit, organization)
    return [(await unit.get(LegalHold, id)).scope for id in roster.active_ids if id != but_for]


async def is_held(unit: UnitOfWork, message: Message) -> bool:
    return await is_covered(unit, message, await held_scopes(unit, message.organization))


async def is_covered(unit: UnitOfWork, message: Message, scopes: list[Scope]) -> bool:
    between = (await unit.get(Channel, message.channel_id)).between if scopes else ()
    where = (message.user_id, message.channel_id, message.created_at, between)
    return any(scope.covers(*where) for scope in scopes)


async def require_not_held(unit: UnitOfWork, message: Message) -> None:
    if await is_held(unit, message):
        raise Held


async def require_person_not_held(unit: UnitOfWork, person: Membership) -> None:
    """Refuse for someone whom a hold names, or who has a direct channel with such a person.

    The latter's name is needed to read that conversation, even if they never wrote in it.
    """
    scopes = await held_scopes(unit, person.organization)
    if named := set[str]().union(*(scope.user_ids for scope in scopes)):
        partners = [id for one in await _direct_channels(unit, person) for id in one.between]
        if not named.isdisjoint([person.user_id, *partners]):
            raise Held


async def require_no_held_message(unit: UnitOfWork, recorder: Recorder, person: Membership) -> None:
    """Refuse for someone who has written in a held channel. This reads all their events.

    It cannot see a message that is posted meanwhile, so the worker checks each one again.
    """
    scopes = [one for one in await held_scopes(unit, person.organization) if one.channel_ids]
    audiences = {f"channel:{id}" for scope in scopes for id in scope.channel_ids}
    for column in ("actor", "subject") if scopes else ():
        after = 0
        while rows := await asyncio.to_thread(
            recorder.involving, column, person.user_id, after, PAGE_ROWS
        ):
            after = rows[-1].position
            for row in rows:
                if row.name == MessagePosted.TOPIC and row.audience in audiences:
                    message = await unit.get(Message, decode(row).id)
                    if not message.erased:
                        await require_not_held(unit, message)


async def with_direct_channels(unit: UnitOfWork, organization: str, scope: Scope) -> Scope:
    """Return a hold's scope with its people's direct channels listed among its channels."""
    people = [await unit.get(Membership, membership_id(id, organization)) for id in scope.user_ids]
    direct = {one.id for person in people for one in await _direct_channels(unit, person)}
    return scope._replace(channel_ids=scope.channel_ids | direct)


async def _direct_channels(unit: UnitOfWork, person: Membership) -> list[Channel]:
    """No one can leave a direct channel, so these are all that the person has ever been in."""
    channels = [await unit.get(Channel, id) for id in person.channels]
    return [channel for channel in channels if channel.between]
