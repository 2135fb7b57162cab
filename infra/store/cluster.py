"""A store that many nodes share, on PostgreSQL."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from infra.database.notify import PostgresSignals
from infra.database.postgres import IN_USE, PostgresDatabase
from infra.database.redis import redis_pool
from infra.errors import SetupError
from infra.log.fence import fence_if_replaced
from infra.log.postgres import PostgresRecorder
from infra.proofs.tree import sealed_upto
from infra.readmodels.catalog import Catalog
from infra.readmodels.postgres import PostgresBuild
from infra.secrets.keys import open_key_ring
from infra.settings import Settings
from infra.store.blobs import Blobs
from infra.store.monitor import Monitor, space_of
from infra.store.schema import migrate
from infra.store.store import Store

POOL_SIZE = 5


@contextmanager
def open_cluster(settings: Settings, create: bool, alone: bool) -> Iterator[Store]:
    assert settings.database_url and settings.redis_url and settings.secret_key
    redis_pool(settings.redis_url.get_secret_value())  # This refuses a malformed URL at start.
    database = PostgresDatabase(settings.database_url.get_secret_value(), connections=POOL_SIZE)
    with closing(PostgresRecorder(database)) as recorder:
        if (encoding := database.rows("SHOW server_encoding")[0][0]) != "UTF8":
            raise SetupError(f"the database's encoding is {encoding}; create it with UTF8")
        if not (create or database.rows("SELECT to_regclass('events')")[0][0]):
            raise SetupError("there is no store in that database; check THREADLOG_DATABASE_URL")
        _require_create_privilege(database)
        if alone and not any(_unused(database) for _ in range(10)):
            raise SetupError("the store is in use; stop its servers and workers first")
        with database.transaction() as connection:
            connection.exec_driver_sql(
                "SET LOCAL lock_timeout = 0;"
                " SELECT pg_advisory_xact_lock(hashtext('threadlog schema'));"
                " SET LOCAL lock_timeout = '3s'; CREATE SCHEMA IF NOT EXISTS threadlog"
            )
            migrate(database, connection)
        secret_key = settings.secret_key.get_secret_value()
        keys = open_key_ring(database, secret_key)
        recorder.open_snapshots(keys.snapshots)
        fence_if_replaced(recorder, seen=sealed_upto(database))
        catalog = Catalog(database, lambda entry: PostgresBuild(entry, database))
        yield Store(
            database,
            recorder,
            catalog,
            Monitor(
                recorder.reserved,
                lambda entry: PostgresBuild(entry, recorder.reserved),
                lambda: space_of(recorder.reserved),
            ),
            PostgresSignals(database),
            Blobs(settings),
            keys,
            secret_key,
        )


def _require_create_privilege(database: PostgresDatabase) -> None:
    ((name, role, allowed),) = database.rows(
        "SELECT quote_ident(current_database()), quote_ident(current_user),"
        " has_database_privilege(current_database(), 'CREATE')"
    )
    if not allowed:
        raise SetupError(
            f"the role {role} may not create schemas, and the log and each read model need one;"
            f" as the database's owner, run: GRANT CREATE ON DATABASE {name} TO {role}"
        )


def _unused(database: PostgresDatabase) -> bool:
    """Return whether no other session has the store open.

    If one has, this first sleeps a moment, so that the caller can try again: the sessions of a
    process that has just ended linger briefly.
    """
    return not database.rows(
        "SELECT pg_sleep(0.1) FROM pg_locks JOIN pg_database ON oid = database"
        f" WHERE datname = current_database() AND locktype = 'advisory' AND objid = {IN_USE}"
        " AND objsubid = 1 AND pid <> pg_backend_pid() LIMIT 1"
    )
