"""The lists of triggers and of their deliveries, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import Column, Index, Table, exists, select

from commands.access.decision import Visible
from commands.agents.triggers.trigger import (
    DeliveryReceived,
    TriggerConfigured,
    TriggerCreated,
    TriggerDeleted,
)
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import TEXT, Change, Delete, Insert, Update
from infra.readmodels.query import Parameter, Query
from projections.agents.agents import AGENTS
from projections.governance.read_model import governance
from projections.listing import by_age, is_visible, listed_columns, listed_row, of_organization

TRIGGERS = Table(
    "triggers",
    governance.tables,
    *listed_columns(),
    Column("agent_id", TEXT, nullable=False),
    Column("private_channel", TEXT),
    Index("triggers_by_age", "organization", "position"),
    Index("triggers_by_agent", "organization", "agent_id", "position"),
)
DELIVERIES = Table(
    "trigger_deliveries",
    governance.tables,
    *listed_columns(),
    Column("trigger_id", TEXT, nullable=False),
    Column("private_channel", TEXT),
    Index("trigger_deliveries_by_trigger", "trigger_id", "position"),
)


@governance.on(TriggerCreated)
def _created(event: TriggerCreated) -> Iterator[Change]:
    row = listed_row(event.id, event, agent_id=event.agent_id, private_channel=None)
    yield Insert(TRIGGERS, row)


@governance.on(TriggerConfigured)
def _configured(event: TriggerConfigured) -> Iterator[Change]:
    yield Update(TRIGGERS, event.id, {"private_channel": _private_channel(event)})


governance.on(TriggerDeleted)(lambda event: [Delete(TRIGGERS, event.id)])


@governance.on(DeliveryReceived)
def _received(event: DeliveryReceived) -> Iterator[Change]:
    where = {"trigger_id": event.trigger_id, "private_channel": _private_channel(event)}
    yield Insert(DELIVERIES, listed_row(event.id, event, **where))


def _private_channel(event: TriggerConfigured | DeliveryReceived) -> str | None:
    return event.channel_id if event.is_private else None


_TRIGGERS = by_age(
    of_organization(TRIGGERS).where(
        is_visible(TRIGGERS.c.private_channel), exists().where(AGENTS.c.id == TRIGGERS.c.agent_id)
    ),
    TRIGGERS.c.agent_id == Parameter("agent_id"),
)
_DELIVERIES = by_age(
    select(DELIVERIES.c.id, DELIVERIES.c.position).where(
        DELIVERIES.c.trigger_id == Parameter("trigger_id"), is_visible(DELIVERIES.c.private_channel)
    )
)


def list_triggers(pager: Pager, scope: Visible, agent_id: str | None) -> Query[Page]:
    return pager.page(_TRIGGERS, **scope._asdict(), agent_id=agent_id)


def list_deliveries(pager: Pager, scope: Visible, trigger_id: str) -> Query[Page]:
    """A trigger may have moved from a private channel, whose deliveries stay its members'."""
    return pager.page(_DELIVERIES, descending=True, channels=scope.channels, trigger_id=trigger_id)
