"""The routes for approving an agent's tool calls, under /api/approvals."""

from typing import Literal

from pydantic import Field

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, PageQuery, Strict
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.decision import visible
from commands.access.resources import AtApproval, Resource
from commands.access.rules import Action
from commands.agents import resolutions
from commands.agents.approval import Approval
from projections.agents import approvals as approval_list
from projections.agents.views import ApprovalView, approval_view
from projections.governance.read_model import governance

routes = Routes("Agents")
APPROVAL = "/api/approvals/{approvalId}"

ApprovalStatus = Literal["pending", "approved", "rejected", "expired", "cancelled"]


class ApprovalQuery(PageQuery):
    channel_id: Id | None = None
    agent_id: Id | None = None
    status: Keyword[ApprovalStatus] | None = None


class Resolution(Input, Strict):
    resolution: Keyword[Literal["approved", "rejected"]]
    note: str | None = Field(None, max_length=1000)


@routes("GET /api/approvals", Action.READ)
async def list_approvals(call: Call[Resource], query: ApprovalQuery) -> Reply[Paged[ApprovalView]]:
    """List the approvals in the channels that you can read, newest first."""
    page, position = await call.read(
        governance,
        approval_list.list_approvals(
            call.pager(query),
            visible(call.caller),
            channel_id=query.channel_id,
            agent_id=query.agent_id,
            status=query.status,
        ),
    )
    views = [approval_view(approval) for approval in await load_page(call, Approval, page)]
    return paged(views, page, position)


@routes(f"GET {APPROVAL}", Action.READ, resources.approval)
async def get_approval(call: Call[AtApproval]) -> Reply[Data[ApprovalView]]:
    """Read an approval."""
    return ok(approval_view(call.resource.approval))


@routes(f"POST {APPROVAL}/resolve", Action.RESOLVE_APPROVAL, resources.approval)
async def resolve_approval(call: Call[AtApproval], body: Resolution) -> Reply[Data[ApprovalView]]:
    """Approve or reject one tool call. To approve `publish_page`, you must be able to publish."""
    approval = await resolutions.resolve_approval(
        call.unit, call.caller, call.resource.approval, body.resolution, body.note
    )
    return ok(approval_view(approval))
