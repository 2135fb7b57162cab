"""Connects the MCP SDK's OAuth handlers to our commands. It is slow to import, as the SDK is.

The handlers parse the requests, authenticate the client and check PKCE. They run inside our own
routes, so that the guards, the rate limits and the write path apply to them.
"""

from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

import orjson
from mcp.server.auth.errors import stringify_pydantic_error
from mcp.server.auth.handlers.authorize import AuthorizationRequest
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import AuthorizationCode
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from api.http.call import PublicCall
from api.http.failures import OAuthFailure
from api.http.replies import Reply
from api.integrations.mcp.oauth import (
    GRANT_TYPES,
    AccessToken,
    RegisteredClient,
    refusal,
    token_answer,
)
from commands.integrations.agent_access import SCOPES
from commands.integrations.agent_credentials import OAuthRefusal
from commands.integrations.authorization_codes import (
    Authorization,
    asked_scopes,
    checked_challenge,
    read_code,
    redeem_code,
)
from commands.integrations.oauth_clients import find_client, register_client, require_client


class _Code(AuthorizationCode):
    access_id: str


class Provider:
    """Serves one request. Of the SDK's provider interface, it has only what the handlers call."""

    def __init__(self, call: PublicCall) -> None:
        self._call, self._keys = call, call.keys

    async def answer_registration(
        self, body: bytes
    ) -> Reply[RegisteredClient] | Reply[OAuthFailure]:
        handler = RegistrationHandler(cast(Any, self), ClientRegistrationOptions(enabled=True))
        try:
            return _reply(await handler.handle(self._request(b"application/json", body)))
        except OAuthRefusal as refused:
            return refusal(refused)

    async def answer_token_request(
        self, form: dict[str, str]
    ) -> Reply[AccessToken] | Reply[OAuthFailure]:
        handler = TokenHandler(cast(Any, self), ClientAuthenticator(cast(Any, self)))
        request = self._request(b"application/x-www-form-urlencoded", urlencode(form).encode())
        return _reply(await handler.handle(request))

    def checked_authorization(self, query: str) -> Authorization:
        given = dict(parse_qsl(query))
        try:
            asked = AuthorizationRequest.model_validate(given)
        except ValidationError as invalid:
            raise OAuthRefusal("invalid_request", stringify_pydantic_error(invalid)) from None
        client = require_client(self._keys, asked.client_id)
        if asked.resource:
            self._require_our_resource(asked.resource)
        return Authorization(
            client,
            asked_scopes(asked.scope),
            client.redirect_uri(asked.redirect_uri),
            asked.redirect_uri is not None,
            checked_challenge(asked.code_challenge, given.get("code_challenge_method")),
            asked.state,
        )

    def _require_our_resource(self, resource: str) -> None:
        """Refuse a request that is meant for another MCP server.

        That server could name us as its issuer, and the client would then send it our credential.
        """
        edge = self._call.node.edge
        if not edge.is_own_url(resource.removesuffix("/").removesuffix("/mcp")):
            raise OAuthRefusal(
                "invalid_target", f"This server issues credentials only for {edge.public_url}/mcp."
            )

    def _request(self, content_type: bytes, body: bytes) -> Request:
        """Build a request for the SDK from a body that has been read, since a route may rerun."""

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        authorization = self._call.request.headers.get(b"authorization", b"")
        headers = [(b"content-type", content_type), (b"authorization", authorization)]
        return Request({"type": "http", "method": "POST", "headers": headers}, receive)

    # The SDK's handlers call the methods below.

    async def register_client(self, info: OAuthClientInformationFull) -> None:
        """Register the client and fill in `info`, which the handler then sends as its answer."""
        client = register_client(
            self._keys,
            info.client_name,
            info.redirect_uris or [],
            info.token_endpoint_auth_method or "none",
        )
        info.client_id, info.client_secret = client.id, client.secret(self._keys)
        info.client_name, info.scope, info.jwks = client.name, " ".join(SCOPES), None
        info.grant_types = [grant for grant in GRANT_TYPES if grant in info.grant_types]

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        if (client := find_client(self._keys, client_id)) is None:
            return None
        return OAuthClientInformationFull(
            client_id=client.id,
            client_secret=client.secret(self._keys),
            token_endpoint_auth_method=client.auth_method,
        )

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> _Code | None:
        if (code := read_code(self._keys, client.client_id, authorization_code)) is None:
            return None
        return _Code(
            code=authorization_code,
            access_id=code.access_id,
            scopes=[],  # The scopes are read from the log when the code is redeemed.
            expires_at=code.expires_at,
            client_id=client.client_id,
            code_challenge=code.code_challenge,
            redirect_uri=AnyUrl(code.redirect_uri),
            redirect_uri_provided_explicitly=code.names_redirect_uri,
        )

    async def exchange_authorization_code(self, _: object, code: _Code) -> OAuthToken:
        token, access = await redeem_code(self._call.unit, self._keys, code.access_id)
        return OAuthToken.model_validate(token_answer(token, access))


def _reply(response: Response) -> Reply[Any]:
    """Pass on a response of the SDK. Its own models decide the body, which we do not check."""
    challenge = [header for header in response.raw_headers if header[0] == b"www-authenticate"]
    return Reply(orjson.loads(response.body), response.status_code, headers=challenge)
