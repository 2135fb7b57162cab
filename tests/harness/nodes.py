"""An API node inside the test's own process, for tests that must reach into it."""

import asyncio
import socket
from contextlib import asynccontextmanager

from api.app import build_app
from api.http.server import Server
from api.node import running_node
from infra.settings import load_settings


@asynccontextmanager
async def serving_here(deployment, store):
    """An API node with no worker, on the running event loop. Yields the node and its URL."""
    with deployment.as_environment():
        settings = load_settings()
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with running_node(settings, store, url) as node:
        server = Server(build_app(node), on_start=lambda: None, on_stop=node.hub.close)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield node, url
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def streams_waiting(hub, count):
    """Keep that many streams waiting to open. Yields the tasks that stand in for their sockets."""

    async def keep_waiting():
        # It gives up its place and takes another in one step, so the queue stays full.
        while True:
            await hub.wait_to_open()

    crowd = [asyncio.create_task(keep_waiting()) for _ in range(count)]
    try:
        yield crowd
    finally:
        for one in crowd:
            one.cancel()
        await asyncio.gather(*crowd, return_exceptions=True)
