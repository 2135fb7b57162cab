"""Paging for the session routes, where a `Link` header leads to the next page."""

from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import parse_qsl, urlencode

from api.http.call import PublicCall
from api.sessions.inputs import Listing
from infra.errors import Invalid

T = TypeVar("T")


def page_of(
    call: PublicCall, query: Listing, items: Sequence[T], key: Callable[[T], str] = str
) -> tuple[Sequence[T], list[tuple[bytes, bytes]]]:
    """Return one page of a list that is already loaded, and the header for the next page."""
    if query.after:
        keys = [key(item) for item in items]
        if query.after not in keys:
            raise gone_from_list()
        items = items[keys.index(query.after) + 1 :]
    if query.limit is None or len(items) <= query.limit:
        return items, []
    return items[: query.limit], next_link(call, key(items[query.limit - 1]))


def gone_from_list() -> Invalid:
    return Invalid.at("query", "after", "is no longer in this list; start again")


def next_link(call: PublicCall, after: str, **more: str) -> list[tuple[bytes, bytes]]:
    scope = call.request.scope
    query = urlencode(dict(parse_qsl(scope["query_string"].decode())) | {"after": after, **more})
    return [(b"link", b'<%b?%b>; rel="next"' % (scope["raw_path"], query.encode()))]
