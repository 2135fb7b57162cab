"""Backups, exports and keys, by the commands that docs/operations.md gives."""

import codecs
import json
import os
import shutil
import stat
import time

import pytest

from infra.secrets.keys import rewrap
from tests.harness.deployment import Deployment
from tests.harness.manual import run_section
from tests.harness.people import PASSWORD, data, position, refused
from tests.harness.traffic import traffic
from tests.harness.waiting import wait_for

MANUAL = "docs/operations.md"


def chat(server):
    owner = server.bootstrap()
    channel = owner.new_channel("private", [owner.new_user()])
    first, second = (owner.say(channel, text, text[0]) for text in ("a\ttab \\N \r\n\u2028🙂", "b"))
    owner.edit(channel, first, "edited\n")
    owner.remove(channel, second)
    return owner, channel


def lists(owner, channel):
    paths = [channel.messages, "/api/channels", f"{channel.path}/members"]
    return [*map(owner.everything, paths), owner.everything("/api/audit-log", channelId=channel.id)]


def test_backup_and_restore(embedded):
    server = embedded.serve()
    owner, channel = chat(server)
    kept_at, before = position(owner.get(channel.messages)), lists(owner, channel)
    signed_out, busy, leaver = owner.again(), owner.new_channel(), owner.new_user()
    with traffic(busy, owner):
        run_section(MANUAL, "Back up", embedded)
    backup = embedded.directory / "threadlog.backup"
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "already exists" in embedded.refusal("backup", backup)
    assert "in use" in embedded.refusal("restore", backup)
    assert "in use" in embedded.refusal("log", "fence")
    signed_out.delete("/api/auth/session")
    data(owner.post(f"{leaver.path}/deactivate"))
    lost_at = position(owner.try_say(channel, "lost"))
    server.stop()
    assert "not empty" in embedded.refusal("restore", backup)

    printed = run_section(MANUAL, "Restore", embedded)
    server = embedded.serve()
    server.wait_until_ready()
    assert "Repeated:" in printed and "damaged" not in printed + server.output
    assert refused(signed_out.on(server).get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    assert refused(owner.on(server).post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    owner = server.stranger().sign_in(owner.email)
    assert lists(owner, channel)[0] == before[0]
    assert not data(owner.get(leaver.path))["active"]
    after = owner.try_say(channel, "after")
    assert position(after) > lost_at
    assert [frame.event for frame in owner.replay(channel, lost_at)] == ["reset"]
    assert [frame.id for frame in owner.replay(channel, kept_at)] == [position(after)]


def test_the_backup_runbooks_work_night_after_night(deployment):
    owner, channel = chat(server := deployment.serve())
    postgres, directory = deployment.postgres, deployment.directory
    heading, kind = ("Back up a cluster", "dump") if postgres else ("Back up", "backup")
    tools, newest = [postgres.programs] if postgres else [], directory / f"threadlog.{kind}"
    for old in (expired := directory / f"threadlog-2001.{kind}", other := directory / "other"):
        old.touch()
        os.utime(old, (0, 0))

    def night(**settings):
        last_second = int(time.time())
        wait_for(lambda: int(time.time()) > last_second)  # A backup is named after its second.
        began = time.time()
        run_section(MANUAL, heading, deployment, path=tools, **settings)
        if not settings:
            assert server.metric("threadlog_backup_age_seconds") <= time.time() - began
        return newest.read_bytes()

    nowhere = {"database_url": postgres.url("none")} if postgres else {"data_dir": other}
    with pytest.raises(AssertionError, match=r"does not exist|there is no store"):
        night(**nowhere)
    assert expired.exists()
    first = night()
    owner.say(channel, "on the second day")
    second = night()
    assert first != second and stat.S_IMODE(newest.stat().st_mode) == 0o600
    assert other.exists() and not expired.exists()
    with pytest.raises(AssertionError, match=r"does not exist|there is no store"):
        night(**nowhere)
    assert newest.read_bytes() == second


def test_a_damaged_backup_changes_nothing(embedded, tmp_path):
    chat(embedded.serve())
    embedded.run("backup", backup := tmp_path / "backup")
    whole, target = backup.read_bytes(), tmp_path / "target"
    # One flipped bit might only move a reference within a run of zeros, and so damage nothing.
    flipped = whole[:2000] + bytes(byte ^ 255 for byte in whole[2000:2032]) + whole[2032:]
    for content in (whole[:-100], flipped, b"text"):
        backup.write_bytes(content)
        assert "not a whole Threadlog backup" in embedded.refusal(
            "restore", backup, data_dir=target
        )
    backup.write_bytes(whole)
    assert "does not match" in embedded.refusal(
        "restore", backup, data_dir=target, secret_key="k" * 32
    )
    assert {file.suffix for file in target.iterdir()} == {".lock"}
    embedded.run("restore", backup, data_dir=target)


def test_an_older_log_file_put_back_by_hand_is_noticed(embedded):
    server = embedded.serve()
    owner, channel = chat(server)
    before = owner.history(channel)
    server.stop()
    shutil.copy(embedded.data_dir / "log.db", embedded.directory)
    owner = owner.on(server := embedded.serve())
    lost_at = position(owner.try_say(channel, "lost"))
    assert len(owner.history(channel)) == 3
    server.stop()
    shutil.copy(embedded.directory / "log.db", embedded.data_dir)
    owner = owner.on(embedded.serve())
    assert owner.history(channel) == before
    assert [frame.event for frame in owner.replay(channel, lost_at)] == ["reset"]


def test_moving_to_postgresql_and_back(embedded, cluster, tmp_path):
    server = embedded.serve()
    owner, channel = chat(server)
    last_id = owner.replay(channel)[0].id
    cursor = owner.get(channel.messages, params={"limit": 1}).json()["meta"]["nextCursor"]

    def views(person):
        page = data(person.get(channel.messages, params={"cursor": cursor}))
        retry = person.try_say(channel, "b", key="b")
        return lists(person, channel), person.replay(channel, last_id), page, retry.status_code

    before = views(owner)
    server.stop()
    urls = {
        "postgresql://threadlog@db.example.com/threadlog": cluster.settings["database_url"],
        "redis://redis.example.com": cluster.settings["redis_url"],
        "s3://example-bucket/threadlog": cluster.settings["blob_url"],
    }
    run_section(MANUAL, "Move from embedded to a cluster", embedded, urls)
    cluster.settings["secret_key"] = embedded.run("key", "show").stdout.strip()
    node = cluster.serve()
    assert refused(owner.on(node).get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    owner = node.stranger().sign_in(owner.email)
    assert views(owner) == before
    owner.say(channel, "on PostgreSQL")
    before = views(owner)
    run_section(MANUAL, "Move back", cluster)
    with Deployment(tmp_path / "again", data_dir=cluster.directory / "moved-back") as again:
        assert views(again.serve().stranger().sign_in(owner.email)) == before


def test_a_bad_import_changes_nothing(deployment, embedded, tmp_path):
    chat(embedded.serve())
    embedded.run("log", "export", export := tmp_path / "export.jsonl")
    assert stat.S_IMODE(export.stat().st_mode) == 0o600
    assert "THREADLOG_SECRET_KEY" in deployment.refusal("log", "import", export)
    deployment.settings["secret_key"] = embedded.run("key", "show").stdout.strip()
    whole = export.read_bytes()
    lines = whole.splitlines(keepends=True)
    for content, cause in [
        (b"", "not a Threadlog log export"),
        (b"".join(lines[:-1]), "cut short"),
        (whole[:-200], f"at line {len(lines) - 1}"),
        (b"".join(lines[:5] + lines[6:]), "altered"),
        (whole.replace(b"edited\\\\n", b"forged\\\\n"), "altered"),
        (whole + lines[3], "altered"),
        (whole.replace(b'"version":1', b'"version":2', 1), "later release"),
    ]:
        export.write_bytes(content)
        assert cause in deployment.refusal("log", "import", export), cause
    assert "No such file" in deployment.refusal("log", "import", tmp_path / "missing")
    assert "there is no store" in deployment.refusal("log", "tail")

    export.write_bytes(codecs.BOM_UTF8 + whole.replace(b"\n", b"\r\n") + b"\r\n")
    url = deployment.settings.get("database_url")
    with deployment.store():
        renamed = url and f"{url}?application_name=other"
        assert "in use" in deployment.refusal("log", "import", export, database_url=renamed)
    deployment.run("log", "import", export)
    imported = deployment.run("log", "tail").stdout
    assert imported.startswith(embedded.run("log", "tail").stdout)
    assert "not empty" in deployment.refusal("log", "import", export)
    assert deployment.run("log", "tail").stdout == imported


def test_restoring_a_cluster_from_a_dump(cluster, postgres):
    node = cluster.serve()
    owner, channel = chat(node)
    before, tools = lists(owner, channel), [postgres.programs]
    assert "pg_dump" in cluster.refusal("backup", cluster.directory / "x")
    leaver = owner.new_user()
    run_section(MANUAL, "Back up a cluster", cluster, path=tools)
    data(owner.post(f"{leaver.path}/erase"))
    lost_at = position(owner.try_say(channel, "lost"))
    node.stop()
    old = {"postgresql://threadlog@db.example.com/threadlog_old": cluster.settings["database_url"]}
    cluster.settings["database_url"] = postgres.url(postgres.create_database())
    assert "erased people: 1" in run_section(MANUAL, "Restore a cluster", cluster, old, path=tools)
    node = cluster.serve()
    assert refused(owner.on(node).get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    owner = node.stranger().sign_in(owner.email)
    assert lists(owner, channel) == before
    assert data(owner.get(leaver.path))["email"] is None
    assert [frame.event for frame in owner.replay(channel, lost_at)] == ["reset"]


def test_rotating_the_key_keeps_everyone_signed_in(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    if old := deployment.settings.get("secret_key"):
        assert "THREADLOG_NEW_SECRET_KEY" in deployment.refusal("key", "rotate")
        deployment.run("key", "rotate", new_secret_key="n" * 32)
        deployment.settings["secret_key"] = "n" * 32
    else:
        old = deployment.run("key", "show").stdout.strip()
        assert "Unset" in deployment.run("key", "rotate", secret_key=old).stdout
    assert owner.get("/api/auth/me").is_success
    server.stop()
    assert "does not match" in deployment.refusal("projections", "status", secret_key=old)
    assert owner.on(deployment.serve()).get("/api/auth/me").is_success


@pytest.mark.parametrize("rewrapped", [False, True])
def test_a_rotation_cut_short_does_not_lock_the_store(embedded, rewrapped):
    with embedded.store() as store:
        (embedded.data_dir / "secret.key.next").write_text("n" * 32)
        if rewrapped:
            rewrap(store.database, store.secret_key, "n" * 32)
    shown = embedded.run("key", "show").stdout.strip()
    assert shown == ("n" * 32 if rewrapped else store.secret_key)


def test_tailing_the_log(deployment):
    owner, channel = chat(deployment.serve())
    printed = deployment.run("log", "tail").stdout
    events = [json.loads(line) for line in printed.split("\n")[:-1]]
    assert [event["position"] for event in events] == list(range(1, len(events) + 1))
    assert "owner@example.com" in printed
    assert not any(secret in printed for secret in ("argon2", "password_hash", PASSWORD))
    following = deployment.start("log", "tail", "--follow", "--after", len(events) - 1)
    wait_for(lambda: following.output.count("\n") == 1)
    owner.say(channel, "new")
    wait_for(lambda: following.output.count("\n") == 2)
    last, new = map(json.loads, following.output.splitlines())
    assert (last, new["name"], new["private"]["content"]) == (events[-1], "message.posted", "new")
