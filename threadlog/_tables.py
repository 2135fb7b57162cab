"""Tables, and the changes that a fold makes to their rows.

Every value is checked here, so that both engines and the testing helper refuse the same ones.
"""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from threadlog._errors import ReadModelError, suggestion

Value = str | int | bool | date | None

MAX_INTEGER = 2**53 - 1
"""A larger one would lose digits in a client that reads JSON's numbers as floats."""
MAX_TEXT_BYTES = 2**20
MAX_KEY_BYTES = 500
"""This is for all the text in a key, which must fit a PostgreSQL index and a cursor."""
MAX_KEY_COLUMNS, MAX_COLUMNS = 4, 50

_NAME = re.compile("[a-z][a-z0-9_]{0,31}")
# The server adds the first column, and PostgreSQL has the others in every table.
_RESERVED_COLUMNS = {"organization", "cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"}
# A key's name is also a query parameter of the list, as these are.
_RESERVED_KEYS = {"cursor", "direction", "limit", "order"}


def check_name(what: str, name: object) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ReadModelError(
            f"{name!r} cannot name a {what}: use up to 32 of a-z, 0-9 and _, starting with a letter"
        )


@dataclass(slots=True)
class Change:
    """What a fold yields. A table's `put`, `add` and `delete` each make one."""

    _table: "Table"
    _verb: Literal["put", "add", "delete"]
    _key: tuple[Any, ...]
    _values: dict[str, Any]


class Table:
    """A table of a read model, made by `ReadModel.table`. Each organization has its own rows."""

    def __init__(self, name: str, key: Mapping[str, type], columns: Mapping[str, type]) -> None:
        check_name("table", name)
        if name in ("checkpoint", "declaration") or name.startswith("sqlite_"):
            raise ReadModelError(f"the name {name} is reserved, so a table cannot have it")
        if not (isinstance(key, Mapping) and isinstance(columns, Mapping)):
            raise ReadModelError(f"{name}: key and columns each map names to types")
        if not 0 < len(key) <= MAX_KEY_COLUMNS or len(columns) > MAX_COLUMNS:
            raise ReadModelError(
                f"{name} needs a key of 1 to {MAX_KEY_COLUMNS} columns,"
                f" and may have {MAX_COLUMNS} more"
            )
        self._name, self._key, self._columns = name, dict(key), dict(columns)
        for column, kind in key.items():
            self._check_column(column, kind, (str, int, date), _RESERVED_KEYS)
        for column, kind in columns.items():
            self._check_column(column, kind, (str, int, bool, date), set())
            if column in key:
                raise ReadModelError(f"{name}.{column} is both in the key and among the columns")

    def put(self, /, **values: Value) -> Change:
        """Set these columns of the row with this key, and leave its others as they are.

        The row is created if it is missing, with 0 in each `int` column and None in the others.
        """
        return self._change("put", values)

    def add(self, /, **values: Value) -> Change:
        """Add to these `int` columns of the row with this key. It is created as by `put`."""
        change = self._change("add", values)
        for column, amount in change._values.items():
            if type(amount) is not int:
                raise ReadModelError(f"add takes only an int for {self._name}.{column}")
        return change

    def delete(self, /, **key: Value) -> Change:
        """Delete the row with this key, if there is one."""
        change = self._change("delete", key)
        if change._values:
            raise ReadModelError(f"delete takes only the key of {self._name}")
        return change

    def _check_column(
        self, column: str, kind: type, kinds: tuple[type, ...], reserved: set[str]
    ) -> None:
        check_name("column", column)
        if column in _RESERVED_COLUMNS | reserved or keyword.iskeyword(column):
            raise ReadModelError(f"{self._name}.{column}: that name is reserved")
        if kind not in kinds:
            allowed = ", ".join(one.__name__ for one in kinds)
            raise ReadModelError(f"the type of {self._name}.{column} must be one of: {allowed}")

    def _change(self, verb: Literal["put", "add", "delete"], values: dict[str, Any]) -> Change:
        key, key_bytes = [], 0
        for column, kind in self._key.items():
            if (value := values.pop(column, None)) is None:
                raise ReadModelError(f"{self._name}.{column} is in the key, so it needs a value")
            key_bytes += self._check_value(column, kind, value)
            key.append(value)
        if key_bytes > MAX_KEY_BYTES:
            raise ReadModelError(f"a key of {self._name} has over {MAX_KEY_BYTES} bytes of text")
        for column, value in values.items():
            if column not in self._columns:
                near = suggestion(column, self._columns)
                raise ReadModelError(f"{self._name} has no column {column}{near}")
            if value is not None:
                self._check_value(column, self._columns[column], value)
        return Change(self, verb, tuple(key), values)

    def _check_value(self, column: str, kind: Any, value: Any) -> int:
        """Raise unless the column can hold the value. Return its size in bytes, if it is text."""
        # A subclass will not do, since a bool is an int and a datetime is a date.
        if (given := type(value)) is not kind:
            fault = f"takes {kind.__name__}, not {given.__name__}"
        elif kind is int and abs(value) > MAX_INTEGER:
            fault = "takes no integer beyond 2**53 - 1"
        elif kind is not str:
            return 0
        elif "\0" in value or (not value.isascii() and re.search("[\ud800-\udfff]", value)):
            fault = "takes no text with a NUL or a lone surrogate"
        elif (size := len(value.encode())) > MAX_TEXT_BYTES:
            fault = "takes no text over 1 MiB"
        else:
            return size
        raise ReadModelError(f"{self._name}.{column} {fault}")
