"""An HTTP transport that connects only to public addresses."""

from urllib.request import getproxies, proxy_bypass

import httpx2

from infra.net.addresses import public_address


class PublicOnly(httpx2.AsyncHTTPTransport):
    """A transport that connects to the IP address that it checked, which defeats DNS rebinding."""

    def __init__(self, base_url: str) -> None:
        # A client that is given a transport no longer reads the proxy variables itself.
        url, proxies = httpx2.URL(base_url), getproxies()
        proxy = None if proxy_bypass(url.host) else proxies.get(url.scheme, proxies.get("all"))
        super().__init__(proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"))
        self._tunnels = bool(proxy) and url.scheme == "https"

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        address = await public_address(host)
        if self._tunnels:
            # Proxies allow hosts by name, so the name is kept. If it resolves to a private server
            # by the time that the proxy connects, that server has no certificate for it, and so is
            # sent no request.
            return await super().handle_async_request(request)
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await super().handle_async_request(pinned)
