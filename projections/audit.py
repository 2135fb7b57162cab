"""The revision log: an index over every event. The entries themselves are read from the log.

Nothing here knows any one event, so a new kind of event needs no audit code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from pydantic.alias_generators import to_camel
from sqlalchemy import Column, ColumnElement, Connection, Index, Table, or_, select, text
from typing_extensions import TypedDict

from infra.log.codec import ADDRESS, USER_AGENT, private_values
from infra.log.row import Row
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection

audit = Projection("audit", version=1)

Outcome = Literal["success", "denied"]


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
    Column("actor", TEXT),
    Column("done_to", TEXT),
    Column("resource_type", TEXT, nullable=False),
    Column("resource_id", TEXT, nullable=False),
    Column("channel_id", TEXT),
    Column("outcome", TEXT, nullable=False),
    Index("entries_by_organization", "organization", "position"),
    *map(_index, ("at", "action", "actor", "resource_type", "resource_id", "channel_id")),
    _index("done_to", "done_to IS NOT NULL"),
    _index("outcome", "outcome = 'denied'"),
)
TOTALS = Table(
    "totals",
    audit.tables,
    Column("organization", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


def _indexed(row: Row, body: dict[str, Any]) -> dict[str, Any]:
    resource_type, resource_id, *_ = row.aggregate.split(":")
    audience_type, _, audience_id = row.audience.partition(":")
    done_to = row.subject or body["fields"].get("user_id")
    return {
        "position": row.position,
        "organization": row.organization,
        "at": body["at"],
        "action": row.name,
        "actor": row.actor,
        "done_to": None if done_to == row.actor else done_to,
        "resource_type": resource_type,
        "resource_id": resource_id,
        "channel_id": audience_id if audience_type == "channel" else None,
        "outcome": "denied" if row.name.endswith(".denied") else "success",
    }


@audit.on_any_row
def _fold(row: Row) -> Iterator[Change]:
    yield Insert(ENTRIES, _indexed(row, orjson.loads(row.body)))
    yield Count(TOTALS, row.organization)


@dataclass(frozen=True)
class AuditFilter:
    action: str | None = None
    actor: str | None = None
    resource_type: str | None = None
    resource_id: str | None = None
    channel_id: str | None = None
    outcome: Outcome | None = None
    user_id: str | None = None
    since: str | None = None
    until: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        columns = ENTRIES.c
        found = [
            columns[name] == value
            for name, value in vars(self).items()
            if value and name in columns
        ]
        if self.user_id:
            found.append(or_(columns.actor == self.user_id, columns.done_to == self.user_id))
        if self.since:
            found.append(columns.at >= self.since)
        if self.until:
            found.append(columns.at <= self.until)
        return found


def list_positions(
    connection: Connection, pager: Pager, organization: str, wanted: AuditFilter, newest_first: bool
) -> Page:
    conditions, total = wanted.conditions(), None
    if not conditions:
        counted = select(TOTALS.c["count"]).where(TOTALS.c.organization == organization)
        total = connection.scalar(counted) or 0
    query = select(ENTRIES.c.position).where(ENTRIES.c.organization == organization, *conditions)
    order = [ENTRIES.c.position]
    return pager.page(connection, query, order, descending=newest_first, total=total)


class AuditEntry(TypedDict):
    id: str
    position: int
    createdAt: str
    organizationId: str
    actorType: str
    actorId: str | None
    action: str
    resourceType: str
    resourceId: str
    version: int
    outcome: Outcome
    channelId: str | None
    requestId: str
    ipAddress: str | None
    userAgent: str | None
    metadata: dict[str, Any]


def entry_view(row: Row) -> AuditEntry:
    """`metadata` is the event's plain fields, so it never holds a person's words or a secret."""
    body, private = orjson.loads(row.body), private_values(row)
    indexed = _indexed(row, body)
    return {
        "id": entry_id(row),
        "position": row.position,
        "createdAt": body["at"],
        "organizationId": row.organization,
        "actorType": body["actor_type"],
        "actorId": row.actor,
        "action": row.name,
        "resourceType": indexed["resource_type"],
        "resourceId": indexed["resource_id"],
        "version": row.version,
        "outcome": indexed["outcome"],
        "channelId": indexed["channel_id"],
        "requestId": body["request"],
        "ipAddress": private.get(ADDRESS),
        "userAgent": private.get(USER_AGENT),
        "metadata": {to_camel(name): value for name, value in body["fields"].items()},
    }


def entry_id(row: Row) -> str:
    """A UUID that spells its position, so that finding an entry needs no index."""
    digits = f"{row.position:015x}"
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:]}-{row.command_id[19:]}"


def position_of_entry(entry_id: str) -> int:
    return int(entry_id[:8] + entry_id[9:13] + entry_id[15:18], 16)
