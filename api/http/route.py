"""The route declaration, and the one class that acts on it.

A handler takes a `Call`, and may take a `query` and a `body`, each an `Input`. It runs inside the
write path, after the barrier and the access decision, and runs again if what it read has changed.
"""

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar, get_type_hints

from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from api.http import inputs
from api.http.access_log import CLAIMED, METADATA
from api.http.call import Call, PublicCall, Request
from api.http.failures import error_response
from api.http.openapi import documentation
from api.http.replies import Reply
from api.instruments import request_timer
from commands.access.caller import authenticate
from commands.access.credentials import (
    Credential,
    CredentialKind,
    authenticate_credential,
    kind_of,
    read_credential,
)
from commands.access.decision import authorize, not_found
from commands.access.denials import Denied
from commands.access.resources import Locator, Resource, own_organization
from commands.access.rules import Action
from commands.identity.federation import keep_mirrored
from commands.identity.login import Login
from commands.identity.tokens import Claims
from commands.integrations.hooks import hook_id_in
from infra.errors import Invalid, NotFound, Refusal
from infra.ids import new_id, parse_id
from infra.log.codec import EventMetadata
from infra.log.unit import UnitOfWork

Handler = Callable[..., Awaitable[ASGIApp]]
H = TypeVar("H", bound=Handler)

JSON, SSE, WEBSOCKET = "application/json", "text/event-stream", "application/websocket"
MAX_USER_AGENT = 512
_DRY_RUN = re.compile(rb"(?i)(^|&)dry[-_]?run")


class Rate(Enum):
    """The limit that a route's requests count against: by address, and by person if signed in."""

    NONE = ""
    PUBLIC_ROUTE = "PUBLIC_ROUTE_IP"
    BOOTSTRAP = "BOOTSTRAP_IP"
    LOGIN = "LOGIN_IP"
    REFRESH = "REFRESH_IP"
    STEP_UP = "STEP_UP_IP"
    MCP_SECRET_WRITE = "MCP_SECRET_WRITE_IP"
    AGENT_WRITE = "AGENT_WRITE_IP"
    THREAD_MESSAGE = "THREAD_MESSAGE_IP"
    HOOK = "HOOK"
    """This counts by the hook that the path names, and by address if it names none."""


_OF_FAILURES = (Rate.LOGIN, Rate.REFRESH)
"""Only the handler knows what has failed, so it does the counting for these."""


class Public(Enum):
    """In place of an action, for a route that needs no token."""

    PUBLIC = auto()


PUBLIC = Public.PUBLIC


@dataclass(frozen=True)
class Declaration:
    method: str
    path: str
    action: Action | Public
    resource: Locator[Resource]
    rate: Rate
    status: int
    or_status: int | None
    """Another success, with the same kind of body."""
    headers: dict[str, str]
    """Request headers to document, each with what it does."""
    name: str
    media_type: str
    or_media_type: str | None
    upload: bool
    credential_kind: CredentialKind | None
    """The credential that it takes, other than a login's."""
    takes_logins: bool
    handler: Handler


@dataclass
class Routes:
    tag: str
    declared: list[Declaration] = field(default_factory=list)

    def __call__(
        self,
        route: str,
        action: Action | Public,
        resource: Locator[Resource] = own_organization,
        *,
        rate: Rate = Rate.NONE,
        status: int = 200,
        or_status: int | None = None,
        headers: dict[str, str] | None = None,
        name: str | None = None,
        media_type: str = JSON,
        or_media_type: str | None = None,
        upload: bool = False,
        only: CredentialKind | None = None,
        also: CredentialKind | None = None,
    ) -> Callable[[H], H]:
        """Declare a route such as "GET /api/channels". The docstring documents it."""
        method, path = route.split()

        def declare(handler: H) -> H:
            self.declared.append(
                Declaration(
                    method,
                    path,
                    action,
                    resource,
                    rate,
                    status,
                    or_status,
                    headers or {},
                    name or handler.__name__,
                    media_type,
                    or_media_type,
                    upload,
                    only or also,
                    only is None,
                    handler,
                )
            )
            return handler

        return declare


class DeclaredRoute(APIRoute):
    """FastAPI documents it. Its dependency solver, the costly part, never runs."""

    def __init__(self, declaration: Declaration, tag: str) -> None:
        self.declaration = declaration
        hints = get_type_hints(declaration.handler)
        self._query, self._body = hints.get("query"), hints.get("body")
        has_dry_run = self._query and "dry_run" in self._query.model_fields
        self._refuses_dry_run = declaration.method != "GET" and not has_dry_run
        super().__init__(
            declaration.path,
            methods=[declaration.method],
            tags=[tag],
            name=declaration.name,
            operation_id=declaration.name,
            **documentation(
                declaration.handler,
                declaration.path,
                declaration.status,
                declaration.headers,
                declaration.media_type,
                or_status=declaration.or_status,
                or_media_type=declaration.or_media_type,
                upload=declaration.upload,
                public=declaration.action is PUBLIC,
            ),
        )
        self.app = self._serve

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope["node"], scope, scope["header_map"], receive)
        began = time.perf_counter()
        try:
            reply = await self.answer(request)
        except ClientDisconnect:
            return
        except Exception as error:
            reply = error_response(error, scope)
        status = reply.status if isinstance(reply, Reply) else 200
        request_timer(self.declaration.method, self.path, status)(time.perf_counter() - began)
        await reply(scope, receive, send)

    async def answer(self, request: Request) -> ASGIApp:
        declared, log = self.declaration, request.node.log
        if request.scope["type"] == "websocket" and declared.media_type != WEBSOCKET:
            raise NotFound("Only /api/activity is a WebSocket.")
        try:
            bearer = request.credential or self._bearer(request)
        except Refusal:
            await self._limit(request, None)
            raise
        if isinstance(bearer, Claims):
            request.scope[CLAIMED] = "user", bearer.user_id
        await self._limit(request, bearer)
        # Someone who has used a dry run on one route must not make a real change on another.
        query_string = request.scope["query_string"]
        if query_string and self._refuses_dry_run and _DRY_RUN.search(query_string):
            raise Invalid.at("query", "dryRun", "this route has no dry run, so nothing was done")
        if declared.media_type in (SSE, WEBSOCKET):
            await request.node.hub.wait_to_open()  # Only now, so that no stranger takes a turn.
        raw_body = b""
        if self._body:
            raw_body = await inputs.read_body(
                request.receive, request.headers.get(b"content-length")
            )

        async def decide(unit: UnitOfWork) -> ASGIApp:
            call = (
                await self._admit(request, unit, bearer)
                if bearer
                else PublicCall(request, unit, _path_values(request.scope), log.tail.position)
            )
            given: dict[str, Any] = {}
            if self._query:
                given["query"] = inputs.parse_query(self._query, request.scope["query_string"])
            if self._body:
                is_patch = declared.method == "PATCH"
                given["body"] = inputs.parse_body(self._body, raw_body, is_patch=is_patch)
            return await declared.handler(call, **given)

        # Streams have a bound of their own, since many open at once after an outage.
        is_bounded = declared.media_type == JSON or self._body
        with request.node.request_limit if is_bounded else nullcontext():
            metadata = _metadata(request)
            request.scope[METADATA] = metadata
            try:
                reply, position = await log.execute(decide, metadata)
            except Denied as denied:
                await request.node.denials.report(
                    denied, metadata, f"{declared.method} {self.path}"
                )
                raise denied.refusal from None
        if declared.method != "GET" and isinstance(reply, Reply):
            reply.position = position or reply.position or log.tail.position
        return reply

    async def _limit(self, request: Request, bearer: Claims | Credential | None) -> None:
        """Refuse a request that is over its route's limit, before its body is read."""
        rate, node, person = self.declaration.rate, request.node, None
        if rate is Rate.NONE:
            return
        if rate in _OF_FAILURES:
            await node.limiter.failures.check(rate.value, request.network)
            return
        if rate is Rate.HOOK:
            await _limit_hook(request)
            return
        if isinstance(bearer, Claims):
            person = bearer.user_id
        elif bearer and (login := await node.log.aggregates.find(Login, bearer.login_id)):
            person = login.user_id
        await node.limiter.hit(
            rate.value, f"{person}@{request.network}" if person else request.network
        )

    def _bearer(self, request: Request) -> Claims | Credential | None:
        declared, token = self.declaration, request.token() or ""
        if kind := kind_of(token):
            if kind is not declared.credential_kind:
                raise kind.out_of_scope()
            request.credential = read_credential(request.node.store.keys, token)
            return request.credential
        if token and declared.credential_kind and not declared.takes_logins:
            raise declared.credential_kind.required()
        as_local_user = (
            declared.action is Action.USE_AGENTS and request.node.settings.sessions_auth == "none"
        )
        return None if declared.action is PUBLIC or as_local_user else request.claims()

    async def _admit(
        self, request: Request, unit: UnitOfWork, bearer: Claims | Credential
    ) -> Call[Resource]:
        declared, head = self.declaration, request.node.log.tail.position
        assert isinstance(declared.action, Action)
        if isinstance(bearer, Claims):
            caller = await authenticate(unit, bearer)
        else:
            caller = await authenticate_credential(unit, bearer)
        if caller.login.provider_id or not request.node.settings.allows_passwords:
            placement = await request.check_provider(caller)
            await keep_mirrored(unit, request.node.store.keys, caller, placement)
        caller = caller._replace(members_of=request.node.members_of)
        ids = _path_values(request.scope)
        resource = await authorize(unit, caller, declared.action, declared.resource, ids)
        return Call(request, unit, ids, head, caller, resource)


async def _limit_hook(request: Request) -> None:
    """A token cannot be guessed, so wrong ones need not lock out the right ones at that address."""
    limiter, token = request.node.limiter, request.scope["path_params"]["token"]
    if hook_id := hook_id_in(request.node.store.keys, token):
        request.scope[CLAIMED] = "hook", hook_id
        await limiter.hit(Rate.HOOK.value, hook_id)
    else:
        await limiter.hit("HOOK_IP", request.network)
        raise not_found()


def _path_values(scope: Scope) -> dict[str, str]:
    values = dict(scope["path_params"])
    for name, text in values.items():
        if name.endswith(("Id", "_id")):
            values[name] = parse_id(text)
            if values[name] is None:
                raise not_found()
    return values


def _metadata(request: Request) -> EventMetadata:
    agent = request.headers.get(b"user-agent")
    return EventMetadata(
        request=new_id(),
        address=request.address,
        user_agent=agent[:MAX_USER_AGENT].decode(errors="replace") if agent else None,
        actor_type="anonymous",
    )
