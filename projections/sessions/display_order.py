"""Tables whose rows are listed in a `DisplayOrder`: their columns, folds and queries."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, Protocol

from sqlalchemy import Column, ColumnElement, Index, Table, func, null, select, tuple_

from commands.sessions.display_order import ItemPlaced, ItemRemoved, Slot
from infra.readmodels.listing import Listing
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Projection
from infra.readmodels.query import Parameter, Query, Statement

ORDER = ("section", "sort_order", "id")
"""The columns to sort by. Items share a `sort_order` only if a node of release 0.1.0 placed one."""


class Section(IntEnum):
    PINNED = 0
    UNPINNED = 1
    DELEGATES = 2

    @classmethod
    def of(cls, pinned: bool) -> int:
        return (cls.PINNED if pinned else cls.UNPINNED).value


class OrderedRow(Protocol):
    id: str
    section: int
    sort_order: int
    placements: int


def slot_of(row: OrderedRow) -> Slot:
    if row.section == Section.DELEGATES:
        return Slot(pinned=False, sort_order=0, presentation_version=0)
    return Slot(row.section == Section.PINNED, row.sort_order, row.placements - 1)


class OrderedTable:
    """A table with a row for each item of one `DisplayOrder`.

    `parts` are any further columns and indexes.
    """

    def __init__(
        self, projection: Projection, name: str, order_id: str, *parts: Column[Any] | Index
    ) -> None:
        self.order_id = order_id
        self.table = table = Table(
            name,
            projection.tables,
            Column("id", TEXT, primary_key=True),
            Column("section", NUMBER, nullable=False),
            Column("sort_order", NUMBER, nullable=False),
            Column("count", NUMBER, nullable=False),
            *parts,
            Index(f"{name}_in_order", *ORDER),
        )
        # A row is a tuple, which has a method named `count`.
        self.rows = select(*(c.label("placements") if c.name == "count" else c for c in table.c))
        self._item = Statement(self.rows.where(table.c.id == Parameter("id")))
        self._group = Statement(
            self.rows.where(table.c.section == Parameter("section")), is_costly=True
        )
        projection.on(ItemPlaced)(self._placed)
        projection.on(ItemRemoved)(self._removed)

    def item(self, id: str) -> Query[Any]:
        return self._item.first(id=id)

    def group(self, pinned: bool) -> Query[list[Any]]:
        """Find the pinned rows or the unpinned ones, in no particular order."""
        return self._group.rows(section=Section.of(pinned))

    def _placed(self, event: ItemPlaced) -> Iterator[Change]:
        if event.id == self.order_id:
            section = Section.of(event.pinned)
            for id, sort_order in event.sort_orders.items():
                yield Count(self.table, id, values={"section": section, "sort_order": sort_order})

    def _removed(self, event: ItemRemoved) -> Iterator[Change]:
        if event.id == self.order_id:
            yield Delete(self.table, event.item_id)


class OrderedList:
    """The rows that meet some conditions, in order. A page starts past the row with id `after`."""

    def __init__(self, ordered: OrderedTable, *conditions: ColumnElement[bool]) -> None:
        table = ordered.table
        order = [table.c[name] for name in ORDER]
        start = select(table.c.id).where(table.c.id == Parameter("after"), *conditions)
        found = [start.with_only_columns(one).correlate(None).scalar_subquery() for one in order]
        # `coalesce` drops a column's affinity. With it, SQLite would seek by `section` alone.
        key = [func.coalesce(value, null()) for value in found]
        self.listing = Listing(
            ordered.rows.where(*conditions), order, filters=[tuple_(*order) > tuple_(*key)]
        )
        self.start = Statement(start)
        """Finds the row that `after` names, if it is still in the list."""
