"""Columns whose old values leave no byte in a build's file, and how SQLite stores them.

When a row is inserted between others, shrinks or goes, SQLite moves its neighbours and leaves
copies of them in unused space, which not even `secure_delete` clears. So an erasable column's
values are kept in a table of their own, which is only ever appended to. A value that is no longer
wanted is overwritten with as many zeros. Neither step moves a row.

A view with the table's name joins the parts, so folds and queries see an ordinary table, which is
what PostgreSQL has.
"""

from functools import cache

from sqlalchemy import Column, Index, Integer, MetaData, Table

from infra.readmodels.projection import TEXT, Projection


def erasable_column(name: str, **info: object) -> Column[str]:
    """Return a column for private text. It cannot be part of a key or an index."""
    return Column(name, TEXT, info={"erasable": True, **info})


def erases_in_place(projection: Projection) -> bool:
    """Return whether a projection has erasable columns. They must hold all its private values."""
    return any(map(_erasable_names, projection.tables.tables.values()))


@cache
def stored_table(table: Table) -> Table:
    """Return the table that holds the rows on SQLite. It has a number for each erasable value."""
    if not (erasable := _erasable_names(table)):
        return table
    columns = [
        Column(
            c.name,
            Integer if c.name in erasable else c.type,
            primary_key=c.primary_key,
            nullable=c.nullable,
        )
        for c in table.columns
    ]
    indexes = [Index(i.name, *i.columns.keys(), unique=i.unique) for i in table.indexes]
    return Table(f"{table.name}_rows", MetaData(), *columns, *indexes)


def values_tables(table: Table) -> dict[str, str]:
    """Return the name of the table that holds each erasable column's values on SQLite."""
    return {name: f"{table.name}_{name}" for name in _erasable_names(table)}


def view_statements(table: Table) -> list[str]:
    """Return the SQL that creates the tables of values, and the view that can be written to."""
    if not (values := values_tables(table)):
        return []
    view, rows, names = table.name, stored_table(table).name, table.columns.keys()
    is_old_row = " AND ".join(f'"{key.name}" = old."{key.name}"' for key in table.primary_key)

    def append(name: str, condition: str = "true") -> str:
        return (
            f'INSERT INTO {values[name]} (value) SELECT new."{name}"'
            f' WHERE new."{name}" IS NOT NULL AND {condition};'
        )

    def overwrite(name: str, condition: str = "true") -> str:
        return (
            f"UPDATE {values[name]} SET value = zeroblob(length(CAST(value AS BLOB)))"
            f' WHERE number = (SELECT "{name}" FROM {rows} WHERE {is_old_row}) AND {condition};'
        )

    def stored(name: str) -> str:
        if name not in values:
            return f'new."{name}"'
        return f'iif(new."{name}" IS NULL, NULL, (SELECT max(number) FROM {values[name]}))'

    changed = {name: f'new."{name}" IS NOT old."{name}"' for name in values}
    assignments = ", ".join(
        f'"{name}" = iif({changed.get(name, "true")}, {stored(name)}, "{name}")' for name in names
    )
    triggers = {
        "INSERT": [
            *map(append, values),
            f"INSERT INTO {rows} VALUES ({', '.join(map(stored, names))});",
        ],
        "UPDATE": [
            *(step(name, changed[name]) for name in values for step in (overwrite, append)),
            f"UPDATE {rows} SET {assignments} WHERE {is_old_row};",
        ],
        "DELETE": [*map(overwrite, values), f"DELETE FROM {rows} WHERE {is_old_row};"],
    }
    shown = ", ".join(
        f'{values[name]}.value AS "{name}"' if name in values else f'{rows}."{name}"'
        for name in names
    )
    joins = " ".join(f'LEFT JOIN {t} ON {t}.number = {rows}."{n}"' for n, t in values.items())
    return [
        *(f"CREATE TABLE {name} (number INTEGER PRIMARY KEY, value)" for name in values.values()),
        f"CREATE VIEW {view} AS SELECT {shown} FROM {rows} {joins}",
        *(
            f"CREATE TRIGGER {view}_{event.lower()} INSTEAD OF {event} ON {view}"
            f" BEGIN {' '.join(steps)} END"
            for event, steps in triggers.items()
        ),
    ]


def _erasable_names(table: Table) -> list[str]:
    return [column.name for column in table.columns if column.info.get("erasable")]
