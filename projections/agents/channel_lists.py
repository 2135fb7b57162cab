"""What the lists of runs and of approvals share. Each row is one agent's, in one channel."""

from typing import Any

from sqlalchemy import Column, Index, Table

from commands.access.decision import Visible
from commands.agents.approval import ApprovalRequested
from commands.sessions.model.chat_events import RunQueued
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import TEXT
from infra.readmodels.query import Parameter, Query
from projections.governance.read_model import governance
from projections.listing import (
    by_age,
    is_visible,
    listed_columns,
    listed_row,
    of_organization,
)


def channel_table(name: str) -> Table:
    return Table(
        name,
        governance.tables,
        *listed_columns(),
        Column("channel_id", TEXT, nullable=False),
        Column("private_channel", TEXT),  # This repeats `channel_id` if the channel is private.
        Column("agent_id", TEXT, nullable=False),
        Column("status", TEXT, nullable=False),
        Index(f"{name}_by_age", "organization", "position"),
        Index(f"{name}_by_channel", "organization", "channel_id", "position"),
        Index(f"{name}_by_agent", "organization", "agent_id", "position"),
        Index(f"{name}_by_status", "organization", "status", "position"),
    )


def channel_row(event: RunQueued | ApprovalRequested, status: str) -> dict[str, Any]:
    return listed_row(
        event.id,
        event,
        channel_id=event.channel_id,
        private_channel=event.channel_id if event.is_private else None,
        agent_id=event.agent_id,
        status=status,
    )


def channel_list(table: Table) -> Listing:
    filters = (table.c[name] == Parameter(name) for name in ("channel_id", "agent_id", "status"))
    return by_age(of_organization(table).where(is_visible(table.c.private_channel)), *filters)


def list_in_channels(
    listing: Listing,
    pager: Pager,
    scope: Visible,
    *,
    channel_id: str | None = None,
    agent_id: str | None = None,
    status: str | None = None,
) -> Query[Page]:
    """List the rows in the channels that are in scope, newest first."""
    filters = {"channel_id": channel_id, "agent_id": agent_id, "status": status}
    return pager.page(listing, descending=True, **scope._asdict(), **filters)
