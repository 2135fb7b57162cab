"""Against a real OIDC server."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from commands.access.last_answers import LAST_ANSWERS
from infra.log.log import following
from tests.harness.deployment import BOOTSTRAP_TOKEN, Deployment
from tests.harness.people import PASSWORD, data, refused
from tests.harness.provider import CLAIMS, IdentityProvider
from tests.harness.waiting import wait_for
from workers.jobs.vault_cleanup import sweep_vault

ME, FAILED = "/api/auth/me", (401, "EXTERNAL_AUTH_FAILED")
REVOKED, DOWN = (403, "PROVIDER_ACCESS_REVOKED"), (503, "PROVIDER_UNAVAILABLE")


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, redis):
    with (
        IdentityProvider() as idp,
        Deployment(tmp_path_factory.mktemp("sso"), postgres, redis) as own,
    ):
        providers = idp.setting(redirectUris=["app://signed-in"], autoRedirect=True, **CLAIMS)
        own.settings |= {"mode": " self-hosted ", "auth_providers": providers}
        own.idp, own.nodes = idp, own.start_cluster()
        idp.describe("first", name="First", orgs=["Acme Inc"], realm={"roles": ["owner"]})
        assert refused(idp.try_sign_in(own.nodes[0], "first")) == FAILED
        assert refused(idp.try_sign_in(own.nodes[0], "first", bootstrapToken="x")) == (
            401,
            "TOKEN_INVALID",
        )
        own.owner = idp.sign_in(own.nodes[0], "first", bootstrapToken=BOOTSTRAP_TOKEN)
        yield own


@pytest.fixture
def idp(shared):
    yield shared.idp
    shared.idp.down, shared.idp.forge = False, None


@pytest.fixture
def node(shared):
    return shared.nodes[0]


@pytest.fixture
def owner(shared):
    return shared.owner


@pytest.fixture
def subject(idp):
    """Someone whose claims place them in the organization."""
    idp.describe(subject := secrets.token_hex(6), orgs="acme-inc")
    return subject


def teams_of(owner, person):
    return {
        team["name"]
        for team in owner.everything("/api/teams")
        if person.id in [m["id"] for m in owner.everything(f"/api/teams/{team['id']}/members")]
    }


def test_the_first_owner_and_no_passwords(node, owner):
    assert (owner.me["user"]["superAdmin"], owner.me["user"]["displayName"]) == (True, "First")
    assert owner.me["auth"] == {
        "providerId": "idp",
        "providerType": "oidc",
        "autoRedirectToSso": True,
    }
    assert data(owner.get("/api/organizations/current"))["slug"] == "acme-inc"
    listed = [{"providerId": "idp", "type": "oidc", "label": "Company", "autoRedirect": True}]
    assert data(node.stranger().get("/api/auth/providers")) == listed
    user = {"email": "a@example.com", "displayName": "A", "password": PASSWORD}
    for path, body in {
        "/api/auth/bootstrap": user | {"bootstrapToken": "x"},
        "/api/auth/session": user,
        "/api/users": user,
        "/api/auth/password": {"currentPassword": PASSWORD, "newPassword": PASSWORD},
    }.items():
        assert refused(owner.post(path, json=body)) == (403, "PASSWORD_AUTH_DISABLED")


def test_incomplete_and_wrong_requests(idp, node, subject):
    browser = node.stranger()

    def attempt(body):
        return browser.post("/api/auth/session", json=body)

    body = idp.begin(browser, subject)
    for missing in body:
        assert refused(attempt(body | {missing: None})) == (400, "EXTERNAL_AUTH_INCOMPLETE")
    for wrong in (
        {"providerId": "other"},
        {"code": "made-up"},
        {"codeVerifier": "é"},
        {"codeVerifier": "v" * 43},
        {"redirectUri": "https://elsewhere.example/"},
    ):
        assert refused(attempt(idp.begin(browser, subject) | wrong)) == FAILED, wrong
    data(attempt(body))
    assert refused(attempt(body)) == FAILED


def test_only_known_redirect_uris(idp, node, subject):
    data(
        node.stranger().post(
            "/api/auth/session", json=idp.begin(node.stranger(), subject, "app://signed-in")
        )
    )
    for uri in (
        "https://elsewhere.example/",
        f"{node.url}.elsewhere.example/",
        f"{node.url}@elsewhere.example/",
        f"{node.url}\\@elsewhere.example/",
        "app://signed-in/more",
        "javascript:alert(1)",
    ):
        query = {"codeChallenge": "c" * 43, "redirectUri": uri, "state": "s"}
        answer = node.stranger().get("/api/auth/providers/idp/authorize", params=query)
        assert refused(answer) == (400, "VALIDATION_ERROR"), uri


def test_every_check_of_the_id_token(idp, node, subject):
    now = int(time.time())
    forgeries = [
        lambda claims, change=change: idp.sign(claims | change)
        for change in (
            {"iss": "https://elsewhere.example"},
            {"aud": ["another client"]},
            {"aud": ["threadlog", "another client"], "azp": "another client"},
            {"exp": now - 300},
            {"iat": now + 600},
            {"nonce": "another"},
            {"at_hash": "A" * 22},
            {"sub": "first"},
        )
    ]
    forgeries += [
        lambda claims: jwt.encode(claims, None, "none"),
        lambda claims: jwt.encode(claims, "client secret".ljust(32), "HS256"),
        lambda claims: idp.sign(claims)[:-10] + "A" * 10,
        lambda claims: None,
    ]
    for number, idp.forge in enumerate(forgeries):
        assert refused(idp.try_sign_in(node, subject)) == FAILED, number
    idp.forge = idp.sign
    idp.sign_in(node, subject)


def test_a_fast_clock_two_sign_ins_at_once_and_a_rotated_key(shared, idp, subject):
    here, there = shared.nodes
    idp.forge = lambda claims: idp.sign(
        claims | dict.fromkeys(["iat", "nbf"], int(time.time()) + 2)
    )
    person = idp.sign_in(here, subject)
    idp.forge = None
    browser = here.stranger()
    bodies = [idp.begin(browser, subject, "app://signed-in") for _ in range(2)]
    idp.rotate_key()
    for node, body in zip((there, here), reversed(bodies), strict=True):
        assert (
            data(node.stranger().post("/api/auth/session", json=body))["me"]["user"]["id"]
            == person.id
        )


def test_an_account_is_its_subject_and_an_unverified_address_finds_none(idp, node, owner):
    email = f"{secrets.token_hex(6)}@example.com"
    added = data(
        owner.post("/api/users", json={"email": email, "displayName": "Added", "role": "admin"})
    )
    idp.describe("nobody", email="nobody@example.com", email_verified=True, orgs=["elsewhere"])
    idp.describe("pretender", email=email, email_verified=False)
    for subject in ("nobody", "pretender"):
        assert refused(idp.try_sign_in(node, subject)) == FAILED
    idp.describe("pretender", email=email, orgs=[owner.organization])
    assert idp.sign_in(node, "pretender").me["user"]["email"] is None

    idp.describe("invited", email=email.upper(), email_verified=True)
    invited = idp.sign_in(node, "invited")
    assert (invited.id, invited.me["user"]["roleIds"]) == (added["id"], ["admin"])
    idp.describe("invited", email="moved@example.com", email_verified=True)
    assert idp.sign_in(node, "invited").id == added["id"]
    idp.describe("successor", email=email, email_verified=True)
    assert refused(idp.try_sign_in(node, "successor")) == FAILED
    owner.post(f"{invited.path}/deactivate")
    assert refused(idp.try_sign_in(node, "invited")) == (403, "ACCOUNT_DEACTIVATED")


def test_roles_and_teams_mirror_the_claims_on_each_request(idp, node, owner, subject):
    person = idp.sign_in(node, subject)
    assert (person.me["user"]["roleIds"], teams_of(owner, person)) == (["member"], set())
    idp.describe(
        subject,
        orgs="acme-inc",
        realm={"roles": ["x", "Admin", "viewer"]},
        groups=["Ops", "general", 7],
    )
    assert person.get("/api/audit-log").is_success
    assert teams_of(owner, person) == {"Ops", "General"}
    idp.describe(subject, orgs="acme-inc", groups=["ops"])
    assert refused(person.get("/api/audit-log")) == (403, "FORBIDDEN")
    assert (data(owner.get(person.path))["role"], teams_of(owner, person)) == ("member", {"Ops"})
    idp.describe(subject)
    assert refused(person.get(ME)) == REVOKED
    assert refused(idp.try_sign_in(node, subject)) == FAILED


def test_claims_never_remove_the_last_owner(idp, owner):
    idp.describe("first", name="First", orgs=["Acme Inc"], realm={"roles": ["viewer"]})
    assert data(owner.get(ME))["user"]["roleIds"] == ["owner"]
    idp.describe("first", name="First", orgs=["Acme Inc"], realm={"roles": ["owner"]})


def test_revocation_at_the_provider_acts_on_requests_refreshes_and_streams(
    shared, idp, node, owner, subject
):
    person, channel = idp.sign_in(node, subject), owner.new_channel()
    with person.on(shared.nodes[1]).follow(channel) as stream:
        stream.ready()
        idp.revoke(subject)
        assert refused(person.get(ME)) == refused(person.post("/api/auth/refresh")) == REVOKED
        assert [frame.data for frame in stream] == [{"reason": "revoked"}]


def test_a_provider_that_is_down_is_never_a_pass(idp, node, owner, subject):
    person, channel, browser = idp.sign_in(node, subject), owner.new_channel(), node.stranger()
    body = idp.begin(browser, subject)
    with person.follow(channel) as stream:
        stream.ready()
        idp.down = True
        assert refused(person.get(ME)) == refused(person.post("/api/auth/refresh")) == DOWN
        assert refused(browser.post("/api/auth/session", json=body)) == DOWN
        assert list(stream) == []
    idp.down = False
    assert person.refresh().get(ME).is_success


def test_concurrent_requests_share_calls_and_two_nodes_renew_once(shared, idp, node, subject):
    person = idp.sign_in(node, subject)
    idp.expire_access_tokens()
    idp.calls.clear()
    idp.answering.clear()
    with ThreadPoolExecutor(20) as pool:
        answers = [pool.submit(person.on(n).get, ME) for n in shared.nodes * 10]
        wait_for(lambda: idp.calls["/userinfo"] == 2)
        idp.answering.set()
    assert {answer.result().status_code for answer in answers} == {200}
    assert idp.calls["refresh_token"] == 1
    assert idp.calls["/userinfo"] < 20


def test_linking_drops_a_password_and_provider_tokens_are_sealed_and_swept(embedded):
    with IdentityProvider() as idp:
        server = embedded.serve(auth_providers=idp.setting())
        owner = server.bootstrap()
        added = owner.new_user()
        idp.describe("real", email=added.email, email_verified=True)
        kept, ended = idp.sign_in(server, "real"), idp.sign_in(server, "real")
        assert refused(added.get(ME)) == (401, "TOKEN_REVOKED")
        credentials = {"email": added.email, "password": PASSWORD}
        assert refused(server.stranger().post("/api/auth/session", json=credentials)) == (
            401,
            "INVALID_CREDENTIALS",
        )
        ended.delete("/api/auth/session")

        embedded.run("log", "export", export := embedded.directory / "export")
        stored = b"".join(
            file.read_bytes() for file in [export, *embedded.data_dir.glob("log.db*")]
        )
        granted = [token.token for token in idp.storage.access_tokens()]
        assert granted and not any(t.encode() in stored or t in server.output for t in granted)
        with embedded.store() as store:

            async def sweep():
                async with following(store.recorder, store.signals) as log:
                    await sweep_vault(store.vault, log, time.time())

            asyncio.run(sweep())
            left = {kept.me["session"]["sessionId"], LAST_ANSWERS + kept.id}
            assert set(store.vault.ids_saved_before(time.time())) == left
        key = embedded.run("key", "show").stdout
        with Deployment(embedded.directory / "moved", secret_key=key) as moved:
            moved.run("log", "import", export)
            with moved.store() as store:
                assert store.vault.get(kept.me["session"]["sessionId"])[1] in granted

        server.stop()
        server = embedded.serve(auth_providers=idp.setting(), mode="hosted")
        assert kept.on(server).get(ME).is_success
        assert refused(owner.on(server).get(ME)) == (401, "TOKEN_REVOKED")
        assert refused(owner.on(server).post("/api/auth/refresh")) == (401, "TOKEN_REVOKED")


def test_someone_who_was_added_keeps_no_role_that_claims_gave(idp, node, owner):
    email = f"{secrets.token_hex(6)}@example.com"
    owner.post("/api/users", json={"email": email, "displayName": "Added", "role": "viewer"})
    idp.describe(email, email=email, email_verified=True, orgs="acme-inc", realm={"roles": "owner"})
    person = idp.sign_in(node, email)
    assert person.me["user"]["roleIds"] == ["owner"]
    idp.describe(email)
    assert person.refresh().me["user"]["roleIds"] == ["viewer"]


def test_claims_that_only_the_id_token_carries(in_process):
    with IdentityProvider() as idp:
        server = in_process.serve(auth_providers=idp.setting(**CLAIMS))
        server.bootstrap()
        other = in_process.new_organization(server).organization

        def sign_in(**claims):
            idp.forge = lambda signed: idp.sign(signed | claims)
            return idp.sign_in(server, "someone")

        earlier = sign_in(orgs=["workspace", other])
        later = sign_in(orgs=["workspace"], realm={"roles": ["viewer"]})
        assert data(earlier.get(ME))["user"]["roleIds"] == ["viewer"]
        assert (
            refused(later.post("/api/auth/switch-context", json={"organizationId": other}))
            == REVOKED
        )
