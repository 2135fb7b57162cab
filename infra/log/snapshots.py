"""Snapshots, which spare the load of a long-lived aggregate from replaying all of its events.

A snapshot is encrypted under a key that comes from the key ring and from a secret of its own
aggregate. A trigger replaces that secret whenever one of the aggregate's rows is changed, so an
erasure leaves no copy of a snapshot that can be read.

The encryption also covers the code that made the snapshot, its last event and the log's last fence.
If any of those differs, the snapshot does not decrypt, and is ignored like a damaged one.
"""

import hmac
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast
from uuid import UUID

from cryptography.exceptions import InvalidTag
from eventsourcing.application import Repository
from eventsourcing.persistence import EventStore, Recording

from infra.crypto.encryption import decrypt, encrypt
from infra.database.base import Database
from infra.log.history import HISTORY_ID, History
from infra.log.model import EVENTS, A, Aggregate
from infra.log.state import decode_state, encode_state
from infra.runtime.diagnostics import logger

SNAPSHOT_EVENTS = 64
"""An aggregate gets a new snapshot each time that its version passes a multiple of this."""

_KEY = f"""
    SELECT secret, (
        SELECT command_id FROM events WHERE aggregate = '{History.KIND}:{HISTORY_ID}'
        ORDER BY version DESC LIMIT 1
    ) FROM snapshot_keys WHERE aggregate = ?
"""
_ADD_KEY = "INSERT INTO snapshot_keys VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
_WITH_LAST_EVENT = "snapshots JOIN events USING (aggregate, version)"
_SAVE = """
    INSERT INTO snapshots
    SELECT aggregate, ?, ? FROM snapshot_keys WHERE aggregate = ? AND secret = ?
    ON CONFLICT (aggregate) DO UPDATE SET version = excluded.version, state = excluded.state
    RETURNING 1
"""


@dataclass
class Snapshot:
    """An aggregate, in the form of an event that `eventsourcing` applies before the later ones."""

    aggregate: Aggregate

    @property
    def originator_id(self) -> str:
        return self.aggregate.key

    @property
    def originator_version(self) -> int:
        return self.aggregate.version

    def mutate(self, _: None) -> Aggregate:
        return self.aggregate


class Snapshots:
    """The snapshots of one store. Its methods block."""

    def __init__(self, database: Database, events: EventStore[str], ring_key: bytes) -> None:
        self._database, self._events, self._ring_key = database, events, ring_key

    def load(self, kind: type[A], key: str) -> A:
        """Load an aggregate from its snapshot and later events, and save a new one if it is due."""
        store = self._store_of(kind, key)
        aggregate: Any = Repository(self._events, snapshot_store=store).get(key)
        if aggregate.version // SNAPSHOT_EVENTS > store.loaded_version // SNAPSHOT_EVENTS:
            store.put([Snapshot(aggregate)])
        return cast(A, aggregate)

    def first_false_position(self, organization: str) -> int | None:
        """Return the position of a snapshot that differs from a replay of its events, or None.

        No one can forge a snapshot without the key ring. But someone could alter an event, wait for
        a snapshot of it, and then put the event back.
        """
        for key, name in self._database.rows(
            f"SELECT aggregate, name FROM {_WITH_LAST_EVENT} WHERE organization = ?"
            " ORDER BY position",
            organization,
        ):
            if name not in EVENTS:
                continue  # Only a later release can read this snapshot.
            kind = EVENTS[name].AGGREGATE
            for snapshot in self._store_of(kind, key).get(key):
                state = vars(snapshot.aggregate)
                version = snapshot.originator_version
                replayed: Any = Repository(self._events).get(key, version=version)
                # An erasure during the replay explains a difference, and removes the snapshot.
                if state != vars(replayed) and self._is_current(kind, key, state):
                    return snapshot.aggregate.position
        return None

    def _is_current(self, kind: type[Aggregate], key: str, state: dict[str, Any]) -> bool:
        return any(vars(now.aggregate) == state for now in self._store_of(kind, key).get(key))

    def _store_of(self, kind: type[Aggregate], key: str) -> "_SnapshotStore":
        return _SnapshotStore(self._database, self._ring_key, kind, key)


class _SnapshotStore(EventStore[str]):
    """The snapshot store that `eventsourcing` is given for one load of one aggregate.

    `get` reads the secret before any event is read, and `put` encrypts under that same secret. So
    if an erasure comes between them, the snapshot's key has already been destroyed.
    """

    def __init__(
        self, database: Database, ring_key: bytes, kind: type[Aggregate], key: str
    ) -> None:
        self._database, self._ring_key, self._kind, self._key = database, ring_key, kind, key
        self._secret: str | None = None
        self._fence: str | None = None
        self.loaded_version = 0

    def get(self, originator_id: UUID | str, **_: Any) -> Iterator[Snapshot]:
        """Return the aggregate's only snapshot, unless it has none that can be used."""
        rows = self._database.rows
        with self._ignoring_failure("read"), suppress(InvalidTag):
            if not (keys := rows(_KEY, self._key)):
                rows(_ADD_KEY, self._key, secrets.token_hex(32))
                keys = rows(_KEY, self._key)
            ((self._secret, self._fence),) = keys
            sql = f"SELECT version, command_id, state FROM {_WITH_LAST_EVENT} WHERE aggregate = ?"
            for version, command_id, state in rows(sql, self._key):
                text = decrypt(self._cipher_key(), state, self._context(version, command_id))
                snapshot = Snapshot(decode_state(self._kind, text))
                self.loaded_version = version
                return iter([snapshot])
        return iter(())

    def put(self, domain_events: Sequence[Any], **_: Any) -> list[Recording[str]]:
        (snapshot,) = domain_events
        rows, version = self._database.rows, snapshot.originator_version
        if self._secret is not None:
            with self._ignoring_failure("saved"):
                sql = "SELECT command_id FROM events WHERE aggregate = ? AND version = ?"
                ((command_id,),) = rows(sql, self._key, version)
                text, context = encode_state(snapshot.aggregate), self._context(version, command_id)
                state = encrypt(self._cipher_key(), text, context)
                rows(_SAVE, version, state, self._key, self._secret)
        return []

    def _cipher_key(self) -> bytes:
        return hmac.digest(self._ring_key, f"{self._key}\n{self._secret}".encode(), "sha256")

    def _context(self, version: int, command_id: str) -> str:
        return f"{self._kind.CODE_DIGEST}\n{self._fence}\n{version}\n{command_id}"

    @contextmanager
    def _ignoring_failure(self, verb: str) -> Iterator[None]:
        """A load can do without its snapshot, whatever is wrong with that."""
        try:
            yield
        except Exception as error:
            cause = type(error).__name__
            logger.warning(f"a snapshot could not be {verb}", aggregate=self._key, cause=cause)
