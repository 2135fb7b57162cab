"""The frames of the revision log. Each organization and set of filters is a topic of its own."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import orjson

from infra.log.row import Row
from infra.log.unit import Aggregates
from projections.audit.entries import AuditEntry, entry_view, filterable_fields
from projections.audit.index import AuditFilter
from projections.audit.names import Names
from projections.frames.render import Frame, each_as_json

AUDIT, ENTRY = "audit", "audit.entry"
"""The kind of the topics, and the name of their frames."""


class EntryScope(NamedTuple):
    organization: str
    wanted: AuditFilter = AuditFilter()

    @property
    def id(self) -> str:
        """Return the topic's id. It holds the whole scope, so the hub need keep nothing else."""
        return orjson.dumps([self.organization, *self.wanted]).decode()


def is_of_entries(topic: str) -> bool:
    return topic.startswith(f"{AUDIT}:")


@lru_cache(maxsize=1024)
def scope_of(topic: str) -> EntryScope:
    organization, *wanted = orjson.loads(topic.partition(":")[2])
    return EntryScope(organization, AuditFilter(*wanted))


async def render_entries(
    aggregates: Aggregates, rows: list[Row], topics: Collection[str]
) -> list[Frame]:
    """Return a frame for each row that any of these topics wants, in order.

    Subscribers share a frame, so it has only the names that every auditor may see.
    """
    filters: dict[str, dict[str, AuditFilter]] = {}
    for topic in topics:
        organization, wanted = scope_of(topic)
        filters.setdefault(organization, {})[topic] = wanted
    found = []
    for row in rows:
        if candidates := filters.get(row.organization):
            fields = filterable_fields(row)
            if its := tuple(name for name, one in candidates.items() if one.matches(fields)):
                found.append((row, its))
    entries = [entry_view(row) for row, _ in found]
    by_organization: dict[str, list[AuditEntry]] = {}
    for entry in entries:
        by_organization.setdefault(entry["organizationId"], []).append(entry)
    for organization, its_entries in by_organization.items():
        await Names(aggregates, organization).added_to(its_entries)
    views = each_as_json(entries)
    return [
        Frame(row.position, ENTRY, data, its) for (row, its), data in zip(found, views, strict=True)
    ]
