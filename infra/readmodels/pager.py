"""Pagination for every list. A cursor is a signed sort key, so deep pages cost no more."""

import operator
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from infra.readmodels.cursors import decode_cursor, encode_cursor
from infra.readmodels.fulltext import SearchTerms
from infra.readmodels.listing import Listing, Range
from infra.readmodels.matches import LAST_PLACE, WHOLE, WINDOW, Matches, Part
from infra.readmodels.query import NOTHING, Query

T = TypeVar("T")

_OLD_SEARCH_SCOPE = "ranked ['score', 'position'] True"


@dataclass(frozen=True, slots=True)
class Page:
    rows: Sequence[Any]
    has_more: bool
    """Whether there are more rows in the direction in which the client is paging."""
    next_cursor: str | None
    prev_cursor: str | None
    total: int | None


@dataclass(frozen=True, slots=True)
class Pager:
    signing_key: bytes
    limit: int
    cursor: str | None = None
    backward: bool = False
    list_name: str = ""
    """The name of the list, with its filters. A cursor is signed for it, and fits no other list."""

    def page(self, listing: Listing, /, *, descending: bool = False, **values: Any) -> Query[Page]:
        """Return the query for one page of a list. `values` are for the list's parameters."""
        ordering = f"{listing.order_names} {descending}"
        values["limit"] = self.limit + 1
        if self.cursor:
            scopes = self._scope(ordering), f"{listing.old_name} {ordering}"
            values |= _key_values(decode_cursor(self.signing_key, self.cursor, *scopes))
        wanted: Range = (
            "down" if descending != self.backward else "up",
            "past the key" if self.cursor else "all",
        )

        def make_page(found: list[Any], counted: list[Any] | None = None) -> Page:
            return self._make_page(found, _key_in(listing), ordering, _total(counted))

        return Query(listing.statement(values, wanted), values, make_page)

    def page_around(
        self, listing: Listing, /, *, key: list[Any], descending: bool = False, **values: Any
    ) -> Query[Page]:
        """Return the query for the page in whose middle is the row with this sort key.

        Near an end of the list, the page has more rows from the other side.
        """
        values |= _key_values(key) | {"limit": self.limit + 1}
        earlier: Range = ("up" if descending else "down", "past the key")
        later: Range = ("down" if descending else "up", "from the key")

        def make_page(
            before: list[Any], after: list[Any], counted: list[Any] | None = None
        ) -> Page:
            above = min(len(before), max(self.limit // 2, self.limit - len(after)))
            below = self.limit - above
            return self._with_cursors(
                before[:above][::-1] + after[:below],
                _key_in(listing),
                f"{listing.order_names} {descending}",
                _total(counted),
                has_prev=len(before) > above,
                has_next=len(after) > below,
            )

        return Query(listing.statement(values, earlier, later), values, make_page)

    def page_of_matches(
        self, matches: Matches, wanted: SearchTerms, /, **values: Any
    ) -> Query[Page]:
        """Return the query for one page of a search, whose matches are ranked within windows.

        A cursor holds its window's bounds, so that new matches cannot shift it. A page takes the
        rest of that window, and then goes on into the next.
        """
        if not wanted.phrases:
            return NOTHING.then(lambda _: Page([], False, None, None, None))
        # With no cursor, paging starts from an empty window just outside the matches.
        low = high = -1 if self.backward else LAST_PLACE + 1
        parts: list[Part] = ["newer" if self.backward else "older"]
        last_seen: tuple[int, ...] = ()
        if self.cursor:
            key = decode_cursor(
                self.signing_key, self.cursor, self._scope("windows"), _OLD_SEARCH_SCOPE
            )
            if len(key) == 2:
                # Release 0.1.0 ranked all whole matches together, and its scores were 40 higher.
                key = [WHOLE, LAST_PLACE, key[0] - 40, key[1] + WHOLE]
            low, high, score, place = key
            last_seen = _rank((None, place, score))
            parts.append("window")

        def make_page(beyond: list[Any], window: Sequence[Any] = ()) -> Page:
            is_unseen = operator.gt if self.backward else operator.lt
            rest = [row for row in window if is_unseen(_rank(row), last_seen)]
            following, extra = beyond[:WINDOW], beyond[WINDOW:]
            found = [
                row
                for rows in (rest, following, extra)
                for row in sorted(rows, key=_rank, reverse=not self.backward)
            ]

            def key_of(row: Any) -> list[Any]:
                if low <= row.place <= high:
                    return [low, high, row.score, row.place]
                return [*sorted([following[0].place, following[-1].place]), row.score, row.place]

            return self._make_page(found, key_of, "windows", None)

        values |= matches.values_for(wanted) | {"window_low": low, "window_high": high}
        return Query(matches.statement(wanted, values, *parts), values, make_page)

    def page_of(self, items: Iterable[T], key: Callable[[T], list[Any]]) -> Page:
        """Page through items that are already loaded, in the order of a key that is unique."""
        found = sorted(items, key=key, reverse=self.backward)
        total = len(found)
        if self.cursor:
            cursor_key = decode_cursor(self.signing_key, self.cursor, self._scope(""))
            found = [
                it
                for it in found
                if (key(it) < cursor_key if self.backward else key(it) > cursor_key)
            ]
        return self._make_page(found, key, "", total)

    async def page_of_scan(
        self,
        find: Callable[[list[Any] | None, int], Awaitable[list[T]]],
        key: Callable[[T], list[Any]],
    ) -> Page:
        """Page through what can be read only forwards.

        `find` returns the items past a key, in order: at least as many as it is asked for, or all.
        """
        after = (
            decode_cursor(self.signing_key, self.cursor, self._scope("")) if self.cursor else None
        )
        page = self._make_page(await find(after, self.limit + 1), key, "", None)
        return replace(page, prev_cursor=None)

    def _make_page(
        self, found: Sequence[T], key: Callable[[T], list[Any]], ordering: str, total: int | None
    ) -> Page:
        """Make a page from the rows past the cursor, which are given in the order of paging."""
        has_more, rows = len(found) > self.limit, found[: self.limit]
        has_prev, has_next = bool(self.cursor), has_more
        if self.backward:
            rows, has_prev, has_next = rows[::-1], has_next, has_prev
        return self._with_cursors(rows, key, ordering, total, has_prev=has_prev, has_next=has_next)

    def _with_cursors(
        self,
        rows: Sequence[T],
        key: Callable[[T], list[Any]],
        ordering: str,
        total: int | None,
        *,
        has_prev: bool,
        has_next: bool,
    ) -> Page:
        scope = self._scope(ordering)
        return Page(
            rows,
            has_more=has_prev if self.backward else has_next,
            next_cursor=encode_cursor(self.signing_key, key(rows[-1]), scope)
            if rows and has_next
            else None,
            prev_cursor=encode_cursor(self.signing_key, key(rows[0]), scope)
            if rows and has_prev
            else None,
            total=total,
        )

    def _scope(self, ordering: str) -> str:
        return f"{self.list_name}\n{ordering}"


def _rank(match: Sequence[Any]) -> tuple[bool, int, int]:
    _, place, score = match
    return place >= WHOLE, score, place


def _key_in(listing: Listing) -> Callable[[Any], list[Any]]:
    return lambda row: [getattr(row, name) for name in listing.order_names]


def _key_values(key: list[Any]) -> dict[str, Any]:
    return {f"key_{number}": value for number, value in enumerate(key)}


def _total(counted: list[Any] | None) -> int | None:
    """Read a list's total, if it has one. An empty list may have no row that holds its total."""
    return None if counted is None else counted[0][0] if counted else 0
