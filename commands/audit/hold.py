"""The legal hold aggregate, its scope and its events.

Every admin can read the revision log, and one of them may be concerned. So a hold's name and whom
it covers are private values, with an audience of their own.
"""

from collections.abc import Collection
from typing import NamedTuple

from infra.log.model import Aggregate, Event, EventScope, private


class Scope(NamedTuple):
    """The messages that these people wrote or that are in these channels, within a period."""

    user_ids: frozenset[str] = frozenset()
    channel_ids: frozenset[str] = frozenset()
    since: str | None = None
    until: str | None = None

    def covers(
        self, author_id: str, channel_id: str, created_at: str, between: Collection[str] = ()
    ) -> bool:
        """`between` has a direct channel's people. A scope with one of them covers all of it."""
        in_period = (self.since or "") <= created_at <= (self.until or created_at)
        by_people = author_id in self.user_ids or not self.user_ids.isdisjoint(between)
        return in_period and (by_people or channel_id in self.channel_ids)


class LegalHold(Aggregate, kind="legal_hold"):
    name: str
    scope: Scope
    investigator_ids: tuple[str, ...]
    placed_by: str | None
    placed_at: str
    released_by: str | None = None
    released_at: str | None = None

    def event_scope(self) -> EventScope:
        return EventScope(self.key)


class HoldPlaced(Event[LegalHold], name="legal_hold.placed"):
    name: str | None = private(personal=False)
    user_ids: str | None = private(personal=False)
    channel_ids: str | None = private(personal=False)
    """Each of these two has ids with spaces between them."""
    since: str | None
    until: str | None
    investigator_ids: list[str]

    def apply(self, hold: LegalHold) -> None:
        people, channels = (
            frozenset((ids or "").split()) for ids in (self.user_ids, self.channel_ids)
        )
        hold.name, hold.scope = self.name or "", Scope(people, channels, self.since, self.until)
        hold.investigator_ids = tuple(self.investigator_ids)
        hold.placed_by, hold.placed_at = self.actor, self.at


class InvestigatorsChanged(Event[LegalHold], name="legal_hold.investigators_changed"):
    investigator_ids: list[str]

    def apply(self, hold: LegalHold) -> None:
        hold.investigator_ids = tuple(self.investigator_ids)


class HoldReleased(Event[LegalHold], name="legal_hold.released"):
    def apply(self, hold: LegalHold) -> None:
        hold.released_by, hold.released_at = self.actor, self.at


class HoldRoster(Aggregate, kind="hold_roster"):
    """An organization's holds, under its id.

    Every erasure reads this, so its commit fails if a hold has been placed since, on any node.
    """

    hold_ids: tuple[str, ...] = ()
    active_ids: tuple[str, ...] = ()


class HoldListed(Event[HoldRoster], name="hold_roster.added"):
    hold_id: str

    def apply(self, roster: HoldRoster) -> None:
        roster.hold_ids += (self.hold_id,)
        roster.active_ids += (self.hold_id,)


class HoldDelisted(Event[HoldRoster], name="hold_roster.removed"):
    hold_id: str

    def apply(self, roster: HoldRoster) -> None:
        roster.active_ids = tuple(id for id in roster.active_ids if id != self.hold_id)
