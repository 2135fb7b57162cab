"""The declaration of a search, whose matches the `Pager` ranks one window at a time.

Matches are in one sequence: first those in which every word is whole, and then the others, each
newest first. A match's `place` is its number in that sequence, which counts down. A window is a
range of places. Neither a place nor a score depends on another row, so a cursor stays valid while
rows are added.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    Text,
    and_,
    case,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from infra.log.row import MAX_POSITION
from infra.readmodels.fulltext import SearchTerms
from infra.readmodels.query import AnySelect, Parameter, Statement
from infra.readmodels.word_index import IndexedRows

WINDOW = 200
"""How many matches are ranked together. It must be at least as many as a page may have."""
WHOLE = MAX_POSITION + 1
"""This is added to a row's position to give its place, if every word is whole."""
LAST_PLACE = WHOLE + MAX_POSITION
MAX_INDEXED_WORDS = 8
"""Only the longest words of a search are looked up. The rest are checked in the rows."""

Part = Literal["window", "older", "newer"]
"""The matches from the place `window_low` to `window_high`, or the nearest ones below or above."""


class Filter(NamedTuple):
    """A condition on the rows, with what lets the index skip the rows that fail it."""

    parameter: str | None
    """The filter applies only if this parameter is not None. With no name, it always applies."""
    condition: ColumnElement[bool]
    keys: AnySelect | None = None
    """A SELECT of ids, of which each passing row has one as a key. It may also select none."""
    at_least: ColumnElement[int] | None = None
    """A position that no passing row is before."""
    at_most: ColumnElement[int] | None = None


class Matches:
    """A search of one table, with a statement for each combination of filters that is used.

    Each row has the `id`, `place` and `score` of a match.
    """

    def __init__(self, table: Table, filters: Iterable[Filter]) -> None:
        self._table, self._filters = table, list(filters)
        self._statements: dict[tuple[object, ...], Statement] = {}

    @staticmethod
    def values_for(wanted: SearchTerms) -> dict[str, Any]:
        words = dict.fromkeys(term for phrase in wanted.phrases for term in phrase.split())
        return {
            "words": sorted(words, key=len, reverse=True)[:MAX_INDEXED_WORDS],
            "in_order": wanted.in_order,
            **{f"phrase_{number}": phrase for number, phrase in enumerate(wanted.phrases)},
        }

    def statement(self, wanted: SearchTerms, values: Mapping[str, Any], *parts: Part) -> Statement:
        filters = [f for f in self._filters if not f.parameter or values[f.parameter] is not None]
        variant = (len(wanted.phrases), parts, *(one.parameter for one in filters))
        if variant not in self._statements:
            phrases = [Parameter(f"phrase_{n}").cast(Text) for n in range(len(wanted.phrases))]
            selects = (self._select(part, phrases, filters) for part in parts)
            self._statements[variant] = Statement(*selects, is_costly=True, needs_indexes=True)
        return self._statements[variant]

    def _select(
        self, part: Part, phrases: Sequence[ColumnElement[str]], filters: Sequence[Filter]
    ) -> AnySelect:
        table, terms = self._table, self._table.c.terms
        low, high = (Parameter(f"window_{end}").cast(BigInteger) for end in ("low", "high"))
        are_whole = and_(*(_Find(terms, phrase) > 0 for phrase in phrases))
        are_begun = and_(*(_Find(terms, func.rtrim(phrase)) > 0 for phrase in phrases))
        rows = select(table.c.id, table.c.position, _score(terms, phrases).label("score")).where(
            table.c.organization == Parameter("organization"), *(one.condition for one in filters)
        )

        def bounds(get: Callable[[Filter], Any], *own: Any) -> list[Any]:
            return [*own, *(bound for bound in map(get, filters) if bound is not None)]

        def of_kind(is_whole: bool) -> AnySelect:
            base = WHOLE if is_whole else 0
            first, last = {
                "window": (low, high),
                "older": (literal(0), low - 1),
                "newer": (high + 1, literal(LAST_PLACE)),
            }[part]
            found = IndexedRows(
                table,
                rows.where(are_whole) if is_whole else rows.where(are_begun, ~are_whole),
                bounds(lambda one: one.keys),
                at_least=bounds(lambda one: one.at_least, first - base),
                at_most=bounds(lambda one: one.at_most, last - base),
                by_prefix=not is_whole,
                descending=part != "newer",
            ).table_valued("id", "position", "score")
            place = found.c.position.op("+")(base).label("place")
            return select(found.c.id, place, found.c.score)

        kinds = (False, True) if part == "newer" else (True, False)
        both = select(union_all(*map(of_kind, kinds)).subquery())
        # One more than a window is read, to learn whether another follows.
        return both if part == "window" else both.limit(WINDOW + 1)


def _score(terms: ColumnElement[str], phrases: Sequence[ColumnElement[str]]) -> ColumnElement[int]:
    """Return a row's relevance, in which higher is better.

    Rows that have the words in the order typed come first, and then those in which the words make
    up most of the text. Only whole words count.
    """
    size = func.length(terms)
    filled = [size - func.length(func.replace(terms, phrase, "  ")) for phrase in phrases]
    in_order = case((_Find(terms, Parameter("in_order").cast(Text)) > 0, 10_000), else_=0)
    density: ColumnElement[int] = (
        (reduce(add, filled) * 1000).self_group().op("/")((size - 2).self_group())
    )
    return in_order + density


class _Find(FunctionElement[int]):
    """Where a text first has another, counting from 1. It is 0 if it has not."""

    inherit_cache = False
    name = "find"


@compiles(_Find)
def _find(it: _Find, compiler: Any, **options: Any) -> str:
    name = "instr" if compiler.dialect.name == "sqlite" else "strpos"
    return f"{name}({compiler.process(it.clauses, **options)})"
