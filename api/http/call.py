"""The objects that a handler receives: the request, and the context of one attempt at it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast
from urllib.parse import parse_qsl

import orjson
from starlette.requests import cookie_parser
from starlette.types import Receive, Scope

from api.http.inputs import PageQuery
from api.node import Node
from commands.access.caller import Caller
from commands.access.credentials import Credential
from commands.identity.federation import require_placed
from commands.identity.profile import Placement
from commands.identity.tokens import Claims
from infra.errors import Invalid, Unauthenticated
from infra.log.unit import UnitOfWork
from infra.net.origins import network_of
from infra.readmodels.pager import Pager
from infra.readmodels.projection import Projection
from infra.readmodels.query import Query
from infra.runtime.fairness import FairExecutor, Share
from infra.secrets.keys import KeyRing
from projections.chat.search import search
from projections.searching import Search

T = TypeVar("T")
R = TypeVar("R")

MAX_KEY_CHARACTERS = 255
# A cursor is valid only with the filters that it was made for, apart from these parameters. `since`
# and `until` may change between pages, because programs compute them from the clock. `around` only
# says where to start.
_NOT_IN_CURSOR = {*PageQuery.model_fields, "since", "until", "around"}


@dataclass(slots=True)
class Request:
    """One HTTP request. It is shared by all attempts, if the handler has to run again."""

    node: Node
    scope: Scope
    headers: dict[bytes, bytes]
    receive: Receive
    credential: Credential | None = None
    received_at: float = field(default_factory=time.time)
    _done: dict[str, Any] = field(default_factory=dict)

    @property
    def address(self) -> str | None:
        client = self.scope.get("client")
        return client[0][:64] if client else None

    @property
    def network(self) -> str:
        """Return the network that rate limits count the client's address under."""
        return network_of(self.address)

    async def once(self, name: str, effect: Callable[[], Awaitable[T]]) -> T:
        """Run `effect` at most once in this request for each `name`, and return its result.

        Use it for any effect outside the log, because a handler runs again after a conflict.
        """
        if name not in self._done:
            self._done[name] = await effect()
        return cast(T, self._done[name])

    async def count(self, limit: str, key: str) -> None:
        """Count this request once against a rate limit, and raise `RateLimited` if it is over."""
        await self.once(limit, lambda: self.node.limiter.hit(limit, key))

    async def check_provider(self, caller: Caller) -> Placement | None:
        """Check that the caller's identity provider still allows them in this organization.

        Return the provider's current placement of them, or None for a password login. This is the
        last step of authentication.
        """
        placement = await self.once(
            "provider check", lambda: self.node.provider_check.of(caller.login)
        )
        if placement:
            await require_placed(self.node.log.aggregates, caller.membership, placement)
        return placement

    def header(self, name: str) -> str | None:
        """Return a header's value, or None if it is missing or empty."""
        try:
            return self.headers.get(name.lower().encode(), b"").decode().strip() or None
        except UnicodeDecodeError:
            raise Invalid.at("headers", name, "is not valid UTF-8") from None

    def idempotency_key(self, header: str = "Idempotency-Key") -> str | None:
        key = self.header(header)
        if key and len(key) > MAX_KEY_CHARACTERS:
            raise Invalid.at("headers", header, f"at most {MAX_KEY_CHARACTERS} characters")
        return key

    def cookie(self, name: str) -> str | None:
        return cookie_parser(self.headers.get(b"cookie", b"").decode("latin-1")).get(name) or None

    def bearer_token(self) -> str | None:
        scheme, _, token = self.headers.get(b"authorization", b"").partition(b" ")
        return token.strip().decode("latin-1") or None if scheme.lower() == b"bearer" else None

    def token(self) -> str | None:
        token = self.bearer_token()
        # A browser cannot set headers on a WebSocket, so its token may be in the URL.
        if token is None and self.scope["type"] == "websocket":
            token = dict(parse_qsl(self.scope["query_string"].decode())).get("token")
        return token

    def claims(self) -> Claims:
        if (token := self.token()) is None:
            raise Unauthenticated("Send a token, as Authorization: Bearer <token>.")
        return self.node.tokens.verify(token)


@dataclass(slots=True)
class PublicCall:
    """One attempt at a request. Events recorded on `unit` commit before the reply is sent."""

    request: Request
    unit: UnitOfWork
    ids: dict[str, str]
    head: int
    """The log's head when the request arrived, or a later position."""

    @property
    def node(self) -> Node:
        return self.request.node

    @property
    def keys(self) -> KeyRing:
        return self.node.store.keys

    @property
    def organization(self) -> str | None:
        return None

    def share_of(self, threads: FairExecutor) -> Share:
        """Return the part of these threads that this request's costly work may use."""
        return threads.share(self.organization or "", self.unit.metadata.actor or "")

    def pager(self, query: PageQuery) -> Pager:
        filters = query.model_dump(by_alias=True, exclude_defaults=True, exclude=_NOT_IN_CURSOR)
        named = [self.request.scope["route"].name, self.organization, self.ids, filters]
        list_name = orjson.dumps(named, option=orjson.OPT_SORT_KEYS).decode()
        backward = query.direction == "backward"
        return Pager(self.keys.cursors, query.limit, query.cursor, backward, list_name)

    async def read(self, projection: Projection, query: Query[T]) -> tuple[T, int]:
        """Query a read model, and return the result and the log position that it reflects.

        Wait until the read model has caught up with `head`, unless the request has the header
        `X-Consistency: eventual`.
        """
        eventual = (self.request.header("X-Consistency") or "").lower() == "eventual"
        reader = self.node.readers[projection]
        executor = None
        if query.statement.is_costly and projection is search:
            await self.request.count("SEARCH_ACCOUNT", self.unit.metadata.actor or "")
            executor = self.share_of(self.node.searches)
        elif query.statement.is_costly:
            executor = self.share_of(self.node.reports)
        result, position = await reader.read(query, 0 if eventual else self.head, executor)
        # The rows may be newer than the access decision, which must hold for them too.
        tail = self.node.log.tail
        await tail.wait_for_position(position)
        if tail.position != self.head:
            await self.unit.confirm()
        return result, position

    async def read_upto(self, projection: Projection, query: Query[T]) -> T:
        """Query a read model that is at least as new as the aggregates that were already read.

        Unlike `read`, this does not restart the request if those aggregates have changed since, so
        it suits an aggregate that changes all the time, such as a running session.
        """
        result, _ = await self.node.readers[projection].read(query, self.node.log.tail.position)
        return result


@dataclass(slots=True)
class Call(PublicCall, Generic[R]):
    """An attempt at a request whose caller is signed in and may take the action on `resource`."""

    caller: Caller
    resource: R

    @property
    def organization(self) -> str:
        return self.caller.organization


def search_of(query: Any) -> Search:
    """Convert a `SearchQuery` to the `Search` that read models take."""
    return Search(query.q, query.sort, query.order == "desc")
