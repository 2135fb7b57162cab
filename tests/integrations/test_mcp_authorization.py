"""The authorization-code flow of /mcp, a request at a time."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest

from commands.integrations.authorization_codes import (
    CODE_SECONDS,
    Authorization,
    answer_url,
    read_code,
)
from commands.integrations.oauth_clients import find_client
from tests.harness.devices import CodeClient, Device, consent, query_of
from tests.harness.people import data, refused

ACCESS = "/api/mcp/agent-access"


def list_tools(server, issued):
    headers = {
        "Authorization": f"Bearer {issued['access_token']}",
        "Accept": "application/json, text/event-stream",
    }
    asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    return server.stranger().post("/mcp", headers=headers, json=asked)


def error_of(response):
    assert (response.status_code, response.headers.get("location")) == (400, None)
    return response.json()["error"]


def test_each_step_may_go_to_another_node_and_a_code_works_once(cluster):
    public = "https://chat.example.com"
    first, second, third = (cluster.serve("--api-only", api_public_url=public) for _ in range(3))
    owner = first.bootstrap()
    client = CodeClient(first)
    location = client.authorize(second, resource=f"{public}/mcp").headers["location"]
    assert location.startswith(f"{public}/#/connect/")
    code = query_of(consent(owner.on(second), location))["code"]
    issued = client.redeem(code, third)
    assert list_tools(first, issued).is_success
    assert client.redeem(code, second)["error"] == "invalid_grant"
    assert refused(list_tools(third, issued)) == (401, "TOKEN_REVOKED")

    code = client.code_from(owner)
    with ThreadPoolExecutor(6) as pool:
        raced = pool.map(lambda node: client.redeem(code, node), [first, second, third] * 2)
    assert sorted(one.get("error", "issued") for one in raced) == ["invalid_grant"] * 5 + ["issued"]

    # Behind a proxy, the name by which the proxy reaches a node is no name of the resource.
    described = first.stranger().get("/.well-known/oauth-protected-resource/mcp").json()
    assert described["resource"] == f"{public}/mcp"


def test_strangers_store_nothing(in_process):
    server = in_process.serve()
    for _ in range(3):
        assert CodeClient(server).authorize().status_code == 302
    with in_process.store() as store:
        assert (store.recorder.head(), store.vault.ids_saved_before(time.time() + 1)) == (0, [])


@pytest.mark.sqlite_only
def test_a_person_may_grant_less_or_refuse(server, member):
    client, state = CodeClient(server, "https://app.example.com/cb?tab="), " a&b=c/#é+ "
    scope = "messages:read messages:write offline_access"
    location = client.authorize(state=state, scope=scope).headers["location"]
    request = {"request": location.partition("/#/connect/")[2]}
    assert data(member.get(f"{ACCESS}/authorization", params=request)) == {
        "clientId": None,
        "scopes": ["messages:read", "messages:write"],
        "redirectUri": "https://app.example.com/cb?tab=",
        "redirectHost": "app.example.com",
    }
    more = request | {"approve": True, "scopes": ["knowledge:read"]}
    assert refused(member.post(f"{ACCESS}/authorization", json=more)) == (400, "VALIDATION_ERROR")
    refusal = consent(member, location, approve=False)
    assert query_of(refusal) == {"error": "access_denied", "state": state}
    assert data(member.get(ACCESS)) == []

    back = consent(member, location, scopes=["messages:write"])
    assert back.startswith("https://app.example.com/cb?tab=&code=")
    assert query_of(back)["state"] == state
    issued = client.redeem(query_of(back)["code"])
    tools = list_tools(server, issued).json()["result"]["tools"]
    assert (issued["scope"], [t["name"] for t in tools]) == ("messages:write", ["post_message"])


@pytest.mark.sqlite_only
def test_a_code_is_only_for_the_client_that_asked(server, member):
    client = CodeClient(server)
    code = client.code_from(member)
    for changes, error in (
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": "http://127.0.0.1:9/callback"}, "invalid_request"),
        ({"client_id": CodeClient(server).registered["client_id"]}, "invalid_grant"),
        ({"client_id": "é"}, "invalid_client"),
        ({"grant_type": "refresh_token"}, "unsupported_grant_type"),
    ):
        assert client.redeem(code, **changes)["error"] == error, changes
    for damaged in (code[:-2], code[:8], "é"):
        assert client.redeem(damaged)["error"] == "invalid_grant"
    assert list_tools(server, client.redeem(code)).is_success

    code = client.code_from(member)
    data(member.delete(f"{ACCESS}/{data(member.get(ACCESS))[0]['id']}"), 204)
    assert client.redeem(code)["error"] == "invalid_grant"


@pytest.mark.sqlite_only
def test_a_code_expires(server, member):
    client = CodeClient(server)
    client.code_from(member)
    (access,) = data(member.get(ACCESS))
    with server.deployment.store() as store:
        keys = store.keys
    client_id = client.registered["client_id"]
    made = read_code(keys, client_id, client.code_from(member))
    asked = Authorization(find_client(keys, client_id), [], *made[2:], None)

    def code_made(seconds_ago):
        with mock.patch("time.time", return_value=time.time() - seconds_ago):
            return query_of(answer_url(keys, asked, SimpleNamespace(**access)))["code"]

    assert "expired" in client.redeem(code_made(CODE_SECONDS + 1))["error_description"]
    assert "access_token" in client.redeem(code_made(CODE_SECONDS - 60))


@pytest.mark.sqlite_only
@pytest.mark.parametrize("method", ["client_secret_post", "client_secret_basic"])
def test_a_client_that_has_a_secret_must_send_it(server, member, method):
    client, twin = (CodeClient(server, token_endpoint_auth_method=method) for _ in range(2))
    code = client.code_from(member)

    def redeem(secret):
        if method == "client_secret_post":
            return client.redeem(code, client_secret=secret)
        return client.redeem(code, auth=(client.registered["client_id"], secret), client_id=None)

    assert client.redeem(code)["error"] == "invalid_client"
    assert redeem(twin.registered["client_secret"])["error"] == "invalid_client"
    assert "access_token" in redeem(client.registered["client_secret"])


@pytest.mark.sqlite_only
def test_redirect_uris_of_desktop_clients(server, member):
    for registered, used in (
        ("http://127.0.0.1/callback", "http://127.0.0.1:50123/callback"),
        ("http://127.0.0.1:33418", "http://127.0.0.1:33419/"),
        ("http://localhost:1/cb", "http://localhost:2/cb"),
        ("http://[::1]/cb", "http://[::1]:2/cb"),
        ("editor://vendor.mcp/oauth/callback", "editor://vendor.mcp/oauth/callback"),
        ("editor:///callback", "editor:///callback"),
        ("com.example.app:/callback", None),
    ):
        client = CodeClient(server, used, redirect_uris=[registered])
        back = consent(member, client.authorize().headers["location"])
        assert back.startswith(f"{used or registered}?code=")
        assert "access_token" in client.redeem(query_of(back)["code"]), registered


@pytest.mark.sqlite_only
def test_registrations_that_are_refused(server):
    for uri in (
        "javascript:alert(1)",
        " JavaScript://example.com/%0aalert(1)",
        "data:text/html,x",
        "file:///tmp/x",
        "http://example.com/cb",
        "http://localhost.example.com/cb",
        "https://example.com/cb#x",
        "https://trusted.example.com@example.com/cb",
    ):
        assert CodeClient(server, uri).registered["error"] == "invalid_redirect_uri", uri
    for metadata, cause in (
        ({"client_name": "two\nlines"}, "client_name: must be one line"),
        ({"redirect_uris": []}, "redirect_uris"),
        ({"redirect_uris": None}, "redirect_uris"),
        ({"redirect_uris": [f"https://example.com/{n}" for n in range(100)]}, "1500 bytes"),
    ):
        assert cause in CodeClient(server, **metadata).registered["error_description"]
    not_json = server.stranger().post("/mcp/auth/register", content=b"\xff")
    assert error_of(not_json) == "invalid_client_metadata"


@pytest.mark.sqlite_only
def test_a_faulty_request_is_not_redirected_and_cannot_be_allowed(server, member):
    uris = ["https://app.example.com/cb", "http://127.0.0.1/cb"]
    client = CodeClient(server, uris[0], redirect_uris=uris)
    other = CodeClient(server, uris[0]).registered["client_id"]
    spliced = f"{other.split('.')[0]}.{client.registered['client_id'].split('.')[1]}"
    for changes, error in (
        ({"redirect_uri": "https://app.example.com:8443/cb"}, "invalid_request"),
        ({"redirect_uri": "https://app.example.com/cb/more"}, "invalid_request"),
        ({"redirect_uri": "http://127.0.0.1:2/other"}, "invalid_request"),
        ({"redirect_uri": None}, "invalid_request"),
        ({"client_id": spliced}, "invalid_client"),
        ({"response_type": "token"}, "invalid_request"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"scope": "message:read"}, "invalid_scope"),
        ({"resource": "https://other.example.com/mcp"}, "invalid_target"),
        ({"state": "x" * 4000}, "invalid_request"),
    ):
        answer = client.authorize(**changes)
        assert error_of(answer) == error, changes
        allowing = {"request": answer.url.query.decode(), "approve": True}
        assert refused(member.post(f"{ACCESS}/authorization", json=allowing)) == (
            400,
            "VALIDATION_ERROR",
        ), changes


@pytest.mark.sqlite_only
def test_a_registered_client_may_use_the_device_flow(server, member):
    client_id = CodeClient(server, client_name="An editor").registered["client_id"]
    device = Device(server, client_id=client_id)
    assert device.approved_by(member)["clientId"] == "An editor"
    assert list_tools(server, device.poll()).is_success
