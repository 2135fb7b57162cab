"""The declaration of a read model.

Attributes that start with an underscore are for the server and the testing helper alone.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from threadlog._errors import ReadModelError
from threadlog._events import Event, event_type, not_given
from threadlog._tables import Change, Table

Fold = Callable[[Event], Iterable[Change]]
F = TypeVar("F", bound=Fold)

MAX_VERSION = 999_999
"""A build's name holds the version, and must fit in a PostgreSQL name."""
MAX_CHANGES = 10_000
"""This is for one event. A fold that never stops yielding would take all the worker's memory."""


class ReadModel:
    """Tables, and the folds that fill them from the log. Its entry point gives it its name.

    Raise `version` whenever a table or a fold changes. The new version is then built from the log.
    """

    def __init__(self, *, version: int) -> None:
        if type(version) is not int or not 0 < version <= MAX_VERSION:
            raise ReadModelError(f"a version is an int from 1 to {MAX_VERSION}")
        self._version = version
        self._tables: dict[str, Table] = {}
        self._folds: dict[str, list[Fold]] = {}
        self._private: dict[str, set[str]] = {}

    def table(
        self, name: str, *, key: Mapping[str, type], columns: Mapping[str, type] | None = None
    ) -> Table:
        """Declare a table. Its rows are listed in the order of the key, and filtered by it.

        A column's type is `str`, `int`, `datetime.date` or, outside the key, `bool`.
        """
        table = Table(name, key, columns or {})
        if self._tables.setdefault(name, table) is not table:
            raise ReadModelError(f"the table {name} is declared twice")
        return table

    def on(self, event: str, /, *, private: Sequence[str] = ()) -> Callable[[F], F]:
        """Return a decorator that adds a fold for an event. Its folds run in the order added.

        A fold yields changes, which must depend on nothing but the event. `private` names the
        event's private fields that the read model needs. Each is None once it has been erased.
        """
        fields = event_type(event)
        if isinstance(private, str):
            raise ReadModelError(f"private takes a list of names, such as [{private!r}]")
        for name in private:
            if name in fields.plain:
                raise ReadModelError(f"{name} of {event} is not private, so every fold has it")
            if name not in fields.private:
                raise not_given(event, name)

        def register(fold: F) -> F:
            self._folds.setdefault(event, []).append(fold)
            if private:
                self._private.setdefault(event, set()).update(private)
            return fold

        return register

    def _check(self) -> None:
        if not (self._tables and self._folds):
            raise ReadModelError("a read model needs at least one table and one fold")

    def _fields_of(self, event: str) -> list[str]:
        """Return the names of the fields that this read model is given of an event."""
        return [*event_type(event).plain, *self._private.get(event, ())]

    def _changes(self, event: Event) -> list[Change]:
        changes = []
        for fold in self._folds.get(event.name, ()):
            if not hasattr(yielded := fold(event), "__iter__"):
                raise ReadModelError(f"a fold of {event.name} must yield its changes")
            for change in yielded:
                if type(change) is not Change:
                    kind = type(change).__name__
                    raise ReadModelError(f"a fold of {event.name} yielded {kind}, not a change")
                if self._tables.get(name := change._table._name) is not change._table:
                    raise ReadModelError(f"{name} is a table of another read model")
                changes.append(change)
                if len(changes) > MAX_CHANGES:
                    raise ReadModelError(f"one {event.name} made over {MAX_CHANGES:,} changes")
        return changes
