"""The list of an organization's agents, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Column,
    Index,
    Table,
)

from commands.agents.agent import AgentConfigured, AgentCreated, AgentDeleted
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import TEXT, Change, Delete, Insert, Update
from infra.readmodels.query import Query
from projections.governance.read_model import governance
from projections.listing import (
    by_name,
    listed_columns,
    listed_row,
)
from projections.searching import Search, sort_key

AGENTS = Table(
    "agents",
    governance.tables,
    *listed_columns(),
    Column("name", TEXT, nullable=False),
    Index("agents_by_name", "organization", "name", "position"),
    Index("agents_by_age", "organization", "position"),
)


@governance.on(AgentCreated)
def _created(event: AgentCreated) -> Iterator[Change]:
    # The name arrives with `AgentConfigured`, which the same command records next.
    yield Insert(AGENTS, listed_row(event.id, event, name=""))


@governance.on(AgentConfigured)
def _configured(event: AgentConfigured) -> Iterator[Change]:
    yield Update(AGENTS, event.id, {"name": sort_key(event.name)})


@governance.on(AgentDeleted)
def _deleted(event: AgentDeleted) -> Iterator[Change]:
    yield Delete(AGENTS, event.id)


_LIST = by_name(AGENTS)


def list_agents(pager: Pager, organization: str, search: Search) -> Query[Page]:
    return _LIST.page(pager, search, organization=organization)
