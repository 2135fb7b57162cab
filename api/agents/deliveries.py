"""The routes that fire a trigger, and that list its firings."""

from typing import Literal

from pydantic import Field, JsonValue
from typing_extensions import TypedDict

from api.agents.triggers import MANAGE, TRIGGER, WEBHOOK
from api.http.call import Call, PublicCall
from api.http.inputs import Input, PageQuery, Strict, read_body
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, paged
from api.http.route import PUBLIC, Rate, Routes
from commands.access import resources
from commands.access.decision import not_found, require, visible
from commands.access.resources import AtTrigger
from commands.access.rules import Action
from commands.agents.triggers import payloads
from commands.agents.triggers.firing import Fired, fire
from commands.agents.triggers.trigger import Delivery, DeliverySource, Trigger
from commands.sessions.model.session import Session
from infra.errors import Invalid, Unauthenticated
from projections.agents import triggers as read_model
from projections.agents.views import RunView, run_view
from projections.governance.read_model import governance

routes = Routes("Triggers")

SIGNATURES = ("X-Nessie-Signature", "X-Hub-Signature-256")
DELIVERY_IDS = ("X-Nessie-Delivery-Id", "X-GitHub-Delivery")


class Firing(Input, Strict):
    payload: JsonValue = Field(None, description="The model is given it as outside data.")


class DeliveryView(TypedDict):
    id: str
    triggerId: str
    source: DeliverySource
    key: str | None
    status: Literal["started", "skipped"]
    runId: str | None
    createdAt: str


class DeliveryWithRun(DeliveryView):
    run: RunView | None


class FiredView(TypedDict):
    delivery: DeliveryView | None
    existing: bool
    runId: str | None


@routes(
    f"POST {TRIGGER}/fire",
    MANAGE,
    resources.trigger,
    rate=Rate.AGENT_WRITE,
    status=202,
    headers={"Idempotency-Key": "Required. A repeat of a key starts nothing."},
)
async def fire_trigger(call: Call[AtTrigger], body: Firing) -> Reply[Data[FiredView]]:
    """Fire a trigger of any type now. Its schedule is not affected."""
    require(call.caller, Action.INVOKE_AGENT, call.resource)
    if not (key := call.request.idempotency_key()):
        raise Invalid.at("headers", "Idempotency-Key", "is needed, so that a retry fires once")
    line, threads = None, call.share_of(call.node.reports)
    if body.payload is not None:
        line = await threads.run(payloads.line_of, body.payload)
    return _accepted(await fire(call.unit, call.keys, call.resource.trigger, "manual", key, line))


@routes(
    f"POST {WEBHOOK}",
    PUBLIC,
    rate=Rate.PUBLIC_ROUTE,
    status=202,
    headers={
        SIGNATURES[0]: "The HMAC-SHA256 of the body, in hex, with or without `sha256=`.",
        DELIVERY_IDS[0]: "A repeat of an id starts nothing.",
    },
)
async def post_to_trigger(call: PublicCall) -> Reply[Data[FiredView]]:
    """Fire a trigger of the type `webhook`. The body is any text, signed with its secret.

    GitHub's headers work too, and its `ping` starts nothing.
    """
    request, id = call.request, call.ids["triggerId"]
    length = request.headers.get(b"content-length")
    body = await request.once("body", lambda: read_body(request.receive, length))
    signatures = filter(None, map(request.header, SIGNATURES))
    if not any(payloads.is_signed(call.keys, id, body, one) for one in signatures):
        message = f"Sign the raw body with the trigger's secret, in {' or '.join(SIGNATURES)}."
        raise Unauthenticated(message, code="BAD_SIGNATURE")
    # Only signed requests count, so that a stranger cannot use up the sender's share.
    await request.count("TRIGGER", id)
    trigger = await call.unit.find(Trigger, id)
    if trigger is None or trigger.deleted:
        raise not_found()
    call.unit.metadata.actor, call.unit.metadata.actor_type = id, Trigger.KIND
    if (event := request.header("X-GitHub-Event")) == "ping":
        return Reply({"data": FiredView(delivery=None, existing=False, runId=None)}, 202)
    key = next(filter(None, map(request.idempotency_key, DELIVERY_IDS)), None)
    threads = call.node.reports.share(trigger.organization, id)
    line = await request.once("payload", lambda: threads.run(payloads.line_of_body, body, event))
    return _accepted(await fire(call.unit, call.keys, trigger, "webhook", key, line))


@routes(f"GET {TRIGGER}/history", MANAGE, resources.trigger)
async def list_trigger_history(
    call: Call[AtTrigger], query: PageQuery
) -> Reply[Paged[DeliveryWithRun]]:
    """List a trigger's firings with their runs, newest first."""
    wanted = read_model.list_deliveries(
        call.pager(query), visible(call.caller), call.resource.trigger.id
    )
    page, position = await call.read(governance, wanted)
    views = []
    for delivery in await load_page(call, Delivery, page):
        # A run changes at every step, so the request must not depend on its version.
        run = delivery.run_id and await call.node.log.aggregates.find(Session, delivery.run_id)
        views.append(DeliveryWithRun(**_view(delivery), run=run_view(run) if run else None))
    return paged(views, page, position)


def _accepted(fired: Fired) -> Reply[Data[FiredView]]:
    delivery, is_repeat = fired
    view = FiredView(delivery=_view(delivery), existing=is_repeat, runId=delivery.run_id)
    return Reply({"data": view}, 202)


def _view(delivery: Delivery) -> DeliveryView:
    return {
        "id": delivery.id,
        "triggerId": delivery.trigger_id,
        "source": delivery.source,
        "key": delivery.given_key,
        "status": "started" if delivery.run_id else "skipped",
        "runId": delivery.run_id,
        "createdAt": delivery.created_at,
    }
