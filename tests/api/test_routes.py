"""Walks every route, so that a new one is checked without anyone remembering to."""

import re
import secrets

import pytest

from api.app import build_api
from api.http.route import PUBLIC, DeclaredRoute, Rate
from commands.access.credentials import CredentialKind
from commands.access.resources import own_organization
from commands.access.rules import RULES, Action
from tests.harness.devices import Device, new_installation, voice_token
from tests.harness.governance import Bot, new_bot, new_inference, new_page, new_rule, new_space
from tests.harness.holds import try_hold
from tests.harness.hooks import new_hook
from tests.harness.invitations import invite
from tests.harness.model import call
from tests.harness.people import Person, data, refused
from tests.harness.receiver import IDLE_WEBHOOK
from tests.harness.triggers import new_trigger

pytestmark = pytest.mark.sqlite_only

ROUTES = build_api().routes
DECLARED = [route.declaration for route in ROUTES if isinstance(route, DeclaredRoute)]


def test_only_health_and_docs_stand_outside_the_declaration():
    assert {route.path for route in ROUTES if not isinstance(route, DeclaredRoute)} == {
        *("/docs", "/docs/static", "/docs/oauth2-redirect", "/openapi.json"),
        *("/health", "/readyz", "/api/health", "/api/health/ready"),
    }


def test_every_route_declares_its_action_resource_and_counter():
    assert set(RULES) == set(Action)
    for route in DECLARED:
        if route.action is PUBLIC:
            assert route.path.startswith(
                ("/api/auth/", "/mcp/auth/", "/.well-known/", "/api/hooks/")
            ) or route.path.endswith(
                ("/oauth/callback", "/invitations/accept", "/invitations/preview", "/webhook")
            )
            assert route.rate is not Rate.NONE, route
        if re.search(
            r"{(channel|thread|message|user|team|project|session|agent|run|approval|rule|space|page|access|hook)Id}",
            route.path,
        ):
            assert route.resource is not own_organization, route
        if route.credential_kind:
            assert route.path == "/mcp" or route.path.startswith("/api/voice/"), route
        if route.action is Action.READ:
            assert route.method == "GET", route


FRESH = ("agentId", "ruleId", "itemId", "pageId", "installationId", "voiceSessionId", "accessId")
FRESH += ("webhookId", "holdId", "triggerId")
EVERYONE = {"viewer", "auditor", "member", "admin", "owner", "super admin"}
ADMINS = {"admin", "owner", "super admin"}
# Written out again, so that a wrong rule does not agree with itself. Resources are someone else's.
ALLOWED = {
    Action.READ: EVERYONE,
    Action.MANAGE_OWN_ACCOUNT: EVERYONE,
    Action.CREATE_CHANNEL: ADMINS | {"member"},
    Action.POST_MESSAGE: ADMINS | {"member"},
    Action.UPLOAD_FILE: ADMINS | {"member"},
    Action.CREATE_SECRET: ADMINS | {"member"},
    Action.MANAGE_SECRET: ADMINS,
    Action.JOIN_CHANNEL: EVERYONE,
    Action.MARK_READ: EVERYONE,
    Action.PARSE_MARKDOWN: EVERYONE,
    Action.EDIT_MESSAGE: set(),
    Action.DELETE_MESSAGE: ADMINS,
    Action.MANAGE_CHANNEL: ADMINS,
    Action.ADD_TO_CHANNEL: ADMINS,
    Action.REMOVE_FROM_CHANNEL: ADMINS,
    Action.MANAGE_ORGANIZATION: ADMINS,
    Action.CREATE_USER: ADMINS,
    Action.MANAGE_USER: ADMINS,
    Action.INVOKE_AGENT: ADMINS | {"member"},
    Action.BIND_AGENT: ADMINS,
    Action.CONTROL_RUN: ADMINS,
    Action.RESOLVE_APPROVAL: ADMINS | {"member"},
    Action.MANAGE_AGENTS: ADMINS,
    Action.MANAGE_POLICY: ADMINS,
    Action.MANAGE_WEBHOOKS: ADMINS,
    Action.CHECK_POLICY: EVERYONE,
    Action.WRITE_KNOWLEDGE: ADMINS | {"member"},
    Action.PUBLISH_PAGE: ADMINS | {"member"},
    Action.DELETE_PAGE: ADMINS,
    Action.APPROVE_AGENT_ACCESS: EVERYONE,
    Action.READ_AUDIT_LOG: ADMINS | {"auditor"},
    Action.READ_OTHERS_TEXT: {"owner", "super admin"},
    Action.ERASE: {"owner", "super admin"},
    Action.MANAGE_HOLDS: {"owner", "super admin"},
    Action.INVESTIGATE: {"owner", "super admin", "auditor"},
    Action.USE_AGENTS: {"super admin"},
    Action.OPERATE: {"super admin"},
}


def test_every_route_as_a_stranger_an_outsider_and_each_role(in_process, model):
    server = in_process.serve()
    owner = server.bootstrap()
    people = {role: owner.new_user(role) for role in EVERYONE - {"super admin"}}
    people |= {"super admin": owner.again(), "outsider": in_process.new_organization(server)}
    author, signed_out = owner.new_user(), owner.again()
    signed_out.delete("/api/auth/session")
    channel = author.new_channel()
    hook = new_hook(author, channel)
    file = author.upload("a", b"a")["id"]
    author.say(channel, "", attachmentIds=[file])
    secret = {"name": "a", "value": "a", "scopeType": "channel", "scopeId": channel.id}
    secret = data(author.post("/api/secrets", json=secret))["id"]
    for person in list(people.values())[:-1]:
        data(author.post(f"/api/secrets/{secret}/grants", json={"userId": person.id}))
    ids = owner.me["context"] | {
        "attachmentId": file,
        "secretId": secret,
        "emoji": "👍",
        "resourceType": "channel",
        "resourceId": channel.id,
        "channelId": channel.id,
        "threadId": channel.thread_id,
        "messageId": author.say(channel, "someone else's")["id"],
        "userId": author.id,
        "invitationId": invite(owner, "invited@example.com")["invitation"]["id"],
        "entryId": data(owner.get("/api/audit-log"))[0]["id"],
        "name": "owed",
        "table": "none",
        "provider": "none",
        "token": hook.token,
        "hookId": hook.id,
        "serverId": author.id,
    }
    bot = new_bot(owner, model, channel, call("publish_page", page_id=author.id, revision=1))
    ids |= {
        "runId": bot.ask(author),
        "approvalId": bot.approval()["id"],
        "spaceId": new_space(author),
    }
    keeper = owner.again()

    # Only a super admin may give a private address, and an owner's webhook is beyond an admin.
    in_process.run("user", "grant-super-admin", (operator := owner.new_user("admin")).email)

    def fresh(name, person, route):
        """For what a route may delete, or what only its own person can see."""
        mine = person if getattr(person, "organization", None) == owner.organization else author
        if name == "itemId":
            family = route.path.split("/")[3]
            return new_inference(keeper, model.url, "m", upto=family)["id"]
        return {
            "agentId": lambda: data(
                keeper.post("/api/agents", json={"name": secrets.token_hex(6)})
            )["id"],
            "ruleId": lambda: data(
                new_rule(
                    keeper, "tool read_page", "deny", "agent:" + fresh("agentId", person, route)
                )
            )["id"],
            "pageId": lambda: new_page(author, ids["spaceId"])["id"],
            "installationId": lambda: new_installation(mine),
            "voiceSessionId": lambda: data(
                author.post("/api/voice/sessions", json={"threadId": channel.thread_id})
            )["id"],
            "webhookId": lambda: data(operator.post("/api/webhooks", json=IDLE_WEBHOOK))["id"],
            "holdId": lambda: data(try_hold(keeper, [author], investigators=[people["auditor"]]))[
                "id"
            ],
            "triggerId": lambda: new_trigger(Bot(keeper, channel), "manual").id,
            "accessId": lambda: Device(server).approved_by(mine)["id"],
        }[name]()

    # Each is unknown, so that no route deletes what the next one needs.
    ids |= dict.fromkeys(
        re.findall(
            r"{([a-z_]+_id|item|request|grant|revision)}", " ".join(r.path for r in DECLARED)
        ),
        author.id,
    )

    def outcome(person, route):
        own = {"sessionId": person.me["session"]["sessionId"]} if hasattr(person, "me") else {}
        if person is not signed_out and hasattr(person, "me"):
            own |= {
                name: fresh(name, person, route) for name in FRESH if f"{{{name}}}" in route.path
            }
        path = route.path.replace(":path}", "}").format_map(
            dict.fromkeys(FRESH, author.id) | {"sessionId": author.id} | ids | own
        )
        with person.stream(route.method, path, json={}) as answer:
            if answer.status_code in (401, 403, 404) or answer.is_server_error:
                answer.read()
                code = refused(answer)[1]
                names_nothing = route.action is Action.USE_AGENTS or "{table}" in route.path
                return "let through" if names_nothing and code == "NOT_FOUND" else code
            return "let through"

    device = Device(server)
    device.approved_by(author)
    credential_kind = {
        CredentialKind.AGENT: device.token(),
        CredentialKind.VOICE: voice_token(author),
    }
    for route in sorted(DECLARED, key=lambda route: route.action is Action.ERASE):
        for kind, token in credential_kind.items():
            bearer = Person(server.url, headers={"Authorization": f"Bearer {token}"})
            if route.credential_kind is not kind:
                assert outcome(bearer, route) == f"{kind.name}_CREDENTIAL_OUT_OF_SCOPE", route.path
        if route.action is PUBLIC:
            continue
        if not route.takes_logins:
            assert outcome(author, route) == f"{route.credential_kind.name}_CREDENTIAL_REQUIRED"
            continue
        expected = {
            r: "let through" if r in ALLOWED[route.action] else "FORBIDDEN" for r in EVERYONE
        }
        if "{voiceSessionId}" in route.path:
            expected = dict.fromkeys(EVERYONE, "NOT_FOUND")
        if "{serverId}" in route.path:  # The agent has no such server.
            expected |= dict.fromkeys(ADMINS, "NOT_FOUND") if route.method == "DELETE" else {}
        if "{holdId}" in route.path:
            expected |= dict.fromkeys(["viewer", "member", "admin"], "NOT_FOUND")
        names_ours = re.search(r"{(?!session)\w+Id}", route.path)
        expected["outsider"] = "NOT_FOUND" if names_ours else expected["owner"]
        assert {role: outcome(person, route) for role, person in people.items()} == expected, (
            route.path
        )
        assert outcome(server.stranger(), route) == "AUTH_REQUIRED"
        assert outcome(signed_out, route) == "TOKEN_REVOKED"
        if route.action is Action.MANAGE_OWN_ACCOUNT:
            people = {role: person.again() for role, person in people.items()}
            owner = owner.again()


def test_the_openapi_document_describes_every_route(server):
    document = server.stranger().get("/openapi.json").json()
    assert document["openapi"].startswith("3.1")
    for route in DECLARED:
        operation = document["paths"][route.path.replace(":path}", "}")][route.method.lower()]
        assert operation["summary"]
        assert set(operation["responses"]) - {str(route.or_status)} == {
            str(route.status),
            "4XX",
            "5XX",
        }
        assert ("security" in operation) == (route.action is not PUBLIC)
    posting = document["paths"]["/api/threads/{threadId}/messages"]
    assert [p["name"] for p in posting["post"]["parameters"]] == ["threadId", "Idempotency-Key"]
    assert {"cursor", "senderId"} <= {p["name"] for p in posting["get"]["parameters"]}
    assert "content" in document["components"]["schemas"]["NewMessage"]["properties"]


def test_the_docs_page_loads_nothing_from_elsewhere(server):
    stranger = server.stranger()
    page = stranger.get("/docs")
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
