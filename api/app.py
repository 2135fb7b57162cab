"""The HTTP application: every route, inside the guards and error handling that they share."""

from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from api.agents import (
    agent_projects,
    agent_servers,
    agents,
    approvals,
    deliveries,
    models,
    routing_profiles,
    triggers,
)
from api.agents import providers as model_providers
from api.agents import runs as chat_runs
from api.audit import (
    bundles,
    entries,
    erasure,
    export,
    holds,
    investigation,
    proofs,
    retention,
    revisions,
)
from api.chat import alerts, channels, files, markdown, messages, search, streams, threads
from api.governance import budget, policy, prices, secrets, usage
from api.http.call import Request
from api.http.failures import error_response, failure
from api.http.guards import guarded
from api.http.inputs import check_url
from api.http.route import DeclaredRoute, Rate
from api.identity import (
    auth,
    invitations,
    logins,
    organizations,
    password_resets,
    providers,
    teams,
    users,
)
from api.integrations import hooks, voice, webhooks
from api.integrations.mcp import access, code_flow, device_flow, discovery, endpoint, token
from api.knowledge import pages, spaces
from api.knowledge import search as knowledge_search
from api.node import Node
from api.ops import health, metrics, read_models
from api.ops import projections as ops
from api.sessions import (
    config,
    delegates,
    events,
    goals,
    history,
    inbox,
    locations,
    mcp_library,
    model_configs,
    permissions,
    projects,
    provider_models,
    runs,
    sessions,
    skills,
    workspace,
)
from api.sessions import revisions as workspace_revisions
from api.web import console

# Routes are matched in this order, so the busiest come first.
_MODULES = (
    messages,
    streams,
    channels,
    threads,
    markdown,
    alerts,
    search,
    files,
    hooks,
    *(agents, chat_runs, approvals, model_providers, models, routing_profiles),
    *(triggers, deliveries, agent_servers, agent_projects),
    *(policy, usage, prices, budget, secrets),
    *(spaces, pages, knowledge_search),
    *(holds, investigation, bundles, retention),
    *(endpoint, discovery, code_flow, device_flow, token, access, voice, webhooks),
    auth,
    logins,
    providers,
    users,
    invitations,
    password_resets,
    organizations,
    teams,
    *(export, proofs, revisions, entries, erasure),  # An entry's id would match the others' paths.
    ops,
    read_models,
    metrics,
)
_OF_SESSIONS = (
    sessions,
    events,
    runs,
    permissions,
    history,
    config,
    workspace_revisions,
    goals,
    inbox,
    delegates,
    skills,
    projects,
    locations,
    model_configs,
    provider_models,
    mcp_library,
    workspace,
)
ROUTES = [module.routes for module in (*_MODULES, *_OF_SESSIONS)]


def build_api() -> FastAPI:
    api = FastAPIOffline(
        title="Threadlog",
        version=version("threadlog"),
        description="Team chat and agent sessions on one append-only event log.",
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        # Its spans and logs could carry what users sent.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    api.router.routes[:0] = [
        DeclaredRoute(declaration, routes.tag)
        for routes in ROUTES
        for declaration in routes.declared
    ]
    api.router.routes += health.router.routes
    return api


def declared_route_finder(api: FastAPI) -> Callable[[Scope], ASGIApp | None]:
    """FastAPI's router finds the same routes, but takes over ten times as long for most of them."""
    by_shape = defaultdict(list)
    for route in api.routes:
        if isinstance(route, DeclaredRoute):
            by_shape[route.declaration.method, route.path.count("/")].append(route)

    def find(scope: Scope) -> ASGIApp | None:
        path = scope["path"]
        for route in by_shape.get((scope["method"], path.count("/")), ()):
            if found := route.path_regex.match(path):
                scope["route"], scope["path_params"] = route, found.groupdict()
                return route.app
        return None

    return find


def build_app(node: Node) -> ASGIApp:
    api = build_api()
    # FastAPI's own routes need only this one of its middlewares. None may suspend inside `send`.
    router = AsyncExitStackMiddleware(api.router)
    declared_route = declared_route_finder(api)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"], scope["node"] = api, node
        try:
            check_url(scope)
            serve = (
                await _outside_the_declaration(node, scope, receive)
                or declared_route(scope)
                or router
            )
            if serve is router and scope["type"] == "websocket":
                raise HTTPException(404)
            await serve(scope, receive, send)
        except HTTPException as error:
            await _unrouted(api, scope, error)(scope, receive, send)
        except Exception as error:
            await error_response(error, scope)(scope, receive, send)

    return guarded(app, node.edge, node.settings.trusted_proxies)


async def _outside_the_declaration(node: Node, scope: Scope, receive: Receive) -> ASGIApp | None:
    path = scope["path"]
    if path.startswith("/api/"):
        return None
    request = Request(node, scope, scope["header_map"], receive)
    if path == "/metrics" and metrics.has_metrics_token(request):
        return await metrics.scrape(node)
    if path.startswith(("/docs", "/openapi.json")):
        await node.limiter.hit(Rate.PUBLIC_ROUTE.value, request.network)
    # The console's files have no limit, since each page load in an office asks for dozens.
    is_read = scope["type"] == "http" and scope["method"] in ("GET", "HEAD")
    return console.file_at(path) if is_read else None


def _unrouted(api: FastAPI, scope: Scope, error: HTTPException) -> ASGIApp:
    if error.status_code != 405:
        return failure(404, "NOT_FOUND", "There is no such route.")
    on_path = [route for route in api.routes if route.matches(scope)[0] is not Match.NONE]
    allowed = sorted({method for route in on_path for method in getattr(route, "methods", ())})
    allowed = allowed or ["GET"]  # A static file.
    reply = failure(405, "METHOD_NOT_ALLOWED", f"This route takes {', '.join(allowed)}.")
    reply.headers.append((b"allow", ", ".join(allowed).encode()))
    return reply
