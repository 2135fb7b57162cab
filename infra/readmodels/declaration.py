"""What each build of an installed read model records about itself.

Its package may later be changed, broken or removed. An erasure, the views on PostgreSQL and the
check for a forgotten version therefore go by this record, and not by the package.
"""

from typing import NamedTuple

import orjson

from infra.database.base import StoreUnavailable


class Declaration(NamedTuple):
    tables: dict[str, dict[str, str]]
    """Each table's columns, with the names of their Python types."""
    keys: dict[str, list[str]]
    private: dict[str, list[str]]
    """The private fields that its folds are given, by the event's name."""

    def encode(self) -> str:
        return orjson.dumps(self._asdict()).decode()

    @classmethod
    def decode(cls, text: str) -> "Declaration":
        stored = orjson.loads(text)
        return cls(*(stored[name] for name in cls._fields))


class Redeclared(StoreUnavailable):
    """A build was made from another declaration of its version, so this process cannot use it."""

    def __init__(self, name: str, version: int) -> None:
        super().__init__(
            f"the tables or private fields of {name} have changed since version {version} was"
            " built; raise its version"
        )
