"""The one error that the client raises, and what a failure says about trying again."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx2

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_IN_DOUBT = ("OUTCOME_UNKNOWN", "INTERNAL_ERROR", "HTTP_ERROR")


@dataclass(eq=False)
class ThreadlogError(Exception):
    """A call failed, or a subscription cannot go on."""

    code: str
    """The server's code, or else `NETWORK_ERROR`, `HTTP_ERROR` or `STREAM_CLOSED`."""
    message: str
    status: int | None = None
    """The HTTP status, if the error is a response."""
    details: dict[str, Any] | None = None
    retry_after: int | None = None
    """The number of seconds that the server asked the client to wait."""
    outcome_unknown: bool = False
    """True if the call was a write, and it may have been stored."""
    idempotency_key: str | None = None
    """The key that the write was sent with. Sending it again with that key is safe."""

    def __post_init__(self) -> None:
        self.args = (self.code, self.message)  # Pickling calls the class with these.

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def error_in(response: httpx2.Response) -> ThreadlogError:
    """Read a failure in the shape of /api, in that of the session routes, or from a proxy."""
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"error": {"code": str(code), "message": str(message)} as problem}:
            details = problem.get("details")
        case {"error": str(message), "code": str(code)}:
            details = None
        case _:
            code, details = "HTTP_ERROR", None
            message = f"The answer was {response.status_code}, without the body that was expected."
    wait = response.headers.get("Retry-After", "")
    retry_after = int(wait) if wait.isdecimal() else None
    in_doubt = code in _IN_DOUBT and response.is_server_error
    return ThreadlogError(code, message, response.status_code, details, retry_after, in_doubt)


@contextmanager
def network_errors(may_have_written: bool = True) -> Iterator[None]:
    """Raise the HTTP library's errors as ours."""
    try:
        yield
    except httpx2.LocalProtocolError:
        # The library's message quotes the header, which may be the token.
        raise ThreadlogError("VALIDATION_ERROR", "A header has an illegal character.") from None
    except httpx2.RequestError as cause:
        address = cause.request.url.netloc.decode()
        message = f"No whole answer came from {address}: {cause!r}"
        in_doubt = may_have_written and not isinstance(cause, _NEVER_SENT)
        raise ThreadlogError("NETWORK_ERROR", message, outcome_unknown=in_doubt) from cause


def is_transient(error: ThreadlogError) -> bool:
    """Return whether the same request may work later.

    Threadlog's own 502 is about something that the request names, so only a proxy's counts.
    """
    from_proxy = error.code == "HTTP_ERROR" and (error.status or 0) >= 500
    return from_proxy or error.code == "NETWORK_ERROR" or error.status in (429, 503)


def backoff(failures: int, error: ThreadlogError) -> float:
    """Return the seconds to wait. They are random, so that clients do not all return at once."""
    return (error.retry_after or 0) + random.uniform(0, min(0.2 * 2 ** min(failures, 5), 5))
