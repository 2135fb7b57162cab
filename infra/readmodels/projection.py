"""How a read model is declared: its tables, and a pure fold from events to row changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Executable, Integer, MetaData, Table, Text

from infra.log.codec import decode
from infra.log.model import Event
from infra.log.row import Row

# Both engines then sort text alike, and a numeric primary key is SQLite's own row id.
TEXT = Text().with_variant(Text(collation="C"), "postgresql")
NUMBER = BigInteger().with_variant(Integer(), "sqlite")

Key = Any
"""A primary key's value: a tuple, if it has several columns."""


@dataclass(slots=True)
class Insert:
    table: Table
    row: dict[str, Any]
    """Every column."""


@dataclass(slots=True)
class Update:
    table: Table
    key: Key
    values: dict[str, Any]


@dataclass(slots=True)
class Delete:
    table: Table
    key: Key


@dataclass(slots=True)
class Count:
    """Add to a table's `count` column, and set `values`. The row is made when first counted."""

    table: Table
    key: Key
    amount: int = 1
    values: dict[str, Any] | None = None
    spanning: str | None = None
    """Widen the columns `least` and `greatest` to take this in."""


@dataclass(slots=True)
class Then:
    """A statement to run after the batch's row changes, by `stage`, once for each set of values.

    The rows must come out the same however the log is cut into batches.
    """

    stage: int
    statement: Executable
    values: dict[str, Any]


Change = Insert | Update | Delete | Count | Then
E = TypeVar("E", bound=Event[Any])
Fold = Callable[[E], Iterable[Change]]


@dataclass(eq=False)
class Projection:
    """Raise `version` when the tables or the fold change. The new one is built from the log."""

    name: str
    version: int
    personal: bool = False
    """It holds private values, so an erasure waits for it."""
    tables: MetaData = field(default_factory=MetaData)
    _folds: dict[str, Fold[Any]] = field(default_factory=dict)
    _fold_any: Callable[[Row], Iterable[Change]] | None = None

    def on(self, event: type[E]) -> Callable[[Fold[E]], Fold[E]]:
        def register(fold: Fold[E]) -> Fold[E]:
            self._folds[event.TOPIC] = fold
            return fold

        return register

    def on_any_row(self, fold: Callable[[Row], Iterable[Change]]) -> None:
        """Take every row as it is stored, even of events that this release does not know."""
        self._fold_any = fold

    @property
    def names(self) -> tuple[str, ...]:
        """The events that it takes; none named means all."""
        return () if self._fold_any else tuple(self._folds)

    def fold(self, row: Row) -> Iterable[Change]:
        if self._fold_any:
            return self._fold_any(row)
        return self._folds[row.name](decode(row))
