"""The full-text index of a table: how it is declared, and what each engine's index must do.

An index is divided by position, and is read one part at a time. So finding the newest matches costs
the same however many older ones there are. It only proposes rows, which a query then checks.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table
from sqlalchemy.sql.functions import FunctionElement

from infra.readmodels.erasable import erasable_column
from infra.readmodels.query import AnySelect


def terms_column(*, keys: Sequence[str] = ()) -> Column[str]:
    """Return the column for what `terms_of` gives, which makes its table searchable.

    The table needs the primary key `position` and the column `organization`. `keys` names columns
    of ids that are indexed with the words, so that a search can be narrowed by them. They must not
    change.
    """
    return erasable_column("terms", keys=keys)


def is_searched(table: Table) -> bool:
    return "terms" in table.c and "keys" in table.c.terms.info


def keys_of(table: Table) -> Sequence[str]:
    keys: Sequence[str] = table.c.terms.info["keys"]
    return keys


class WordIndex(ABC):
    """One table's index, as its writer sees it. Call each method inside a transaction."""

    def __init__(self, connection: Connection, table: Table) -> None:
        self._connection, self._table = connection, table

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def add(self, positions: Sequence[int]) -> None:
        """Index the rows that are at these positions, after they have been written."""

    @abstractmethod
    def remove(self, positions: Sequence[int]) -> None:
        """Take the rows at these positions out of the index, before they are changed."""

    def _run(self, sql: str, *values: object) -> list[Any]:
        result = self._connection.exec_driver_sql(sql, values)
        return [*map(tuple, result)] if result.returns_rows else []


class IndexedRows(FunctionElement[Any]):
    """The rows of a SELECT that the index proposes, in order of position. Each engine compiles it.

    It takes the parameters `organization` and `words`. A row is proposed if it has every word, or
    with `by_prefix` a word that begins with each. Each of `keys` selects ids, of which the row must
    have one unless none is selected. Other rows may be proposed too.
    """

    inherit_cache = False
    name = "indexed_rows"

    def __init__(
        self,
        table: Table,
        rows: AnySelect,
        keys: Sequence[AnySelect],
        *,
        at_least: Sequence[ColumnElement[int]],
        at_most: Sequence[ColumnElement[int]],
        by_prefix: bool,
        descending: bool,
    ) -> None:
        super().__init__()
        self.searched, self.rows, self.keys = table, rows, keys
        self.at_least, self.at_most = at_least, at_most
        self.by_prefix, self.direction = by_prefix, "DESC" if descending else "ASC"
