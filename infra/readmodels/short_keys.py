"""Short keys, with which an index takes about a third of the space that whole ids would.

A key joins the random ends of ids with any other text. Different ids may have the same key, so a
query must also compare the ids themselves.
"""

from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from infra.readmodels.query import Parameter

END_CHARACTERS = 7
"""PostgreSQL pads a key to a multiple of 8 bytes, and two ends of this length fit in 16."""


class IdEnd(FunctionElement[str]):
    inherit_cache = False
    name = "id_end"
    type = Text()


@compiles(IdEnd)
def _id_end(it: IdEnd, compiler: Any, **options: Any) -> str:
    id = compiler.process(it.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"substr({id}, -{END_CHARACTERS})"
    return f"right({id}, {END_CHARACTERS})"


def short_key(organization: ColumnElement[Any], *parts: ColumnElement[Any]) -> ColumnElement[str]:
    """Return the expression to index, or to look up. Give each part that is an id as an `IdEnd`."""
    return reduce(ColumnElement.concat, parts, IdEnd(organization))


def is_in_organization(column: ColumnElement[str]) -> ColumnElement[bool]:
    """Return the comparison with the parameter `organization` that goes with a short key.

    Given `=` for each of a key's columns, SQLite 3.40 takes the key for a constant, and uses no
    index.
    """
    return column.is_not_distinct_from(Parameter("organization"))
