"""PostgreSQL and Redis as managed services offer them: with no superuser, and with ACLs."""

import json
import re
import secrets
import shutil
import subprocess

import pytest
from redis import Redis as RedisClient

from infra.database.redis_check import needed_commands
from tests.harness.agents import new_agent
from tests.harness.auditing import fences
from tests.harness.deployment import Deployment
from tests.harness.manual import section
from tests.harness.people import data, position, refused
from tests.harness.services import Postgres, Redis
from tests.harness.waiting import wait_for

MANUAL = "docs/installing.md"
WAL_FUNCTIONS = {
    "pg_current_wal_lsn()": "pg_lsn",
    "pg_current_wal_insert_lsn()": "pg_lsn",
    "pg_current_wal_flush_lsn()": "pg_lsn",
    "pg_walfile_name(pg_lsn)": "text",
    "pg_control_checkpoint()": "record",
}
AURORA_ERRORS = {
    "55000": "wal_level must be set to ''logical''",
    "0A000": "This function is currently not supported for Aurora",
}


def from_manual(heading):
    return re.search(r"```\w+\n(.*?)```", section(MANUAL, heading), re.S)[1]


def use_plain_role(cluster):
    """Make the manual's role under a new name, and have the cluster use it."""
    role, postgres = f"role_{secrets.token_hex(4)}", cluster.postgres
    sql = from_manual("Managed PostgreSQL")
    sql = sql.replace("DATABASE threadlog", f"DATABASE {cluster.database}")
    postgres.execute(sql.replace("threadlog", role))
    cluster.settings["database_url"] = postgres.url(cluster.database).replace("threadlog", role)
    return role


def refuse_wal_functions(cluster, sqlstate):
    for function, result in WAL_FUNCTIONS.items():
        sql = f"REVOKE EXECUTE ON FUNCTION {function}, pg_control_system() FROM PUBLIC"
        if sqlstate in AURORA_ERRORS:
            sql = f"""
                ALTER FUNCTION {function} RENAME TO real_{function.partition("(")[0]};
                CREATE FUNCTION pg_catalog.{function} RETURNS {result} LANGUAGE plpgsql AS $$
                BEGIN RAISE '{AURORA_ERRORS[sqlstate]}' USING ERRCODE = '{sqlstate}'; END $$
            """
        cluster.postgres.execute(sql, cluster.database)


@pytest.mark.parametrize("sqlstate", ["42501", *AURORA_ERRORS])
def test_appends_work_where_the_wal_functions_are_refused(cluster, sqlstate):
    use_plain_role(cluster)
    refuse_wal_functions(cluster, sqlstate)
    owner = cluster.serve().bootstrap()
    channel = owner.new_channel()
    assert [owner.say(channel, "kept")] == owner.history(channel)
    cluster.run("migrate")  # Another process finds the log where it was.
    assert fences(owner) == []


def test_without_the_wal_functions_a_promoted_standby_is_still_fenced(tmp_path, redis):
    """No process outlives the failover, so only the database's identity can show the loss."""
    with Postgres() as postgres, Deployment(tmp_path, postgres, redis) as cluster:
        use_plain_role(cluster)
        refuse_wal_functions(cluster, "55000")
        node, copy = cluster.serve(), tmp_path / "copy"
        owner = node.bootstrap()
        channel = owner.new_channel()
        owner.say(channel, "kept")
        backup = [postgres.programs / "pg_basebackup", "-d", postgres.url(), "-D", copy]
        subprocess.run([*backup, "--checkpoint=fast", "--no-sync"], check=True)
        lost = position(owner.try_say(channel, "lost"))
        node.stop()
        postgres.stop()
        (copy / "standby.signal").touch()
        owned_by = postgres.directory.owner()
        shutil.rmtree(postgres.directory)
        shutil.move(copy, postgres.directory)
        subprocess.run(["chown", "-R", owned_by, postgres.directory], check=True)
        postgres.start()
        assert postgres.execute("SELECT pg_promote()") == [(True,)]

        owner = owner.on(cluster.serve())
        assert position(owner.try_say(channel, "after")) > lost
        assert [frame.event for frame in owner.replay(channel, lost)] == ["reset"]
        assert len(fences(owner)) == 1

        # A plain restart cannot be told from a restore. It is fenced too, and loses nothing.
        last = position(owner.try_say(channel, "before the restart"))
        postgres.stop()
        postgres.start()
        wait_for(lambda: owner.get(channel.messages).is_success)
        owner.say(channel, "after the restart")
        assert [f.data["content"] for f in owner.replay(channel, last)] == ["after the restart"]
        assert len(fences(owner)) == 2


def test_a_role_that_may_not_create_schemas_is_told_the_grant(cluster, postgres):
    role = use_plain_role(cluster)
    postgres.execute(f"REVOKE CREATE ON DATABASE {cluster.database} FROM {role}")
    refusal = cluster.refusal("serve", "--bind", "127.0.0.1:0")
    assert f"GRANT CREATE ON DATABASE {cluster.database} TO {role}" in refusal
    postgres.execute(refusal[refusal.index("GRANT") :])
    cluster.run("migrate")


@pytest.fixture
def guarded(tmp_path, postgres):
    """A cluster whose Redis user is the manual's. `acl` sends an ACL command as the admin."""
    with (
        Redis() as redis,
        RedisClient(port=redis.port, host="127.0.0.1") as admin,
        Deployment(tmp_path, postgres, redis) as cluster,
    ):
        admin.execute_command(*from_manual("Managed Redis").split())
        cluster.settings["redis_url"] = f"redis://threadlog:a-password@127.0.0.1:{redis.port}/1"
        cluster.redis, cluster.denials = redis, admin.acl_log
        cluster.acl = lambda *rules: admin.execute_command("ACL", "SETUSER", "threadlog", *rules)
        yield cluster


def redis_check(node):
    answer = node.stranger().get("/readyz")
    (check,) = (check for check in answer.json()["checks"] if check["name"] == "redis")
    assert answer.status_code == 200
    assert answer.json()["status"] == ("ok" if check["ready"] else "degraded")
    return check


def logged_causes(node):
    lines = (json.loads(line) for line in node.output.splitlines() if '"cause"' in line)
    return {line["event"]: line["cause"] for line in lines}


def test_runs_work_without_the_dangerous_commands(guarded, model, tmp_path):
    node = guarded.serve()
    assert new_agent(node.bootstrap(), model, tmp_path, "done").run()["response"] == "done"
    assert guarded.denials() == []
    assert redis_check(node) == {"name": "redis", "ready": True}


def test_the_check_asks_for_every_command_that_is_used(guarded, model, tmp_path):
    commands = [command.split()[0] for command in needed_commands("")]
    commands += ["SELECT", "WATCH", "MULTI", "EXEC", "DISCARD"]
    guarded.acl("-@all", *(f"+{name}" for name in commands))
    node = guarded.serve()
    owner = node.bootstrap()
    assert new_agent(owner, model, tmp_path, "done").run()["response"] == "done"
    wrong = {"email": "nobody@example.com", "password": "not the password"}
    assert refused(node.stranger().post("/api/auth/session", json=wrong)) == (
        401,
        "INVALID_CREDENTIALS",
    )
    assert guarded.denials() == []


def test_what_redis_refuses_is_named_and_jobs_go_on_once_it_is_allowed(guarded, model, tmp_path):
    guarded.acl("-zadd", "resetchannels")
    node = guarded.serve()
    owner = node.bootstrap()
    assert new_agent(owner, model, tmp_path, "done").run()["response"] == "done"
    data(owner.post("/api/ops/projections/logins/rebuild"))
    wait_for(lambda: "ACL" in logged_causes(node).get("jobs wait", ""))
    assert "'zadd'" in node.output and "away" not in node.output
    assert "ACL" in logged_causes(node)["live text is lost"]
    assert "ZADD, PUBLISH, SUBSCRIBE." in redis_check(node)["cause"]
    assert data(node.stranger().get("/api/health/ready"))["ready"]

    guarded.acl("+zadd", "allchannels")
    started = {"organizationId": "instance", "action": "projection.rebuild_started"}
    wait_for(lambda: owner.everything("/api/audit-log", **started))
    wait_for(lambda: redis_check(node)["ready"])
    guarded.redis.kill()
    wait_for(lambda: redis_check(node).get("cause") == "Redis is away.")


def test_a_wrong_redis_password_is_named(guarded):
    guarded.acl("resetpass", ">another")
    node = guarded.serve()
    node.wait_until_ready()
    assert "password" in redis_check(node)["cause"]
    wait_for(lambda: "password" in logged_causes(node).get("jobs wait", ""))
    assert "away" not in node.output and "a-password" not in node.output
