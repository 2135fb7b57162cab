"""Queries of read models. Each is declared once, with SQLAlchemy, and compiled once for an engine.

A query is sent as one SQL statement that returns one row: the build's checkpoint, and the rows of
each of its SELECTs as JSON. So it sees one snapshot without a transaction, takes one round trip to
PostgreSQL, and does not give up the GIL for every value that SQLite returns.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
from sqlalchemy import ColumnElement, Dialect, Select, Text, func, literal_column, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import visitors

from infra.readmodels.checkpoint import CHECKPOINT

T = TypeVar("T")
U = TypeVar("U")
AnySelect = Select[*tuple[Any, ...]]

SCHEMA = "threadlog_build"
"""This stands for the build's schema in the SQL for PostgreSQL."""
_DIALECTS: dict[str, Dialect] = {
    "sqlite": sqlite.dialect(),
    "postgresql": postgresql.dialect(paramstyle="numeric_dollar"),  # type: ignore[no-untyped-call]
}


class Parameter(ColumnElement[Any]):
    """A value that is given by name each time that a query runs.

    Whatever comes from a request must be one. Any other value becomes part of the SQL's text.
    """

    inherit_cache = False

    def __init__(self, name: str) -> None:
        self.parameter_name = name


class _Items(Parameter):
    inherit_cache = False


def among(column: ColumnElement[str], parameter: str) -> ColumnElement[bool]:
    """Match the rows whose text is in the collection that is given for a parameter."""
    return column.bool_op("IN")(_Items(parameter))


def parameters_of(expression: ColumnElement[Any]) -> set[str]:
    parts = visitors.iterate(expression)
    return {part.parameter_name for part in parts if isinstance(part, Parameter)}


@compiles(Parameter)
def _placeholder(parameter: Parameter, compiler: Any, **_: Any) -> str:
    numbers = vars(compiler).setdefault("parameter_numbers", {})
    number = numbers.setdefault(parameter.parameter_name, len(numbers) + 1)
    return f"?{number}" if compiler.dialect.name == "sqlite" else f"${number}"


@compiles(_Items)
def _items(parameter: _Items, compiler: Any, **_: Any) -> str:
    """A collection is sent as one JSON array, so that the SQL is the same for any length."""
    array = _placeholder(parameter, compiler)
    if compiler.dialect.name == "sqlite":
        return f"(SELECT value FROM json_each({array}))"
    return f"(SELECT json_array_elements_text({array}::text::json))"


class Compiled(NamedTuple):
    sql: str
    parameters: Sequence[str]


class Statement:
    """One or more SELECTs on a read model's tables. Make it once, and not for each request.

    Set `is_costly` if its work is not bounded by the rows that it returns, as for a search or a
    sum. It then runs on threads that are kept for such work, and PostgreSQL plans it for its values
    each time. Also set `needs_indexes` if reading indexes is right for any values. It is then
    planned once, whatever the statistics say.
    """

    def __init__(
        self, *selects: AnySelect, is_costly: bool = False, needs_indexes: bool = False
    ) -> None:
        self.is_costly, self.needs_indexes = is_costly, needs_indexes
        self._selects = [one.subquery() for one in selects]
        self._row_types = [namedtuple("Row", one.c.keys(), rename=True) for one in self._selects]
        self._compiled: dict[str, Compiled] = {}

    def rows(self, **values: Any) -> "Query[list[Any]]":
        """Return a query for the rows of the only SELECT, as named tuples."""
        return Query(self, values, lambda rows: rows)

    def scalars(self, **values: Any) -> "Query[list[Any]]":
        return Query(self, values, lambda rows: [row[0] for row in rows])

    def first(self, **values: Any) -> "Query[Any]":
        """Return a query for the first row, or for None if there is none."""
        return Query(self, values, lambda rows: rows[0] if rows else None)

    def compiled(self, dialect: str) -> Compiled:
        if dialect not in self._compiled:
            self._compiled[dialect] = self._compile(dialect)
        return self._compiled[dialect]

    def decode(self, columns: Sequence[str]) -> list[list[Any]]:
        """Return the rows of each SELECT, from the JSON that the statement returned."""
        return [
            [tuple.__new__(row_type, row) for row in orjson.loads(column)]
            for row_type, column in zip(self._row_types, columns, strict=True)
        ]

    def _compile(self, dialect: str) -> Compiled:
        def as_json(columns: Any) -> ColumnElement[Any]:
            if dialect == "sqlite":
                return func.json_group_array(func.json_array(*columns))
            rows = func.json_agg(func.json_build_array(*columns))
            return func.coalesce(rows.cast(Text), literal_column("'[]'"))

        parts = [select(as_json(one.c)).scalar_subquery() for one in self._selects]
        in_schema = dialect == "postgresql"
        compiler = select(CHECKPOINT.c.position, CHECKPOINT.c.retired, *parts).compile(
            dialect=_DIALECTS[dialect],
            schema_translate_map={None: SCHEMA} if in_schema else None,
            render_schema_translate=in_schema,
            compile_kwargs={"literal_binds": True},
        )
        return Compiled(str(compiler), list(getattr(compiler, "parameter_numbers", ())))


@dataclass(slots=True)
class Query(Generic[T]):
    """A statement with its values, ready for a `Reader`."""

    statement: Statement
    values: Mapping[str, Any]
    result: Callable[..., T]
    """Makes the result. It is given one list of rows for each of the statement's SELECTs."""

    def then(self, convert: Callable[[T], U]) -> "Query[U]":
        return Query(self.statement, self.values, lambda *rows: convert(self.result(*rows)))

    def bound(self, dialect: str) -> tuple[str, list[str | int | None]]:
        """Return the SQL for an engine, and the values of its placeholders."""
        sql, names = self.statement.compiled(dialect)
        given = [self.values[name] for name in names]
        return sql, [
            value if isinstance(value, str | int | None) else orjson.dumps([*value]).decode()
            for value in given
        ]


NOTHING = Query(Statement(), {}, lambda: None)
"""The query to run in order to learn only how far a read model has got."""
