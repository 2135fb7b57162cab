"""The table beside the log that says how far each webhook has been delivered, and by whom."""

from typing import NamedTuple

from infra.database.base import Database


class Cursor(NamedTuple):
    started_at_position: int = 0
    """This names the creation or the replay that the cursor belongs to."""
    position: int = 0
    """Everything up to this position has been accepted, or was not for this webhook."""
    batch_upto: int = 0
    """The position that the last request reached, so that its retry has the same batch."""
    failures: int = 0
    last_error: str | None = None
    next_attempt_at: str | None = None
    delivered_at: str | None = None


_COLUMNS = ", ".join(Cursor._fields)


class Cursors:
    """A cursor belongs to one worker for as long as that worker's lease lasts. Methods block."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._live_workers = (
            f"(SELECT holder FROM leases WHERE expires_at > {database.NOW_MILLISECONDS})"
        )

    def of(self, ids: list[str]) -> dict[str, Cursor]:
        marks = ", ".join("?" * len(ids))
        sql = f"SELECT id, {_COLUMNS} FROM webhook_cursors WHERE id IN ({marks})"
        return {id: Cursor(*rest) for id, *rest in self._database.rows(sql, *ids)} if ids else {}

    def owners(self) -> dict[str, str | None]:
        """Return each cursor's worker, or None if its lease has run out."""
        sql = f"SELECT id, worker, worker IN {self._live_workers} FROM webhook_cursors"
        return {id: worker if is_live else None for id, worker, is_live in self._database.rows(sql)}

    def claim(self, id: str, worker: str) -> Cursor | None:
        """Return the cursor, which is made if it is missing, or None if another worker has it."""
        found = self._database.rows(
            "INSERT INTO webhook_cursors (id, worker) VALUES (?, ?) ON CONFLICT (id) DO UPDATE"
            " SET worker = excluded.worker WHERE webhook_cursors.worker = excluded.worker"
            f" OR webhook_cursors.worker NOT IN {self._live_workers} RETURNING {_COLUMNS}",
            *(id, worker),
        )
        return Cursor(*found[0]) if found else None

    def save(self, id: str, worker: str, cursor: Cursor) -> bool:
        """Return False, and save nothing, if another worker has taken the cursor over."""
        values = ", ".join(f"{name} = ?" for name in Cursor._fields)
        sql = f"UPDATE webhook_cursors SET {values} WHERE id = ? AND worker = ? RETURNING 1"
        return bool(self._database.rows(sql, *cursor, id, worker))

    def delete(self, id: str) -> None:
        self._database.rows("DELETE FROM webhook_cursors WHERE id = ? RETURNING 1", id)
