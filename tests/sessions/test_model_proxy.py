"""An address that an admin set is checked, and then reached through the worker's proxy."""

import asyncio
import os

import pytest

from infra.models.calls import Endpoint, ModelFailure
from infra.models.client import ask
from infra.net import public


async def first_lines_at_proxy(monkeypatch, base_url):
    """What the proxy was asked, and the failure of the call, since the proxy refuses it."""
    lines = []

    async def refuse(reader, writer):
        lines.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0])
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        port = proxy.sockets[0].getsockname()[1]
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{port}")
        endpoint = Endpoint("openai-chat-completions", "m", base_url.format(port), None, True)
        with pytest.raises(ModelFailure) as failed:
            await ask(endpoint, "Hi.", [{"role": "user", "content": "Hi."}], [], None, None, 5)
    return [line.replace(str(port), "PORT") for line in lines], failed.value


def test_a_public_address_is_reached_through_the_proxy(monkeypatch):
    async def taken_as_public(host):
        return "127.0.0.1"

    monkeypatch.setattr(public, "public_address", taken_as_public)
    lines, _ = asyncio.run(first_lines_at_proxy(monkeypatch, "https://models.test:{}/v1"))
    assert lines == ["CONNECT models.test:PORT HTTP/1.1"]


def test_the_proxy_is_no_way_to_a_private_address(monkeypatch):
    lines, failure = asyncio.run(first_lines_at_proxy(monkeypatch, "https://127.0.0.1:{}/v1"))
    assert (lines, failure.summary) == ([], "The provider's address is private.")
