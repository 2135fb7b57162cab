"""Whatever stops a start says so in one line."""

import socket
import sqlite3
import stat

import pytest

from infra.errors import SetupError
from tests.harness.repositories import git
from tests.harness.services import free_port

SERVE = ("serve", "--bind", "127.0.0.1:0")


def test_a_port_in_use(embedded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"127.0.0.1:{taken.getsockname()[1]}"
        said = embedded.refusal("serve", "--bind", bind)
    assert f"{bind}: Address already in use" in said and "--bind" in said


@pytest.mark.parametrize("bind", ["5454", "localhost:http", "127.0.0.1:99999"])
def test_a_malformed_address(embedded, bind):
    assert "HOST:PORT" in embedded.refusal("serve", "--bind", bind)


def test_an_unwritable_data_directory(embedded):
    (embedded.directory / "file").touch()
    directory = embedded.directory / "file" / "data"
    line = embedded.refusal(*SERVE, data_dir=directory)
    assert f"cannot write to the data directory {directory}" in line


def test_a_second_server_on_one_embedded_store(embedded):
    first = embedded.serve()
    assert "another server is already running" in embedded.refusal(*SERVE)
    assert first.stranger().get("/health").is_success


def test_a_key_that_does_not_match(deployment):
    with deployment.store():
        pass
    assert "SECRET_KEY does not match" in deployment.refusal(*SERVE, secret_key="k" * 32)


def test_a_lost_key_is_not_replaced(embedded):
    with embedded.store():
        (embedded.data_dir / "secret.key").write_bytes(b"\xff" * 40)
    assert "does not match" in embedded.refusal(*SERVE)
    (embedded.data_dir / "secret.key").unlink()
    assert "secret.key is missing" in embedded.refusal(*SERVE)
    assert not (embedded.data_dir / "secret.key").exists()


def test_a_file_that_is_no_store(embedded):
    embedded.data_dir.mkdir()
    (embedded.data_dir / "log.db").write_text("not a database " * 100)
    assert "log.db: file is not a database" in embedded.refusal(*SERVE)


def test_bad_settings_are_named(embedded):
    database = f"postgresql://user:hunter2@127.0.0.1:{free_port()}/db"
    cluster = {"database_url": database, "redis_url": "redis://127.0.0.1:1", "secret_key": "k" * 32}
    cluster["blob_url"] = embedded.directory.as_uri()
    provider = (
        '[{"providerId": "a", "label": "A", "issuer": "https://idp.example", "clientId": "c",'
        ' "clientSecret": "hunter2"}]'
    )
    for settings, cause in [
        ({"auth_token_ttl": "soon"}, "THREADLOG_AUTH_TOKEN_TTL"),
        ({"mode": "public"}, "THREADLOG_MODE"),
        ({"mode": "hosted"}, "THREADLOG_AUTH_PROVIDERS is empty"),
        ({"auth_providers": '[{"clientSecret": "hunter2"'}, "THREADLOG_AUTH_PROVIDERS"),
        ({"auth_providers": provider.replace("https", "http")}, "issuer: must be an https URL"),
        ({"auth_providers": provider.replace("clientSecret", "secret")}, "PROVIDERS: secret"),
        ({"rate_limit_login_ip": "ten"}, "THREADLOG_RATE_LIMIT_LOGIN_IP"),
        ({"rate_limit_login_ip": "2/0minutes"}, "THREADLOG_RATE_LIMIT_LOGIN_IP"),
        ({"rate_limit_logon_ip": "1/hour"}, "did you mean THREADLOG_RATE_LIMIT_LOGIN_IP?"),
        ({"rate_limit_uploads": "1/hour"}, "UPLOADS: no such limit"),
        ({"data_dir": "$HOME/threadlog"}, "THREADLOG_DATA_DIR: begins with a variable"),
        ({"trusted_proxies": "*"}, "THREADLOG_TRUSTED_PROXIES"),
        ({"allowed_hosts": "*.example.com"}, "THREADLOG_ALLOWED_HOSTS"),
        ({"api_public_url": "chat.example.com"}, "THREADLOG_API_PUBLIC_URL"),
        ({"secret_key": "hunter2"}, "THREADLOG_SECRET_KEY"),
        (cluster | {"redis_url": None}, "THREADLOG_REDIS_URL is not set"),
        (cluster | {"database_url": None}, "THREADLOG_DATABASE_URL is not set"),
        (cluster | {"secret_key": None}, "THREADLOG_SECRET_KEY is not set"),
        (cluster | {"database_url": "mysql://hunter2"}, "THREADLOG_DATABASE_URL"),
        (cluster | {"database_url": f"{database}?hunter2"}, "THREADLOG_DATABASE_URL"),
        (cluster | {"redis_url": "redis://127.0.0.1:hunter2"}, "THREADLOG_REDIS_URL"),
        (cluster | {"redis_url": "redis://127.0.0.1/0?hunter2=1"}, "THREADLOG_REDIS_URL"),
        (cluster | {"blob_url": None}, "THREADLOG_BLOB_URL is not set"),
        ({"blob_url": "s3://key:hunter2@bucket"}, "THREADLOG_BLOB_URL"),
        (cluster, "Connection refused"),
    ]:
        line = embedded.refusal(*SERVE, **settings)
        assert cause in line and "hunter2" not in line


def test_only_its_owner_can_read_the_store(embedded):
    embedded.serve().bootstrap()
    paths = [embedded.data_dir, *embedded.data_dir.rglob("*")]
    assert len(paths) > 10
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_only_commands_that_start_a_store_create_one(deployment):
    assert "there is no store" in deployment.refusal("projections", "status")
    assert not deployment.data_dir.exists()


def test_a_mistyped_command_line(embedded):
    assert "--bnid" in embedded.refusal("serve", "--bnid", "x")
    assert "not a host name" in embedded.refusal("serve", "--bind", "127.0..1:0")
    assert "serve" in embedded.run("--help").stdout


def test_a_lost_log_is_not_replaced_by_an_empty_one(embedded):
    embedded.run("migrate")
    (embedded.data_dir / "log.db").unlink()
    before = set(embedded.data_dir.rglob("*"))
    assert "log.db is missing" in embedded.refusal("migrate")
    assert set(embedded.data_dir.rglob("*")) == before


def test_an_old_sqlite_is_refused_before_any_file_is_made(embedded, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(SetupError, match=r"SQLite 3\.34\.1.*3\.35 or later"), embedded.store():
        pass
    assert not embedded.data_dir.exists()


def test_git_ignores_a_data_directory_inside_a_repository(embedded):
    embedded.run("migrate")
    git(embedded.data_dir.parent, "init", "-q")
    assert git(embedded.data_dir, "status", "--short", "--", ".") == ""
    assert git(embedded.data_dir, "status", "--short", "--ignored", "--", ".")
