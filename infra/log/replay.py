"""Finding and reading the events that streams replay.

These functions block. Their cost depends on what they return, and not on the length of the log.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection

from infra.database.base import Database
from infra.log.codec import ADDRESS, USER_AGENT
from infra.log.model import Event
from infra.log.recorder import BY_INDEX
from infra.log.row import COLUMNS, Row


class Selection(NamedTuple):
    """The events that have one of the audiences, or the subject, or else one of the names."""

    audiences: Collection[str]
    subject: str | None
    organization: str
    names: Collection[str]
    """Only the events of `organization` that have no thread are selected by their name."""


class Batch(NamedTuple):
    """Events that were read together.

    Most of a replay is events of one kind that are their aggregate's only event, such as posts that
    no one has edited. Those are read in bulk, and only the others as rows.
    """

    positions: list[int]
    aggregates: list[str]
    bodies: str | bytes
    privates: str | bytes
    """These two are for `decode_columns`, and are in the same order as the two lists above."""
    rows: list[Row]


class _Dialect(NamedTuple):
    positions: str
    is_listed: str
    """A condition that the position is in a JSON array."""
    array_of_values: str
    """An aggregate that makes a JSON array of a column, from the rows that meet a condition."""
    bodies_and_privates: str
    """Two aggregates that make JSON arrays of these columns, from the rows that are `is_bulk`."""
    planning: str | None = None


_RANGE = "position > ? AND position <= ?"
_ONE = "ARRAY(SELECT ?::text)"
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
                WHERE name = value AND organization = ? AND thread IS NULL AND {_RANGE}
                LIMIT ?
            )
        """,
        is_listed="position IN (SELECT value FROM json_each(?))",
        array_of_values="json_group_array({}) FILTER (WHERE {})",
        # SQLite can remove what no frame needs without the GIL, so Python has less to parse.
        bodies_and_privates=f"""
            CAST('[' || group_concat(
                json_remove(body, '$.digests', '$.login', '$.request', '$.actor_type')
            ) FILTER (WHERE is_bulk) || ']' AS BLOB),
            CAST('[' || group_concat(
                json_remove(private, '$."{ADDRESS}"', '$."{USER_AGENT}"')
            ) FILTER (WHERE is_bulk) || ']' AS BLOB)
        """,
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
                SELECT position FROM events WHERE subject = ANY ({_ONE}) AND {_RANGE}
                ORDER BY subject, position
            ) UNION ALL (
                SELECT position FROM json_array_elements_text(?::json), LATERAL (
                    SELECT position FROM events WHERE name = value AND organization = ANY ({_ONE})
                    AND thread IS NULL AND {_RANGE} ORDER BY organization, position
                ) AS named
            ) LIMIT ?) AS found
        """,
        is_listed=f"position = ANY ({_TEXTS}::bigint[])",
        array_of_values="to_json(array_agg({}) FILTER (WHERE {}))::text",
        bodies_and_privates="""
            concat('[', string_agg(body, ',') FILTER (WHERE is_bulk), ']'),
            concat('[', string_agg(private, ',') FILTER (WHERE is_bulk), ']')
        """,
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
    ((found,),) = _by_index(database, _dialect(database).positions, values)
    return list(orjson.loads(found))


def rows_at(database: Database, positions: Collection[int]) -> list[Row]:
    sql = f"SELECT {COLUMNS} FROM events WHERE {_dialect(database).is_listed} ORDER BY position"
    return list(map(Row._make, _by_index(database, sql, [_json(positions)]))) if positions else []


def batch_at(
    database: Database,
    kind: type[Event[Any]],
    organization: str,
    names: Collection[str],
    positions: Collection[int],
) -> Batch:
    """Read the events at these positions that have the organization and one of the names."""
    listed, marks = _dialect(database).is_listed, ", ".join("?" * len(names))
    where = f"{listed} AND organization = ? AND name IN ({marks}) ORDER BY position"
    return _batch(database, kind, where, _json(positions), organization, *names)


def batch_in_thread(
    database: Database, kind: type[Event[Any]], thread: str, after: int, upto: int, limit: int
) -> Batch:
    return _batch(database, kind, f"thread = ? AND {_RANGE} {BY_INDEX}", thread, after, upto, limit)


def _batch(database: Database, kind: type[Event[Any]], where: str, *values: object) -> Batch:
    """Read the bulk of a batch as a single row.

    A driver is slow for each value that it returns, and SQLite's gives up the GIL for each row.
    """
    dialect = _dialect(database)
    of_values = dialect.array_of_values.format
    sql = f"""
        SELECT
            {of_values("position", "NOT is_bulk")},
            {of_values("position", "is_bulk")}, {of_values("aggregate", "is_bulk")},
            {dialect.bodies_and_privates}
        FROM (
            SELECT position, aggregate, body, private, name = ? AND name_version = ? AND (
                SELECT 1 FROM events AS next WHERE aggregate = events.aggregate AND version = 2
            ) IS NULL AS is_bulk
            FROM events WHERE {where}
        ) AS found
    """
    (found,) = database.rows(sql, kind.TOPIC, kind.class_version, *values)
    others, positions, keys, bodies, privates = (array or "[]" for array in found)
    rows = rows_at(database, orjson.loads(others))
    return Batch(orjson.loads(positions), orjson.loads(keys), bodies, privates, rows)


def _dialect(database: Database) -> _Dialect:
    return _DIALECTS[database.engine.name]


def _by_index(database: Database, sql: str, values: Sequence[object]) -> list[Any]:
    if (planning := _dialect(database).planning) is None:
        return database.rows(sql, *values)

    def fetch(connection: Connection) -> list[Any]:
        connection.exec_driver_sql(planning)
        return database.fetch(connection, sql, values)

    return database.snapshot(fetch)


def _json(values: Collection[object]) -> str:
    return orjson.dumps(list(values)).decode()
