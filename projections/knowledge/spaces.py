"""The list of an organization's spaces, in the `knowledge` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Column,
    Index,
    Table,
)

from commands.knowledge.page import SpaceSaved
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import TEXT, Change, Insert, Update
from infra.readmodels.query import Parameter, Query, Statement
from projections.knowledge.read_model import knowledge
from projections.listing import (
    by_name,
    listed_columns,
    listed_row,
    of_organization,
)
from projections.searching import Search, sort_key

SPACES = Table(
    "spaces",
    knowledge.tables,
    *listed_columns(),
    Column("name", TEXT, nullable=False),
    Index("spaces_by_name", "organization", "name", "position"),
    Index("spaces_by_age", "organization", "position"),
)


@knowledge.on(SpaceSaved)
def _saved(event: SpaceSaved) -> Iterator[Change]:
    name = sort_key(event.name)
    if event.originator_version == 1:
        yield Insert(SPACES, listed_row(event.id, event, name=name))
    else:
        yield Update(SPACES, event.id, {"name": name})


_LIST = by_name(SPACES)
_OLDEST = Statement(of_organization(SPACES).order_by(SPACES.c.position).limit(Parameter("limit")))


def list_spaces(pager: Pager, organization: str, search: Search) -> Query[Page]:
    return _LIST.page(pager, search, organization=organization)


def space_ids(organization: str, limit: int) -> Query[list[str]]:
    """Find the ids of the organization's spaces, oldest first."""
    return _OLDEST.scalars(organization=organization, limit=limit)
