# Written by `make generate` from _async/results.py. Do not edit.
"""The answers that take more than one read: a list's pages, and a file's bytes."""

import operator
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx2

from .._calls import Answer, Call
from .._errors import network_errors

T = TypeVar("T")

LARGEST_PAGE = 100


@dataclass(frozen=True)
class Page(Answer[list[T]]):
    """One page of a list, in `data`. Iterating gives its items, and those of every later page."""

    meta: dict[str, Any]
    """Under /api, this has `hasMore`, `nextCursor`, `prevCursor` and perhaps `total`."""
    _call: Call = field(repr=False)
    _fetch: Callable[[Call], "Page[T]"] = field(repr=False)

    def next_page(self) -> "Page[T] | None":
        """Fetch the next page in the direction that was asked for, or return None at the end."""
        query, link = self._call.query, self.response.links.get("next")
        is_backward = query.get("direction") == "backward"
        if cursor := self.meta.get("prevCursor" if is_backward else "nextCursor"):
            following = {"cursor": cursor, "around": None}
        elif link:
            following = dict(httpx2.URL(link["url"]).params)
        else:
            return None
        limit = query.get("limit") or LARGEST_PAGE
        return self._fetch(self._call.with_query({"limit": limit, **following}))

    def __iter__(self) -> Iterator[T]:
        page: Page[T] | None = self
        while page:
            yield from page.data
            page = page.next_page()


@dataclass(frozen=True)
class Download:
    """A file or an export. It holds a connection until it has been read, saved or closed."""

    response: httpx2.Response
    """The response itself, for its status and headers."""

    def __iter__(self) -> Iterator[bytes]:
        try:
            with network_errors(may_have_written=False):
                yield from self.response.iter_bytes()
        finally:
            self.close()

    def read(self) -> bytes:
        return b"".join(list(self))

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to a file, which is created or replaced only once all of it has come."""
        partial = Path(path).with_name(f".{secrets.token_hex(8)}.part")
        try:
            with operator.call(partial.open, "xb") as file:
                for chunk in self:
                    operator.call(file.write, chunk)
            operator.call(partial.replace, path)
        finally:
            partial.unlink(missing_ok=True)
            self.close()

    def close(self) -> None:
        self.response.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
