"""Counting what an erasure would remove, by running its commands and committing none."""

from collections import Counter

from commands.audit.erasure import ERASERS, erased_with, request_for_person, rows_involving
from commands.audit.held import Held, require_no_held_message
from commands.audit.hold import HoldRoster
from commands.identity.membership import Membership
from commands.knowledge.page import PageVersion
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.erasures import ERASED
from infra.log.model import A
from infra.log.recorder import Recorder
from infra.log.unit import Aggregates, UnitOfWork
from infra.secrets.keys import KeyRing


class DryRun:
    """How many aggregates of each kind would be erased, and how many a hold would keep.

    The versions of one page count once.
    """

    def __init__(self, aggregates: Aggregates) -> None:
        self._aggregates = aggregates
        self._counted: set[str] = set()
        self.erased: Counter[str] = Counter()
        self.held: Counter[str] = Counter()
        self.is_refused = False

    async def add(self, key: str, *, is_held: bool = False) -> bool:
        """Count an aggregate and all that goes with it. Return whether a hold would keep it."""
        kind, _, id = key.partition(":")
        if kind in ERASERS:
            try:
                await ERASERS[kind](unit := self._unit(), id)
            except Held:
                is_held = True
                await ERASERS[kind](unit := self._unit(ignoring_holds=True), id)
            await self._count(unit, self.held if is_held else self.erased)
        return is_held

    async def add_person(self, keys: KeyRing, recorder: Recorder, person: Membership) -> None:
        async for page in rows_involving(recorder, person.user_id):
            rows = [row for row in page if row.organization == person.organization]
            for key in erased_with(person.user_id, rows):
                await self.add(key)
        await request_for_person(unit := self._unit(ignoring_holds=True), keys, person)
        await self._count(unit, self.erased)
        try:
            await require_no_held_message(self._unit(), recorder, person)
            await request_for_person(self._unit(), keys, person)
        except Held:
            self.refuse()

    def refuse(self) -> None:
        """Note that a hold would refuse the whole request, which would then erase nothing."""
        self.is_refused, self.held, self.erased = True, self.held + self.erased, Counter()

    def _unit(self, *, ignoring_holds: bool = False) -> UnitOfWork:
        aggregates = _WithoutHolds(self._aggregates) if ignoring_holds else self._aggregates
        return UnitOfWork(aggregates, EventMetadata(new_id()))

    async def _count(self, unit: UnitOfWork, counts: Counter[str]) -> None:
        for event, _ in unit.events:
            if event.TOPIC.endswith(ERASED):
                key = event.originator_id
                if event.AGGREGATE is PageVersion:
                    key = (await unit.get(PageVersion, event.id)).page_id
                counts[event.AGGREGATE.KIND] += key not in self._counted
                self._counted.add(key)


class _WithoutHolds:
    def __init__(self, aggregates: Aggregates) -> None:
        self._aggregates = aggregates

    async def find(self, kind: type[A], id: str) -> A | None:
        return None if kind is HoldRoster else await self._aggregates.find(kind, id)
