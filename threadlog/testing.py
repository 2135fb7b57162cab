"""Testing a read model's folds on a list of events, with no server and no database."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from threadlog._errors import ReadModelError
from threadlog._events import Event, event_type, not_given
from threadlog._read_model import ReadModel
from threadlog._tables import MAX_INTEGER, Change

__all__ = ["event", "fold"]

_Rows = dict[tuple[Any, ...], dict[str, Any]]
_ID = "00000000-0000-0000-0000-000000000000"


def event(
    name: str,
    fields: dict[str, Any] | None = None,
    /,
    *,
    at: str = "2027-01-01T00:00:00.000Z",
    actor: str | None = None,
    resource_id: str = _ID,
    position: int = 0,
) -> Event:
    """Make an event. A field that is left out is None, and one that does not exist is refused.

    An event with no position gets the one after the event before it.
    """
    known = event_type(name)
    values = dict.fromkeys(known.plain + known.private)
    for field, value in (fields or {}).items():
        if field not in values:
            raise not_given(name, field)
        values[field] = value
    return Event(
        name=name,
        position=position,
        at=at,
        organization=_ID,
        actor=actor,
        resource_id=resource_id,
        _fields=values,
    )


def fold(model: ReadModel, events: Iterable[Event]) -> dict[str, list[dict[str, Any]]]:
    """Fold one organization's events, and return each table's rows in the order of their keys.

    This raises whatever would halt the read model on a server.
    """
    model._check()
    tables: dict[str, _Rows] = {name: {} for name in model._tables}
    position = 0
    for given in events:
        position = given.position or position + 1
        fields = {name: deepcopy(given[name]) for name in model._fields_of(given.name)}
        for change in model._changes(replace(given, position=position, _fields=fields)):
            _apply(change, tables[change._table._name])
    return {name: [rows[key] for key in sorted(rows)] for name, rows in tables.items()}


def _apply(change: Change, rows: _Rows) -> None:
    table = change._table
    if change._verb == "delete":
        rows.pop(change._key, None)
        return
    blank = {name: 0 if kind is int else None for name, kind in table._columns.items()}
    row = rows.setdefault(change._key, dict(zip(table._key, change._key, strict=True)) | blank)
    if change._verb == "put":
        row.update(change._values)
        return
    for name, amount in change._values.items():
        row[name] = (row[name] or 0) + amount
        if abs(row[name]) > MAX_INTEGER:
            raise ReadModelError(f"the sum in {table._name}.{name} is beyond 2**53 - 1")
