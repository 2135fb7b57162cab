"""How a table of an installed read model is stored and listed."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sqlalchemy import Boolean, CheckConstraint, Column, Index, MetaData, Table, select, text

from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT
from infra.readmodels.query import Parameter, Query
from threadlog._tables import MAX_INTEGER

# A date is stored as ISO 8601 text, which sorts in the order of time.
_TYPES: dict[type, Any] = {str: TEXT, date: TEXT, int: NUMBER, bool: Boolean}
_COMPARISONS = {"": "=", ".from": ">=", ".to": "<="}


class InstalledTable:
    def __init__(
        self, tables: MetaData, name: str, key: dict[str, type], columns: dict[str, type]
    ) -> None:
        self.key, self._types = key, key | columns
        self.type_names = {
            n: it.__name__ for n, it in ({"organization": str} | self._types).items()
        }
        self.filters = {column + end: kind for column, kind in key.items() for end in _COMPARISONS}
        """The name of each filter that the list takes, such as `day.from`, with its type."""
        self.stored = table = Table(
            name,
            tables,
            Column("organization", TEXT, primary_key=True),
            *(Column(column, _TYPES[kind], primary_key=True) for column, kind in key.items()),
            *(_column(column, kind) for column, kind in columns.items()),
        )
        order = [table.c[column] for column in key]
        for place, first in enumerate(order[1:], 1):
            rest = order[:place] + order[place + 1 :]
            # No declared table starts with an underscore, so this name is free.
            Index(f"_{name}_by_{place}", table.c.organization, first, *rest)
        query = select(*(table.c[column] for column in self._types))
        query = query.where(table.c.organization == Parameter("organization"))
        filters = [
            table.c[column].bool_op(comparison)(Parameter(f"?{column}{end}"))
            for column in key
            for end, comparison in _COMPARISONS.items()
        ]
        self._listings = {
            is_costly: Listing(query, order, filters=filters, is_costly=is_costly)
            for is_costly in (False, True)
        }

    def page(
        self, pager: Pager, organization: str, filters: Mapping[str, Any], *, descending: bool
    ) -> Query[Page]:
        # The prefix keeps a column's name apart from the pager's own parameters.
        values = {f"?{name}": filters.get(name) for name in self.filters}
        values |= {name: it.isoformat() for name, it in values.items() if isinstance(it, date)}
        listing = self._listings[self._is_costly(filters)]
        return pager.page(listing, descending=descending, organization=organization, **values)

    def view(self, row: Any) -> dict[str, Any]:
        """SQLite returns a boolean as a number, so it is converted here."""
        return {
            name: bool(value) if kind is bool and value is not None else value
            for (name, kind), value in zip(self._types.items(), row, strict=True)
        }

    def _is_costly(self, filters: Mapping[str, Any]) -> bool:
        """Return whether the filters select anything but one stretch of the primary key."""
        filtered, is_past_prefix = {name.partition(".")[0] for name in filters}, False
        for column in self.key:
            if is_past_prefix and column in filtered:
                return True
            is_past_prefix |= column not in filters
        return False


def _column(name: str, kind: type) -> Column[Any]:
    if kind is not int:
        return Column(name, _TYPES[kind])
    # Without the check, a sum that overflows would become a float on SQLite.
    in_range = CheckConstraint(f'"{name}" BETWEEN -{MAX_INTEGER} AND {MAX_INTEGER}')
    return Column(name, NUMBER, in_range, server_default=text("0"))
