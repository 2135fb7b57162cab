"""A page of anything that the governance read model keeps in order."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar

from api.http.call import Call, search_of
from api.http.inputs import PageQuery, SearchQuery
from api.http.replies import Paged, Reply, paged
from projections import governance

T = TypeVar("T")


class NameQuery(SearchQuery):
    sort: Literal["name", "createdAt"] = "name"


async def listed(
    call: Call[Any],
    query: PageQuery,
    kind: str,
    view: Callable[[str], Awaitable[T]],
    *,
    newest_first: bool = False,
    **equal: str | None,
) -> Reply[Paged[T]]:
    """`view` is given an id."""
    search = search_of(query) if isinstance(query, SearchQuery) else None
    page, position = await call.read(
        governance.governance,
        lambda c: governance.list_items(
            c, call.pager(query), call.caller, kind, search, newest_first, **equal
        ),
    )
    return paged([await view(row.id) for row in page.rows], page, position)
