"""The one projection runner: it folds the log into a build, a batch to a transaction."""

import time
from collections.abc import Callable

from sqlalchemy import Connection

from commands.ops.projection_control import ProjectionControl, control_id
from infra.database.base import StoreUnavailable
from infra.log.batches import BatchReader
from infra.log.row import MAX_POSITION, Row
from infra.readmodels.batch import Batch
from infra.readmodels.build import Build, State
from infra.readmodels.checkpoint import CHECKPOINT, Checkpoint
from infra.readmodels.projection import Projection
from infra.runtime.diagnostics import describe
from infra.store.store import Store

BATCH_EVENTS = 4000
BATCH_BYTES = 8 * 1024 * 1024
FIRST_BATCH_EVENTS = 256
CHECK_SECONDS = 1


class Runner:
    """Folds the log into a build that it leads. After `StoreUnavailable`, it no longer leads."""

    def __init__(
        self,
        store: Store,
        projection: Projection,
        build: Build,
        connection: Connection,
        on_halt: Callable[[int | None, Exception], None] = lambda position, error: None,
    ) -> None:
        self._store = store
        self._projection = projection
        self._build = build
        self._connection = connection
        self._on_halt = on_halt
        self._reader = BatchReader(store.recorder, projection.names)
        self._batch_size = FIRST_BATCH_EVENTS
        self._skipped: frozenset[int] | None = None
        self._indexed = False
        self._next_check = time.monotonic() + CHECK_SECONDS
        self.checkpoint = Checkpoint()
        build.create_tables(connection, projection)
        # A new leader may be the release that fixes a halted fold, so it always tries once.
        self._mark(halted_at=None, error=None)

    def step(self) -> bool:
        """Fold a batch, or index a finished build, or swap it in. Return False when idle."""
        if self.fold_towards(MAX_POSITION):
            return True
        if self.checkpoint.error:
            return False
        if not self._indexed:
            try:
                self._build.create_indexes(self._connection, self._projection)
                self._indexed = True
            except StoreUnavailable:
                raise
            except Exception as error:
                # If the build was dropped meanwhile, this raises and the build does not halt.
                self._build.checkpoint()
                self._halt(None, error)
            return True
        if self._build.entry.state is State.BUILDING:
            self._store.catalog.promote(self._build)
        return False

    def fold_towards(self, goal: int) -> bool:
        """Fold one batch. Return False if the build has halted or reached the goal or head."""
        # Writing to a deleted file succeeds, and a fold may seldom touch a table that was dropped.
        if time.monotonic() > self._next_check:
            self._build.check(self._connection, self._projection)
            self._next_check = time.monotonic() + CHECK_SECONDS
        # This read also shows the database that this leader is awake.
        self.checkpoint = self._build.read_checkpoint(self._connection)
        if self.checkpoint.error:
            return False
        after = self.checkpoint.position
        upto, rows = self._reader.read(after, self._batch_size, goal)
        if upto <= after:
            return False
        last = upto == goal or upto < after + self._batch_size
        if not last:
            self._reader.read_ahead(upto, self._batch_size, goal)
        if skipped := self._skips():
            rows = [row for row in rows if row.position not in skipped]
        folded = self._fold(rows, upto)
        return not (folded and last)

    def _fold(self, rows: list[Row], upto: int) -> bool:
        """Rows and checkpoint commit together. A failure narrows the batch to find its cause."""
        narrowest, suspect = self._batch_size == 1, upto
        try:
            with self._build.database.transaction(self._connection) as connection:
                self._advance_checkpoint(upto)
                for group in [[row] for row in rows] if narrowest else [rows]:
                    batch = Batch()
                    for row in group:
                        suspect = row.position
                        for change in self._projection.fold(row):
                            batch.add(change)
                    batch.write(self._build, connection)
        except StoreUnavailable:
            raise
        except Exception as error:
            if narrowest:
                self._halt(suspect, error)
            self._batch_size = max(1, self._batch_size // 4)
            return False
        self.checkpoint = Checkpoint(upto)
        heavy = sum(len(row.private) for row in rows) > BATCH_BYTES
        self._batch_size = (
            self._batch_size // 2 + 1 if heavy else min(self._batch_size * 2, BATCH_EVENTS)
        )
        return True

    def _skips(self) -> frozenset[int]:
        if self._skipped is None:
            control = self._store.recorder.load(
                ProjectionControl, control_id(self._projection.name)
            )
            self._skipped = control.skipped if control else frozenset()
        return self._skipped

    def _advance_checkpoint(self, upto: int) -> None:
        ours = CHECKPOINT.update().where(CHECKPOINT.c.position == self.checkpoint.position)
        if self._connection.execute(ours.values(position=upto)).rowcount != 1:
            raise StoreUnavailable("another leader has moved the checkpoint")

    def _halt(self, position: int | None, error: Exception) -> None:
        self._on_halt(position, error)
        self._mark(
            halted_at=position, error=describe(error) + ("" if position else " while indexing")
        )
        self._skipped = None  # An operator may skip an event before the build resumes.

    def _mark(self, **values: object) -> None:
        with self._build.database.transaction(self._connection) as connection:
            connection.execute(CHECKPOINT.update().values(values))
