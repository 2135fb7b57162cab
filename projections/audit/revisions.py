"""The past states of any resource, and what each event changed, replayed from the log.

Nothing here depends on a particular event or aggregate, so a new one needs no audit code.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, NamedTuple, cast

import orjson
from typing_extensions import TypedDict

from infra.log.codec import decode
from infra.log.model import Aggregate
from infra.log.recorder import Recorder
from infra.log.row import Row
from projections.audit.entries import to_camel

PAGE_ROWS = 1000
_BOOKKEEPING = {"key", "organization", "version", "position"}


class _Secret(str):
    """A placeholder for a secret value. It holds its event's position, so that a change shows."""


class FieldChange(TypedDict):
    field: str
    before: Any
    after: Any


class Step(NamedTuple):
    """One replayed event, with the aggregate's state before and after it."""

    row: Row
    before: Aggregate | None
    after: Aggregate
    text: dict[str, str]
    """The event's private values that the reader may see."""
    withheld: list[str]
    erased: list[str]
    is_partial: bool
    """True if a value was withheld from this event or from an earlier one."""


def rows_of(recorder: Recorder, key: str) -> Iterator[Row]:
    version = 0
    while page := recorder.select_events(key, gt=version, limit=PAGE_ROWS):
        yield from (stored.row for stored in page)
        version = page[-1].originator_version


def replay(rows: Iterator[Row], withheld_audiences: Collection[str]) -> Iterator[Step]:
    """Apply an aggregate's events in order, and yield a step for each.

    The private values of events for `withheld_audiences` are removed first, as if they had been
    erased, so that they cannot appear in any field of the state.
    """
    state, is_partial = None, False
    for row in rows:
        event, text, withheld = decode(row), {}, []
        erased = [name for name in event.PRIVATE if getattr(event, name) is None]
        if erased:
            had = orjson.loads(row.body)["digests"]
            erased = [name for name in erased if name in had]
        for name in event.PRIVATE:
            if getattr(event, name) is None:
                continue
            if name in event.SECRET:
                setattr(event, name, _Secret(row.position))
            elif row.audience in withheld_audiences:
                setattr(event, name, None)
                withheld.append(name)
            else:
                text[name] = getattr(event, name)
        before, state = state, event.mutate(state)
        is_partial = is_partial or bool(withheld)
        yield Step(row, before, state, text, withheld, erased, is_partial)


def state_of(aggregate: Aggregate | None, resource_type: str, id: str) -> dict[str, Any] | None:
    """Return the state of an aggregate, or of one of its parts, with its secrets hidden."""
    found: dict[str, Any] | None = _hidden(_plain(_resource(aggregate, resource_type, id)))
    return found


def changes(step: Step, resource_type: str, id: str) -> list[FieldChange]:
    old, new = (_attributes(_resource(s, resource_type, id)) for s in (step.before, step.after))
    # An event replaces the values that it changes, so the others need not be compared in depth.
    same = {name for name, value in new.items() if name in old and old[name] is value}
    before, after = (
        _flat({to_camel(name): _plain(value) for name, value in state.items() if name not in same})
        for state in (old, new)
    )
    return [
        FieldChange(field=field, before=_hidden(before.get(field)), after=_hidden(after.get(field)))
        for field in before | after
        if before.get(field) != after.get(field)
    ]


def _resource(aggregate: Aggregate | None, resource_type: str, id: str) -> object:
    if aggregate and resource_type in aggregate.PARTS:
        part = getattr(aggregate, resource_type)
        return part if part and part.id == id else None
    return aggregate


def _attributes(value: Any) -> dict[str, Any]:
    """Return the attributes of an aggregate, a dataclass or a named tuple. None has none."""
    if isinstance(value, Aggregate):
        own = _defaults(cast(type, type(value))) | vars(value)
        for name in _BOOKKEEPING:
            del own[name]
        return own
    if value is None:
        return {}
    names = value._fields if hasattr(value, "_fields") else [f.name for f in fields(value)]
    return {name: getattr(value, name) for name in names}


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(kind).items()
        if name.islower() and not name.startswith("_")
        if not (callable(value) or isinstance(value, property))
    }


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Aggregate) or is_dataclass(value) or hasattr(value, "_fields"):
        return {to_camel(name): _plain(item) for name, item in _attributes(value).items()}
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, str) else orjson.dumps(key).decode(): _plain(item)
            for key, item in value.items()
        }
    if isinstance(value, tuple | list | frozenset):
        return [_plain(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    return value


def _flat(state: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in state.items():
        flat |= (
            _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hidden(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item) for item in value]
    return f"[hidden, set at position {value}]" if isinstance(value, _Secret) else value
