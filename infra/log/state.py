"""Encoding an aggregate's state as JSON, and decoding it to exactly the same values.

A string, number, boolean or None is stored as it is. Any other value is a list of its type's name
and its parts. Decoding makes only the types that the aggregate's annotations name, so unlike a
pickle, stored text cannot choose what code runs.
"""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, cast, get_args, get_type_hints

import orjson

from infra.log.model import A, Aggregate

_SCALARS = {str, int, float, bool, type(None)}


def encode_state(aggregate: Aggregate) -> str:
    """Raise `TypeError` if it holds a value of a type that its annotations do not name."""
    types = _types_in(cast(type, type(aggregate)))

    def encode(value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if types.get(_name(kind)) is not kind:
            raise TypeError(f"{type(aggregate).__name__} has no annotation that names {kind}")
        return [_name(kind), *map(encode, _parts_of(value))]

    return orjson.dumps(encode(vars(aggregate))).decode()


def decode_state(kind: type[A], text: str) -> A:
    types = _types_in(cast(type, kind))

    def decode(encoded: list[Any]) -> Any:
        parts = [decode(part) if type(part) is list else part for part in encoded[1:]]
        return _from_parts(types[encoded[0]], parts)

    aggregate = object.__new__(kind)
    aggregate.__dict__ = decode(orjson.loads(text))
    return aggregate


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, Enum):
        return [value.value]
    if isinstance(value, dict):
        return [part for item in value.items() for part in item]
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return list(value)


def _from_parts(kind: Any, parts: list[Any]) -> Any:
    if kind is dict:
        return dict(zip(parts[::2], parts[1::2], strict=True))
    return kind(parts) if kind in (tuple, list, frozenset) else kind(*parts)


@cache
def _types_in(kind: type) -> dict[str, type]:
    """Return the collections, and each enum, named tuple and dataclass that annotations name."""
    found: dict[str, type] = {_name(one): one for one in (dict, tuple, list, frozenset)}
    hints = list(get_type_hints(kind).values())
    for hint in hints:
        hints += get_args(hint)
        if isinstance(hint, type) and _name(hint) not in found:
            if issubclass(hint, Enum):
                found[_name(hint)] = hint
            elif issubclass(hint, tuple) or is_dataclass(hint):
                found[_name(hint)] = hint
                hints += get_type_hints(hint).values()
    return found


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
