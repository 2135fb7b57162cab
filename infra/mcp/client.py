"""One connection to an MCP server, through the SDK. This module is slow to import."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from mcp.client.client import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from infra.mcp.oauth import Authorization
from infra.mcp.results import text_of
from infra.mcp.types import (
    AGENT_IN_CHAT,
    Address,
    GuardedAddress,
    McpFailed,
    NeedsAuthorization,
    cause_of,
)
from infra.models.calls import Tool
from infra.net.public import PublicOnly

T = TypeVar("T")
MAX_LISTED_TOOLS = 1000

# The SDK is silenced because it logs what servers send. Failures are reported to the caller.
logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)


class _Bearer(httpx2.Auth):
    """HTTP authentication that sends the access token, and renews it once after a 401."""

    def __init__(self, authorization: Authorization | None) -> None:
        self._authorization, self.refused, self.last = authorization, False, ""

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if self._authorization is None:
            self.refused = (yield request).status_code == 401
            return
        if token := await self._authorization.token():
            request.headers["Authorization"] = f"Bearer {token}"
        response = yield request
        expired = token if response.status_code == 401 else None
        if expired and (token := await self._authorization.renewed(expired)):
            request.headers["Authorization"] = f"Bearer {token}"
            response = yield request
        self.refused, self.last = response.status_code == 401, token or ""


class Connection:
    """A connection to one MCP server.

    A task of its own holds it open, since the SDK's cancel scopes must be entered and left in the
    same task.
    """

    def __init__(self, address: Address, authorization: Authorization | None = None) -> None:
        self.address, self._auth = address, _Bearer(authorization)
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._stderr = b""
        self._closing = asyncio.Event()
        self._holder = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return not (self._closing.is_set() or self._holder.done())

    async def tools(self, seconds: float) -> list[Tool]:
        async def every_page(client: Client) -> list[Tool]:
            found: list[Tool] = []
            cursor = None
            while True:
                page = await client.list_tools(cursor=cursor)
                found += [Tool(t.name, t.description or "", t.input_schema) for t in page.tools]
                if len(found) > MAX_LISTED_TOOLS:
                    raise ValueError(f"it has more than {MAX_LISTED_TOOLS:,} tools")
                if not (cursor := page.next_cursor):
                    return found

        clean = self.address.without_secrets
        listed = await self._request(every_page, seconds)
        return [Tool(name, clean(about), _cleaned(schema, clean)) for name, about, schema in listed]

    async def call(self, name: str, arguments: dict[str, Any], seconds: float) -> tuple[str, bool]:
        """Call a tool. Return its result as text, without secrets, and whether it is an error."""
        result = await self._request(lambda client: client.call_tool(name, arguments), seconds)
        return self.address.without_secrets(text_of(result), self._auth.last), result.is_error

    def close(self) -> asyncio.Task[str]:
        """Begin to close.

        Return a task that ends once the connection and any process have ended.
        """
        if not (self._closing.is_set() or self._client.done()):
            self._holder.cancel()
        self._closing.set()
        return self._holder

    async def _request(self, send: Callable[[Client], Awaitable[T]], seconds: float) -> T:
        async def once_connected() -> T:
            return await send(await asyncio.shield(self._client))

        request = asyncio.create_task(once_connected())
        try:
            async with asyncio.timeout(seconds):
                await asyncio.wait([request, self._holder], return_when=asyncio.FIRST_COMPLETED)
            if request.done():
                return request.result()
            raise ConnectionError(self._holder.result())
        except Exception as error:
            self.close()
            if self._auth.refused:
                raise NeedsAuthorization(self.address) from None
            message = f"{cause_of(error)} {self._stderr.decode(errors='replace')}"
            cause = self.address.without_secrets(message, self._auth.last).strip()
            raise McpFailed(f"The MCP server failed: {cause[-1000:]}") from None
        finally:
            request.cancel()

    async def _hold(self) -> str:
        """Connect, stay connected until `close` is called, and return why the connection ended."""
        try:
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack))
                self._client.set_result(await stack.enter_async_context(client))
                await self._closing.wait()
        except Exception as error:
            return cause_of(error)
        return "the connection was closed"

    async def _transport(self, stack: AsyncExitStack) -> Any:
        address = self.address
        if address.url:
            headers, transport = address.headers, None
            if isinstance(address, GuardedAddress):
                headers = headers | {"User-Agent": AGENT_IN_CHAT}
                transport = PublicOnly(address.url) if address.public_only else None
            http = httpx2.AsyncClient(
                headers=headers, auth=self._auth, timeout=None, transport=transport
            )
            await stack.enter_async_context(http)
            return streamable_http_client(address.url, http_client=http)
        program = StdioServerParameters(
            command=address.command or "", args=address.args, env=address.env, cwd=Path.home()
        )
        reading, writing = os.pipe()
        stack.callback(os.close, reading)
        asyncio.get_running_loop().add_reader(reading, self._read_stderr, reading)
        stack.callback(asyncio.get_running_loop().remove_reader, reading)
        return stdio_client(program, errlog=stack.enter_context(os.fdopen(writing, "w")))

    def _read_stderr(self, pipe: int) -> None:
        self._stderr = (self._stderr + os.read(pipe, 65536))[-8192:]


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(inner, clean) for key, inner in value.items()}
    if isinstance(value, list):
        return [_cleaned(inner, clean) for inner in value]
    return clean(value) if isinstance(value, str) else value
