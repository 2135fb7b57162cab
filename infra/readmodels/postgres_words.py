"""The full-text index on PostgreSQL: a B-tree of the words in each block of positions.

A GIN index gathers all of a word's matches before it returns one, and in no order. It also keeps
new rows in a list that every search must scan. A B-tree can be read a block at a time, newest
first.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, literal_column
from sqlalchemy.ext.compiler import compiles

from infra.readmodels.query import SCHEMA, Parameter
from infra.readmodels.word_index import IndexedRows, WordIndex, keys_of

BLOCK_POSITIONS = 8192
"""A search for a rare word looks in every block, and one for a common word sorts one block."""


def index_tables(table: Table) -> tuple[str, str]:
    return f"{table.name}_words", f"{table.name}_blocks"


class PostgresWordIndex(WordIndex):
    def __init__(self, connection: Connection, table: Table, schema: str) -> None:
        super().__init__(connection, table)
        self._rows, self._words, self._blocks = (
            f'"{schema}".{name}' for name in (table.name, *index_tables(table))
        )

    def create(self) -> None:
        # `offsets` has each row's place in its block, followed by a space. Pages are left partly
        # empty, so that a new version of a row fits beside the old one and the B-tree is untouched.
        self._connection.exec_driver_sql(f"""
            CREATE TABLE {self._words} (
                organization text COLLATE "C", block int8, word text COLLATE "C",
                offsets text NOT NULL, PRIMARY KEY (block, organization, word)
            ) WITH (fillfactor = 70);
            CREATE TABLE {self._blocks} (
                organization text COLLATE "C", block int8, PRIMARY KEY (organization, block)
            )
        """)

    def add(self, positions: Sequence[int]) -> None:
        self._write(
            positions,
            "old.offsets || excluded.offsets",
            f"""INSERT INTO {self._blocks} SELECT DISTINCT organization, block FROM written
                ON CONFLICT DO NOTHING RETURNING 1""",
        )

    def remove(self, positions: Sequence[int]) -> None:
        kept = """
            SELECT coalesce(string_agg(one || ' ', ''), '')
            FROM unnest(string_to_array(rtrim(old.offsets), ' ')) AS one
            WHERE one != ALL (string_to_array(excluded.offsets, ' '))
        """
        emptied = "SELECT block, organization, word FROM written WHERE offsets = ''"
        if keys := self._write(positions, f"({kept})", emptied):
            sql = f"DELETE FROM {self._words} WHERE block = %s AND organization = %s AND word = %s"
            self._connection.exec_driver_sql(sql, keys)

    def _write(self, positions: Sequence[int], merged: str, then: str) -> list[Any]:
        """Merge the rows' entries into the index, and run `then` on the `written` entries."""
        keys = "".join(f" || ('#' || {name})" for name in keys_of(self._table))
        sql = f"""
            WITH written AS (
                INSERT INTO {self._words} AS old
                SELECT organization, position / {BLOCK_POSITIONS}, word,
                    string_agg(mod(position, {BLOCK_POSITIONS}) || ' ', '')
                FROM {self._rows}, LATERAL (
                    SELECT DISTINCT unnest(string_to_array(trim(terms), ' '){keys}) AS word
                ) AS words
                WHERE position = ANY (%s::int8[]) AND terms IS NOT NULL GROUP BY 2, 1, 3
                ON CONFLICT (block, organization, word) DO UPDATE SET offsets = {merged}
                RETURNING *
            ) {then}
        """
        return self._run(sql, list(positions))


@compiles(IndexedRows, "postgresql")
def _indexed_rows(it: IndexedRows, compiler: Any, **options: Any) -> str:
    """In each block, propose the rows of whichever word or set of keys has the fewest there.

    Each step is a LATERAL subquery that depends on the one before, and `OFFSET 0` keeps it apart.
    That leaves the planner no choice for which it would need statistics.
    """
    sql = partial(compiler.process, literal_binds=True)
    words, blocks = (f"{SCHEMA}.{name}" for name in index_tables(it.searched))
    of_organization = f"organization = {sql(Parameter('organization'))}"
    entries = (
        f"SELECT string_agg(offsets, '') AS offsets FROM {words}"
        f" WHERE {of_organization} AND block = blocks.block"
    )
    is_wanted = "word >= typed AND word < typed || chr(1114111)" if it.by_prefix else "word = typed"
    typed = f"ARRAY(SELECT json_array_elements_text({sql(Parameter('words'))}::text::json))"
    choices = [
        f"SELECT offsets FROM unnest({typed}) AS typed, LATERAL ({entries} AND {is_wanted}) e"
    ]
    for keys in it.keys:
        # With `word = ANY (...)`, the planner may read all of the block's words and filter them.
        choices.append(f"""
            SELECT string_agg(offsets, '') FROM ({sql(keys)}) AS keys (id),
            LATERAL ({entries} AND word = '#' || keys.id) e HAVING count(*) > 0
        """)
    low = f"greatest({', '.join(map(sql, it.at_least))})"
    high = f"least({', '.join(map(sql, it.at_most))})"
    rows = it.rows.where(it.searched.c.position == literal_column("proposed.position"))
    return f"""(
        SELECT found.* FROM (
            SELECT block FROM {blocks} WHERE {of_organization} AND {low} <= {high}
                AND block BETWEEN {low} / {BLOCK_POSITIONS} AND {high} / {BLOCK_POSITIONS}
            ORDER BY block {it.direction} OFFSET 0
        ) AS blocks, LATERAL (
            SELECT offsets FROM ({" UNION ALL ".join(choices)}) AS choices
            ORDER BY octet_length(offsets) NULLS FIRST LIMIT 1
        ) AS fewest, LATERAL (
            SELECT DISTINCT block * {BLOCK_POSITIONS} + place AS position
            FROM unnest(string_to_array(rtrim(offsets), ' ')::int[]) AS place
            WHERE block * {BLOCK_POSITIONS} + place BETWEEN {low} AND {high}
            ORDER BY 1 {it.direction} OFFSET 0
        ) AS proposed, LATERAL ({sql(rows)} OFFSET 0) AS found
    )"""
