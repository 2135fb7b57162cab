# Written by `make generate` from _async/base.py. Do not edit.
"""The client without its operations: its settings, and the few ways in which a call is made."""

import operator
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar
from weakref import WeakSet

import httpx2

from .._calls import Answer, Call, File, Options, content_of, json_in
from .._cursors import Cursor
from .login import Login
from .results import Download, Page
from .subscription import Subscription
from .transport import Transport, with_retries

P = TypeVar("P")


class Base:
    def __init__(
        self,
        base_url: str,
        *,
        email: str | None = None,
        password: str | None = None,
        token: str | Callable[[], str] | None = None,
        attempts: int = 4,
        timeout: float = 60,
        silence_timeout: float = 40,
        http: httpx2.Client | None = None,
    ) -> None:
        """Create a client, which signs in when it first needs to.

        Args:
            base_url: The server's address, such as `https://chat.example.com`.
            email: The account to sign in to.
            password: It is kept in memory, to sign in again if the login ends.
            token: In place of a password: a token, or a function that returns a new one.
            attempts: How often to try a call, where trying again is safe.
            timeout: The seconds to wait for a connection, or for more of a response.
            silence_timeout: A subscription reconnects after this many seconds without a byte. The
                server sends a heartbeat every 15.
            http: A client of your own, for a proxy or a certificate. It is yours to close.
        """
        if (email is None) != (password is None) or (password is not None and token is not None):
            raise ValueError("Give either an email and a password, or a token.")
        credentials = None if password is None else {"email": email or "", "password": password}
        self._options = Options(attempts, timeout, silence_timeout)
        self._transport = Transport(base_url, http)
        self._login = Login(self._transport, credentials, token)
        self._subscriptions: WeakSet[Subscription[Any, Any]] = WeakSet()

    def with_options(
        self,
        *,
        attempts: int | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, Any] | None = None,
    ) -> Self:
        """Return a client with other options, which shares this one's login and connections.

        The headers and the query parameters are added to each of its calls.
        """
        other, ours = copy(self), self._options
        other._options = replace(
            ours,
            attempts=ours.attempts if attempts is None else attempts,
            timeout=ours.timeout if timeout is None else timeout,
            headers={**ours.headers, **(headers or {})},
            query={**ours.query, **(query or {})},
        )
        return other

    def request(
        self, method: str, path: str, *, query: Mapping[str, Any] | None = None, json: Any = None
    ) -> Answer[Any]:
        """Call a route that has no method here. The answer's `data` is the whole of its JSON."""
        if not path.startswith("/"):
            raise ValueError(f"The path must start with /: {path!r}")
        path, _, in_path = path.partition("?")
        query = {**httpx2.QueryParams(in_path), **(query or {})}
        return self._answer(Call(method.upper(), path, query, body=json), None)

    def sign_out(self) -> None:
        """End the login, and forget the password."""
        self._login.sign_out(self._options)

    def close(self) -> None:
        """Close the subscriptions and the connections. The login stays valid on the server."""
        for subscription in list(self._subscriptions):
            subscription.close()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call, stream: bool = False) -> httpx2.Response:
        send = partial(self._login.send, options=self._options, stream=stream)
        return with_retries(call, self._options.attempts, send)

    def _answer(self, call: Call, envelope: str | None = "data") -> Answer[Any]:
        body = json_in(response := self._send(call))
        return Answer(body[envelope] if envelope else body, response)

    def _text(self, call: Call) -> Answer[str]:
        response = self._send(call)
        return Answer(response.text, response)

    def _sign_in(self, call: Call) -> Answer[Any]:
        answer = self._answer(call)
        self._login.adopt(call, answer.response)
        return answer

    def _page(self, call: Call, envelope: str | None = "data") -> Page[Any]:
        body = json_in(response := self._send(call))
        items, meta = (body[envelope], body.get("meta", {})) if envelope else (body, {})
        return Page(items, response, meta, call, partial(self._page, envelope=envelope))

    def _upload(self, call: Call, file: File) -> Answer[Any]:
        return self._answer(replace(call, file=operator.call(content_of, file)))

    def _download(self, call: Call) -> Download:
        return Download(self._send(call, stream=True))

    def _subscribe(self, call: Call, cursor: Cursor[P]) -> Subscription[Any, P]:
        options = replace(self._options, timeout=self._options.silence_timeout)
        connect = partial(self._login.send, options=options, stream=True)
        # A subscription may shut its socket down, so no other request may use that socket after it.
        call = call.with_headers({"Connection": "close"})
        subscription: Subscription[Any, P] = Subscription(connect, call, cursor)
        self._subscriptions.add(subscription)
        return subscription
