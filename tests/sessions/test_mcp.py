import secrets

import httpx
import psutil
import pytest

from tests.harness import mcp_server
from tests.harness.agents import body, new_agent
from tests.harness.deployment import everything_stored, is_gone
from tests.harness.model import call
from tests.harness.people import refused
from tests.harness.stand_ins import stdio_mcp_server
from tests.harness.waiting import wait_for

SERVERS = "/mcp_library/servers"
TOKEN = f"ghp_{secrets.token_hex(18)}"


@pytest.fixture
def remote():
    with mcp_server.HttpMcpServer() as server:
        yield server


def echo(text):
    """Its name has a dot, which providers refuse, so ours for it is not predictable."""
    return lambda asked: call(next(t for t in asked.tools if "text_echo" in t), text=text)


def test_a_stdio_server_asks_permission_and_fails_one_call_at_a_time(embedded, model, work):
    server, secret = embedded.serve(), "/a-secret-for-the-mcp-server"
    owner = server.bootstrap()
    wanted = stdio_mcp_server() | {"name": " Local ", "env": {"TOKEN": secret}}
    added = body(owner.post(SERVERS, json=wanted), 201)
    assert (added["status"], len(added["tools"]), added["env_names"]) == ("connected", 4, ["TOKEN"])
    assert refused(owner.post(SERVERS, json=wanted)) == (409, "NAME_TAKEN")

    steps = [echo("a"), echo("b"), call("mcp__local__environment"), call("mcp__local__die")]
    steps += [echo("c"), "first", call("mcp__local__hang"), "second", echo(TOKEN), "third"]
    session = new_agent(owner, model, work, *steps, auto=False, sandbox={"enabled": True})
    session.prompt()
    (request,) = wait_for(lambda: session.get("/permissions")["requests"])
    assert ("text_echo" in request["tool"], request["resources"][0]["resource"][:12]) == (
        True,
        '{"text":"a"}',
    )
    session.send("PUT", "/permissions/mode", mode="auto_approve")
    assert session.settled()["response"] == "first"
    for seconds, answer in ((0.5, "second"), (60, "third")):
        body(owner.patch(f"{SERVERS}/local", json={"timeout_seconds": seconds}))
        assert session.run()["response"] == answer
    *echoed, environment, died, again, hung, last = session.results()
    assert (echoed, again, last) == (["1: a", "2: b"], "1: c", "1: [credential]")
    assert "'TOKEN': '[secret]'" in environment and "THREADLOG" not in environment
    assert died.startswith("Error: The MCP server failed") and "in time" in hung
    assert secret not in everything_stored(embedded) + owner.get(SERVERS).text + server.output

    body(owner.patch(f"{SERVERS}/local", json={"enabled": False}))
    session.run()
    assert not any(name.startswith("mcp__") for name in session.asked[-1].tools)
    body(owner.delete(f"{SERVERS}/local"), 204)
    assert body(owner.get(SERVERS)) == {"servers": []}


def test_oauth_across_nodes_with_one_redirect_whatever_the_headers(cluster, remote, model, work):
    origin = "https://threadlog.example"
    settings = {"trusted_proxies": "127.0.0.1", "allowed_hosts": "other.example"}
    one = cluster.serve(
        "--mcp-oauth-callback-origin", origin, api_public_url="https://other.example", **settings
    )
    two, owner = cluster.serve("--api-only"), one.bootstrap()
    path = f"{SERVERS}/remote"
    added = body(owner.post(SERVERS, json={"name": "remote", "url": remote.url}), 201)
    assert added["status"] == "needs_authorization"
    for headers in (
        {"Host": "other.example"},
        {"X-Forwarded-Host": "other.example", "X-Forwarded-Proto": "http"},
        {"Forwarded": "host=other.example;proto=http"},
    ):
        page = body(owner.post(f"{path}/oauth/start", headers=headers))["authorization_url"]
        assert httpx.URL(page).params["redirect_uri"] == f"{origin}{path}/oauth/callback"
    back, browser = httpx.URL(httpx.get(page, trust_env=False).headers["location"]), two.stranger()
    assert refused(browser.get(back.path, params=back.params.set("state", "guess"))) == (
        400,
        "VALIDATION_ERROR",
    )
    assert body(browser.get(back.path, params=back.params))["status"] == "connected"
    assert refused(browser.get(back.path, params=back.params)) == (400, "VALIDATION_ERROR")

    session = new_agent(owner, model, work, *[echo("hi"), "done"] * 3)
    session.run()
    assert body(owner.patch(path, json={"headers": {"X-Team": "a"}}))["status"] == "connected"
    remote.issuer.access.clear()
    session.run()
    tokens = [*remote.issuer.access, *remote.issuer.refresh]
    stored = cluster.postgres.execute(
        "SELECT (SELECT json_agg(v) FROM vault v), json_agg(e) FROM events e", cluster.database
    )
    assert len(tokens) == 2 and not any(token in str(stored) for token in tokens)
    remote.issuer.access.clear()
    remote.issuer.refresh.clear()
    session.run()
    *results, revoked = session.results()
    assert (results, "wants authorization" in revoked) == (["1: hi", "2: hi"], True)


@pytest.mark.parametrize(
    ("issuer_scopes", "required", "asked"),
    [
        (["read", "admin", "offline_access"], ["read"], "read offline_access"),
        (["openid", "offline_access"], None, "offline_access"),
        (["read", "admin"], ["read"], "read"),
    ],
)
def test_oauth_asks_for_a_refresh_token_and_for_no_more_access(
    in_process, issuer_scopes, required, asked
):
    owner, path = in_process.serve().bootstrap(), f"{SERVERS}/remote"
    with mcp_server.HttpMcpServer(issuer_scopes, required) as remote:
        body(owner.post(SERVERS, json={"name": "remote", "url": remote.url}))
        page = httpx.URL(body(owner.post(f"{path}/oauth/start"))["authorization_url"])
        back = httpx.URL(httpx.get(page, trust_env=False).headers["location"])
        assert body(owner.get(back.path, params=back.params))["status"] == "connected"
        for _ in range(2):  # The second time needs the refresh token that the first one gave.
            remote.issuer.access.clear()
            assert body(owner.post(f"{path}/connect"))["status"] == "connected"
    assert page.params["scope"] == asked
    assert page.params.get("prompt") == ("consent" if "offline_access" in asked else None)


def test_credentials_stay_with_their_address_and_their_writes_are_limited(embedded, remote):
    server = embedded.serve(rate_limit_mcp_secret_write_account="5/hour")
    owner, token = server.bootstrap(), remote.issuer.issue("by hand").access_token
    wanted = {"name": "remote", "url": remote.url, "headers": {"Authorization": f"Bearer {token}"}}
    assert body(owner.post(SERVERS, json=wanted))["status"] == "connected"
    started = body(owner.post(f"{SERVERS}/remote/oauth/start"))
    assert started["redirect_uri"] == f"{server.url}{SERVERS}/remote/oauth/callback"
    moved = body(
        owner.patch(f"{SERVERS}/remote", json={"url": remote.url.replace("127.0.0.1", "localhost")})
    )
    assert (moved["status"], moved["header_names"], moved["tools"]) == (
        "needs_authorization",
        [],
        [],
    )
    broken = body(
        owner.post(SERVERS, json={"name": "broken", "command": "sh", "args": ["-c", "ls /none"]}),
        201,
    )
    assert (broken["status"], "No such file" in broken["error"]) == ("failed", True)
    for bad in (
        {"name": "a b"},
        {"headers": {"X": "a\r\nb"}},
        {"url": "file:///"},
        {"command": "x"},
    ):
        assert refused(owner.post(SERVERS, json=wanted | {"name": "new"} | bad)) == (
            400,
            "VALIDATION_ERROR",
        )
    assert refused(owner.patch(f"{SERVERS}/remote", json={"headers": {"X": "y"}})) == (
        429,
        "RATE_LIMITED",
    )
    assert token not in everything_stored(embedded)


def test_a_removed_server_is_stopped_and_its_namesake_asks_again(embedded, model, work):
    owner = embedded.serve().bootstrap()
    session = new_agent(
        owner, model, work, *[call("mcp__local__environment"), "done"] * 2, auto=False
    )
    for _ in range(2):
        body(owner.post(SERVERS, json=stdio_mcp_server() | {"name": "local"}))
        session.prompt()
        (request,) = wait_for(lambda: session.get("/permissions")["requests"])
        session.send("POST", f"/permissions/{request['id']}", reply="always")
        session.settled()
        process = psutil.Process(int(session.results()[-1].split()[0]))
        body(owner.delete(f"{SERVERS}/local"))
        wait_for(lambda process=process: is_gone(process))
