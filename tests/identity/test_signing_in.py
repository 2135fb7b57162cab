import json
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from tests.harness.deployment import BOOTSTRAP_TOKEN
from tests.harness.people import PASSWORD, Person, data, refused
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.shipped_hash

OWNER = {"email": " Owner@Example.com ", "displayName": " Owner ", "password": PASSWORD}


def with_cookie(server, cookie, method="POST", path="/api/auth/refresh"):
    return server.stranger().request(method, path, headers={"Cookie": f"nessie_refresh={cookie}"})


def actions(owner, person):
    query = {"userId": person.id, "resourceType": "login", "order": "asc"}
    return [entry["action"] for entry in owner.everything("/api/audit-log", **query)]


def test_bootstrap_happens_once_even_in_a_race(deployment):
    server = deployment.serve()

    def attempt(token=BOOTSTRAP_TOKEN):
        return server.stranger().post("/api/auth/bootstrap", json=OWNER | {"bootstrapToken": token})

    assert refused(attempt("wröng")) == (401, "TOKEN_INVALID")
    with ThreadPoolExecutor(5) as pool:
        winner, *losers = sorted(
            pool.map(attempt, [BOOTSTRAP_TOKEN] * 5), key=lambda r: r.status_code
        )
    assert [refused(loser) for loser in losers] == [(409, "BOOTSTRAP_DISABLED")] * 4
    assert winner.status_code == 201
    owner = server.stranger().adopt(winner)
    assert owner.me["user"] == {
        "handle": "owner",
        "id": owner.id,
        "email": "owner@example.com",
        "displayName": "Owner",
        "roleIds": ["owner"],
        "superAdmin": True,
        "organizationIds": [owner.me["context"]["organizationId"]],
    }
    assert data(owner.get("/api/auth/me")) == owner.me
    (general,) = data(owner.get("/api/channels"))
    assert (general["label"], general["id"]) == ("general", owner.me["context"]["channelId"])
    assert general["projectId"] == owner.me["context"]["projectId"]


def test_the_printed_curl_line_creates_the_owner(embedded):
    server = embedded.serve(bootstrap_token=None)
    line = wait_for(lambda: re.search(r"curl http.*", server.output))[0]
    answer = json.loads(subprocess.run(shlex.split(line), capture_output=True, check=True).stdout)
    assert answer["data"]["me"]["user"]["superAdmin"]
    server.stop()
    again = embedded.serve(bootstrap_token=None).output
    assert "curl http" not in again and f"Its data is in {embedded.data_dir}" in again


@pytest.mark.sqlite_only
def test_signing_in_ignores_the_case_and_padding_of_the_address(server, member):
    answer = server.stranger().post(
        "/api/auth/session", json={"email": f"  {member.email.upper()}\n", "password": PASSWORD}
    )
    assert data(answer, 200)["me"]["user"]["id"] == member.id
    cookie, *attributes = answer.headers["set-cookie"].split("; ")
    assert set(attributes) == {"HttpOnly", "Path=/api/auth", "Max-Age=2592000", "SameSite=Lax"}
    assert cookie.removeprefix("nessie_refresh=") not in answer.text


@pytest.mark.sqlite_only
def test_a_wrong_password_an_unknown_address_and_no_password_look_the_same(server, owner, member):
    passwordless = f"x{member.email}"
    data(owner.post("/api/users", json={"email": passwordless, "displayName": "X"}), 201)
    answers = [
        server.stranger().post("/api/auth/session", json={"email": email, "password": password})
        for email in (member.email, "nobody@example.com", passwordless)
        for password in ("wrong", "")
    ]
    assert {refused(answer) for answer in answers} == {(401, "INVALID_CREDENTIALS")}
    assert len({answer.text for answer in answers}) == 1


@pytest.mark.sqlite_only
def test_bad_tokens(server, member):
    claims = jwt.decode(member.token, options={"verify_signature": False})
    for header, code in {
        "": "AUTH_REQUIRED",
        "Basic abc": "AUTH_REQUIRED",
        "Bearer nonsense": "TOKEN_INVALID",
        f"Bearer {jwt.encode(claims, 'k' * 32)}": "TOKEN_INVALID",
        f"Bearer {jwt.encode(claims, None, 'none')}": "TOKEN_INVALID",
    }.items():
        answer = server.stranger().get("/api/auth/me", headers={"Authorization": header})
        assert refused(answer) == (401, code)
    assert member.get(
        "/api/auth/me", headers={"Authorization": f"bearer  {member.token}"}
    ).is_success


def test_racing_refreshes_get_one_successor(server, owner, member):
    cookie = member.cookies["nessie_refresh"]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: with_cookie(server, cookie), range(20)))
    assert {answer.status_code for answer in answers} == {200}
    (successor,) = {answer.cookies["nessie_refresh"] for answer in answers}
    assert successor != cookie
    assert actions(owner, member) == ["session.started", "token.rotated"]


@pytest.mark.sqlite_only
def test_reusing_a_token_whose_successor_is_spent_revokes_the_login(server, owner, member):
    stolen = member.cookies["nessie_refresh"]
    member.refresh().refresh()
    assert refused(with_cookie(server, stolen)) == (401, "REFRESH_INVALID")
    assert refused(member.get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    assert refused(member.post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    assert actions(owner, member)[-1] == "session.revoked"


def test_reuse_after_the_grace_period_revokes_the_login(embedded):
    server = embedded.serve(auth_refresh_grace=1)
    owner = server.bootstrap()
    spent = owner.cookies["nessie_refresh"]
    owner.refresh()
    wait_for(lambda: with_cookie(server, spent).status_code == 401)
    assert refused(owner.get("/api/auth/me")) == (401, "TOKEN_REVOKED")


@pytest.mark.sqlite_only
def test_bad_refresh_cookies_revoke_nothing(server, member):
    assert refused(server.stranger().post("/api/auth/refresh")) == (401, "NO_REFRESH_TOKEN")
    login, _, signature = member.cookies["nessie_refresh"].split(".")
    for cookie in ("x", "a.b.c", f"{login}.7.{signature}", f"{login}.0.{'0' * 64}"):
        assert refused(with_cookie(server, cookie)) == (401, "REFRESH_INVALID")
    member.refresh()


@pytest.mark.parametrize("by", ["token", "cookie"])
@pytest.mark.sqlite_only
def test_signing_out_ends_that_login_only(server, owner, member, by):
    elsewhere, cookie = member.again(), member.cookies["nessie_refresh"]
    if by == "token":
        answer = Person(server.url, headers=member.headers).delete("/api/auth/session")
    else:
        answer = with_cookie(server, cookie, "DELETE", "/api/auth/session")
    assert (answer.status_code, answer.content) == (204, b"")
    assert "Max-Age=0" in answer.headers["set-cookie"]
    assert refused(member.get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    assert refused(with_cookie(server, cookie)) == (401, "REFRESH_INVALID")
    assert elsewhere.get("/api/auth/me").is_success
    assert member.delete("/api/auth/session").status_code == 204
    assert actions(owner, member).count("session.revoked") == 1


def test_tokens_expire_and_an_expired_one_still_signs_out(embedded):
    server = embedded.serve(auth_token_ttl=1, auth_refresh_token_ttl=4)
    owner = server.bootstrap()
    idle, idle_since = owner.again(), time.time()
    idle_cookie = idle.cookies["nessie_refresh"]
    wait_for(lambda: not owner.get("/api/auth/me").is_success)
    assert refused(owner.get("/api/auth/me")) == (401, "TOKEN_EXPIRED")
    assert Person(server.url, headers=owner.headers).delete("/api/auth/session").status_code == 204
    wait_for(lambda: time.time() > idle_since + 4)
    assert refused(with_cookie(server, idle_cookie)) == (401, "REFRESH_INVALID")


def test_creating_users(owner, member):
    admin = owner.new_user("admin")

    def create(by, **fields):
        return by.post(
            "/api/users", json={"email": f"n{member.email}", "displayName": "N"} | fields
        )

    assert refused(create(member)) == (403, "FORBIDDEN")
    assert refused(create(admin, role="owner")) == (403, "FORBIDDEN")
    assert refused(create(admin, email=f" {member.email.upper()}")) == (409, "USER_ALREADY_EXISTS")
    invalid = create(admin, email="no address", password="short", role="king").json()["error"]
    assert set(invalid["details"]["fieldErrors"]) == {"email", "password", "role"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: create(admin, role=" Viewer "), range(6)))
    assert sorted(answer.status_code for answer in answers) == [201] + [409] * 5
    (made,) = [data(answer) for answer in answers if answer.is_success]
    assert (made["email"], made["displayName"], made["role"]) == (f"n{member.email}", "N", "viewer")
    assert member.me["context"] == owner.me["context"]
