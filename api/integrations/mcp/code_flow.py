"""The routes of MCP's authorization-code flow: registration, authorization and consent."""

from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from pydantic import AnyUrl, Field
from typing_extensions import TypedDict

from api.http.call import Call, PublicCall
from api.http.failures import OAuthFailure
from api.http.inputs import Input
from api.http.replies import Data, Reply, ok
from api.http.route import PUBLIC, Rate, Routes
from api.integrations.mcp.access import ACCESS, Answer, AskingView
from api.integrations.mcp.oauth import CONSENT_PATH, RegisteredClient, raw_body, refusal
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.integrations.authorization_codes import decide_authorization
from commands.integrations.oauth_clients import is_on_this_device
from infra.errors import Invalid
from infra.runtime.imports import imported

if TYPE_CHECKING:
    from api.integrations.mcp.provider import Provider

routes = Routes("Agent access")
MAX_REQUEST_CHARACTERS = 3500
"""The request is repeated in a `Location` header, and nginx allows 4 KiB for all the headers."""


class AuthorizationQuery(Input):
    request: str = Field(
        max_length=MAX_REQUEST_CHARACTERS,
        description="The query that the client sent to /mcp/auth/authorize.",
    )


class Consent(AuthorizationQuery, Answer):
    pass


class AuthorizationView(AskingView):
    redirectUri: str
    redirectHost: str | None
    """This is None if the redirect URI leads to a program on the person's own computer."""


class Redirect(TypedDict):
    redirectTo: str


@routes("POST /mcp/auth/register", PUBLIC, rate=Rate.PUBLIC_ROUTE, status=201)
async def register_mcp_client(call: PublicCall) -> Reply[RegisteredClient] | Reply[OAuthFailure]:
    """Register a client (RFC 7591). Send JSON with `redirect_uris` and optionally `client_name`."""
    return await (await provider_for(call)).answer_registration(await raw_body(call))


@routes("GET /mcp/auth/authorize", PUBLIC, rate=Rate.PUBLIC_ROUTE, status=302)
async def authorize_mcp_client(call: PublicCall) -> Reply[None] | Reply[OAuthFailure]:
    """Begin the authorization-code flow, which sends the browser to the consent screen.

    The query has `response_type=code`, `client_id`, `redirect_uri`, `code_challenge`,
    `code_challenge_method=S256`, and optionally `state`, `scope` and `resource`.
    """
    request = urlencode(parse_qsl(call.request.scope["query_string"].decode()))
    try:
        if len(request) > MAX_REQUEST_CHARACTERS:
            raise Invalid(f"The query is at most {MAX_REQUEST_CHARACTERS} characters.")
        (await provider_for(call)).checked_authorization(request)
    except Invalid as invalid:
        # Anyone can register any redirect URI. If errors were sent there, as the library's own
        # handler sends them, a link to this server could redirect anywhere without consent.
        return refusal(invalid)
    location = f"{call.node.edge.public_url}{CONSENT_PATH}/{request}"
    return Reply(None, 302, headers=[(b"location", location.encode())])


@routes(f"GET {ACCESS}/authorization", Action.APPROVE_AGENT_ACCESS)
async def get_agent_authorization(
    call: Call[Resource], query: AuthorizationQuery
) -> Reply[Data[AuthorizationView]]:
    """Show which client is asking, for which scopes, and where the browser will be sent."""
    asked = (await provider_for(call)).checked_authorization(query.request)
    uri = AnyUrl(asked.redirect_uri)
    return ok(
        AuthorizationView(
            clientId=asked.client.name,
            scopes=asked.scopes,
            redirectUri=asked.redirect_uri,
            redirectHost=None if is_on_this_device(uri) else uri.host,
        )
    )


@routes(f"POST {ACCESS}/authorization", Action.APPROVE_AGENT_ACCESS, rate=Rate.STEP_UP)
async def decide_agent_authorization(call: Call[Resource], body: Consent) -> Reply[Data[Redirect]]:
    """Allow the client that sent you here to act as you, or refuse it. Then open `redirectTo`."""
    asked = (await provider_for(call)).checked_authorization(body.request)
    url = await decide_authorization(
        call.unit, call.keys, call.caller, asked, body.approve, body.scopes
    )
    return ok(Redirect(redirectTo=url))


async def provider_for(call: PublicCall) -> "Provider":
    """Make the provider for this request. The MCP SDK is slow to import, so it loads on demand."""
    provider: Provider = (await imported("api.integrations.mcp.provider")).Provider(call)
    return provider
