"""Full-text search, with the same matches in the same order on either engine.

Words are split and normalized in Python. FTS5, or a GIN index on a tsvector, only finds the rows.
"""

import re
from functools import reduce
from operator import add
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Table,
    case,
    func,
)
from sqlalchemy.ext.compiler import compiles

from infra.readmodels.projection import TEXT
from infra.text import folded

MAX_QUERY_WORDS = 16
SNIPPET_CHARACTERS = 160

# Scripts that have no spaces, and emoji, are indexed a character at a time.
_ALONE = (
    "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0001faff\U00020000-\U0003ffff"
)
# To `re`, the vowel signs of South Asian scripts are not letters.
_WITH_SIGNS = "\u0900-\u0963\u0966-\u0dff"
_TERM = re.compile(rf"[{_ALONE}]|(?:[^\W_{_ALONE}]|[{_WITH_SIGNS}]){{1,100}}")
_ASCII_TERM = re.compile(r"[a-z0-9]{1,100}")


def terms_column() -> Column[str]:
    """Return the column for a row's search terms. The table's primary key must be one integer."""
    return Column("terms", TEXT, nullable=False, info={"full_text": True})


def is_searched(table: Table) -> bool:
    return any(column.info.get("full_text") for column in table.columns)


def terms_of(content: str | None) -> str:
    plain = folded(content or "")
    return " ".join((_ASCII_TERM if plain.isascii() else _TERM).findall(plain))


class SearchTerms:
    """A search query as someone typed it. It has no operators: a row must contain every word."""

    def __init__(self, typed: str) -> None:
        self._whole = terms_of(typed)
        self.phrases = [*filter(None, dict.fromkeys(map(terms_of, typed.split())))]

    def matches(self, table: Table) -> list[ColumnElement[bool]]:
        terms = {term for phrase in self.phrases for term in phrase.split()}
        adjacent = [_spaced(table).contains(f" {p} ") for p in self.phrases if " " in p]
        return [_HasWords(table, terms), *adjacent]

    def score(self, table: Table) -> ColumnElement[int]:
        """Return an SQL expression for a row's relevance, in which higher is better.

        Rows that have the words in the order typed come first, and then those in which the words
        make up most of the text. A score depends on no other row, so a cursor stays valid while
        rows are added.
        """
        spaced, size = _spaced(table), func.length(table.c.terms)
        filled = [
            size + 2 - func.length(func.replace(spaced, f" {p} ", "  ")) for p in self.phrases
        ]
        in_order = case((spaced.contains(f" {self._whole} "), 10_000), else_=0)
        density: ColumnElement[int] = (reduce(add, filled) * 1000).op("/")(size + 40)
        return in_order + density

    def snippet(self, content: str) -> str:
        """Return an excerpt of the content as plain text, from a little before the first match."""
        pieces = [folded(character) for character in content]
        source_indexes = [index for index, piece in enumerate(pieces) for _ in piece]
        terms, plain = {phrase.split()[0] for phrase in self.phrases}, "".join(pieces)
        first = next((source_indexes[m.start()] for m in _TERM.finditer(plain) if m[0] in terms), 0)
        start = max(min(first - SNIPPET_CHARACTERS // 4, len(content) - SNIPPET_CHARACTERS), 0)
        end = start + SNIPPET_CHARACTERS
        return "…" * (start > 0) + content[start:end] + "…" * (end < len(content))


class _HasWords(ColumnElement[bool]):
    inherit_cache = False

    def __init__(self, table: Table, terms: set[str]) -> None:
        self.searched, self.terms = table, terms


@compiles(_HasWords)
def _has_words(it: _HasWords, compiler: Any, **_: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return f"{_VECTOR} @@ CAST('{' & '.join(it.terms)}' AS tsquery)"
    index, words = f"{it.searched.name}_words", " ".join(f'"{term}"' for term in it.terms)
    return f"position IN (SELECT rowid FROM {index} WHERE {index} MATCH '{words}')"


def _spaced(table: Table) -> ColumnElement[str]:
    return " " + table.c.terms + " "


_VECTOR = "array_to_tsvector(string_to_array(terms, ' '))"


def postgres_index(schema: str, table: Table) -> str:
    where = f'"{schema}"."{table.name}"'
    return f"CREATE INDEX IF NOT EXISTS {table.name}_words ON {where} USING gin (({_VECTOR}))"


def sqlite_index(table: Table) -> list[str]:
    name, index, key = table.name, f"{table.name}_words", next(iter(table.primary_key)).name
    added = f"INSERT INTO {index} (rowid, terms) VALUES (new.{key}, new.terms);"
    removed = (
        f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', old.{key}, old.terms);"
    )
    return [
        f"CREATE VIRTUAL TABLE {index} USING fts5(terms, content={name}, content_rowid={key},"
        " tokenize=ascii, detail=none, columnsize=0)",
        f"INSERT INTO {index} ({index}) VALUES ('rebuild')",
        f"CREATE TRIGGER {name}_added AFTER INSERT ON {name} BEGIN {added} END",
        f"CREATE TRIGGER {name}_removed AFTER DELETE ON {name} BEGIN {removed} END",
        f"CREATE TRIGGER {name}_changed AFTER UPDATE ON {name} BEGIN {removed} {added} END",
    ]
