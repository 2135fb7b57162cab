"""JSON responses, and the `data` and `meta` envelopes that describe them in OpenAPI."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NotRequired, TypeVar, cast

import orjson
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from infra.readmodels.pager import Page

T = TypeVar("T")


class Data(TypedDict, Generic[T]):
    data: T


class PageMeta(TypedDict):
    hasMore: bool
    nextCursor: str | None
    prevCursor: str | None
    total: NotRequired[int]


class Paged(TypedDict, Generic[T]):
    data: list[T]
    meta: PageMeta


@dataclass(slots=True)
class Reply(Generic[T]):
    """A JSON response. Its type parameter is its OpenAPI schema, or None if it has no body."""

    body: T
    status: int = 200
    position: int | None = None
    """The value of `X-Log-Position`. If the request appends events, their position replaces it."""
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    nullable: bool = False
    """If True, a body of None is sent as JSON `null` rather than as no body."""
    later: Callable[[], Awaitable[T]] | None = None
    """If set, this is called for the body after the request's events have been committed."""

    @classmethod
    def after(cls, later: Callable[[], Awaitable[T]], status: int = 200) -> "Reply[T]":
        """Return a reply whose body is known only after the commit. `later` may still refuse."""
        return cls(cast(T, None), status, later=later)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        content, headers = b"", self.headers
        if self.later:
            self.body = await self.later()
        if self.body is not None or self.nullable:
            content, content_type = self._encoded()
            headers.append((b"content-type", content_type))
            headers.append((b"content-length", b"%d" % len(content)))
            headers.append((b"cache-control", b"no-store"))
            headers.append((b"x-content-type-options", b"nosniff"))
        if self.position is not None:
            headers.append((b"x-log-position", b"%d" % self.position))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    def _encoded(self) -> tuple[bytes, bytes]:
        return orjson.dumps(self.body), b"application/json"


class TextReply(Reply[str]):
    def _encoded(self) -> tuple[bytes, bytes]:
        return self.body.encode(), b"text/plain; charset=utf-8"


def ok(data: T) -> Reply[Data[T]]:
    return Reply({"data": data})


def created(data: T) -> Reply[Data[T]]:
    return Reply({"data": data}, 201)


def no_content() -> Reply[None]:
    return Reply(None, 204)


def paged(items: Sequence[T], page: Page, position: int) -> Reply[Paged[T]]:
    meta: PageMeta = {
        "hasMore": page.has_more,
        "nextCursor": page.next_cursor,
        "prevCursor": page.prev_cursor,
    }
    if page.total is not None:
        meta["total"] = page.total
    return Reply({"data": list(items), "meta": meta}, position=position)
