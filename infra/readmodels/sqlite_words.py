"""The full-text index on SQLite: one FTS5 table for each partition, which is a range of positions.

FTS5 keeps a removed row's words in its segments and in the keys that lead to them, and leaves
copies as it merges. Only emptying a table is sure to remove them all. A partition is small enough
to be emptied and filled again for each erasure.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import orjson
from sqlalchemy.ext.compiler import compiles

from infra.log.row import MAX_POSITION
from infra.readmodels.query import Parameter
from infra.readmodels.word_index import IndexedRows, WordIndex, keys_of

PARTITION_CHARACTERS = 1_000_000
"""A partition with this much text takes no newer rows. A search for a rare word reads every
partition, and an erasure writes one."""

PARTITIONS = "word_partitions"
LIST_PARTITIONS = f"SELECT searched, first FROM {PARTITIONS} ORDER BY 1, 2"
Partitions = tuple[tuple[str, int], ...]
"""The name of the searched table and the first position, for each partition in a file."""

_CREATE_PARTITIONS = f"""
    CREATE TABLE IF NOT EXISTS {PARTITIONS} (
        searched TEXT,
        first INTEGER,
        last INTEGER NOT NULL DEFAULT 0,
        characters INTEGER NOT NULL DEFAULT 0,
        has_removed_rows BOOLEAN NOT NULL DEFAULT false,
        PRIMARY KEY (searched, first)
    )
"""
_AMONG = "position IN (SELECT value FROM json_each(?))"
_EACH_PARTITION = re.compile(r"<each partition of (\w+) (ASC|DESC)>(.*?)</each>", re.DOTALL)
_MAX_UNION = 256  # SQLite allows 500 SELECTs in a union.


class SqliteWordIndex(WordIndex):
    def create(self) -> None:
        self._run(_CREATE_PARTITIONS)
        self._begin_partition(0)

    def add(self, positions: Sequence[int]) -> None:
        ((first, last, characters),) = self._run(
            f"SELECT first, last, characters FROM {PARTITIONS} WHERE searched = ?"
            " ORDER BY first DESC LIMIT 1",
            self._table.name,
        )
        if characters >= PARTITION_CHARACTERS and max(positions) > last:
            self._command(first, "optimize")
            self._begin_partition(last + 1)
        for first, group in self._by_partition(positions):
            self._fill(first, _AMONG, _as_json(group))
            size = f"SELECT total(length(terms)) FROM {self._table.name} WHERE {_AMONG}"
            growth = f"last = max(last, ?), characters = characters + ({size})"
            self._update(first, growth, group[-1], _as_json(group))

    def remove(self, positions: Sequence[int]) -> None:
        for first, group in self._by_partition(positions):
            index, entries = self._name(first), self._entries(_AMONG)
            sql = f"INSERT INTO {index} ({index}, rowid, words) SELECT 'delete', {entries}"
            self._run(sql, _as_json(group))
            self._update(first, "has_removed_rows = true")

    def stale_partitions(self, positions: Sequence[int] | None) -> list[int]:
        """Return the partitions that still hold removed words, of these positions or of any."""
        sql = f"SELECT first FROM {PARTITIONS} WHERE searched = ? AND has_removed_rows"
        stale = [first for (first,) in self._run(sql, self._table.name)]
        if positions is None:
            return stale
        return [first for first, _ in self._by_partition(positions) if first in stale]

    def refill(self, first: int) -> None:
        """Empty a partition, which zeroes its pages, and index its current rows again."""
        sql = f"SELECT last FROM {PARTITIONS} WHERE searched = ? AND first = ? AND has_removed_rows"
        for (last,) in self._run(sql, self._table.name, first):
            self._command(first, "delete-all")
            self._fill(first, "position BETWEEN ? AND ?", first, last)
            self._command(first, "optimize")
            self._update(first, "has_removed_rows = false")

    def _begin_partition(self, first: int) -> None:
        self._run(
            f"INSERT INTO {PARTITIONS} (searched, first) VALUES (?, ?)", self._table.name, first
        )
        self._run(
            f"CREATE VIRTUAL TABLE {self._name(first)}"
            " USING fts5(words, content='', tokenize=ascii, detail=none, columnsize=0)"
        )

    def _by_partition(self, positions: Sequence[int]) -> list[tuple[int, list[int]]]:
        firsts = [first for name, first in self._run(LIST_PARTITIONS) if name == self._table.name]
        groups = groupby(sorted(positions), lambda at: firsts[bisect_right(firsts, at) - 1])
        return [(first, list(group)) for first, group in groups]

    def _fill(self, first: int, condition: str, *values: object) -> None:
        # FTS5 writes a segment for each statement, so each must bring many rows.
        self._run(
            f"INSERT INTO {self._name(first)} (rowid, words) SELECT {self._entries(condition)}",
            *values,
        )

    def _entries(self, condition: str) -> str:
        """Return the rest of a SELECT of each row's position and tokens."""
        words = f"replace(rtrim(terms), ' ', ' ' || {_word_prefix('organization')})"
        tokens = " || ' ' || ".join([words, *map(_key_token, keys_of(self._table))])
        return (
            f"position, {tokens} FROM {self._table.name}"
            f" WHERE {condition} AND terms IS NOT NULL ORDER BY position"
        )

    def _command(self, first: int, command: str) -> None:
        self._run(f"INSERT INTO {self._name(first)} ({self._name(first)}) VALUES (?)", command)

    def _update(self, first: int, assignments: str, *values: object) -> None:
        sql = f"UPDATE {PARTITIONS} SET {assignments} WHERE searched = ? AND first = ?"
        self._run(sql, *values, self._table.name, first)

    def _name(self, first: int) -> str:
        return _partition_name(self._table.name, first)


def names_partitions(sql: str) -> bool:
    return "</each>" in sql


@lru_cache(128)
def for_partitions(sql: str, partitions: Partitions) -> str:
    """Complete a compiled statement, so that it reads these partitions.

    It gains a last column with the number of partitions in its snapshot, which shows whether these
    were all of them.
    """

    def each(match: re.Match[str]) -> str:
        searched, direction, template = match.groups()
        firsts = [first for name, first in partitions if name == searched]
        selects = [
            template.format(index=_partition_name(searched, first), first=first, end=end)
            for first, end in zip(firsts, [*firsts[1:], MAX_POSITION + 1], strict=True)
        ]
        return _in_turn(selects[::-1] if direction == "DESC" else selects)

    return f"SELECT *, (SELECT count(*) FROM {PARTITIONS}) FROM ({_EACH_PARTITION.sub(each, sql)})"


def _in_turn(selects: list[str]) -> str:
    """Join SELECTs so that each runs only when the rows of the earlier ones have been used.

    Each must have a LIMIT, which makes SQLite keep a subquery as written, with its order. A LIMIT
    of -1 means none, and one of 0 skips the SELECT before it has begun to read.
    """
    if len(selects) > _MAX_UNION:
        starts = range(0, len(selects), _MAX_UNION)
        selects = [f"{_in_turn(selects[at : at + _MAX_UNION])} LIMIT -1" for at in starts]
    return " UNION ALL ".join(f"SELECT position FROM ({one})" for one in selects)


@compiles(IndexedRows, "sqlite")
def _indexed_rows(it: IndexedRows, compiler: Any, **options: Any) -> str:
    sql = partial(compiler.process, literal_binds=True)
    prefix, ending = _word_prefix(sql(Parameter("organization"))), "*" * it.by_prefix
    words = f"""group_concat('"' || {prefix} || value || '"{ending}', ' AND ')"""
    expression = f"SELECT {words}"
    for keys in it.keys:
        (key,) = keys.subquery().c
        any_key = f"""' AND ("' || group_concat({_key_token(key.name)}, '" OR "') || '")'"""
        expression += f" || coalesce((SELECT {any_key} FROM ({sql(keys)})), '')"
    # With only one argument, max and min would be aggregates.
    low = f"max(0, {', '.join(map(sql, it.at_least))})"
    high = f"min({MAX_POSITION}, {', '.join(map(sql, it.at_most))})"
    return f"""(
        WITH wanted (words) AS MATERIALIZED ({expression} FROM json_each({sql(Parameter("words"))}))
        SELECT found.* FROM (
            <each partition of {it.searched.name} {it.direction}>
                SELECT rowid AS position FROM {{index}}
                WHERE {{index}} MATCH (SELECT words FROM wanted)
                    AND rowid BETWEEN {low} AND {high}
                ORDER BY rowid {it.direction}
                LIMIT iif({high} >= {{first}} AND {low} < {{end}}, -1, 0)
            </each> LIMIT -1
        ) AS proposed CROSS JOIN ({sql(it.rows)}) AS found ON found.position = proposed.position
    )"""


def _word_prefix(organization: str) -> str:
    """Return what each word is indexed after, so that a search skips other organizations' rows."""
    return f"substr({organization}, -6)"


def _key_token(id: str) -> str:
    return f"'key' || substr({id}, -12)"


def _partition_name(searched: str, first: int) -> str:
    return f"{searched}_words_{first}"


def _as_json(positions: Sequence[int]) -> str:
    return orjson.dumps(positions).decode()
