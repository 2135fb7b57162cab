"""The discovery documents, which tell a client that knows only the URL of /mcp how to sign in."""

from typing import Any

from api.http.call import PublicCall
from api.http.replies import Reply
from api.http.route import PUBLIC, Rate, Routes
from api.integrations.mcp.oauth import GRANT_TYPES
from commands.integrations.agent_access import SCOPES

routes = Routes("Agent access")
Json = dict[str, Any]


@routes("GET /.well-known/oauth-protected-resource", PUBLIC, rate=Rate.PUBLIC_ROUTE)
@routes(
    "GET /.well-known/oauth-protected-resource/mcp",
    PUBLIC,
    rate=Rate.PUBLIC_ROUTE,
    name="describe_mcp_by_path",
)
async def describe_mcp(call: PublicCall) -> Reply[Json]:
    """Describe /mcp, and name the server that issues its credentials (RFC 9728)."""
    edge = call.node.edge
    return Reply(
        {
            # A client checks this against the URL that it was given.
            "resource": f"{edge.public_url_for(call.request.headers)}/mcp",
            "authorization_servers": [edge.public_url],
            "scopes_supported": SCOPES,
            "bearer_methods_supported": ["header"],
        }
    )


@routes("GET /.well-known/oauth-authorization-server", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def describe_authorization_server(call: PublicCall) -> Reply[Json]:
    """List the endpoints of the authorization-code flow and of the device flow (RFC 8414)."""
    url = call.node.edge.public_url
    return Reply(
        {
            "issuer": url,
            "registration_endpoint": f"{url}/mcp/auth/register",
            "authorization_endpoint": f"{url}/mcp/auth/authorize",
            "device_authorization_endpoint": f"{url}/mcp/auth/device",
            "token_endpoint": f"{url}/mcp/auth/token",
            "grant_types_supported": GRANT_TYPES,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            # Some clients use the first of these even when they hold a secret.
            "token_endpoint_auth_methods_supported": [
                "client_secret_post",
                "client_secret_basic",
                "none",
            ],
            "scopes_supported": SCOPES,
        }
    )
