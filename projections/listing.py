"""What the tables of the `governance` and `knowledge` read models share: columns, and paging."""

from typing import Any

from sqlalchemy import Column, ColumnElement, Table, select

from infra.log.model import Event
from infra.readmodels.listing import Listing
from infra.readmodels.projection import NUMBER, TEXT
from infra.readmodels.query import AnySelect, Parameter, among
from projections.searching import Searchable

# Release 0.1.0 kept all these lists in one table, and signed its cursors for that table's name.
_OLD_NAME = "items"


def listed_columns() -> list[Column[Any]]:
    """Make the columns that a listed table starts with. `position` orders its rows by age."""
    return [
        Column("id", TEXT, primary_key=True),
        Column("organization", TEXT, nullable=False),
        Column("position", NUMBER, nullable=False),
    ]


def listed_row(id: str, event: Event[Any], **columns: str | int | None) -> dict[str, Any]:
    """Make the row for something that this event creates."""
    return {"id": id, "organization": event.organization, "position": event.position, **columns}


def of_organization(table: Table) -> AnySelect:
    """Select the ids of the rows of the organization that is given as `organization`."""
    ids = select(table.c.id, table.c.position)
    return ids.where(table.c.organization == Parameter("organization"))


def is_visible(private_channel: Column[Any]) -> ColumnElement[bool]:
    """Match the rows that belong to no private channel, or to one of the parameter `channels`."""
    return private_channel.is_(None) | among(private_channel, "channels")


def by_age(query: AnySelect, *filters: ColumnElement[bool]) -> Listing:
    """Declare a list in the order of its `position`. Its pages have no total."""
    return Listing(query, [query.selected_columns.position], filters=filters, old_name=_OLD_NAME)


def by_name(table: Table, *conditions: ColumnElement[bool]) -> Searchable:
    """Declare an organization's list that is searched and sorted by a `sort_key` in `name`."""
    query = of_organization(table).add_columns(table.c.name).where(*conditions)
    return Searchable(query, table.c.position, {"name": table.c.name}, old_name=_OLD_NAME)
