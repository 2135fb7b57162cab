"""The routes with which admins manage outgoing webhooks."""

from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, PageQuery, Strict, unknown
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.sessions.model_configs import Headers
from commands.access import resources
from commands.access.resources import Owned, Resource
from commands.access.rules import Action
from commands.integrations import webhooks
from commands.integrations.webhook import FeedName, Webhook, is_named_by
from infra.log.model import EVENTS
from infra.log.row import MAX_POSITION
from infra.net.origins import origin_of
from infra.text import MAX_NAME
from infra.webhooks.cursors import Cursors
from infra.webhooks.receiver import secret_of
from projections.frames.render import FRAME_NAMES
from projections.governance.read_model import governance
from projections.integrations import webhooks as listed
from projections.integrations.webhooks import WebhookView, webhook_view

routes = Routes("Webhooks")
declare = partial(routes, action=Action.MANAGE_WEBHOOKS, resource=resources.webhook)
WEBHOOKS = "/api/webhooks"
WEBHOOK = f"{WEBHOOKS}/{{webhookId}}"

Position = Annotated[int, Field(ge=0, le=MAX_POSITION)]


def _checked_url(text: str) -> str:
    url = text.strip()
    if not (origin_of(url) and url.isprintable()):
        raise ValueError("must be an http or https URL, with no password; put that in `headers`")
    return url


class NewWebhook(Input, Strict):
    url: Annotated[str, AfterValidator(_checked_url)] = Field(
        max_length=2000, description="Only a super admin may give a private address."
    )
    headers: Headers | None = None
    feed: Keyword[FeedName]
    organization_id: Keyword[str] | None = Field(
        None, description="A super admin may give `instance`, for the entries of accounts."
    )
    events: list[Keyword[str]] | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="Only these actions or frames. `message.*` is all that begin so.",
    )
    channel_ids: list[Id] | None = Field(
        None, min_length=1, max_length=200, description="Only the frames of these channels."
    )
    batch_size: int | None = Field(
        None, ge=1, le=1000, description="Send up to this many events in each request."
    )
    after: Position | None = Field(None, description="By default, the end of the log.")

    @field_validator("events")
    @classmethod
    def _known(cls, patterns: list[str] | None, info: ValidationInfo) -> list[str] | None:
        """Refuse a name that would never match, since the webhook would then seem to work."""
        known = EVENTS.keys() if info.data.get("feed") == "audit" else FRAME_NAMES
        for pattern in patterns or ():
            if not any(is_named_by(pattern, name) for name in known):
                raise ValueError(f"{pattern[:MAX_NAME]} {unknown(pattern, known)}")
        return patterns


class Replay(Input, Strict):
    after: Position


class CreatedWebhook(WebhookView):
    secret: str


@routes(f"GET {WEBHOOKS}", Action.MANAGE_WEBHOOKS)
async def list_webhooks(call: Call[Resource], query: PageQuery) -> Reply[Paged[WebhookView]]:
    """List the organization's webhooks, oldest first."""
    page, position = await call.read(
        governance, listed.list_webhooks(call.pager(query), call.organization)
    )
    found = [one for one in await load_page(call, Webhook, page) if not one.deleted]
    return paged(await _views(call, found), page, position)


@routes(f"POST {WEBHOOKS}", Action.MANAGE_WEBHOOKS, status=201)
async def create_webhook(call: Call[Resource], body: NewWebhook) -> Reply[Data[CreatedWebhook]]:
    """Create a webhook. Its `secret` is shown only now."""
    wanted = webhooks.Wanted(
        body.url,
        body.headers,
        body.feed,
        body.organization_id,
        body.events or [],
        body.channel_ids or [],
        body.batch_size,
        body.after,
    )
    existing, _ = await call.read(governance, listed.count_webhooks(call.organization))
    webhook = await webhooks.create_webhook(
        call.unit, call.keys, call.caller, wanted, call.head, existing
    )
    view = await webhook_view(call.unit, call.keys, webhook, None, call.head)
    secret = secret_of(webhooks.signing_key(call.keys, webhook))
    return created(CreatedWebhook(**view, secret=secret))


@declare(f"GET {WEBHOOK}")
async def get_webhook(call: Call[Owned[Webhook]]) -> Reply[Data[WebhookView]]:
    """Read a webhook, with its position, its lag and its last error."""
    return await _reply(call, call.resource.it)


@declare(f"POST {WEBHOOK}/pause")
async def pause_webhook(call: Call[Owned[Webhook]]) -> Reply[Data[WebhookView]]:
    """Stop delivering. The webhook keeps its position."""
    return await _reply(
        call, webhooks.pause_webhook(call.unit, await _controlled(call), "requested")
    )


@declare(f"POST {WEBHOOK}/resume")
async def resume_webhook(call: Call[Owned[Webhook]]) -> Reply[Data[WebhookView]]:
    """Go on from the webhook's position. If it is waiting to retry, it does so at once."""
    return await _reply(call, await webhooks.resume_webhook(call.unit, await _controlled(call)))


@declare(f"POST {WEBHOOK}/replay")
async def replay_webhook(call: Call[Owned[Webhook]], body: Replay) -> Reply[Data[WebhookView]]:
    """Move the webhook's position, back or forward, and deliver all that comes after it."""
    replayed = webhooks.replay_webhook(
        call.unit, call.caller, await _controlled(call), body.after, call.head
    )
    return await _reply(call, replayed)


@declare(f"DELETE {WEBHOOK}", status=204)
async def delete_webhook(call: Call[Owned[Webhook]]) -> Reply[None]:
    """Delete a webhook."""
    webhooks.delete_webhook(call.unit, await _controlled(call))
    return no_content()


async def _controlled(call: Call[Owned[Webhook]]) -> Webhook:
    await webhooks.require_may_control(call.unit, call.caller, call.resource.it)
    return call.resource.it


async def _reply(call: Call[Owned[Webhook]], webhook: Webhook) -> Reply[Data[WebhookView]]:
    (view,) = await _views(call, [webhook])
    return ok(view)


async def _views(call: Call[Any], found: list[Webhook]) -> list[WebhookView]:
    cursors = Cursors(call.node.store.database)
    stored = await call.node.reads.run(cursors.of, [one.id for one in found])
    return [
        await webhook_view(call.unit, call.keys, one, stored.get(one.id), call.head)
        for one in found
    ]
