"""/api/audit-log"""

from typing import Self

from pydantic import Field, model_validator

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, Order, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import Routes
from api.http.times import Since, Until
from commands.access.decision import not_found, require
from commands.access.resources import Resource
from commands.access.rules import Action
from infra.log.row import INSTANCE
from projections import audit
from projections.audit import AuditEntry, AuditFilter, Outcome

routes = Routes("Revision log")


class AuditScope(Input):
    organization_id: Keyword[str] | None = Field(
        None, description="`instance`, for a super admin, reads the events of accounts themselves."
    )


class AuditQuery(PageQuery, AuditScope):
    order: Order = "desc"
    action: Keyword[str] | None = None
    actor_id: Id | None = None
    user_id: Id | None = Field(None, description="Done by or to this person.")
    resource_type: Keyword[str] | None = None
    resource_id: Id | None = None
    channel_id: Id | None = None
    outcome: Keyword[Outcome] | None = None
    since: Since | None = Field(None, alias="from", description="Inclusive.")
    until: Until | None = Field(None, alias="to", description="Inclusive: a date is its whole day.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("`from` is after `to`.")
        return self


@routes("GET /api/audit-log", Action.READ_AUDIT_LOG)
async def list_audit_entries(call: Call[Resource], query: AuditQuery) -> Reply[Paged[AuditEntry]]:
    """List the organization's events, newest first."""
    organization = _organization(call, query)
    wanted = AuditFilter(
        action=query.action,
        actor=query.actor_id,
        user_id=query.user_id,
        resource_type=query.resource_type,
        resource_id=query.resource_id,
        channel_id=query.channel_id,
        outcome=query.outcome,
        since=query.since,
        until=query.until,
    )
    page, position = await call.read(
        audit.audit,
        lambda connection: audit.list_positions(
            connection, call.pager(query), organization, wanted, query.order == "desc"
        ),
    )
    positions = [row.position for row in page.rows]
    rows = {r.position: r for r in await call.node.reads.run(call.node.log.recorder.at, positions)}
    return paged([audit.entry_view(rows[at]) for at in positions], page, position)


@routes("GET /api/audit-log/{entryId}", Action.READ_AUDIT_LOG)
async def get_audit_entry(call: Call[Resource], query: AuditScope) -> Reply[Data[AuditEntry]]:
    """Read one entry."""
    organization, entry_id = _organization(call, query), call.ids["entryId"]
    positions = [audit.position_of_entry(entry_id)]
    for row in await call.node.reads.run(call.node.log.recorder.at, positions):
        if row.organization == organization and audit.entry_id(row) == entry_id:
            return ok(audit.entry_view(row))
    raise not_found()


def _organization(call: Call[Resource], query: AuditScope) -> str:
    if query.organization_id == INSTANCE:
        require(call.caller, Action.OPERATE)
        return INSTANCE
    if query.organization_id not in (None, call.caller.organization):
        raise not_found()
    return call.caller.organization
