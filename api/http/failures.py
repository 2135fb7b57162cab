"""Turning exceptions into error responses. The /api and sessions routes each have one shape."""

from typing import Any, NotRequired
from urllib.parse import quote

from cachetools import TTLCache
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from api.http.replies import Reply
from api.instruments import RATE_LIMITED
from infra import errors
from infra.runtime.diagnostics import logger
from infra.settings import PREFIX

STATUSES: dict[type, int] = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Gone: 410,
    errors.TooLarge: 413,
    errors.Unsatisfiable: 416,
    errors.Unprocessable: 422,
    errors.RateLimited: 429,
    errors.BadGateway: 502,
    errors.Unavailable: 503,
}
_logged_lately: TTLCache[str, bool] = TTLCache(maxsize=64, ttl=5)


class Problem(TypedDict):
    code: str
    message: str
    field: NotRequired[str]
    details: NotRequired[dict[str, Any]]


class Failure(TypedDict):
    error: Problem


class SessionsFailure(TypedDict):
    error: str
    code: str


class OAuthFailure(TypedDict):
    error: str
    error_description: str


SESSIONS_PATHS = (
    "/sessions",
    "/projects",
    "/model-configs",
    "/ssh",
    "/mcp_library",
    "/fs",
    "/providers",
)


class _FailureReply(Reply[Any]):
    """An error response, which switches to the sessions API's shape on that API's paths."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(SESSIONS_PATHS):
            problem = self.body["error"]
            self.body = SessionsFailure(error=problem["message"], code=problem["code"])
        await super().__call__(scope, receive, send)


def failure(status: int, code: str, message: str) -> Reply[Failure]:
    return _FailureReply({"error": {"code": code, "message": message}}, status)


def error_response(error: Exception, scope: Scope) -> Reply[Failure]:
    """Return the response for an exception, and log it if operators should know.

    The server's log gets the route's pattern, and never the actual path or query.
    """
    where = {"method": scope.get("method"), "route": getattr(scope.get("route"), "path", None)}
    if not isinstance(error, errors.Refusal):
        logger.error("request failed", **where, exc_info=error)
        return failure(500, "INTERNAL_ERROR", "Something went wrong on the server.")
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    reply = failure(status, error.code, error.message)
    if error.field:
        reply.body["error"]["field"] = error.field
    if error.details:
        reply.body["error"]["details"] = error.details
    if status == 401:
        reply.headers.append((b"www-authenticate", _challenge(scope).encode()))
    if isinstance(error, errors.RateLimited):
        reply.headers.append((b"retry-after", b"%d" % error.retry_after))
        RATE_LIMITED.labels(error.limit).inc()
        setting, (address, _) = f"{PREFIX}RATE_LIMIT_{error.limit}", scope.get("client") or ("", 0)
        _log_refusals(setting, **where, code=error.code, limit=setting, address=address)
    if isinstance(error, errors.Unsatisfiable):
        reply.headers.append((b"content-range", b"bytes */%d" % error.size))
    if status == 503:
        reply.headers.append((b"retry-after", b"1"))
        _log_refusals(error.code, **where, code=error.code, cause=str(error))
    return reply


def _log_refusals(kind: str, **details: object) -> None:
    """Log a refusal, at most once every few seconds for each kind.

    An outage or a flood causes thousands of refusals, and one line says as much as all of them.
    """
    if kind not in _logged_lately:
        _logged_lately[kind] = True
        logger.warning("requests refused", **details)


def _challenge(scope: Scope) -> str:
    if scope["path"] != "/mcp":
        return "Bearer"
    base = scope["node"].edge.public_url_for(scope["header_map"])
    url = f"{base}/.well-known/oauth-protected-resource"
    return f'Bearer resource_metadata="{quote(url, safe=":/[]%")}"'
