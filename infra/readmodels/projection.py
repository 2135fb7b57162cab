"""How a read model is declared: its tables, and a pure fold from events to row changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Executable, Integer, MetaData, Table, Text

from infra.log.codec import decode
from infra.log.model import Event
from infra.log.row import Row
from infra.readmodels.declaration import Declaration

# With these types both engines sort text alike, and a numeric primary key is SQLite's row id.
TEXT = Text().with_variant(Text(collation="C"), "postgresql")
NUMBER = BigInteger().with_variant(Integer(), "sqlite")

Key = Any
"""A primary key's value: a tuple, if it has several columns."""


@dataclass(slots=True)
class Insert:
    table: Table
    row: dict[str, Any]
    """A value for every column of the table."""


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
    """A change that adds to a row's `count` and sets `values`, creating the row if needed."""

    table: Table
    key: Key
    amount: int = 1
    values: dict[str, Any] | None = None
    spanning: str | int | None = None
    """A value that the range from the row's `least` to its `greatest` is widened to include."""


@dataclass(slots=True)
class Merge:
    """A change that sets `values` and adds `amounts` to any columns, creating the row if needed.

    A table that gets these may get no other change but `Delete`.
    """

    table: Table
    key: Key
    values: dict[str, Any]
    amounts: dict[str, int]
    """A column that holds NULL counts as 0."""


@dataclass(slots=True)
class AfterBatch:
    """A statement to run after the batch's row changes, once for each distinct set of values.

    Statements run in the order of their `stage`. The rows must come out the same however the log is
    cut into batches.
    """

    stage: int
    statement: Executable
    values: dict[str, Any]


Change = Insert | Update | Delete | Count | Merge | AfterBatch
E = TypeVar("E", bound=Event[Any])
Fold = Callable[[E], Iterable[Change]]


@dataclass(eq=False)
class Projection:
    """The declaration of a read model: its tables, and the folds that fill them.

    Raise `version` when the tables or a fold change. The new version is then built from the log.
    """

    name: str
    version: int
    personal: bool = False
    """Whether the tables hold private values, in which case an erasure waits for them to go.

    A projection that holds anything private of a message, of its files or of its run must keep all
    its private values in erasable columns. No other is looked at when only a message is erased.
    """
    declaration: Declaration | None = None
    """Only an installed read model has this. It comes from another package, not from Threadlog."""
    tables: MetaData = field(default_factory=MetaData)
    _folds: dict[str, list[Fold[Any]]] = field(default_factory=dict)
    _row_folds: list[Callable[[Row], Iterable[Change]]] = field(default_factory=list)

    def on(self, event: type[E]) -> Callable[[Fold[E]], Fold[E]]:
        """Return a decorator that adds a fold for an event. Its folds run in the order added."""

        def register(fold: Fold[E]) -> Fold[E]:
            self._folds.setdefault(event.TOPIC, []).append(fold)
            return fold

        return register

    def on_any_row(self, fold: Callable[[Row], Iterable[Change]]) -> None:
        """Add a fold for every stored row, even one whose event this release does not know."""
        self._row_folds.append(fold)

    @property
    def names(self) -> tuple[str, ...]:
        """Return the names of the events that it folds. An empty tuple means all events."""
        return () if self._row_folds else tuple(self._folds)

    def fold(self, row: Row) -> list[Change]:
        changes: list[Change] = []
        for row_fold in self._row_folds:
            changes += row_fold(row)
        if folds := self._folds.get(row.name):
            event = decode(row)
            for fold in folds:
                changes += fold(event)
        return changes
