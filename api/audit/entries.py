"""The routes that list, count and stream the entries of the revision log."""

from typing import Literal, NotRequired

from pydantic import Field, field_validator
from typing_extensions import TypedDict

from api.audit.queries import AUDIT_LOG, AuditScope, Filters
from api.http.call import Call
from api.http.inputs import Order, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import SSE, Routes
from api.streams.access import StreamAccess
from api.streams.sse import RESUMING, EventSource, last_event_id
from api.streams.stream import Stream
from commands.access.caller import Caller
from commands.access.decision import not_found
from commands.access.resources import Ids, Resource
from commands.access.rules import Action
from commands.audit.reads import audited_organization
from infra.log.row import MAX_POSITION
from infra.log.unit import UnitOfWork
from infra.runtime.zones import zone_named
from projections.audit import index as audit
from projections.audit.entries import AuditEntry, entry_id, entry_view, position_of_entry
from projections.frames.entries import AUDIT, EntryScope
from projections.frames.feeds.feed import Feed, Interest

routes = Routes("Revision log")


class AuditQuery(PageQuery, Filters):
    after: int | None = Field(
        None, ge=0, le=MAX_POSITION, description="Only the entries after this log position."
    )
    order: Order | None = Field(None, description="It is `asc` with `after`, and otherwise `desc`.")


class SummaryQuery(PageQuery, Filters):
    group_by: Literal["action", "actorId", "channelId", "resourceType", "outcome", "day"] = "action"

    @field_validator("group_by", mode="before")
    @classmethod
    def _in_any_case(cls, name: str) -> str:
        return next((known for known in audit.GROUPS if known.lower() == name.lower()), name)


class Group(TypedDict):
    key: str | None
    count: int
    name: NotRequired[str | None]


@routes(f"GET {AUDIT_LOG}", Action.READ_AUDIT_LOG)
async def list_audit_entries(call: Call[Resource], query: AuditQuery) -> Reply[Paged[AuditEntry]]:
    """List the organization's events, newest first. With `after`, the oldest comes first."""
    organization, wanted = query.organization(call), query.wanted()
    newest_first = query.order == "desc" if query.order else query.after is None
    page, position = await call.read(
        audit.audit,
        audit.list_positions(call.pager(query), organization, wanted, newest_first, query.after),
    )
    rows = await call.node.rows_at([row.position for row in page.rows])
    entries = list(map(entry_view, rows[::-1] if newest_first else rows))
    return paged(await query.names(call).added_to(entries), page, position)


@routes(f"GET {AUDIT_LOG}/summary", Action.READ_AUDIT_LOG)
async def summarize_audit_entries(call: Call[Resource], query: SummaryQuery) -> Reply[Paged[Group]]:
    """Count the entries that match the filters, grouped by `groupBy`.

    A group of an actor or a channel has its `name`. Days are those of `timeZone`.
    """
    organization, wanted, pager = query.organization(call), query.wanted(), call.pager(query)
    if query.group_by == "day" and query.time_zone:
        counting = audit.count_by_quarter_hour(organization, wanted)
        counts, position = await call.read(audit.audit, counting)
        zone = zone_named(query.time_zone)
        days = await call.share_of(call.node.reports).run(audit.days_in, zone, counts)
        page = pager.page_of(days, key=lambda day: [day[0]])
    else:
        counting_page = audit.summarize(pager, organization, wanted, query.group_by)
        page, position = await call.read(audit.audit, counting_page)
    groups, names = [Group(key=key or None, count=n) for key, n in page.rows], query.names(call)
    if name_of := {"actorId": names.of_actor, "channelId": names.of_channel}.get(query.group_by):
        for group in groups:
            group["name"] = await name_of(group["key"])
    return paged(groups, page, position)


@routes(f"GET {AUDIT_LOG}/stream", Action.READ_AUDIT_LOG, media_type=SSE, headers=RESUMING)
async def stream_audit_entries(call: Call[Resource], query: Filters) -> EventSource:
    """Follow the entries that match the filters, as server-sent events named `audit.entry`."""
    scope = EntryScope(query.organization(call), query.wanted())

    async def audited_log(unit: UnitOfWork, caller: Caller, ids: Ids) -> Resource:
        audited_organization(caller, scope.organization)
        return Resource()

    feed = Feed(call.caller, Interest(AUDIT, scope.id))
    access = StreamAccess(call, Action.READ_AUDIT_LOG, audited_log)
    return EventSource(Stream(call.node, feed, access, last_event_id(call.request)))


@routes(f"GET {AUDIT_LOG}/{{entryId}}", Action.READ_AUDIT_LOG)
async def get_audit_entry(call: Call[Resource], query: AuditScope) -> Reply[Data[AuditEntry]]:
    """Read one entry."""
    organization, id = query.organization(call), call.ids["entryId"]
    for row in await call.node.rows_at([position_of_entry(id)]):
        if row.organization == organization and entry_id(row) == id:
            (entry,) = await query.names(call).added_to([entry_view(row)])
            return ok(entry)
    raise not_found()
