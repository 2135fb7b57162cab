"""`threadlog serve`: the one place that wires an API process together."""

import asyncio
import ipaddress
import os
import secrets
import shlex
import socket
import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from typing import Annotated

import orjson
import typer
import uvloop

from commands.identity.founding import has_owner
from infra.errors import SetupError
from infra.logs import logger
from infra.processes import supervised, tune_for_serving
from infra.settings import Settings, load_settings
from infra.store.embedded import sole_server
from infra.store.store import Store, open_store

# -P: a folder named `api` or `infra` in the working directory must not shadow ours.
THREADLOG = [sys.executable, "-P", "-m", "api.cli"]
READ_MODELS_SECONDS = 5


def serve(
    bind: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = (
        "127.0.0.1:5454"
    ),
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
) -> None:
    """Run the API, and a worker process beside it."""
    settings = load_settings()
    with ExitStack() as stack:
        if not settings.clustered:
            stack.enter_context(sole_server(settings.data_dir))
        listener = stack.enter_context(_listen(bind))
        ours, workers = socket.socketpair(type=socket.SOCK_DGRAM)
        store = stack.enter_context(open_store(settings, ours, create=True))
        worker = [*THREADLOG, "worker", "--peer", str(workers.fileno())]
        stack.enter_context(supervised("worker", worker, [workers.fileno()]))
        browse = sys.stdout.isatty() and not no_open
        uvloop.run(_serve(settings, store, listener, browse))


async def _serve(settings: Settings, store: Store, listener: socket.socket, browse: bool) -> None:
    # Imported here, so that the worker starts meanwhile and other commands never pay for it.
    from api.app import build_app
    from api.health import readiness
    from api.http.server import Server
    from api.node import running_node

    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    async with running_node(settings, store) as node:
        app = build_app(node)
        # A first start builds its empty read models in a moment. A long build shows in /readyz.
        with suppress(TimeoutError):
            async with asyncio.timeout(READ_MODELS_SECONDS):
                while not all(check["ready"] for check in await readiness(node)):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
        owned = await has_owner(node.log.aggregates)

        def announce() -> None:
            tune_for_serving()
            logger.info("serving", url=url, position=node.log.tail.position)
            advice = "" if owned else _bootstrap_advice(url, node.tokens.bootstrap)
            print(f"Threadlog is serving on {url}{advice}", flush=True)
            if browse:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

        await Server(app, on_start=announce, on_stop=node.hub.close).serve([listener])


def _listen(bind: str) -> socket.socket:
    host, _, port = bind.strip().rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise SetupError(f"--bind must be HOST:PORT, such as 127.0.0.1:5454, not {bind!r}")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not ipaddress.ip_address(address[0]).is_loopback:
            raise SetupError(f"{bind} is not a loopback address")
        return socket.create_server(address, family=family)
    except UnicodeError:
        raise SetupError(f"cannot listen on {bind}: not a host name") from None
    except socket.gaierror as error:
        raise SetupError(f"cannot listen on {bind}: {error.strerror}") from None
    except OSError as error:
        raise SetupError(f"cannot listen on {bind}: {os.strerror(error.errno or 0)}") from None


def _bootstrap_advice(url: str, token: str) -> str:
    owner = {
        "bootstrapToken": token,
        "email": "you@example.com",
        "displayName": "Your Name",
        "password": secrets.token_urlsafe(12),
    }
    return (
        "\n\nThere is no owner yet. To create one, put in your own details and run:\n\n"
        f"  curl {url}/api/auth/bootstrap -H 'Content-Type: application/json'"
        f" -d {shlex.quote(orjson.dumps(owner).decode())}\n"
    )
