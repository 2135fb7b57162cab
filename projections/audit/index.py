"""The revision log's index over every event. The entries themselves are read from the log.

The fold depends on no particular event, so a new kind of event needs no audit code.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from commands.chat.message import MessagePosted
from infra.log.model import EVENTS
from infra.log.row import Row
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection
from infra.readmodels.query import AnySelect, Parameter, Query, Statement
from infra.readmodels.short_keys import IdEnd, is_in_organization, short_key
from projections.audit.entries import Outcome, indexed_fields

audit = Projection("audit", version=3)

MEMBER_ADDED, MEMBER_REMOVED = ChannelMemberAdded.TOPIC, ChannelMemberRemoved.TOPIC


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
)


def key_of(names: Sequence[str], values: Any) -> ColumnElement[str]:
    """Return the key of the index on these columns. `values` gives each part by its name."""
    are_words = ("action", "noun", "resource_type", "outcome")
    parts = (values[name] if name in are_words else IdEnd(values[name]) for name in names)
    return short_key(values["organization"], *parts)


def _add_index(*names: str, where: str | None = None) -> None:
    partial = text(where) if where else None
    Index(
        f"entries_by_{'_'.join(names) or 'organization'}",
        key_of(names, ENTRIES.c),
        ENTRIES.c.position,
        sqlite_where=partial,
        postgresql_where=partial,
    )


_add_index()
for _name in ("action", "noun", "actor_id", "resource_type", "resource_id", "channel_id"):
    _add_index(_name)
_add_index("actor_id", "action")
_add_index("done_to", where="done_to IS NOT NULL")
_add_index("whole_id", where="whole_id IS NOT NULL")
_add_index("outcome", where="outcome = 'denied'")
# With this, finding a channel's past members reads none of its messages.
_add_index("channel_id", "action", where=f"action IN ('{MEMBER_ADDED}', '{MEMBER_REMOVED}')")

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
    listing = _entries(_shape(wanted, *(["after"] if after else [])))
    values = _values(organization, wanted)
    return pager.page(listing, descending=newest_first, after=after, **values)


def list_revisions(
    pager: Pager, organization: str, kind: str, id: str, newest_first: bool
) -> Query[Page]:
    """Page through the positions of a resource's events, including those of its parts."""
    values = {"organization": organization, "resource_id": id, "resource_type": kind}
    return pager.page(_revisions(), descending=newest_first, **values)


def summarize(pager: Pager, organization: str, wanted: AuditFilter, by: str) -> Query[Page]:
    listing = _groups(_shape(wanted), by)
    return pager.page(listing, **_values(organization, wanted))


def count_by_quarter_hour(organization: str, wanted: AuditFilter) -> Query[list[Any]]:
    """Count entries by quarters of an hour in UTC, from which `days_in` makes any zone's days.

    Every zone's midnight begins such a quarter, whatever its offset on that day. The database then
    needs no zone data, of which SQLite has none.
    """
    statement = _quarter_hours(_shape(wanted))
    return statement.rows(**_values(organization, wanted))


def days_in(zone: tzinfo, quarter_hours: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
    days: Counter[str] = Counter()
    for start, count in quarter_hours:
        days[datetime.fromisoformat(f"{start}Z").astimezone(zone).date().isoformat()] += count
    return list(days.items())


class _Shape(NamedTuple):
    """All that a filter's SQL depends on."""

    given: tuple[str, ...]
    outcome: Outcome | None
    by_index: tuple[str, ...]
    """The filters that an index serves. The others are checked in each row that it proposes."""


_NARROWEST_FIRST = [
    ("resource_id",),
    ("outcome",),
    ("actor_id", "action"),
    *((name,) for name in ("actor_id", "user_id", "action", "noun", "resource_type", "channel_id")),
]
# Most of a channel's entries are posts, so these filters would narrow it less than it does them.
_OF_POSTS = {("action", MessagePosted.TOPIC), ("noun", "message"), ("resource_type", "message")}


def _shape(wanted: AuditFilter, *also_given: str) -> _Shape:
    given = {name: value for name, value in _as_columns(wanted).items() if value}
    usable = given.keys() - ({"outcome"} if wanted.outcome == "success" else set())
    if "channel_id" in given and "actor_id" not in given:
        usable -= {name for name, _ in _OF_POSTS & given.items()}
    by_index = next((names for names in _NARROWEST_FIRST if usable.issuperset(names)), ())
    return _Shape((*given, *also_given), wanted.outcome, by_index)


def _as_columns(wanted: AuditFilter) -> dict[str, Any]:
    """Return the filters by name, with a prefix as the noun that it stands for."""
    noun, _, verb = (wanted.action or "").partition(".")
    return wanted._asdict() | ({"action": None, "noun": noun} if verb == "*" else {})


def _values(organization: str, wanted: AuditFilter) -> dict[str, Any]:
    # Times are compared as text, in which "~" comes after every date.
    period = {"since": wanted.since or "", "until": wanted.until or "~"}
    return _as_columns(wanted) | period | {"organization": organization}


@lru_cache(MAX_LISTINGS)
def _entries(shape: _Shape) -> Listing:
    entries, conditions = _matching(shape)
    # With a filter that the index does not serve, a page may have to skip any number of rows.
    checked = set(shape.given) - {"since", "until", "after", *shape.by_index}
    query, total = select(entries.position).where(*conditions), None if shape.given else _TOTAL
    return Listing(
        query, [entries.position], total=total, is_costly=bool(checked and shape.by_index)
    )


@cache
def _revisions() -> Listing:
    kind = Parameter("resource_type")
    by_id = ("resource_id",)
    its_own = (
        select(ENTRIES.c.position)
        .filter_by(resource_id=Parameter("resource_id"), resource_type=kind)
        .where(key_of(by_id, ENTRIES.c) == _wanted_key(by_id))
        .where(is_in_organization(ENTRIES.c.organization))
    )
    entries, conditions = _matching(_Shape(by_id, None, by_id))
    of_a_part = entries.whole_id.is_not(None) & exists(its_own.correlate(None))
    query = select(entries.position).where(*conditions, of_a_part | (entries.resource_type == kind))
    return Listing(query, [entries.position])


@lru_cache(MAX_LISTINGS)
def _groups(shape: _Shape, by: str) -> Listing:
    query = _counts(GROUPS[by], *_matching(shape))
    return Listing(query, [query.selected_columns.key], is_costly=True)


@lru_cache(MAX_LISTINGS)
def _quarter_hours(shape: _Shape) -> Statement:
    def start(entries: Any) -> ColumnElement[str]:
        minute = func.substr(entries.at, 15, 2)
        quarter = case(*((minute >= first, first) for first in ("45", "30", "15")), else_="00")
        return func.substr(entries.at, 1, 14, type_=TEXT).concat(quarter)

    return Statement(_counts(start, *_matching(shape)), is_costly=True)


def _counts(
    key: Callable[[Any], ColumnElement[str]], entries: Any, conditions: list[ColumnElement[bool]]
) -> AnySelect:
    found = select(key(entries).label("key")).where(*conditions).subquery("groups")
    return select(found.c.key, func.count()).group_by(found.c.key)


def _matching(shape: _Shape) -> tuple[Any, list[ColumnElement[bool]]]:
    """Return the columns to select from, and the conditions for the filters that are given.

    A filter that can match either of two columns becomes a union, so that each side is read in
    order from its own index. PostgreSQL does that only if the conditions are outside the union.
    """
    given, outcome, by_index = shape
    either = [name for name in _EITHER if name in given]

    def side(*columns: str) -> AnySelect:
        chosen = dict(zip(either, columns, strict=True))
        key = key_of([chosen.get(name, name) for name in by_index], ENTRIES.c)
        anys = (ENTRIES.c[column].label(f"any_{name}") for name, column in chosen.items())
        return select(ENTRIES, key.label("key"), *anys)

    sides = [side(*columns) for columns in product(*map(_EITHER.__getitem__, either))]
    entries = union_all(*sides).subquery("entries_found").c if either else ENTRIES.c
    key = entries.key if either else key_of(by_index, ENTRIES.c)
    exact = ("action", "noun", "actor_id", "resource_type", "channel_id")
    conditions = [
        key == _wanted_key(by_index),
        is_in_organization(entries.organization),
        *(entries[f"any_{name}"] == Parameter(name) for name in either),
        *(entries[name] == Parameter(name) for name in exact if name in given),
        *(_in_period(entries) if "since" in given or "until" in given else ()),
        *([entries.position > Parameter("after")] if "after" in given else ()),
    ]
    # The outcome is part of the SQL, so that the planner can use the partial index.
    if outcome:
        conditions.append(entries.outcome == outcome)
    return entries, conditions


def _wanted_key(names: Sequence[str]) -> ColumnElement[str]:
    return key_of(names, {name: Parameter(name) for name in ("organization", *names)})


def _in_period(entries: Any) -> list[ColumnElement[bool]]:
    since, until, zones = Parameter("since"), Parameter("until"), ZONES.c
    overlaps = (zones.organization == _ORGANIZATION, zones.greatest >= since, zones.least <= until)
    first = select(func.min(zones.number) * ZONE_POSITIONS).where(*overlaps)
    last = select((func.max(zones.number) + 1) * ZONE_POSITIONS).where(*overlaps)
    return [
        entries.at.between(since, until),
        entries.position.between(first.scalar_subquery(), last.scalar_subquery()),
    ]
