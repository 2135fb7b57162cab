"""Finding the events that a feed of many channels replays, without reading anyone else's.

These functions block. Their cost depends on what they find, and not on the length of the log.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection

from infra.database.base import Database
from infra.log.row import COLUMNS, Row


class Selection(NamedTuple):
    """The events that have one of the audiences, or the subject, or else one of the names."""

    audiences: Collection[str]
    subject: str | None
    organization: str
    names: Collection[str]
    """Only the events of `organization` that have no thread are selected by their name."""


class _Dialect(NamedTuple):
    positions: str
    at: str
    planning: str | None = None


_RANGE = "position > ? AND position <= ?"
_NAMED = f"organization = ? AND thread IS NULL AND {_RANGE}"
_TEXTS = "ARRAY(SELECT json_array_elements_text(?::json))"
_DIALECTS = {
    "sqlite": _Dialect(
        positions=f"""
            SELECT json_group_array(position) FROM (
                SELECT position FROM json_each(?) CROSS JOIN events INDEXED BY events_by_audience
                WHERE audience = value AND {_RANGE}
                UNION ALL
                SELECT position FROM events INDEXED BY events_by_subject
                WHERE subject = ? AND {_RANGE}
                UNION ALL
                SELECT position FROM json_each(?) CROSS JOIN events INDEXED BY events_by_name
                WHERE name = value AND {_NAMED}
                LIMIT ?
            )
        """,
        at="WHERE position IN (SELECT value FROM json_each(?)) ORDER BY position",
    ),
    # PostgreSQL cannot be told which index to use, and often prefers to walk the whole log. So each
    # query asks for the order that only its own index has, and sorting is turned off. A single
    # value is given as an array, since the planner drops a constant from the order.
    "postgresql": _Dialect(
        positions=f"""
            SELECT coalesce(json_agg(position)::text, '[]') FROM ((
                SELECT position FROM events WHERE audience = ANY ({_TEXTS}) AND {_RANGE}
                ORDER BY audience, position
            ) UNION ALL (
                SELECT position FROM events WHERE subject = ANY (ARRAY(SELECT ?::text)) AND {_RANGE}
                ORDER BY subject, position
            ) UNION ALL (
                SELECT position FROM events WHERE name = ANY ({_TEXTS}) AND {_NAMED}
                ORDER BY name, position
            ) LIMIT ?) AS found
        """,
        at=f"WHERE position = ANY ({_TEXTS}::bigint[]) ORDER BY position",
        planning="SET LOCAL enable_sort = off; SET LOCAL max_parallel_workers_per_gather = 0",
    ),
}


def positions_of(
    database: Database, selection: Selection, after: int, upto: int, limit: int
) -> list[int]:
    """Return the positions of selected events, in no order, and possibly some of them twice.

    If there are more than `limit`, those that are returned need not be the earliest.
    """
    audiences, subject, organization, names = selection
    span = (after, upto)
    values = (_json(audiences), *span, subject, *span, _json(names), organization, *span, limit)
    ((found,),) = _by_index(database, _DIALECTS[database.engine.name].positions, values)
    return list(orjson.loads(found))


def rows_at(database: Database, positions: Collection[int]) -> list[Row]:
    sql = f"SELECT {COLUMNS} FROM events {_DIALECTS[database.engine.name].at}"
    return list(map(Row._make, _by_index(database, sql, [_json(positions)])))


def _by_index(database: Database, sql: str, values: Sequence[object]) -> list[Any]:
    if (planning := _DIALECTS[database.engine.name].planning) is None:
        return database.rows(sql, *values)

    def fetch(connection: Connection) -> list[Any]:
        connection.exec_driver_sql(planning)
        return database.fetch(connection, sql, values)

    return database.snapshot(fetch)


def _json(values: Collection[object]) -> str:
    return orjson.dumps(list(values)).decode()
