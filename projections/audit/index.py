"""The revision log's index over every event. The entries themselves are read from the log.

The fold depends on no particular event, so a new kind of event needs no audit code.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    Column,
    ColumnElement,
    Index,
    Table,
    case,
    exists,
    func,
    select,
    text,
    union_all,
)

from commands.chat.channel import ChannelMemberAdded, ChannelMemberRemoved
from infra.log.model import EVENTS
from infra.log.row import Row
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection
from infra.readmodels.query import AnySelect, Parameter, Query, Statement
from projections.audit.entries import Outcome, indexed_fields

audit = Projection("audit", version=2)

MEMBER_ADDED, MEMBER_REMOVED = ChannelMemberAdded.TOPIC, ChannelMemberRemoved.TOPIC


def _index(name: str, where: str | None = None, *more: str) -> Index:
    partial = text(where) if where else None
    return Index(
        "_".join(["entries_by", name, *more]),
        *("organization", name, *more, "position"),
        sqlite_where=partial,
        postgresql_where=partial,
    )


ENTRIES = Table(
    "entries",
    audit.tables,
    Column("position", NUMBER, primary_key=True, autoincrement=False),
    Column("organization", TEXT, nullable=False),
    Column("at", TEXT, nullable=False),
    Column("action", TEXT, nullable=False),
    Column("noun", TEXT, nullable=False),  # The action up to its dot, for prefixes.
    Column("actor_id", TEXT),
    Column("done_to", TEXT),
    Column("resource_type", TEXT, nullable=False),
    Column("resource_id", TEXT, nullable=False),
    Column("whole_id", TEXT),  # The aggregate's id, if the resource is a part of one.
    Column("channel_id", TEXT),
    Column("outcome", TEXT, nullable=False),
    Index("entries_by_organization", "organization", "position"),
    *map(_index, ("action", "noun", "actor_id", "resource_type", "resource_id", "channel_id")),
    _index("done_to", "done_to IS NOT NULL"),
    _index("whole_id", "whole_id IS NOT NULL"),
    _index("outcome", "outcome = 'denied'"),
    # With this, finding a channel's past members reads none of its messages.
    _index("channel_id", f"action IN ('{MEMBER_ADDED}', '{MEMBER_REMOVED}')", "action"),
)
TOTALS = Table(
    "totals",
    audit.tables,
    Column("organization", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


# A zone is a range of positions, with its earliest and latest time. Times do not rise strictly with
# positions, so a filter by time uses zones to find which positions to search.
ZONES = Table(
    "zones",
    audit.tables,
    Column("organization", TEXT, primary_key=True),
    Column("number", NUMBER, primary_key=True),
    Column("count", NUMBER, nullable=False),
    *(Column(name, TEXT, nullable=False) for name in ("least", "greatest")),
)
ZONE_POSITIONS = 2048
MAX_LISTINGS = 64
"""How many combinations of filters are kept compiled. There are thousands in all."""


@audit.on_any_row
def _fold(row: Row) -> Iterator[Change]:
    entry = indexed_fields(row, orjson.loads(row.body))
    yield Insert(ENTRIES, entry)
    yield Count(TOTALS, row.organization)
    yield Count(ZONES, (row.organization, row.position // ZONE_POSITIONS), spanning=entry["at"])


@lru_cache(maxsize=256)
def actions_matching(action: str | None) -> tuple[str, ...]:
    """Return the events' names that a filter stands for: one, or all that have a prefix."""
    if action and action.endswith(".*"):
        return tuple(sorted(name for name in EVENTS if name.startswith(action[:-1])))
    return (action,) if action else ()


class AuditFilter(NamedTuple):
    action: str | None = None
    """An event's name, or a prefix such as `message.*` that matches at least one."""
    actor_id: str | None = None
    resource_type: str | None = None
    channel_id: str | None = None
    outcome: Outcome | None = None
    resource_id: str | None = None
    user_id: str | None = None
    since: str | None = None
    until: str | None = None

    def matches(self, entry: dict[str, Any]) -> bool:
        """Say whether the list would have this row of the index. A stream has no index to ask."""
        for name, value in zip(self._fields, self, strict=True):
            if not value:
                continue
            if name == "since":
                is_match = entry["at"] >= value
            elif name == "until":
                is_match = entry["at"] <= value
            elif name == "action":
                is_match = entry["action"] in actions_matching(value)
            else:
                is_match = any(entry[column] == value for column in _EITHER.get(name, [name]))
            if not is_match:
                return False
        return True


_EITHER = {"user_id": ("actor_id", "done_to"), "resource_id": ("resource_id", "whole_id")}
GROUPS: dict[str, Callable[[Any], ColumnElement[str]]] = {
    "action": lambda entries: entries.action,
    "actorId": lambda entries: func.coalesce(entries.actor_id, ""),
    "channelId": lambda entries: func.coalesce(entries.channel_id, ""),
    "resourceType": lambda entries: entries.resource_type,
    "outcome": lambda entries: entries.outcome,
    "day": lambda entries: func.substr(entries.at, 1, 10),
}


_ORGANIZATION = Parameter("organization")
_TOTAL = select(TOTALS.c["count"]).where(TOTALS.c.organization == _ORGANIZATION)


def list_positions(
    pager: Pager,
    organization: str,
    wanted: AuditFilter,
    newest_first: bool,
    after: int | None = None,
) -> Query[Page]:
    listing = _entries(_given(wanted) + (("after",) if after else ()), wanted.outcome)
    values = _values(organization, wanted)
    return pager.page(listing, descending=newest_first, after=after, **values)


def list_revisions(
    pager: Pager, organization: str, kind: str, id: str, newest_first: bool
) -> Query[Page]:
    """Page through the positions of a resource's events, including those of its parts."""
    values = {"organization": organization, "resource_id": id, "resource_type": kind}
    return pager.page(_revisions(), descending=newest_first, **values)


def summarize(pager: Pager, organization: str, wanted: AuditFilter, by: str) -> Query[Page]:
    listing = _groups(_given(wanted), wanted.outcome, by)
    return pager.page(listing, **_values(organization, wanted))


def count_by_quarter_hour(organization: str, wanted: AuditFilter) -> Query[list[Any]]:
    """Count entries by quarters of an hour in UTC, from which `days_in` makes any zone's days.

    Every zone's midnight begins such a quarter, whatever its offset on that day. The database then
    needs no zone data, of which SQLite has none.
    """
    statement = _quarter_hours(_given(wanted), wanted.outcome)
    return statement.rows(**_values(organization, wanted))


def days_in(zone: tzinfo, quarter_hours: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    days: Counter[str] = Counter()
    for start, count in quarter_hours:
        days[datetime.fromisoformat(f"{start}Z").astimezone(zone).date().isoformat()] += count
    return list(days.items())


def _given(wanted: AuditFilter) -> tuple[str, ...]:
    return tuple(name for name, value in _as_columns(wanted).items() if value)


def _as_columns(wanted: AuditFilter) -> dict[str, Any]:
    """Return the filters by name, with a prefix as the noun that it stands for."""
    noun, _, verb = (wanted.action or "").partition(".")
    return wanted._asdict() | ({"action": None, "noun": noun} if verb == "*" else {})


def _values(organization: str, wanted: AuditFilter) -> dict[str, Any]:
    # Times are compared as text, in which "~" comes after every date.
    period = {"since": wanted.since or "", "until": wanted.until or "~"}
    return _as_columns(wanted) | period | {"organization": organization}


@lru_cache(MAX_LISTINGS)
def _entries(given: tuple[str, ...], outcome: Outcome | None) -> Listing:
    entries, conditions = _matching(given, outcome)
    # An index serves only one filter, so with more of them a page may have to skip any number of
    # rows.
    is_costly = len(set(given) - {"since", "until", "after"}) > 1
    query = select(entries.position).where(*conditions)
    return Listing(query, [entries.position], total=None if given else _TOTAL, is_costly=is_costly)


@cache
def _revisions() -> Listing:
    kind = Parameter("resource_type")
    its_own = select(ENTRIES.c.position).filter_by(
        organization=_ORGANIZATION, resource_id=Parameter("resource_id"), resource_type=kind
    )
    entries, conditions = _matching(("resource_id",), None)
    of_a_part = entries.whole_id.is_not(None) & exists(its_own.correlate(None))
    query = select(entries.position).where(*conditions, of_a_part | (entries.resource_type == kind))
    return Listing(query, [entries.position])


@lru_cache(MAX_LISTINGS)
def _groups(given: tuple[str, ...], outcome: Outcome | None, by: str) -> Listing:
    query = _counts(GROUPS[by], *_matching(given, outcome))
    return Listing(query, [query.selected_columns.key], is_costly=True)


@lru_cache(MAX_LISTINGS)
def _quarter_hours(given: tuple[str, ...], outcome: Outcome | None) -> Statement:
    def start(entries: Any) -> ColumnElement[str]:
        minute = func.substr(entries.at, 15, 2)
        quarter = case(*((minute >= first, first) for first in ("45", "30", "15")), else_="00")
        return func.substr(entries.at, 1, 14, type_=TEXT).concat(quarter)

    return Statement(_counts(start, *_matching(given, outcome)), is_costly=True)


def _counts(
    key: Callable[[Any], ColumnElement[str]], entries: Any, conditions: list[ColumnElement[bool]]
) -> AnySelect:
    found = select(key(entries).label("key")).where(*conditions).subquery("groups")
    return select(found.c.key, func.count()).group_by(found.c.key)


def _matching(
    given: tuple[str, ...], outcome: Outcome | None
) -> tuple[Any, list[ColumnElement[bool]]]:
    """Return the columns to select from, and the conditions for the filters that are given.

    A filter that can match either of two columns becomes a union, so that each side is read in
    order from its own index. PostgreSQL does that only if the conditions are outside the union.
    """
    either = {name: columns for name, columns in _EITHER.items() if name in given}
    choices = (
        [ENTRIES.c[column].label(f"any_{name}") for column in columns]
        for name, columns in either.items()
    )
    sides = [select(ENTRIES, *choice) for choice in product(*choices)]
    entries = union_all(*sides).subquery("entries_found").c if either else ENTRIES.c
    exact = ("action", "noun", "actor_id", "resource_type", "channel_id")
    conditions = [
        entries.organization == _ORGANIZATION,
        *(entries[f"any_{name}"] == Parameter(name) for name in either),
        *(entries[name] == Parameter(name) for name in exact if name in given),
        *(_in_period(entries) if "since" in given or "until" in given else ()),
        *([entries.position > Parameter("after")] if "after" in given else ()),
    ]
    # The outcome is part of the SQL, so that the planner can use the partial index.
    if outcome:
        conditions.append(entries.outcome == outcome)
    return entries, conditions


def _in_period(entries: Any) -> list[ColumnElement[bool]]:
    since, until, zones = Parameter("since"), Parameter("until"), ZONES.c
    overlaps = (zones.organization == _ORGANIZATION, zones.greatest >= since, zones.least <= until)
    first = select(func.min(zones.number) * ZONE_POSITIONS).where(*overlaps)
    last = select((func.max(zones.number) + 1) * ZONE_POSITIONS).where(*overlaps)
    return [
        entries.at.between(since, until),
        entries.position.between(first.scalar_subquery(), last.scalar_subquery()),
    ]
