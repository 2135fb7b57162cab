"""Getting a token, and getting another whenever the server stops accepting it."""

import asyncio
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from functools import partial

import httpx2

from .._calls import Call, Options, json_in, token_in
from .._errors import ThreadlogError
from .transport import AsyncTransport, with_retries

_RENEWABLE = ("TOKEN_EXPIRED", "TOKEN_REVOKED", "TOKEN_INVALID")
_COOKIE = "nessie_refresh"
_SWITCH_CONTEXT = "/api/auth/switch-context"


class AsyncLogin:
    def __init__(
        self,
        transport: AsyncTransport,
        credentials: dict[str, str] | None,
        token: str | Callable[[], Awaitable[str]] | None,
    ) -> None:
        self._transport, self._credentials = transport, credentials
        self._token = token if isinstance(token, str) else None
        self._get_token = token if callable(token) else None
        self._cookie: str | None = None
        self._context_switch: Call | None = None
        self._wrong_password: ThreadlogError | None = None
        self._renewing = asyncio.Lock()

    async def send(self, call: Call, options: Options, stream: bool) -> httpx2.Response:
        """Send a call with a token. The server stores nothing if it refuses the token."""
        if call.public:
            return await self._transport.send(call, options, stream=stream)
        token, renewals = self._token or await self._token_after(None, options), 0
        while True:
            try:
                return await self._transport.send(call, options, token, stream)
            except ThreadlogError as error:
                # The token that another call has got may have expired too, so this renews twice.
                if error.code not in _RENEWABLE or (renewals := renewals + 1) > 2:
                    raise
                if (token := await self._token_after(token, options)) is None:
                    raise

    async def _token_after(self, refused: str | None, options: Options) -> str | None:
        """Return a token to use in place of one that was refused, or None if there can be none.

        A refresh token works once, so calls that meet an expiry together share one renewal.
        """
        async with self._renewing:
            if self._token != refused:
                return self._token
            try:
                return await self._renew(replace(options, query={}))
            except ThreadlogError as error:
                error.outcome_unknown = False  # The call that needs the token has not been sent.
                raise

    def adopt(self, call: Call, response: httpx2.Response) -> None:
        """Use the login that a call has started, or the context that it has switched to."""
        self._keep_tokens(response)
        if call.path == _SWITCH_CONTEXT:
            self._context_switch = call
            return
        self._context_switch = self._wrong_password = self._get_token = self._credentials = None
        if password := call.body.get("password"):
            email = json_in(response)["data"]["me"]["user"]["email"]
            self._credentials = {"email": email, "password": password}

    async def sign_out(self, options: Options) -> None:
        async with self._renewing:
            if self._token:
                call = Call("DELETE", "/api/auth/session", headers=self._cookie_header())
                send = partial(self._transport.send, options=options, token=self._token)
                await with_retries(call, options.attempts, send)
            self._token = self._cookie = self._credentials = self._get_token = None

    async def _renew(self, options: Options) -> str | None:
        if self._get_token:
            self._token = await self._get_token()
            return self._token
        if self._cookie:
            try:
                call = Call("POST", "/api/auth/refresh", headers=self._cookie_header())
                self._keep_tokens(await self._transport.send(call, options))
                return self._token
            except ThreadlogError as error:
                if error.status != 401 or not self._credentials:
                    raise
                self._cookie = None
        return await self._sign_in(options) if self._credentials else None

    async def _sign_in(self, options: Options) -> str | None:
        # Sending a wrong password for each call would soon lock the account.
        if self._wrong_password:
            raise copy(self._wrong_password)
        try:
            call = Call("POST", "/api/auth/session", body=self._credentials)
            responses = [await self._transport.send(call, options)]
        except ThreadlogError as error:
            if error.code == "INVALID_CREDENTIALS":
                self._wrong_password = error
            raise
        # A new login starts in the default organization. No call may use it before it has switched.
        if self._context_switch:
            token = token_in(responses[0])
            responses.append(await self._transport.send(self._context_switch, options, token))
        for response in responses:
            self._keep_tokens(response)
        return self._token

    def _keep_tokens(self, response: httpx2.Response) -> None:
        self._token = token_in(response)
        self._cookie = response.cookies.get(_COOKIE) or self._cookie

    def _cookie_header(self) -> dict[str, str]:
        """The HTTP client's own cookies are not used, since other logins may share that client."""
        return {"Cookie": f"{_COOKIE}={self._cookie or ''}"}
