"""A transport that reaches public addresses only."""

import httpx2

from infra.addresses import public_address


class PublicOnly(httpx2.AsyncHTTPTransport):
    """It connects to the very address that it checked, so a name cannot change in between."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=await public_address(host)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await super().handle_async_request(pinned)
