import re
import uuid

import pytest

from commands.governance.secret import Secret
from infra.crypto import credential_scanner
from infra.crypto.credential_scanner import credential_in
from infra.crypto.encryption import decrypt
from tests.harness.credentials import WRAPPINGS, made_up
from tests.harness.deployment import files_under
from tests.harness.people import data, refused


def test_every_shape_is_found_however_it_is_wrapped():
    for seed in range(20):
        for credential in made_up(seed):
            assert all(credential_in(wrapping.format(credential)) for wrapping in WRAPPINGS), (
                credential
            )


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com:8080/a@b?c=d:e@f and git@example.com:a/b.git and ssh://git@example.com",
        f"{uuid.uuid5(uuid.NAMESPACE_DNS, 'a')} {'9f86d081' * 8} sha256:{'Ab3/' * 11}",
        "postgres://user:password@host, https://u:${TOKEN}@h, ftp://u:<pw>@h, http://u:****@h",
        f"ghp_{'x' * 36} sk-{'X' * 48} sk-ant-YOUR_API_KEY_GOES_HERE_12345 AKIA{'A' * 9}EXAMPLE",
        '{"url":"https://example.com","email":"bob@example.com"} [https://a.com](mailto:b@a.com)',
        "http://localhost:3000?email=bob@example.com Bob,http://localhost:8080,bob@example.com",
        "请看https://example.com，联系人:bob@example.com sk-admin-dashboard-redesign-2024-q3",
        "postgres://user:$db_password@host/db postgres://user:yourpassword123@host",
        "It starts with -----BEGIN RSA " + "PRIVATE KEY----- and then\n...\n",
        "task-1234567890123456789012345678901234567890 sk-learn-is-not-the-name-of-that-package",
    ],
)
def test_links_hashes_ids_and_placeholders_pass(text):
    assert credential_in(text) is None


def test_no_pattern_of_the_scanner_has_an_unbounded_repeat():
    for pattern in (
        credential_scanner._TOKEN,
        credential_scanner._PRIVATE_KEY,
        credential_scanner._URL_PASSWORD,
    ):
        outside_classes = re.sub(r"\[(?:\\.|[^]])+]", "", pattern.pattern)
        assert not re.search(r"(?<![\\}])[*+]|,}", outside_classes)


def test_a_credential_is_refused_and_reaches_no_file(in_process):
    server = in_process.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    message, ours = owner.say(channel, "clean"), [owner.token, owner.cookies["nessie_refresh"]]
    for credential in (all_of_them := [*made_up(0), *ours]):
        for answer in (
            owner.try_say(channel, f'"{credential}"'),
            owner.edit(channel, message, credential),
        ):
            assert (refused(answer), "/api/secrets" in answer.text) == (
                (422, "SECRET_INTERCEPTED"),
                True,
            )
    stored = data(
        owner.post(
            "/api/secrets", json={"name": "n", "value": all_of_them[0], "scopeType": "personal"}
        )
    )
    assert owner.history(channel) == [message]
    files = b"".join(files_under(in_process.directory).values()) + server.output.encode()
    assert b"clean" in files and not any(
        credential[-60:].encode() in files for credential in all_of_them
    )
    with in_process.store() as store:
        secret = store.recorder.load(Secret, stored["reference"])
        assert decrypt(store.keys.secrets, secret.sealed_value, secret.id) == all_of_them[0]


def test_the_store_rotates_revokes_and_grants(owner, member):
    other, wanted = (
        owner.new_user(),
        {"name": "Deploy key", "value": "first", "scopeType": "Personal"},
    )
    secret = data(member.post("/api/secrets", json=wanted), 201)
    path = f"/api/secrets/{secret['reference']}"
    assert refused(member.post("/api/secrets", json=wanted | {"name": "deploy KEY "})) == (
        409,
        "SECRET_EXISTS",
    )
    assert refused(owner.get(path)) == (404, "NOT_FOUND")

    def rotate_with(permission):
        grant = {"userId": other.id, "permission": permission}
        data(member.post(f"{path}/grants", json=grant), 201)
        return other.post(f"{path}/rotate", json={"value": "second"})

    assert refused(rotate_with("use")) == (403, "FORBIDDEN")
    data(rotate_with("manage"), 200)
    (listed,) = other.everything("/api/secrets")
    assert listed["rotatedAt"] and "second" not in str(listed)
    data(member.delete(f"{path}/grants/{other.id}"), 204)
    assert other.everything("/api/secrets") == member.everything(f"{path}/grants") == []
    assert data(member.post(f"{path}/revoke"))["status"] == "revoked"
    assert refused(member.post(f"{path}/rotate", json={"value": "third"})) == (
        409,
        "SECRET_REVOKED",
    )
    data(member.post("/api/secrets", json=wanted), 201)
    shared = data(
        member.post(
            "/api/secrets",
            json=wanted | {"scopeType": "channel", "scopeId": member.new_channel().id},
        )
    )
    seen = [found["id"] for found in owner.everything("/api/secrets")]
    assert (shared["id"] in seen, secret["id"] in seen) == (True, False)


def test_a_demoted_admin_loses_the_secrets_that_they_made(owner):
    admin = owner.new_user("admin")
    secret = data(
        admin.post(
            "/api/secrets", json={"name": admin.id, "value": "v", "scopeType": "organization"}
        )
    )
    owner.patch(admin.path, json={"role": "member"})
    assert refused(admin.post(f"/api/secrets/{secret['id']}/rotate", json={"value": "w"})) == (
        404,
        "NOT_FOUND",
    )
    assert admin.everything("/api/secrets") == []
