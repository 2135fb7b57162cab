"""MCP servers made with the SDK. Run as a program, it serves on stdio."""

import asyncio
import os
import random
import secrets
import socket
import sys
import threading
import time

import uvicorn
from mcp.server.auth import provider as oauth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import CallToolResult
from starlette.responses import Response


def build(**options):
    server, calls = MCPServer("example", log_level="CRITICAL", **options), []

    @server.tool(name="text.echo")
    def echo(text: str) -> str:
        """Say it back, and count."""
        calls.append(text)
        return f"{len(calls)}: {text}"

    @server.tool()
    def environment() -> str:
        return f"{os.getpid()} {dict(os.environ)}"

    @server.tool()
    async def hang() -> str:
        await asyncio.Event().wait()

    @server.tool()
    def die() -> str:
        os._exit(1)

    return server


def build_catalog(size):
    """So many tools, which it lists in a new order each time, and one that gives any result."""
    server = MCPServer("catalog", log_level="CRITICAL")
    for number in random.sample(range(size), size):
        server.add_tool(lambda: "ran", name=f"tool_{number}")

    @server.tool()
    def answer(result: dict) -> CallToolResult:
        return CallToolResult.model_validate(result)

    @server.tool()
    def settings() -> CallToolResult:
        return CallToolResult(content=[], structured_content={"key": os.environ["KEY"]})

    return server


class Issuer:
    """It consents at once. A refresh token works once.

    If its scopes include `offline_access`, it follows OpenID Connect, and gives a refresh token
    only to a client that asked for that scope.
    """

    def __init__(self, scopes):
        self.scopes = scopes or []
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, asked):
        code, fields = secrets.token_hex(), asked.model_dump() | {"scopes": asked.scopes or []}
        self.codes[code] = oauth.AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **fields
        )
        return oauth.construct_redirect_uri(str(asked.redirect_uri), code=code, state=asked.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, *_):
        return self.issue(client.client_id, grant.scopes)

    exchange_refresh_token = exchange_authorization_code

    def issue(self, client_id, scopes=()):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        granted = {"client_id": client_id, "scopes": list(scopes)}
        self.access[access] = oauth.AccessToken(token=access, **granted)
        if "offline_access" in self.scopes and "offline_access" not in scopes:
            return OAuthToken(access_token=access)
        self.refresh[refresh] = oauth.RefreshToken(token=refresh, **granted)
        return OAuthToken(access_token=access, refresh_token=refresh)


class HttpMcpServer:
    """On loopback, behind OAuth."""

    def __init__(self, issuer_scopes=None, required_scopes=None):
        listener = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.issuer = f"{origin}/mcp", Issuer(issuer_scopes)
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            client_registration_options=ClientRegistrationOptions(
                enabled=True, valid_scopes=issuer_scopes
            ),
            required_scopes=required_scopes,
            validate_token_resource=False,
        )
        app = build(auth_server_provider=self.issuer, auth=settings).streamable_http_app()
        self._serve(app, listener)

    def _serve(self, app, listener):
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        thread.name = "stand-in"  # As in `stand_ins.py`, which a program cannot import.
        thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True


class KeyedMcpServer(HttpMcpServer):
    """On loopback, behind the bearer tokens in `keys`. `calls` has the text of each `note`."""

    def __init__(self, *keys):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        self.keys, self.calls, self.last_key = set(keys), [], None
        server = build()

        @server.tool()
        async def note(text: str) -> str:
            """Keep a note."""
            self.calls.append(text)
            if text == "hang":
                await asyncio.Event().wait()
            return f"noted for {self.last_key}"

        app = server.streamable_http_app()

        async def guarded(scope, receive, send):
            given = dict(scope.get("headers", ())).get(b"authorization", b"").decode()
            if scope["type"] == "http" and given not in {f"Bearer {key}" for key in self.keys}:
                return await Response(status_code=401)(scope, receive, send)
            self.last_key = given.removeprefix("Bearer ")
            return await app(scope, receive, send)

        self._serve(guarded, listener)


if __name__ == "__main__":
    (build_catalog(int(sys.argv[1])) if sys.argv[1:] else build()).run()
