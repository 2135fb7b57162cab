import pytest

from tests.harness.people import PASSWORD, data, refused
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.shipped_hash

ME, LOGINS, REVOKED = "/api/auth/me", "/api/auth/sessions", (401, "TOKEN_REVOKED")


def login_of(person):
    return person.me["session"]["sessionId"]


def test_listing_and_revoking_ones_own(owner, member):
    phone = member.again().refresh()
    newest, oldest = data(member.get(LOGINS))
    assert [(row["sessionId"], row["current"]) for row in (newest, oldest)] == [
        (login_of(phone), False),
        (login_of(member), True),
    ]
    assert (newest["ipAddress"], newest["userAgent"]) == ("127.0.0.1", phone.headers["user-agent"])
    assert newest["refreshedAt"] > newest["createdAt"]
    assert refused(owner.delete(f"{LOGINS}/{login_of(phone)}")) == (404, "NOT_FOUND")
    data(member.delete(f"{LOGINS}/{login_of(phone)}"), 204)
    assert refused(phone.get(ME)) == REVOKED
    assert data(member.get(LOGINS)) == [oldest]


@pytest.mark.sqlite_only
def test_revoking_all(member):
    phone = member.again()
    data(member.post(f"{LOGINS}/revoke-all"), 204)
    for device in (member, phone):
        assert refused(device.get(ME)) == REVOKED
        assert refused(device.post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    assert len(data(member.again().get(LOGINS))) == 1


def test_changing_a_password_ends_the_other_logins(server, member):
    phone, change = (
        member.again(),
        {"currentPassword": PASSWORD, "newPassword": "caf\u00e9 au lait"},
    )
    wrong = member.post("/api/auth/password", json=change | {"currentPassword": "wrong"})
    assert refused(wrong) == (401, "INVALID_CREDENTIALS")
    assert phone.get(ME).is_success
    data(member.post("/api/auth/password", json=change), 204)
    assert refused(phone.get(ME)) == REVOKED
    assert [row["current"] for row in data(member.get(LOGINS))] == [True]
    member.refresh()
    with pytest.raises(AssertionError, match="INVALID_CREDENTIALS"):
        member.again()
    server.stranger().sign_in(member.email, "cafe\u0301 au lait")


@pytest.mark.sqlite_only
def test_account_slots_hold_several_logins_in_one_browser(server, owner, member):
    browser = server.stranger()

    def in_slot(slot, method, path, **more):
        return browser.request(
            method, f"/api/auth/{path}", headers={"x-nessie-account-slot": slot}, **more
        )

    for slot, person in {"work": owner, "Home_2": member}.items():
        data(in_slot(slot, "POST", "session", json={"email": person.email, "password": PASSWORD}))
    assert set(browser.cookies) == {"nessie_refresh_work", "nessie_refresh_Home_2"}
    assert refused(browser.post("/api/auth/refresh")) == (401, "NO_REFRESH_TOKEN")
    data(in_slot("work", "DELETE", "session"), 204)
    assert refused(in_slot("work", "POST", "refresh")) == (401, "NO_REFRESH_TOKEN")
    assert data(in_slot("Home_2", "POST", "refresh"))["me"]["user"]["id"] == member.id
    for slot in ("a;b=c", "x" * 33):
        assert refused(in_slot(slot, "POST", "refresh")) == (400, "VALIDATION_ERROR")


@pytest.mark.sqlite_only
def test_the_checks_come_in_order(server, owner, member, in_process):
    owner.post(f"{member.path}/deactivate")
    assert (
        refused(member.get(ME))
        == refused(member.post("/api/auth/refresh"))
        == (403, "ACCOUNT_DEACTIVATED")
    )
    member.delete("/api/auth/session")
    assert refused(member.get(ME)) == REVOKED
    of_another_store = in_process.serve().bootstrap()
    assert refused(of_another_store.on(server).get(ME)) == (401, "TOKEN_INVALID")


@pytest.mark.sqlite_only
def test_switching_context(server, owner, outsider):
    def switch(person, **context):
        return person.post("/api/auth/switch-context", json=context)

    guest = outsider.new_user("admin", name="At home")
    assert refused(switch(guest, organizationId=owner.organization)) == (404, "NOT_FOUND")
    again = {"email": guest.email, "displayName": "Visiting", "role": "viewer"}
    with_password = owner.post("/api/users", json=again | {"password": PASSWORD})
    assert refused(with_password) == (409, "USER_ALREADY_EXISTS")
    assert data(owner.post("/api/users", json=again), 201)["id"] == guest.id
    at_home, expiry = guest.again(), guest.me["session"]["expiresAt"]
    wait_for(lambda: at_home.refresh().me["session"]["expiresAt"] > expiry)
    guest.adopt(switch(guest, organizationId=owner.organization))
    assert guest.me["session"]["expiresAt"] == expiry
    guest.post("/api/auth/password", json={"currentPassword": "wrong", "newPassword": PASSWORD})
    failures = {"action": "session.denied", "userId": guest.id}
    assert [len(admin.everything("/api/audit-log", **failures)) for admin in (owner, outsider)] == [
        1,
        0,
    ]
    assert guest.me["context"] == guest.refresh().me["context"] == owner.me["context"]
    assert (guest.me["user"]["displayName"], guest.me["user"]["roleIds"]) == (
        "Visiting",
        ["viewer"],
    )
    foreign = {
        "organizationId": owner.organization,
        "projectId": outsider.me["context"]["projectId"],
    }
    assert refused(switch(guest, **foreign)) == (404, "NOT_FOUND")
    owner.post(f"{guest.path}/deactivate")
    assert refused(switch(at_home, organizationId=owner.organization)) == (
        403,
        "ACCOUNT_DEACTIVATED",
    )
    assert data(at_home.get(ME))["user"]["displayName"] == "At home"
