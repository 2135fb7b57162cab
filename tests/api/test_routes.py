"""Walks every route, so that a new one is checked without anyone remembering to."""

import re

from api.app import build_api
from api.http.route import PUBLIC, DeclaredRoute, Rate
from commands.access.resources import own_organization
from commands.access.rules import RULES, Action
from tests.harness.people import data, refused

ROUTES = build_api().routes
DECLARED = [route.declaration for route in ROUTES if isinstance(route, DeclaredRoute)]


def test_only_health_and_docs_stand_outside_the_declaration():
    assert {route.path for route in ROUTES if not isinstance(route, DeclaredRoute)} == {
        *("/", "/docs", "/docs/static", "/docs/oauth2-redirect", "/openapi.json"),
        *("/metrics", "/health", "/readyz", "/api/health", "/api/health/ready"),
    }


def test_every_route_declares_its_action_resource_and_counter():
    assert set(RULES) == set(Action)
    for route in DECLARED:
        if route.action is PUBLIC:
            assert route.path.startswith("/api/auth/") and route.rate is not Rate.NONE, route
        if re.search(r"{(channel|thread|message)Id}", route.path):
            assert route.resource is not own_organization, route
        if route.action is Action.READ:
            assert route.method == "GET", route


def test_every_private_route_refuses_a_stranger_and_a_signed_out_token(server, member):
    member.delete("/api/auth/session")
    for route in DECLARED:
        if route.action is not PUBLIC:
            path = re.sub(r"{\w+}", member.id, route.path)
            assert refused(server.stranger().request(route.method, path)) == (401, "AUTH_REQUIRED")
            assert refused(member.request(route.method, path)) == (401, "TOKEN_REVOKED")


def test_the_openapi_document_describes_every_route(server):
    document = server.stranger().get("/openapi.json").json()
    assert document["openapi"].startswith("3.1")
    for route in DECLARED:
        operation = document["paths"][route.path][route.method.lower()]
        assert operation["summary"]
        assert set(operation["responses"]) == {str(route.status), "4XX", "5XX"}
        assert ("security" in operation) == (route.action is not PUBLIC)
    posting = document["paths"]["/api/threads/{threadId}/messages"]
    assert [p["name"] for p in posting["post"]["parameters"]] == ["threadId", "Idempotency-Key"]
    assert {"cursor", "senderId"} <= {p["name"] for p in posting["get"]["parameters"]}
    assert "content" in document["components"]["schemas"]["NewMessage"]["properties"]


def test_the_docs_page_loads_nothing_from_elsewhere(server):
    stranger = server.stranger()
    page = stranger.get("/", follow_redirects=True)
    links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert (page.url.path, len(links)) == ("/docs", 3)
    assert all(link.startswith("/") and stranger.get(link).is_success for link in links)


def test_health(server):
    stranger = server.stranger()
    assert stranger.get("/health").json() == {"status": "ok"}
    assert data(stranger.get("/api/health")) == {"service": "api", "status": "ok"}
    ready = stranger.get("/readyz").json()
    assert (ready["status"], bool(ready["product_version"])) == ("ok", True)
    assert {"name": "projection:messages", "ready": True} in ready["checks"]
    assert data(stranger.get("/api/health/ready")) == {"ready": True, "checks": ready["checks"]}
