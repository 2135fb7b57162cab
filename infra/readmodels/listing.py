"""The declaration of a list: its rows, filters, order and total. The `Pager` pages through it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, tuple_

from infra.readmodels.query import AnySelect, Parameter, Statement, parameters_of

Range = tuple[Literal["up", "down"], Literal["all", "past the key", "from the key"]]
"""The direction in which rows are read, and where they start."""

_COMPARISONS = {
    ("up", "past the key"): ">",
    ("up", "from the key"): ">=",
    ("down", "past the key"): "<",
    ("down", "from the key"): "<=",
}


class Listing:
    """A list, with one statement for each combination of filters and direction that is used.

    The columns in `order` must be selected by the query, and must be unique together. Give the
    table an index that ends in them. Each of `filters` applies only if none of its parameters is
    None.

    `total` is a SELECT of the list's length, which is left out when a filter applies. If it is
    "count", the rows are counted instead, with the filters.
    """

    def __init__(
        self,
        query: AnySelect,
        order: Sequence[Any],
        *,
        filters: Iterable[ColumnElement[bool]] = (),
        total: AnySelect | Literal["count"] | None = None,
        is_costly: bool = False,
        old_name: str | None = None,
    ) -> None:
        self.order_names = [column.name for column in order]
        self.old_name = old_name or order[0].table.name
        """The name of the table for which release 0.1.0 signed this list's cursors."""
        self._query, self._order, self._total, self._is_costly = query, order, total, is_costly
        self._filters = {condition: parameters_of(condition) for condition in filters}
        self._optional = sorted(set[str]().union(*self._filters.values()))
        self._statements: dict[tuple[object, ...], Statement] = {}

    def statement(self, values: Mapping[str, Any], *ranges: Range) -> Statement:
        """Return the statement that selects each range of rows, and then the total if there is one.

        It takes the parameters `limit` and, unless all rows are wanted, `key_0`, `key_1` and so on.
        """
        given = [name for name in self._optional if values[name] is not None]
        if (variant := (*given, *ranges)) not in self._statements:
            self._statements[variant] = self._declare(set(given), ranges)
        return self._statements[variant]

    def _declare(self, given: set[str], ranges: Sequence[Range]) -> Statement:
        filters = [condition for condition, needs in self._filters.items() if needs <= given]
        query = self._query.where(*filters)
        selects = [self._in_range(query, *one) for one in ranges]
        if self._total == "count":
            selects.append(query.with_only_columns(func.count(), maintain_column_froms=True))
        elif self._total is not None and not filters:
            selects.append(self._total)
        return Statement(*selects, is_costly=self._is_costly)

    def _in_range(self, query: AnySelect, direction: str, start: str) -> AnySelect:
        if start != "all":
            key = tuple_(*(Parameter(f"key_{n}") for n in range(len(self._order))))
            query = query.where(tuple_(*self._order).bool_op(_COMPARISONS[direction, start])(key))
        order = [column.desc() if direction == "down" else column for column in self._order]
        return query.order_by(*order).limit(Parameter("limit"))
