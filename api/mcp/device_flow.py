"""RFC 8628: a client asks, a person decides, and the client collects its credential.

Until someone decides, a request is only in the vault, so that strangers cannot fill the log.
"""

import re
import secrets
import time
from typing import Any
from urllib.parse import parse_qsl

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.inputs import Name, Plain, parse_body, read_body
from api.http.replies import Reply
from api.http.route import PUBLIC, Rate, Routes
from commands.access.credentials import Credential, Special
from commands.identity.agent_access import (
    ASKING,
    ASKING_SECONDS,
    LIFETIME_SECONDS,
    SCOPES,
    AgentAccess,
    AgentAccessIssued,
)
from infra import clock
from infra.errors import Invalid
from infra.ids import derived_id, new_id
from infra.signing import same_secret

routes = Routes("Agent access")
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
POLL_SECONDS = 2
VERIFICATION_PATH = "/#/connect"
Json = dict[str, Any]


class Form(Plain):
    client_id: Name | None = None
    scope: str | None = Field(None, max_length=1000)
    grant_type: str | None = None
    device_code: str = ""


class DeviceCode(TypedDict):
    device_code: str
    user_code: str
    verification_uri: str
    expires_in: int
    interval: int


class AccessToken(TypedDict):
    access_token: str
    token_type: str
    expires_in: int
    scope: str


@routes("GET /.well-known/oauth-protected-resource", PUBLIC, rate=Rate.PUBLIC_ROUTE)
@routes(
    "GET /.well-known/oauth-protected-resource/mcp",
    PUBLIC,
    rate=Rate.PUBLIC_ROUTE,
    name="describe_mcp_by_path",
)
async def describe_mcp(call: PublicCall) -> Reply[Json]:
    """RFC 9728: what /mcp is, and who issues its credentials."""
    url = call.node.edge.public_url
    resource = {
        "resource": f"{url}/mcp",
        "authorization_servers": [url],
        "scopes_supported": SCOPES,
    }
    return Reply(resource | {"bearer_methods_supported": ["header"]})


@routes("GET /.well-known/oauth-authorization-server", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def describe_authorization_server(call: PublicCall) -> Reply[Json]:
    """RFC 8414: the device flow is the only one."""
    url = call.node.edge.public_url
    return Reply(
        {
            "issuer": url,
            "device_authorization_endpoint": f"{url}/mcp/auth/device",
            "token_endpoint": f"{url}/mcp/auth/token",
            "grant_types_supported": [GRANT_TYPE],
            "response_types_supported": [],
            "token_endpoint_auth_methods_supported": ["none"],
            "scopes_supported": SCOPES,
        }
    )


@routes("POST /mcp/auth/device", PUBLIC, rate=Rate.PUBLIC_ROUTE, answers=DeviceCode)
async def ask_for_agent_access(call: PublicCall) -> Reply[Json]:
    """Begin the device flow, with `client_id` and any `scope`, as a form or as JSON."""
    try:
        form = await _form(call)
    except Invalid as invalid:
        return _refusal("invalid_request", invalid.message)
    scopes = (form.scope or "").lower().split() or SCOPES
    if not set(scopes) <= set(SCOPES):
        return _refusal("invalid_scope", f"The scopes are: {' '.join(SCOPES)}.")
    code = "".join(secrets.choice(LETTERS) for _ in range(8))
    asked = {
        "id": new_id(),
        "device_code": f"{code}.{secrets.token_urlsafe(32)}",
        "client_id": form.client_id,
        "scopes": sorted(set(scopes)),
        "until": time.time() + ASKING_SECONDS,
    }
    await call.node.reads.run(call.node.store.vault.put, _vault_id(call, code), asked)
    return Reply(
        {
            "device_code": asked["device_code"],
            "user_code": f"{code[:4]}-{code[4:]}",
            "verification_uri": call.node.edge.public_url + VERIFICATION_PATH,
            "expires_in": ASKING_SECONDS,
            "interval": POLL_SECONDS,
        }
    )


@routes("POST /mcp/auth/token", PUBLIC, rate=Rate.PUBLIC_ROUTE, answers=AccessToken)
async def collect_agent_access(call: PublicCall) -> Reply[Json]:
    """Poll with `grant_type` and `device_code`. The credential is given once."""
    try:
        form = await _form(call)
    except Invalid as invalid:
        return _refusal("invalid_request", invalid.message)
    if form.grant_type != GRANT_TYPE:
        return _refusal("unsupported_grant_type", f"The only one is {GRANT_TYPE}.")
    asked = await asking(call, form.device_code.partition(".")[0])
    if not (asked and same_secret(asked["device_code"], form.device_code)):
        return _refusal("invalid_grant", "There is no such device code.")
    if asked["until"] < time.time():
        return _refusal("expired_token", "No one decided in time. Start again.")
    access = await call.unit.find(AgentAccess, asked["id"])
    if access is None:
        return _refusal("authorization_pending", "No one has decided yet.")
    if not access.scopes or access.revoked_at:
        return _refusal("access_denied", "It was refused.")
    if access.expires_at:
        return _refusal("invalid_grant", "This device code has been used.")
    credential = Credential(
        Special.AGENT, access.id, access.login_id, int(time.time()) + LIFETIME_SECONDS
    )
    call.unit.record(
        access, AgentAccessIssued(expires_at=clock.from_seconds(credential.expires_at))
    )
    token = {"access_token": credential.token(call.keys), "token_type": "Bearer"}
    return Reply(token | {"expires_in": LIFETIME_SECONDS, "scope": " ".join(access.scopes)})


async def asking(call: PublicCall, user_code: str) -> Json | None:
    """However the code is typed."""
    code = re.sub(r"[^A-Z]", "", user_code.upper())
    asked: Json | None = await call.node.reads.run(call.node.store.vault.get, _vault_id(call, code))
    return asked


def _vault_id(call: PublicCall, code: str) -> str:
    return ASKING + derived_id(call.keys.ids, "user code", code)


async def _form(call: PublicCall) -> Form:
    request = call.request
    raw = await request.once(
        "body", lambda: read_body(request.receive, request.headers.get(b"content-length"))
    )
    if not raw.lstrip().startswith(b"{"):
        raw = orjson.dumps(dict(parse_qsl(raw.decode(errors="replace"))))
    return parse_body(Form, raw)


def _refusal(error: str, description: str) -> Reply[Json]:
    return Reply({"error": error, "error_description": description}, 400)
