"""Handles: the names by which people are mentioned. Each is unique in its organization.

A handle is an aggregate of its own, so that a node of release 0.1.0 can still load the membership.
"""

from collections.abc import Iterator
from itertools import count

from commands.agents.agent import roster_of
from commands.identity.membership import Membership
from commands.unique_keys import holder_of, release_unique_key, take_unique_key
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug

MAX_CHARACTERS, MAX_WORDS = 40, 4
EVERYONE_IN_CHANNEL = "channel"
RESERVED = frozenset({EVERYONE_IN_CHANNEL, "here", "everyone", "all"})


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


async def person_with_handle(
    unit: UnitOfWork, keys: KeyRing, organization: str, handle: str
) -> str | None:
    return await holder_of(unit, _key_of(keys, organization, handle))


async def give_handle(unit: UnitOfWork, keys: KeyRing, person: Membership, wanted: str) -> str:
    """Give a person the free handle that is nearest to a name, and return it."""
    for handle in _variants(wanted):
        if await take_handle(unit, keys, person, handle):
            break
    return handle


async def take_handle(unit: UnitOfWork, keys: KeyRing, person: Membership, handle: str) -> bool:
    """Return False if the handle is reserved, or is someone else's or an agent's."""
    organization = person.organization
    own = await unit.find(Handle, person.id) or Handle(person.id, organization)
    if handle == own.handle:
        return True
    if handle in RESERVED or handle in (await roster_of(unit, organization)).slugs.values():
        return False
    key = _key_of(keys, organization, handle)
    if not await take_unique_key(unit, key, organization, person.user_id):
        return False
    if own.handle:
        await release_unique_key(unit, _key_of(keys, organization, own.handle))
    unit.record(own, HandleChanged(user_id=person.user_id, handle=handle))
    return True


def _variants(name: str) -> Iterator[str]:
    words = "".join(letter if letter.isalnum() else " " for letter in slug(name)).split()
    plain = "-".join(words[:MAX_WORDS])[: MAX_CHARACTERS - 6].strip("-") or "user"
    yield plain
    yield from (f"{plain}{number}" for number in count(2))


def _key_of(keys: KeyRing, organization: str, handle: str) -> str:
    return derived_id(keys.ids, "handle", organization, handle)
