"""On PostgreSQL, a view with a stable name follows each swap."""

import re
import secrets
from contextlib import closing
from datetime import date

import psycopg
import pytest

from tests.harness.manual import section
from tests.harness.packages import example_source
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.parametrize("engine", ["postgresql"])

NAME = "messages_per_day"
SCHEMA = f"read_model_{NAME}"
SECOND = example_source().replace("version=1", "version=2").replace('"messages"', '"posts"')
SECOND = SECOND.replace("messages=1", "posts=1") + 'model.table("more", key={"id": str})\n'


def test_the_view_follows_each_swap_and_keeps_its_grants(host, packages):
    def admin(sql):
        return host.postgres.execute(sql, host.database)

    def connect(role, **options):
        return closing(psycopg.connect(host.postgres.url(host.database), user=role, **options))

    def shown(reader):
        cursor = reader.execute(f"SELECT * FROM {SCHEMA}.days", prepare=False)
        return [dict(zip((c.name for c in cursor.description), row, strict=True)) for row in cursor]

    def leftovers():
        return admin("SELECT nspname FROM pg_namespace WHERE nspname ~ 'replaced|per_day'")

    packages.install(NAME, example_source())
    server = host.serve()
    owner = server.bootstrap()
    message = owner.say(channel := owner.new_channel(), "one")
    owner.everything(f"/api/read-models/{NAME}/days")
    day = date.fromisoformat(message["createdAt"][:10])
    key = {"organization": owner.organization, "day": day, "channel_id": channel.id}
    # Roles belong to the whole server, which other tests share.
    grafana, narrow = f"grafana_{secrets.token_hex(4)}", f"100% {secrets.token_hex(4)}"
    text = section("docs/read-models.md", "Grafana and other SQL tools")
    grants, query = re.findall(r"```sql\n(.*?)```", text, re.S)
    admin(grants.replace("grafana", grafana))
    admin(
        f'CREATE ROLE "{narrow}" LOGIN; GRANT USAGE ON SCHEMA {SCHEMA} TO "{narrow}";'
        f' GRANT SELECT (day, messages) ON {SCHEMA}.days TO "{narrow}";'
        f' ALTER DEFAULT PRIVILEGES IN SCHEMA {SCHEMA} GRANT SELECT ON TABLES TO "{narrow}"'
    )

    with connect(grafana, autocommit=True) as reader, connect(grafana) as slow:
        assert shown(reader) == shown(slow) == [key | {"messages": 1}]
        assert reader.execute(query, prepare=True).fetchall() == [(day, 1)]
        host.run("projections", "rebuild", NAME)  # `slow` is still in its transaction.
        owner.say(channel, "two")
        wait_for(lambda: reader.execute(query, prepare=True).fetchall() == [(day, 2)])
        packages.install(NAME, SECOND)
        host.run("migrate", "--strict")
        assert shown(reader) == [key | {"posts": 2}]
        slow.rollback()
        # A rebuild of the older version does not take the view back.
        packages.install(NAME, example_source())
        host.run("projections", "rebuild", NAME)
        assert shown(reader) == [key | {"posts": 2}]
        wait_for(lambda: len(leftovers()) == 3, what="only the views and two builds to be left")

        with connect(narrow, autocommit=True) as limited:
            assert limited.execute(f"SELECT day FROM {SCHEMA}.days").fetchall() == [(day,)]
            assert limited.execute(f"TABLE {SCHEMA}.more").fetchall() == []
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                shown(limited)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(f"TABLE {SCHEMA}.more")

        server.stop()
        host.run("projections", "drop", NAME, "--version", 2)
        assert shown(reader) == [key | {"messages": 2}]
        host.run("projections", "drop", NAME)
        assert shown(reader) == []
        host.run("migrate", "--strict")
        assert shown(reader) == [key | {"messages": 2}]
    packages.uninstall(NAME)
    host.run("projections", "drop", NAME)
    assert leftovers() == []
