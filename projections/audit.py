"""The revision log: an index over every event. The entries themselves are read from the log.

Nothing here knows any one event, so a new kind of event needs no audit code.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Index,
    Subquery,
    Table,
    bindparam,
    exists,
    func,
    select,
    text,
    union_all,
)

from infra.log.row import Row
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection
from projections.audit_entries import Outcome, indexed_fields

audit = Projection("audit", version=1)


def _index(name: str, where: str | None = None) -> Index:
    partial = text(where) if where else None
    return Index(
        f"entries_by_{name}",
        *("organization", name, "position"),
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
    Column("actor_id", TEXT),
    Column("done_to", TEXT),
    Column("resource_type", TEXT, nullable=False),
    Column("resource_id", TEXT, nullable=False),
    Column("whole_id", TEXT),  # Of the aggregate, if the resource is a part of one.
    Column("channel_id", TEXT),
    Column("outcome", TEXT, nullable=False),
    Index("entries_by_organization", "organization", "position"),
    *map(_index, ("action", "actor_id", "resource_type", "resource_id", "channel_id")),
    _index("done_to", "done_to IS NOT NULL"),
    _index("whole_id", "whole_id IS NOT NULL"),
    _index("outcome", "outcome = 'denied'"),
)
TOTALS = Table(
    "totals",
    audit.tables,
    Column("organization", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


# Times rise with positions, but not strictly. This says which stretch of the log to look in.
ZONES = Table(
    "zones",
    audit.tables,
    Column("organization", TEXT, primary_key=True),
    Column("number", NUMBER, primary_key=True),
    Column("count", NUMBER, nullable=False),
    *(Column(name, TEXT, nullable=False) for name in ("least", "greatest")),
)
ZONE_POSITIONS = 2048


@audit.on_any_row
def _fold(row: Row) -> Iterator[Change]:
    entry = indexed_fields(row, orjson.loads(row.body))
    yield Insert(ENTRIES, entry)
    yield Count(TOTALS, row.organization)
    yield Count(ZONES, (row.organization, row.position // ZONE_POSITIONS), spanning=entry["at"])


class AuditFilter(NamedTuple):
    action: str | None = None
    actor_id: str | None = None
    resource_type: str | None = None
    channel_id: str | None = None
    outcome: Outcome | None = None
    resource_id: str | None = None
    user_id: str | None = None
    since: str | None = None
    until: str | None = None


GROUPS: dict[str, ColumnElement[str]] = {
    "action": ENTRIES.c.action,
    "actorId": func.coalesce(ENTRIES.c.actor_id, ""),
    "resourceType": ENTRIES.c.resource_type,
    "outcome": ENTRIES.c.outcome,
    "day": func.substr(ENTRIES.c.at, 1, 10),
}


def list_positions(
    connection: Connection, pager: Pager, organization: str, wanted: AuditFilter, newest_first: bool
) -> Page:
    total = None
    if not any(wanted):
        counted = select(TOTALS.c["count"]).where(TOTALS.c.organization == organization)
        total = connection.scalar(counted) or 0
    found = _matching(connection, ENTRIES.c.position, organization, wanted)
    return pager.page(
        connection, select(found), [found.c.position], descending=newest_first, total=total
    )


def list_revisions(
    connection: Connection, pager: Pager, organization: str, kind: str, id: str, newest_first: bool
) -> Page:
    """With those of its parts."""
    its_own = select(ENTRIES.c.position).filter_by(
        organization=organization, resource_id=id, resource_type=kind
    )
    mixed = ENTRIES.c.whole_id.is_not(None) & exists(its_own.correlate(None)) | (
        ENTRIES.c.resource_type == kind
    )
    found = _matching(
        connection, ENTRIES.c.position, organization, AuditFilter(resource_id=id), mixed
    )
    return pager.page(connection, select(found), [found.c.position], descending=newest_first)


def summarize(
    connection: Connection, pager: Pager, organization: str, wanted: AuditFilter, by: str
) -> Page:
    found = _matching(connection, GROUPS[by].label("key"), organization, wanted)
    return pager.page(
        connection, select(found.c.key, func.count()).group_by(found.c.key), [found.c.key]
    )


def _matching(
    connection: Connection,
    column: ColumnElement[Any],
    organization: str,
    wanted: AuditFilter,
    *more: ColumnElement[bool],
) -> Subquery:
    """Each "or" is a union, so that both sides are read in order from their own indexes."""
    entries = ENTRIES.c
    shared = [
        entries.organization == organization,
        *more,
        *_in_time(connection, organization, wanted),
    ]
    exact = ("action", "actor_id", "resource_type", "channel_id")
    shared += [entries[name] == value for name in exact if (value := getattr(wanted, name))]
    if wanted.outcome:  # As a literal, which a partial index can be matched to.
        shared.append(entries.outcome == bindparam("outcome", wanted.outcome, literal_execute=True))
    either = [
        [one == id for one in columns]
        for id, columns in (
            (wanted.user_id, (entries.actor_id, entries.done_to)),
            (wanted.resource_id, (entries.resource_id, entries.whole_id)),
        )
        if id
    ]
    sides = [select(column).where(*shared, *choice) for choice in product(*either)]
    return (union_all(*sides) if either else sides[0]).subquery("entries_found")


def _in_time(
    connection: Connection, organization: str, wanted: AuditFilter
) -> list[ColumnElement[bool]]:
    if not (wanted.since or wanted.until):
        return []
    since, until, zones = wanted.since or "", wanted.until or "~", ZONES.c
    overlapping = (
        zones.organization == organization,
        zones.greatest >= since,
        zones.least <= until,
    )
    first, last = connection.execute(
        select(func.min(zones.number), func.max(zones.number)).where(*overlapping)
    ).one()
    span = (0, 0) if first is None else (first * ZONE_POSITIONS, (last + 1) * ZONE_POSITIONS)
    return [ENTRIES.c.at >= since, ENTRIES.c.at <= until, ENTRIES.c.position.between(*span)]
