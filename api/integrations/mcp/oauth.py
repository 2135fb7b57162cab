"""What the OAuth endpoints share: reading a form, and answering in the standard's own shape."""

from typing import NotRequired, TypeVar
from urllib.parse import parse_qsl

import orjson
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.failures import OAuthFailure
from api.http.inputs import SnakeCaseInput, parse_body, read_body
from api.http.replies import Reply
from commands.integrations.agent_access import LIFETIME_SECONDS, AgentAccess
from commands.integrations.agent_credentials import OAuthRefusal
from infra.errors import Invalid

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
CODE_GRANT = "authorization_code"
GRANT_TYPES = [CODE_GRANT, DEVICE_GRANT]
CONSENT_PATH = "/#/connect"
F = TypeVar("F", bound=SnakeCaseInput)


class RegisteredClient(TypedDict):
    client_id: str
    client_secret: NotRequired[str]
    client_name: NotRequired[str]
    redirect_uris: list[str]
    token_endpoint_auth_method: str
    grant_types: list[str]
    scope: str


class AccessToken(TypedDict):
    access_token: str
    token_type: str
    expires_in: int
    scope: str


async def raw_body(call: PublicCall) -> bytes:
    request = call.request
    return await request.once(
        "body", lambda: read_body(request.receive, request.headers.get(b"content-length"))
    )


async def read_form(call: PublicCall, model: type[F]) -> F:
    """Parse the body, which may be JSON or the form that the standard specifies."""
    raw = await raw_body(call)
    if not raw.lstrip().startswith(b"{"):
        raw = orjson.dumps(dict(parse_qsl(raw.decode(errors="replace"))))
    return parse_body(model, raw)


def token_answer(token: str, access: AgentAccess) -> AccessToken:
    return {
        "access_token": token,
        "token_type": "Bearer",
        "expires_in": LIFETIME_SECONDS,
        "scope": " ".join(access.scopes),
    }


def refusal(invalid: Invalid) -> Reply[OAuthFailure]:
    error = invalid.error if isinstance(invalid, OAuthRefusal) else "invalid_request"
    return Reply({"error": error, "error_description": invalid.message}, 400)
