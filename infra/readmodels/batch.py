"""A batch of row changes, merged by key so that each table takes a few bulk statements."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam, case, func

from infra.readmodels.build import Build, Upsert
from infra.readmodels.projection import (
    AfterBatch,
    Change,
    Count,
    Delete,
    Insert,
    Key,
    Merge,
    Update,
)
from infra.readmodels.word_index import is_searched

Values = dict[str, Any]


class Batch:
    def __init__(self) -> None:
        self._tables: dict[Table, _TableChanges] = {}
        self._then: defaultdict[tuple[int, Executable], set[Any]] = defaultdict(set)

    def add(self, change: Change) -> None:
        if isinstance(change, AfterBatch):
            self._then[change.stage, change.statement].add(tuple(change.values.items()))
            return
        changes = self._tables.get(change.table)
        if changes is None:
            changes = self._tables[change.table] = _TableChanges(change.table)
        changes.add(change)

    def write(self, build: Build, connection: Connection) -> None:
        for changes in self._tables.values():
            changes.write(build, connection)
        for stage, statement in sorted(self._then, key=itemgetter(0)):
            connection.execute(statement, list(map(dict, self._then[stage, statement])))


class _TableChanges:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._key_names = [column.name for column in table.primary_key]
        self._key_of = itemgetter(*self._key_names)
        self._deletes: set[Key] = set()
        self._inserts: dict[Key, Values] = {}
        self._updates: dict[Key, Values] = {}
        self._counts: dict[Key, Values] = {}
        self._merges: dict[Key, tuple[Values, Values]] = {}
        """For each row, the columns to set and the other columns to add to."""

    def add(self, change: Change) -> None:
        match change:
            case Insert():
                key = self._key_of(change.row)
                if key in self._inserts:
                    raise KeyError(f"{self._table.name} already has this row")
                self._inserts[key] = change.row
                self._updates.pop(key, None)
            case Count():
                counted = self._counts.setdefault(change.key, {"count": 0})
                counted["count"] += change.amount
                if change.values:
                    counted.update(change.values)
                if seen := change.spanning:
                    counted["least"] = min(seen, counted.get("least", seen))
                    counted["greatest"] = max(seen, counted.get("greatest", seen))
            case Update():
                row = self._inserts.get(change.key) or self._updates.setdefault(change.key, {})
                row.update(change.values)
            case Merge():
                values, amounts = self._merges.setdefault(change.key, ({}, {}))
                for name, value in change.values.items():
                    values[name] = value
                    amounts.pop(name, None)
                for name, amount in change.amounts.items():
                    sums = values if name in values else amounts
                    sums[name] = (sums.get(name) or 0) + amount
            case Delete():
                for pending in (self._inserts, self._updates, self._counts, self._merges):
                    pending.pop(change.key, None)
                self._deletes.add(change.key)

    def write(self, build: Build, connection: Connection) -> None:
        if not is_searched(self._table):
            self._write_rows(build, connection)
            return
        index = build.word_index(connection, self._table)
        reworded = {key for key, values in self._updates.items() if "terms" in values}
        if old := self._deletes | reworded:
            index.remove(list(old))
        self._write_rows(build, connection)
        if new := self._inserts.keys() | reworded:
            index.add(list(new))

    def _write_rows(self, build: Build, connection: Connection) -> None:
        table = self._table
        if self._deletes:
            keys = [self._key_values(key, "key_") for key in self._deletes]
            connection.execute(table.delete().where(*self._has_key()), keys)
        if self._inserts:
            names = table.columns.keys()
            rows = [*map(itemgetter(*names), self._inserts.values())]
            build.insert_many(connection, table, rows if len(names) > 1 else [*zip(rows)])
        for alike in self._by_columns(self._updates, "key_").values():
            connection.execute(table.update().where(*self._has_key()), alike)
        for columns, alike in self._by_columns(self._counts, "").items():
            connection.execute(_counting(build.upsert, table, columns), alike)
        merges = defaultdict(list)
        for key, (values, amounts) in self._merges.items():
            row = values | amounts | self._key_values(key, "")
            merges[frozenset(values), frozenset(amounts)].append(row)
        for (set_, added), alike in merges.items():
            connection.execute(_merging(build.upsert, table, set_, added), alike)

    def _has_key(self) -> list[ColumnElement[bool]]:
        return [self._table.c[name] == bindparam(f"key_{name}") for name in self._key_names]

    def _key_values(self, key: Key, prefix: str) -> Values:
        parts = key if len(self._key_names) > 1 else (key,)
        return {prefix + name: part for name, part in zip(self._key_names, parts, strict=True)}

    def _by_columns(
        self, rows: dict[Key, Values], key_prefix: str
    ) -> dict[frozenset[str], list[Values]]:
        groups = defaultdict(list)
        for key, values in rows.items():
            groups[frozenset(values)].append(values | self._key_values(key, key_prefix))
        return groups


@cache
def _counting(upsert: Callable[[Table], Upsert], table: Table, columns: frozenset[str]) -> Upsert:
    """Return the upsert statement that applies `Count` changes to these columns.

    It is cached, since building one leaves reference cycles that only a full garbage collection
    frees.
    """
    insert = upsert(table)
    old, new = table.c, insert.excluded
    merged: Values = {name: new[name] for name in columns}
    merged["count"] = old["count"] + new["count"]
    if "least" in columns:
        merged["least"] = case((old.least < new.least, old.least), else_=new.least)
        merged["greatest"] = case((old.greatest > new.greatest, old.greatest), else_=new.greatest)
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=merged)


@cache
def _merging(
    upsert: Callable[[Table], Upsert], table: Table, set_: frozenset[str], added: frozenset[str]
) -> Upsert:
    """Return the upsert statement that applies `Merge` changes. It is cached as `_counting` is."""
    insert = upsert(table)
    merged: Values = {name: insert.excluded[name] for name in set_}
    merged |= {name: func.coalesce(table.c[name], 0) + insert.excluded[name] for name in added}
    if not merged:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=merged)
