"""`threadlog serve`: the one place that wires an API process together."""

import os
import secrets
import shlex
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import orjson
import typer
import uvloop

from api.cli.host import THREADLOG
from api.cli.listening import listen, url_of
from commands.identity.founding import has_owner
from infra.errors import SetupError
from infra.net.origins import exact_origin
from infra.runtime.diagnostics import logger
from infra.runtime.processes import exit_soon, stop_with_parent, supervised, tune_process
from infra.runtime.waiting import wait_until
from infra.settings import Settings, load_settings
from infra.store.embedded import sole_server
from infra.store.opening import open_store
from infra.store.store import Store

if TYPE_CHECKING:
    from api.http.server import Server

# By its path, so that children run this same copy of the source, whatever PYTHONPATH holds.
READ_MODELS_SECONDS = 5

Stop = Callable[[], None]


def serve(
    bind: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to listen.")] = (
        "127.0.0.1:5454"
    ),
    allow_remote: Annotated[
        bool, typer.Option("--allow-remote", help="Bind beyond loopback.")
    ] = False,
    mcp_oauth_callback_origin: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Where OAuth returns to. The public URL too, if none is set."
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    api_only: Annotated[bool, typer.Option("--api-only", help="Run no worker (cluster).")] = False,
    processes: Annotated[int, typer.Option(min=1, max=64, help="API processes (cluster).")] = 1,
    inherited: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run the API, and a worker process beside it."""
    settings = _serving_settings(mcp_oauth_callback_origin)
    if inherited is not None:
        stop_with_parent()
        with open_store(settings) as store:
            uvloop.run(_serve(settings, store, socket.socket(fileno=inherited), None, []))
        return
    with ExitStack() as stack:
        if not settings.clustered:
            if api_only or processes > 1:
                raise SetupError(
                    "--api-only and --processes need a cluster: set THREADLOG_DATABASE_URL"
                )
            stack.enter_context(sole_server(settings.data_dir))
        listener = stack.enter_context(
            listen(
                bind, allow_remote, settings.mcp_oauth_callback_origin or settings.api_public_url
            )
        )
        ours, workers = socket.socketpair(type=socket.SOCK_DGRAM)
        store = stack.enter_context(open_store(settings, ours, create=True))
        if not api_only:
            worker = [*THREADLOG, "worker", "--peer", str(workers.fileno())]
            stack.enter_context(supervised("worker", worker, [workers.fileno()]))
        siblings = _start_siblings(stack, settings, listener, processes - 1)
        announce = partial(
            _announce, settings, url_of(listener), sys.stdout.isatty() and not no_open
        )
        uvloop.run(_serve(settings, store, listener, announce, siblings))


def _serving_settings(callback_origin: str | None) -> Settings:
    """All are checked before any process is started."""
    from infra.ratelimit.rates import load_rate_limits

    settings = load_settings()
    load_rate_limits()
    if not (settings.allows_passwords or settings.auth_providers):
        raise SetupError(f"THREADLOG_AUTH_PROVIDERS is empty, and {settings.mode} mode needs one")
    origin = callback_origin and exact_origin(callback_origin.strip())
    if callback_origin and not origin:
        raise SetupError(
            "--mcp-oauth-callback-origin must be an origin, such as https://chat.example.com"
        )
    origin = origin or settings.mcp_oauth_callback_origin
    return settings.model_copy(
        update={
            "mcp_oauth_callback_origin": origin,
            "api_public_url": settings.api_public_url or origin,
        }
    )


def _start_siblings(
    stack: ExitStack, settings: Settings, listener: socket.socket, count: int
) -> list[Stop]:
    """Further API processes, which accept from the same socket."""
    if count:
        # prometheus_client reads this as it is imported, and then keeps its counts in files there.
        shared = stack.enter_context(tempfile.TemporaryDirectory(prefix="threadlog-metrics-"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
    command = [*THREADLOG, "serve", "--inherited", str(listener.fileno())]
    if origin := settings.mcp_oauth_callback_origin:
        command += ["--mcp-oauth-callback-origin", origin]
    return [
        stack.enter_context(supervised("api", command, [listener.fileno()])) for _ in range(count)
    ]


async def _serve(
    settings: Settings,
    store: Store,
    listener: socket.socket,
    announce: Callable[[str | None], None] | None,
    siblings: list[Stop],
) -> None:
    def on_start(bootstrap_token: str | None) -> None:
        tune_process()
        if announce:
            announce(bootstrap_token)

    def on_stop() -> None:
        for stop in (exit_soon, *siblings):
            stop()

    async with api_server(settings, store, listener, on_start, on_stop) as server:
        await server.serve([listener])


@asynccontextmanager
async def api_server(
    settings: Settings,
    store: Store,
    listener: socket.socket,
    on_start: Callable[[str | None], None],
    on_stop: Stop,
) -> AsyncIterator["Server"]:
    """Wire the API to a store, and yield a server that is ready to serve `listener`.

    This changes nothing that belongs to the whole process, so tests call it in their own.
    `on_start` is given the bootstrap token if the store has no owner yet.
    """
    # Imported here, so that the worker starts meanwhile and other commands never pay for it.
    from api.app import build_app
    from api.http.server import Server
    from api.node import running_node
    from api.ops.health import readiness

    async with running_node(settings, store, settings.api_public_url or url_of(listener)) as node:
        app = build_app(node)

        async def is_ready() -> bool:
            return all(check["ready"] for check in await readiness(node))

        # A first start builds its empty read models in a moment. A long build shows in /readyz.
        with suppress(TimeoutError):
            await wait_until(is_ready, READ_MODELS_SECONDS)
        owned = await has_owner(node.log.aggregates)

        def started() -> None:
            logger.info("serving", url=url_of(listener), position=node.log.tail.position)
            on_start(None if owned else node.tokens.bootstrap)

        def stopping() -> None:
            on_stop()
            node.hub.close()

        yield Server(app, started, stopping, settings.access_log)


def _announce(settings: Settings, url: str, browse: bool, bootstrap_token: str | None) -> None:
    # The browser is not given the token, since other users can read a command line.
    advice = _bootstrap_advice(settings, url, bootstrap_token) if bootstrap_token else ""
    folder = bytes(settings.data_dir).decode(errors="replace")
    kept = "" if settings.clustered else f"\nIts data is in {folder}"
    print(f"Threadlog is serving on {url}{kept}{advice}", flush=True)
    if browse:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _bootstrap_advice(settings: Settings, url: str, token: str) -> str:
    url = settings.api_public_url or url
    link = f"{url}/#/setup/{quote(token, safe='')}"
    advice = f"\n\nThere is no owner yet. To become it, open:\n\n  {link}\n"
    if not settings.allows_passwords:
        return advice
    owner = {
        "bootstrapToken": token,
        "email": "you@example.com",
        "displayName": "Your Name",
        "password": secrets.token_urlsafe(12),
    }
    return (
        f"{advice}\nOr put in your own details, and run:\n\n"
        f"  curl {url}/api/auth/bootstrap -H 'Content-Type: application/json'"
        f" -d {shlex.quote(orjson.dumps(owner).decode())}\n"
    )
