"""The list of webhooks, in the `governance` read model, and how one is shown."""

from typing import Literal

from sqlalchemy import Index, Table, func, select
from typing_extensions import TypedDict

from commands.integrations.webhook import (
    FeedName,
    PauseReason,
    Webhook,
    WebhookCreated,
    WebhookDeleted,
)
from commands.integrations.webhooks import url_of, why_paused
from infra.log.history import history_of
from infra.log.unit import UnitOfWork
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import Delete, Insert
from infra.readmodels.query import Parameter, Query, Statement
from infra.secrets.keys import KeyRing
from infra.webhooks.cursors import Cursor
from projections.governance.read_model import governance
from projections.listing import by_age, listed_columns, listed_row, of_organization

WEBHOOKS = Table(
    "webhooks",
    governance.tables,
    *listed_columns(),
    Index("webhooks_by_age", "organization", "position"),
)

governance.on(WebhookCreated)(lambda event: [Insert(WEBHOOKS, listed_row(event.id, event))])
governance.on(WebhookDeleted)(lambda event: [Delete(WEBHOOKS, event.id)])

_LIST = by_age(of_organization(WEBHOOKS))
_ALL_IDS = Statement(select(WEBHOOKS.c.id))
_COUNT = Statement(
    select(func.count().label("count")).where(WEBHOOKS.c.organization == Parameter("organization"))
)


def list_webhooks(pager: Pager, organization: str) -> Query[Page]:
    return pager.page(_LIST, organization=organization)


def count_webhooks(organization: str) -> Query[int]:
    return _COUNT.scalars(organization=organization).then(lambda counts: int(counts[0]))


def all_webhook_ids() -> Query[list[str]]:
    return _ALL_IDS.scalars()


def current_cursor(webhook: Webhook, stored: Cursor | None) -> Cursor:
    """Return where a webhook stands. A cursor from before its last replay no longer counts."""
    if stored and stored.started_at_position == webhook.started_at_position != 0:
        return stored
    delivered_at = stored.delivered_at if stored else None
    return Cursor(webhook.started_at_position, webhook.after, delivered_at=delivered_at)


class WebhookView(TypedDict):
    id: str
    url: str
    feed: FeedName
    organizationId: str
    events: list[str] | None
    channelIds: list[str] | None
    batchSize: int | None
    createdBy: str
    createdAt: str
    status: Literal["active", "paused"]
    pausedBecause: PauseReason | None
    position: int
    lag: int
    failures: int
    lastError: str | None
    failedPosition: int | None
    nextAttemptAt: str | None
    lastDeliveredAt: str | None


async def webhook_view(
    unit: UnitOfWork, keys: KeyRing, webhook: Webhook, stored: Cursor | None, head: int
) -> WebhookView:
    cursor, reason = current_cursor(webhook, stored), await why_paused(unit, webhook)
    history = await history_of(unit)
    is_stuck = cursor.failures and cursor.batch_upto > cursor.position
    return {
        "id": webhook.id,
        # The rest of the URL may hold a token of its creator's.
        "url": url_of(keys, webhook) if unit.metadata.actor == webhook.creator else webhook.origin,
        "organizationId": webhook.source,
        "feed": webhook.feed,
        "events": list(webhook.events) or None,
        "channelIds": list(webhook.channel_ids) or None,
        "batchSize": webhook.batch_size,
        "createdBy": webhook.creator,
        "createdAt": webhook.created_at,
        "status": "paused" if reason else "active",
        "pausedBecause": reason,
        "position": cursor.position,
        "lag": max(0, history.events_upto(head) - history.events_upto(cursor.position)),
        "failures": cursor.failures,
        "lastError": cursor.last_error,
        "failedPosition": cursor.batch_upto if is_stuck else None,
        "nextAttemptAt": None if reason else cursor.next_attempt_at,
        "lastDeliveredAt": cursor.delivered_at,
    }
