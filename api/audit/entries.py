"""The routes that list and count the entries of the revision log."""

from typing import Literal

from pydantic import field_validator
from typing_extensions import TypedDict

from api.audit.queries import AUDIT_LOG, AuditScope, Filters
from api.http.call import Call
from api.http.inputs import Order, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import Routes
from commands.access.decision import not_found
from commands.access.resources import Resource
from commands.access.rules import Action
from projections.audit import index as audit
from projections.audit.entries import AuditEntry, entry_id, entry_view, position_of_entry

routes = Routes("Revision log")


class AuditQuery(PageQuery, Filters):
    order: Order = "desc"


class SummaryQuery(PageQuery, Filters):
    group_by: Literal["action", "actorId", "resourceType", "outcome", "day"] = "action"

    @field_validator("group_by", mode="before")
    @classmethod
    def _in_any_case(cls, name: str) -> str:
        return next((known for known in audit.GROUPS if known.lower() == name.lower()), name)


class Group(TypedDict):
    key: str | None
    count: int


@routes(f"GET {AUDIT_LOG}", Action.READ_AUDIT_LOG)
async def list_audit_entries(call: Call[Resource], query: AuditQuery) -> Reply[Paged[AuditEntry]]:
    """List the organization's events, newest first."""
    organization, newest_first = query.organization(call), query.order == "desc"
    page, position = await call.read(
        audit.audit,
        audit.list_positions(call.pager(query), organization, query.wanted(), newest_first),
    )
    rows = await call.node.rows_at([row.position for row in page.rows])
    return paged(list(map(entry_view, rows[::-1] if newest_first else rows)), page, position)


@routes(f"GET {AUDIT_LOG}/summary", Action.READ_AUDIT_LOG)
async def summarize_audit_entries(call: Call[Resource], query: SummaryQuery) -> Reply[Paged[Group]]:
    """Count the entries that match the filters, grouped by `groupBy`."""
    organization = query.organization(call)
    page, position = await call.read(
        audit.audit,
        audit.summarize(call.pager(query), organization, query.wanted(), query.group_by),
    )
    return paged([Group(key=key or None, count=count) for key, count in page.rows], page, position)


@routes(f"GET {AUDIT_LOG}/{{entryId}}", Action.READ_AUDIT_LOG)
async def get_audit_entry(call: Call[Resource], query: AuditScope) -> Reply[Data[AuditEntry]]:
    """Read one entry."""
    organization, id = query.organization(call), call.ids["entryId"]
    for row in await call.node.rows_at([position_of_entry(id)]):
        if row.organization == organization and entry_id(row) == id:
            return ok(entry_view(row))
    raise not_found()
