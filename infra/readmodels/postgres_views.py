"""The views with stable names that show an installed read model to tools such as Grafana.

A read model's views are in the schema `read_model_<name>`. Replacing a view would have to wait for
everyone who has read it in an open transaction. So a swap renames the whole schema away, which
locks no view, and makes a new one with the same grants.
"""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from infra.database.base import Database, StoreUnavailable
from infra.readmodels.declaration import Declaration

_REPLACED = "threadlog_replaced_views_"
_TYPES = {"str": "text", "int": "bigint", "bool": "boolean", "date": "date"}

_SCHEMA = "SELECT oid, obj_description(oid, 'pg_namespace') FROM pg_namespace WHERE nspname = ?"
_COLUMNS = """
    SELECT relname, string_agg('NULL::' || format_type(atttypid, NULL) || ' AS '
        || quote_ident(attname), ', ' ORDER BY attnum)
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = ?::oid AND relkind = 'v' AND pg_get_userbyid(relowner) = current_user
    GROUP BY relname
"""
# Each row has what the grant is on, a view and a column if it is on those, and whom it is to.
_GRANTS = """
    SELECT kind, view, attribute,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
    FROM (
        SELECT 'schema' kind, NULL::name AS view, NULL::name AS attribute, nspacl acl, oid AS within
        FROM pg_namespace
        UNION ALL SELECT 'default', NULL, NULL, defaclacl, defaclnamespace FROM pg_default_acl
        WHERE defaclobjtype = 'r' AND pg_get_userbyid(defaclrole) = current_user
        UNION ALL SELECT 'view', relname, NULL, relacl, relnamespace FROM pg_class
        UNION ALL SELECT 'column', relname, attname, attacl, relnamespace
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    ) objects, aclexplode(acl)
    WHERE within = ?::oid AND privilege_type IN ('USAGE', 'SELECT')
        AND pg_get_userbyid(grantee) != current_user
"""


class StableViews:
    """One read model's views, within a transaction. Only one such transaction runs at a time."""

    def __init__(self, database: Database, connection: Connection, name: str) -> None:
        self._database, self._connection = database, connection
        self._schema = f"read_model_{name}"
        self._fetch("SELECT pg_advisory_xact_lock(hashtext(?))", self._schema)
        found = self._fetch(_SCHEMA, self._schema)
        self._oid: int | None = found[0][0] if found else None
        self.shown: str | None = found[0][1] if found else None
        """The schema of the build that the views show, which is kept as their schema's comment."""

    def show(self, build_schema: str, declaration: Declaration) -> None:
        selects = {}
        for table, columns in declaration.tables.items():
            shown = ", ".join(f'"{name}"::{_TYPES[kind]}' for name, kind in columns.items())
            selects[table] = f'SELECT {shown} FROM "{build_schema}"."{table}"'
        self._replace(selects)
        self._execute(f"COMMENT ON SCHEMA {self._schema} IS '{build_schema}'")

    def show_nothing(self) -> None:
        """Leave views with no rows, which keep the grants until there is a build again."""
        views = self._fetch(_COLUMNS, self._oid)
        self._replace({view: f"SELECT {columns} WHERE false" for view, columns in views})

    def remove(self) -> bool:
        if self._oid:
            self._execute(f"ALTER SCHEMA {self._schema} RENAME TO {_REPLACED}{self._oid}")
        return self._oid is not None

    def _replace(self, selects: dict[str, str]) -> None:
        schema, grants = self._schema, self._fetch(_GRANTS, self._oid)
        self.remove()
        self._execute(f"CREATE SCHEMA {schema}")
        for kind, _, _, to in grants:
            if kind == "schema":
                self._execute(f"GRANT USAGE ON SCHEMA {schema} TO {to}")
        had = {view for view, _ in self._fetch(_COLUMNS, self._oid)}
        # Default privileges are for new views only, since one may have been revoked from another.
        for view in had & selects.keys():
            self._create(view, selects[view], grants)
        for kind, _, _, to in grants:
            if kind == "default":
                self._execute(
                    f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO {to}"
                )
        for view in selects.keys() - had:
            self._create(view, selects[view], [])

    def _create(self, view: str, select: str, grants: list[Any]) -> None:
        name = f'{self._schema}."{view}"'
        self._execute(f"CREATE VIEW {name} AS {select}")
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = ?::regclass"
        columns = {column for (column,) in self._fetch(sql, name)}
        for kind, on, column, to in grants:
            if on == view and kind == "view":
                self._execute(f"GRANT SELECT ON {name} TO {to}")
            elif on == view and column in columns:
                self._execute(f'GRANT SELECT ("{column}") ON {name} TO {to}')

    def _fetch(self, sql: str, *values: object) -> list[Any]:
        return self._database.fetch(self._connection, sql, values)

    def _execute(self, sql: str) -> None:
        # A role's name may hold a %, which the driver would otherwise take for a placeholder.
        self._connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def drop_replaced_views(database: Database) -> None:
    """Drop the views that swaps have renamed away, except any that someone is still reading."""
    sql = "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, ?)"
    for (schema,) in database.rows(sql, _REPLACED):
        with suppress(StoreUnavailable), database.transaction() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = '10ms'")
            connection.exec_driver_sql(f'DROP SCHEMA IF EXISTS "{schema}" CASCADE')
