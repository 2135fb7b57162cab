"""A store that many nodes share, on PostgreSQL."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from infra.database.notify import PostgresSignals
from infra.database.postgres import PostgresDatabase
from infra.errors import SetupError
from infra.keys import open_key_ring
from infra.log.postgres import PostgresRecorder
from infra.readmodels.catalog import Catalog
from infra.readmodels.postgres import PostgresBuild
from infra.settings import Settings
from infra.store.schema import migrate
from infra.store.store import Store

POOL_SIZE = 5


@contextmanager
def open_cluster(settings: Settings, create: bool) -> Iterator[Store]:
    assert settings.database_url and settings.secret_key
    database = PostgresDatabase(settings.database_url.get_secret_value(), connections=POOL_SIZE)
    with closing(PostgresRecorder(database)) as recorder:
        if (encoding := database.rows("SHOW server_encoding")[0][0]) != "UTF8":
            raise SetupError(f"the database's encoding is {encoding}; create it with UTF8")
        if not (create or database.rows("SELECT to_regclass('events')")[0][0]):
            raise SetupError("there is no store in that database; check THREADLOG_DATABASE_URL")
        with database.transaction() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('threadlog schema'))")
            connection.exec_driver_sql("CREATE SCHEMA IF NOT EXISTS threadlog")
            migrate(database, connection)
        keys = open_key_ring(database, settings.secret_key.get_secret_value())
        catalog = Catalog(database, lambda entry: PostgresBuild(entry, database))
        yield Store(database, recorder, catalog, PostgresSignals(database), keys)
