"""Handles: the names by which people are mentioned. Each is unique in its organization.

A handle is an aggregate of its own, so that a node of release 0.1.0 can still load the membership.
"""

import re

from commands.agents.agent import roster_of
from commands.identity.members import require_not_erased
from commands.identity.membership import Membership, membership_id
from commands.unique_keys import holder_of, release_unique_key, take_unique_key
from infra.errors import Conflict
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.unit import Aggregates, UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import MARKS, slug

MAX_CHARACTERS, MAX_WORDS = 40, 4
WORD = re.compile(rf"[^\W_](?:[^\W_]|[{MARKS}])*")
RESERVED = frozenset({"channel", "here", "everyone", "all"})
"""Each of these mentions all of a channel's members."""


class Handle(Aggregate, kind="handle"):
    """Its id is the membership's."""

    handle: str | None = None
    """This is its own `slug`: up to `MAX_WORDS` words of letters and digits, with hyphens."""


class HandleChanged(Event[Handle], name="handle.changed"):
    user_id: str
    handle: str | None = private()

    def apply(self, own: Handle) -> None:
        own.handle = self.handle

    def event_scope(self, own: Handle) -> EventScope:
        return own.event_scope()._replace(subject=self.user_id)


class HandleErased(Event[Handle], name="handle.erased"):
    def apply(self, own: Handle) -> None:
        own.handle = None


def checked_handle(text: str) -> str:
    """Return a handle as it is stored. Raise `ValueError` if the text cannot be one."""
    handle = slug(text.strip().removeprefix("@"))
    words = handle.split("-")
    if (
        len(handle) > MAX_CHARACTERS
        or len(words) > MAX_WORDS
        or not all(map(WORD.fullmatch, words))
    ):
        raise ValueError(
            f"must be 1 to {MAX_WORDS} words of letters and digits, joined by hyphens, and at most"
            f" {MAX_CHARACTERS} characters"
        )
    return handle


async def handle_of(aggregates: Aggregates, person: Membership) -> str | None:
    """Return None for someone who is erased, or to whom a worker has yet to give a handle."""
    own = None if person.erased else await aggregates.find(Handle, person.id)
    return own.handle if own else None


async def person_with_handle(
    unit: UnitOfWork, keys: KeyRing, organization: str, handle: str
) -> str | None:
    user_id = await holder_of(unit, _key_of(keys, organization, handle))
    # A node of release 0.1.0 erases a person without releasing their handle's key.
    if user_id and (await unit.get(Membership, membership_id(user_id, organization))).erased:
        return None
    return user_id


async def give_handle(unit: UnitOfWork, keys: KeyRing, person: Membership, wanted: str) -> str:
    """Give a person the free handle that is nearest to a name, and return it.

    If the name is taken, it gets a number. The search doubles that number and then bisects, so it
    reads few keys however many people share the name.
    """
    words = WORD.findall(slug(wanted))
    plain = "-".join(words[:MAX_WORDS])[: MAX_CHARACTERS - 6].strip("-") or "user"

    def numbered(number: int) -> str:
        return plain if number == 1 else f"{plain}{number}"

    taken, free = 0, 1
    while not await _is_free_for(unit, keys, person, numbered(free)):
        taken, free = free, free * 2
    while (middle := (taken + free) // 2) > taken:
        if await _is_free_for(unit, keys, person, numbered(middle)):
            free = middle
        else:
            taken = middle
    await _take(unit, keys, person, numbered(free))
    return numbered(free)


async def give_missing_handle(
    unit: UnitOfWork, keys: KeyRing, organization: str, user_id: str
) -> None:
    """Give a handle to someone whom release 0.1.0 added, unless they have one by now."""
    person = await unit.get(Membership, membership_id(user_id, organization))
    if person.display_name and not await handle_of(unit, person):
        await give_handle(unit, keys, person, person.display_name)


async def change_handle(unit: UnitOfWork, keys: KeyRing, person: Membership, handle: str) -> None:
    require_not_erased(person)
    if not await _is_free_for(unit, keys, person, handle):
        raise Conflict(
            "That handle is reserved, or a person or an agent has it.", code="HANDLE_TAKEN"
        )
    await _take(unit, keys, person, handle)


async def erase_handle(unit: UnitOfWork, keys: KeyRing, person: Membership) -> None:
    own = await unit.find(Handle, person.id)
    if own and own.handle:
        await release_unique_key(unit, _key_of(keys, person.organization, own.handle))
        unit.record(own, HandleErased())


async def _is_free_for(unit: UnitOfWork, keys: KeyRing, person: Membership, handle: str) -> bool:
    """This reads the roster, so the command conflicts with an agent who takes the name first."""
    holder = await person_with_handle(unit, keys, person.organization, handle)
    if holder:
        return holder == person.user_id
    roster = await roster_of(unit, person.organization)
    return handle not in RESERVED and handle not in roster.slugs.values()


async def _take(unit: UnitOfWork, keys: KeyRing, person: Membership, handle: str) -> None:
    """Record a handle that `_is_free_for` has allowed. An erased person may still hold its key."""
    organization = person.organization
    own = await unit.find(Handle, person.id) or Handle(person.id, organization)
    if handle == own.handle:
        return
    key = _key_of(keys, organization, handle)
    if await holder_of(unit, key):
        await release_unique_key(unit, key)
    await take_unique_key(unit, key, organization, person.user_id)
    if own.handle:
        await release_unique_key(unit, _key_of(keys, organization, own.handle))
    unit.record(own, HandleChanged(user_id=person.user_id, handle=handle))


def _key_of(keys: KeyRing, organization: str, handle: str) -> str:
    return derived_id(keys.ids, "handle", organization, handle)
