"""The routes with which owners place and release legal holds."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from api.audit.dry_runs import DryRunQuery, DryRunView, refuse_body, would_expire
from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, Name, PageQuery, Strict
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Routes
from api.http.times import Period
from commands.access import resources
from commands.access.resources import AtHold, Resource
from commands.access.rules import Action
from commands.audit import holds
from commands.audit.held import held_scopes
from commands.audit.hold import LegalHold, Scope
from commands.audit.retention import policy_of

routes = Routes("Legal holds")
HOLDS = "/api/legal-holds"
HOLD = f"{HOLDS}/{{holdId}}"

Ids = Annotated[list[Id], Field(max_length=500)]


class HoldQuery(PageQuery, Strict):
    status: Keyword[Literal["active", "released"]] | None = None


class NewHold(Period, Strict):
    name: Name
    user_ids: Ids = Field([], description="What they wrote, and their direct conversations.")
    channel_ids: Ids = Field([], description="All that is in these channels.")
    investigator_ids: Ids = Field([], description="Auditors or admins who may read what is held.")


class HoldChange(Input, Strict):
    investigator_ids: Ids


HoldView = TypedDict(
    "HoldView",
    {
        "id": str,
        "name": str,
        "userIds": list[str],
        "channelIds": list[str],
        "from": str | None,
        "to": str | None,
        "investigatorIds": list[str],
        "status": Literal["active", "released"],
        "placedBy": str | None,
        "placedAt": str,
        "releasedBy": str | None,
        "releasedAt": str | None,
    },
)


@routes(f"GET {HOLDS}", Action.READ_AUDIT_LOG)
async def list_legal_holds(call: Call[Resource], query: HoldQuery) -> Reply[Paged[HoldView]]:
    """List holds, oldest first: all of them for an owner, and otherwise those you investigate.

    A hold on you is left out, unless you placed it.
    """
    known = await holds.holds_known_to(call.unit, call.caller)
    views = [view for view in map(_view, known) if query.status in (None, view["status"])]
    page = call.pager(query).page_of(views, key=lambda view: [view["placedAt"], view["id"]])
    return paged(page.rows, page, call.head)


@routes(f"POST {HOLDS}", Action.MANAGE_HOLDS, status=201)
async def place_legal_hold(call: Call[Resource], body: NewHold) -> Reply[Data[HoldView]]:
    """Place a hold. Nothing that it covers can be erased or expire until it is released."""
    scope = Scope(frozenset(body.user_ids), frozenset(body.channel_ids), body.since, body.until)
    hold = await holds.place_hold(
        call.unit, call.organization, body.name, scope, body.investigator_ids
    )
    return created(_view(hold))


@routes(f"GET {HOLD}", Action.INVESTIGATE, resources.hold)
async def get_legal_hold(call: Call[AtHold]) -> Reply[Data[HoldView]]:
    """Read a hold."""
    return ok(_view(call.resource.hold))


@routes(f"PATCH {HOLD}", Action.MANAGE_HOLDS, resources.hold)
async def change_legal_hold(call: Call[AtHold], body: HoldChange) -> Reply[Data[HoldView]]:
    """Replace a hold's investigators. Its scope never changes; place another hold to add to it."""
    hold = await holds.set_investigators(call.unit, call.resource.hold, body.investigator_ids)
    return ok(_view(hold))


@routes(f"POST {HOLD}/release", Action.MANAGE_HOLDS, resources.hold)
async def release_legal_hold(
    call: Call[AtHold], query: DryRunQuery
) -> Reply[Data[HoldView | DryRunView]]:
    """Release a hold for good. What it covered can then be erased, and may expire at once.

    `dryRun` counts what would expire.
    """
    await refuse_body(call)
    hold = call.resource.hold
    if not query.dry_run:
        return ok(_view(await holds.release_hold(call.unit, hold)))
    policy = await policy_of(call.unit, hold.organization)
    others = await held_scopes(call.unit, hold.organization, but_for=hold.id)
    return ok(await would_expire(call, policy.periods, others))


def _view(hold: LegalHold) -> HoldView:
    return {
        "id": hold.id,
        "name": hold.name,
        "userIds": sorted(hold.scope.user_ids),
        "channelIds": sorted(hold.scope.channel_ids),
        "from": hold.scope.since,
        "to": hold.scope.until,
        "investigatorIds": list(hold.investigator_ids),
        "status": "released" if hold.released_at else "active",
        "placedBy": hold.placed_by,
        "placedAt": hold.placed_at,
        "releasedBy": hold.released_by,
        "releasedAt": hold.released_at,
    }
