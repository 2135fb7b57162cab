"""An installed read model as an ordinary `Projection`, which the one runner then serves."""

import traceback
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import threadlog
from commands.audit.reads import is_for_operators
from infra.errors import SetupError
from infra.log.codec import decode
from infra.log.row import INSTANCE, Row
from infra.readmodels.declaration import Declaration
from infra.readmodels.projection import Change, Delete, Merge, Projection
from infra.text import storable
from projections.audit.entries import indexed_fields
from projections.installed.tables import InstalledTable

MAX_FAULT_CHARACTERS = 500


class FoldFailed(SetupError):
    """An installed fold raised. The message says where, and quotes nothing of the event."""


class InstalledProjection(Projection):
    def __init__(self, name: str, model: threadlog.ReadModel) -> None:
        model._check()
        super().__init__(name, model._version, personal=bool(model._private))
        self._model = model
        self._fields = {event: model._fields_of(event) for event in model._folds}
        self.listed = {
            table._name: InstalledTable(self.tables, table._name, table._key, table._columns)
            for table in model._tables.values()
        }
        self.declaration = Declaration(
            {name: table.type_names for name, table in self.listed.items()},
            {name: list(table.key) for name, table in self.listed.items()},
            {event: sorted(fields) for event, fields in model._private.items()},
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._fields)

    def fold(self, row: Row) -> list[Change]:
        if row.organization == INSTANCE or row.name not in self._fields:
            return []
        event = self._event(row)
        try:
            changes = self._model._changes(event)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # Even `sys.exit` only halts this read model, and no error of a database that the fold
            # may have opened is taken for an outage of ours.
            failed = FoldFailed(fault_in(error, quote=False))
            raise failed.with_traceback(error.__traceback__) from None
        return [self._stored(row.organization, change) for change in changes]

    def _event(self, row: Row) -> threadlog.Event:
        stored = decode(row)
        fields = {name: getattr(stored, name) for name in self._fields[row.name]}
        # An owner may read this read model's rows, so it gets no text that an owner may not read.
        withheld = stored.PRIVATE if is_for_operators(row.audience) else stored.SECRET
        for name in fields.keys() & withheld if self.personal else ():
            fields[name] = None
        entry = indexed_fields(row, {"fields": fields, "at": stored.at})
        return threadlog.Event(
            name=row.name,
            position=row.position,
            at=stored.at,
            organization=row.organization,
            actor=row.actor,
            resource_id=entry["resource_id"],
            _fields=fields,
        )

    def _stored(self, organization: str, change: threadlog.Change) -> Change:
        """The organization comes from the log's row, so no fold can write another tenant's rows."""
        table = self.listed[change._table._name].stored
        key = (organization, *map(_as_stored, change._key))
        if change._verb == "delete":
            return Delete(table, key)
        if change._verb == "add":
            return Merge(table, key, {}, change._values)
        return Merge(table, key, {n: _as_stored(it) for n, it in change._values.items()}, {})


def _as_stored(value: Any) -> Any:
    return value.isoformat() if type(value) is date else value


def fault_in(error: BaseException, *, quote: bool) -> str:
    """Say what a package's code raised, and at which line. Only `quote` adds its own message."""
    if isinstance(error, threadlog.ReadModelError):
        fault = str(error)
    else:
        fault = f"{type(error).__name__}: {error}" if quote else type(error).__name__
    fault = " ".join(fault.split())[:MAX_FAULT_CHARACTERS]
    if frames := list(_frames_of_package(error)):
        fault += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return storable(fault)


def _frames_of_package(error: BaseException) -> Iterator[traceback.FrameSummary]:
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("importlib", "projections", "threadlog"):
            yield traceback.FrameSummary(frame.f_code.co_filename, line, "", lookup_line=False)
