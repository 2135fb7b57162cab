"""Filtering and sorting for the lists that take the parameters `q`, `sort` and `order`."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, or_

from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.query import AnySelect, Parameter, Query
from infra.text import folded

MAX_SORT_KEY = 400
"""The most characters in a sort key. A longer key might not fit in a cursor or an index entry."""


def sort_key(text: str | None) -> str:
    return folded(text or "")[:MAX_SORT_KEY]


class Search(NamedTuple):
    text: str | None
    sort: str
    descending: bool


class Searchable:
    """A list that can be searched and sorted, and whose pages have a total.

    `keys` maps each value of `sort` to a column that was filled by `sort_key`. Any other value
    sorts by `position`. A row matches a search if one of those columns contains the text, or if any
    condition in `also` holds for it.
    """

    def __init__(
        self,
        query: AnySelect,
        position: Column[Any],
        keys: dict[str, Column[Any]],
        *,
        filters: Iterable[ColumnElement[bool]] = (),
        also: Iterable[ColumnElement[bool]] = (),
        old_name: str | None = None,
    ) -> None:
        matches = or_(*(key.like(Parameter("pattern"), escape="/") for key in keys.values()), *also)
        filters = [*filters, matches]

        def sorted_by(*order: Column[Any]) -> Listing:
            return Listing(query, order, filters=filters, total="count", old_name=old_name)

        self._by_age = sorted_by(position)
        self._by_key = {sort: sorted_by(key, position) for sort, key in keys.items()}

    def page(self, pager: Pager, search: Search, **values: Any) -> Query[Page]:
        pattern = f"%{_escaped(folded(search.text))}%" if search.text else None
        listing = self._by_key.get(search.sort, self._by_age)
        return pager.page(listing, descending=search.descending, pattern=pattern, **values)


def _escaped(text: str) -> str:
    return re.sub("[/%_]", r"/\g<0>", text)
