"""The order of each organization's secrets, and who is shown each. The aggregates say the rest."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Connection, Index, Table, or_, select

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.rules import Action
from commands.governance.secret import ScopeType, SecretCreated, SecretGranted, SecretGrantWithdrawn
from infra.log.model import Event
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Insert, Projection
from projections.searching import Search, sort_key

governance = Projection("governance", version=1)

ITEMS = Table(
    "items",
    governance.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("kind", TEXT, nullable=False),
    *(Column(name, TEXT) for name in ("name", "parent_id", "owner_id", "status")),
    Index("items_by_age", "organization", "kind", "position"),
    Index("items_by_parent", "parent_id", "kind", "position"),
)
GRANTS = Table(
    "grants",
    governance.tables,
    Column("user_id", TEXT, primary_key=True),
    Column("secret_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


def listed(event: Event[Any], name: str | None = None, **more: str | None) -> Insert:
    row = {"id": event.id, "position": event.position, "organization": event.organization}
    own = {"kind": event.AGGREGATE.KIND, "name": sort_key(name), "owner_id": event.actor}
    return Insert(ITEMS, dict.fromkeys(ITEMS.columns.keys()) | row | own | more)


@governance.on(SecretCreated)
def _secret_created(event: SecretCreated) -> Iterator[Change]:
    yield listed(event, event.name, parent_id=event.scope_id, status=event.scope_type)


governance.on(SecretGranted)(lambda e: [Count(GRANTS, (e.user_id, e.id))])
governance.on(SecretGrantWithdrawn)(lambda e: [Delete(GRANTS, (e.user_id, e.id))])


def list_secrets(connection: Connection, pager: Pager, search: Search, caller: Caller) -> Page:
    granted = select(GRANTS.c.secret_id).where(GRANTS.c.user_id == caller.id)
    own = ITEMS.c.parent_id.in_([caller.id, *caller.membership.channels]) & (
        ITEMS.c.owner_id == caller.id
    )
    shown: list[Any] = [own, ITEMS.c.id.in_(granted)]
    if may(caller, Action.MANAGE_ORGANIZATION):
        shown.append(ITEMS.c.status != ScopeType.PERSONAL.value)
    query = (
        select(ITEMS).filter_by(organization=caller.organization, kind="secret").where(or_(*shown))
    )
    return search.page(connection, pager, query, ITEMS.c.position, name=ITEMS.c.name)
