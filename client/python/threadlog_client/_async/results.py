"""The answers that take more than one read: a list's pages, and a file's bytes."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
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
class AsyncPage(Answer[list[T]]):
    """One page of a list, in `data`. Iterating gives its items, and those of every later page."""

    meta: dict[str, Any]
    """Under /api, this has `hasMore`, `nextCursor`, `prevCursor` and perhaps `total`."""
    _call: Call = field(repr=False)
    _fetch: Callable[[Call], Awaitable["AsyncPage[T]"]] = field(repr=False)

    async def next_page(self) -> "AsyncPage[T] | None":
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
        return await self._fetch(self._call.with_query({"limit": limit, **following}))

    async def __aiter__(self) -> AsyncIterator[T]:
        page: AsyncPage[T] | None = self
        while page:
            for item in page.data:
                yield item
            page = await page.next_page()


@dataclass(frozen=True)
class AsyncDownload:
    """A file or an export. It holds a connection until it has been read, saved or closed."""

    response: httpx2.Response
    """The response itself, for its status and headers."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            with network_errors(may_have_written=False):
                async for chunk in self.response.aiter_bytes():
                    yield chunk
        finally:
            await self.close()

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self])

    async def save(self, path: str | PathLike[str]) -> None:
        """Write it to a file, which is created or replaced only once all of it has come."""
        partial = Path(path).with_name(f".{secrets.token_hex(8)}.part")
        try:
            with await asyncio.to_thread(partial.open, "xb") as file:
                async for chunk in self:
                    await asyncio.to_thread(file.write, chunk)
            await asyncio.to_thread(partial.replace, path)
        finally:
            partial.unlink(missing_ok=True)
            await self.close()

    async def close(self) -> None:
        await self.response.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
