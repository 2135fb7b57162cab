# Written by `make generate` from _async/transport.py. Do not edit.
"""Sending a call over HTTP, and trying it again where that is safe."""

import secrets
import time
from collections.abc import Callable
from typing import TypeVar

import httpx2

from .._calls import Call, Options, plain, without_none
from .._errors import ThreadlogError, backoff, error_in, is_transient, network_errors

T = TypeVar("T")

LONGEST_WAIT = 60
"""A call fails at once if `Retry-After` asks for more seconds than this."""


class Transport:
    def __init__(self, base_url: str, http: httpx2.Client | None) -> None:
        if not base_url.startswith(("http://", "https://")):
            raise ValueError(f"The base URL must start with http:// or https://: {base_url!r}")
        # The paths of calls begin with /api themselves.
        self._base_url, self._owns_http = base_url.rstrip("/").removesuffix("/api"), http is None
        # Each subscription holds a connection, so their number has no limit. An idle one is dropped
        # before the server would close it, since a write that races that close is left in doubt.
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=2)
        self._http = http or httpx2.Client(limits=limits)

    def send(
        self, call: Call, options: Options, token: str | None = None, stream: bool = False
    ) -> httpx2.Response:
        """Send a call once. With `stream`, the caller must read or close a successful response."""
        headers = httpx2.Headers(options.headers, encoding="utf-8")
        headers.update(httpx2.Headers(without_none(call.headers), encoding="utf-8"))
        if token:
            headers["Authorization"] = f"Bearer {token}"
        request = self._http.build_request(
            call.method,
            self._base_url + call.path,
            params=without_none({**options.query, **without_none(call.query)}) or None,
            headers=headers,
            json=plain(call.body),
            files=call.file and {"file": call.file},
            timeout=options.timeout,
        )
        with network_errors():
            response = self._http.send(request, stream=stream, follow_redirects=False)
            if response.is_success:
                return response
            response.read()
        raise error_in(response)

    def close(self) -> None:
        if self._owns_http:
            self._http.close()


def with_retries(call: Call, attempts: int, send: Callable[[Call], T]) -> T:
    """Try a call until it works. A write that may have been stored is repeated only with a key."""
    key = call.headers.get("Idempotency-Key")
    if call.keyed and key is None:
        call = call.with_headers({"Idempotency-Key": (key := secrets.token_hex(16))})
    failures, in_doubt = 0, False
    while True:
        try:
            return send(call)
        except ThreadlogError as error:
            failures += 1
            # An earlier attempt may have left a doubt that the last one does not show.
            in_doubt = in_doubt or (error.outcome_unknown and call.method != "GET")
            error.outcome_unknown, error.idempotency_key = in_doubt, key
            is_safe = call.keyed or not in_doubt
            is_soon = (error.retry_after or 0) <= LONGEST_WAIT
            if not (is_transient(error) and is_safe and is_soon and failures < attempts):
                raise
            time.sleep(backoff(failures, error))
