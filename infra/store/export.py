"""Exporting the whole log as JSON lines, which either engine can import.

An export has a header with the key ring and the vault, both still encrypted. Then come the Merkle
trees and the webhooks' cursors, a line for each row, and a line for each file. The last line is an
HMAC of all the others, in a JSON field named "seal".
"""

import base64
import codecs
import hmac
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import orjson
from sqlalchemy import Connection

from infra.database.base import Database
from infra.errors import SetupError
from infra.log.fence import append_fence, read_history
from infra.log.recorder import HEAD
from infra.log.row import Row
from infra.proofs import tree
from infra.secrets.keys import can_unwrap, replace_ring, wrapped_ring
from infra.settings import Settings
from infra.store.backup import Progress
from infra.store.blobs import KEY
from infra.store.opening import open_store
from infra.store.secret_key import KEY_FILE, known_secret_key, write_key
from infra.store.store import Store

FORMAT, VERSION = "threadlog-log", 1
TABLES = tree.TABLES | {"webhook_cursors": "id"}
"""The tables beside the log that cannot be rebuilt, each with the columns of its key."""
OnOther = Callable[[dict[str, Any]], None]


def export_log(store: Store, file: IO[bytes], progress: Progress) -> int:
    """Write an export to `file`, and return the number of events in it."""
    recorder, mac, count = store.recorder, _new_mac(store.secret_key), 0

    def write(value: dict[str, Any]) -> None:
        line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
        mac.update(line)
        file.write(line)

    vault = store.database.rows("SELECT id, sealed, saved_at FROM vault")
    ring = wrapped_ring(store.database)
    write({"format": FORMAT, "version": VERSION, "key_ring": ring, "vault": vault})
    # The tables are read before the head, so that every event that they cover is in the export.
    with store.database.connect() as connection:
        connection.exec_driver_sql(store.database.BEGIN_SNAPSHOT)
        for table, values in _table_rows(store.database, connection):
            write({"table": table, "values": values})
    head = recorder.head()
    total = read_history(recorder).events_upto(head)
    for rows in recorder.batches(0, head):
        for row in rows:
            write(row._asdict() | {"ends_command": bool(row.ends_command)})
        count += len(rows)
        progress(count, total)
    for key, content in store.blobs.everything():
        write({"blob": key, "base64": base64.b64encode(content).decode()})
    write({"seal": mac.hexdigest()})
    return count


def _table_rows(database: Database, connection: Connection) -> Iterator[tuple[str, Any]]:
    """Yield each row of `TABLES`, with the name of its table."""
    for table, key in TABLES.items():
        width, marks = key.count(",") + 1, ", ".join("?" * (key.count(",") + 1))
        rows = database.fetch(connection, f"SELECT * FROM {table} ORDER BY {key} LIMIT 100", ())
        while rows:
            yield from ((table, row) for row in rows)
            later = f"SELECT * FROM {table} WHERE ({key}) > ({marks}) ORDER BY {key} LIMIT 100"
            rows = database.fetch(connection, later, rows[-1][:width])


def _import_other(store: Store, connection: Connection, value: dict[str, Any]) -> None:
    """Import a line that is not an event: a row of one of `TABLES`, or a file."""
    if value.get("table") in TABLES:
        marks = ", ".join("?" * len(value["values"]))
        sql = f"INSERT INTO {value['table']} VALUES ({marks}) RETURNING 1"
        store.database.fetch(connection, sql, value["values"])
    elif KEY.fullmatch(value.get("blob", "")):
        store.blobs.put(value["blob"], base64.b64decode(value["base64"]))


def import_log(settings: Settings, file: IO[bytes], name: str, progress: Progress) -> int:
    """Import an export into an empty store, and return the position of its fence.

    The rows and the fence are written in one transaction, so a failure imports none of them.
    """
    secret_key, size = known_secret_key(settings), os.fstat(file.fileno()).st_size
    # The whole file is checked first, so that a bad one does not even leave an empty store.
    for _ in _Export(name, file, secret_key).batches(lambda _: None):
        progress(file.tell(), 2 * size)
    file.seek(0)
    export = _Export(name, file, secret_key)
    with (
        open_store(settings, create=True, alone=True) as store,
        store.recorder.ordering_lock() as connection,
    ):
        if store.database.fetch(connection, HEAD, ())[0][0]:
            raise SetupError("this store is not empty; import into a new one")
        if not settings.clustered:
            write_key(settings.data_dir / KEY_FILE, store.secret_key)
        replace_ring(store.database, connection, export.key_ring)
        for entry in export.vault:
            store.database.fetch(
                connection, "INSERT INTO vault VALUES (?, ?, ?, 0) RETURNING 1", entry
            )
        connection.exec_driver_sql("DELETE FROM sealed")
        for rows in export.batches(partial(_import_other, store, connection)):
            store.recorder.insert_verbatim(connection, rows)
            progress(size + file.tell(), 2 * size)
        return append_fence(store.recorder, connection, "import")


class _Export:
    def __init__(self, name: str, file: IO[bytes], secret_key: str | None) -> None:
        self._name = name
        self._lines = ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())
        first = next(self._lines, (1, b""))[1].removeprefix(codecs.BOM_UTF8)
        try:
            header = orjson.loads(first)
            known, newer = header["format"] == FORMAT, header["version"] > VERSION
            if known and newer:
                raise SetupError(f"{name} is from a later release; install a newer Threadlog")
            self.key_ring: dict[str, str] = header["key_ring"]
            self.vault: list[list[object]] = header["vault"]
            opens = secret_key is not None and can_unwrap(self.key_ring, secret_key)
        except (ValueError, TypeError, KeyError, AttributeError):
            known = False
        if not known:
            raise SetupError(f"{name} is not a Threadlog log export, or its first line is damaged")
        if not (secret_key and opens):
            raise SetupError(
                f"set THREADLOG_SECRET_KEY to the key of the store that {name} came from; "
                "`threadlog key show` prints an embedded store's"
            )
        self._mac = _new_mac(secret_key)
        self._mac.update(first + b"\n")

    def batches(self, on_other: OnOther) -> Iterator[list[Row]]:
        rows = self._rows(on_other)
        while batch := list(islice(rows, 1000)):
            yield batch

    def _rows(self, on_other: OnOther) -> Iterator[Row]:
        for number, line in self._lines:
            try:
                value = orjson.loads(line)
                if "seal" in value:
                    break
                row = None if "blob" in value or "table" in value else Row(**value)
            except (ValueError, TypeError, KeyError):
                raise SetupError(f"{self._name} is damaged or cut short at line {number}") from None
            self._mac.update(line + b"\n")
            if row:
                yield row
            else:
                on_other(value)
        else:
            raise SetupError(f"{self._name} is cut short: its last line, the seal, is missing")
        if value != {"seal": self._mac.hexdigest()} or next(self._lines, None):
            raise SetupError(f"{self._name} has been altered: it does not match its seal")


def _new_mac(secret_key: str) -> hmac.HMAC:
    return hmac.new(b"threadlog log export\0" + os.fsencode(secret_key), digestmod="sha256")
