"""The one projection runner: it folds the log into a build, a batch to a transaction."""

from sqlalchemy import Connection

from infra.database.base import StoreUnavailable
from infra.log.row import Row
from infra.logs import describe, logger
from infra.readmodels.batch import Batch
from infra.readmodels.build import CHECKPOINT, Build, State, read_checkpoint
from infra.readmodels.projection import Projection
from infra.store.store import Store

BATCH_EVENTS = 4000


class Runner:
    """Runs while it leads the build. `StoreUnavailable` means that it no longer does."""

    def __init__(
        self, store: Store, projection: Projection, build: Build, connection: Connection
    ) -> None:
        self._store = store
        self._projection = projection
        self._build = build
        self._connection = connection
        self._batch_size = BATCH_EVENTS
        self._indexed = False
        build.create_tables(connection, projection)
        # A new leader may be the release that fixes a halted fold, so it always tries once.
        self._mark(halted_at=None, error=None)
        self.position = 0

    def step(self) -> bool:
        """Fold one batch. False when there is nothing more that can be done for now."""
        with self._build.database.translating():
            checkpoint = read_checkpoint(self._connection)
        self.position = checkpoint.position
        if checkpoint.halted_at is not None:
            return False
        recorder = self._store.recorder
        upto = recorder.batch_end(self.position, self._batch_size)
        reaches_head = upto < self.position + self._batch_size
        if upto > self.position and not self._fold(
            recorder.between(self.position, upto, self._projection.names), upto
        ):
            return True
        if reaches_head and not self._indexed:
            self._build.create_indexes(self._connection, self._projection)
            self._indexed = True
            return True
        if reaches_head and self._build.entry.state is State.BUILDING:
            self._store.catalog.promote(self._build)
        return not reaches_head

    def _fold(self, rows: list[Row], upto: int) -> bool:
        """Rows and checkpoint commit together. A failure narrows the batch to find its cause."""
        batch, suspect = Batch(), upto
        try:
            for row in rows:
                suspect = row.position
                for change in self._projection.fold(row):
                    batch.add(change)
            with self._build.database.transaction(self._connection) as connection:
                self._advance_checkpoint(upto)
                batch.write(self._build, connection)
        except StoreUnavailable:
            raise
        except Exception as error:
            if self._batch_size > 1:
                self._batch_size = max(1, self._batch_size // 4)
            else:
                self._halt(suspect, error)
            return False
        self.position = upto
        self._batch_size = min(self._batch_size * 2, BATCH_EVENTS)
        return True

    def _advance_checkpoint(self, upto: int) -> None:
        moved = CHECKPOINT.update().where(CHECKPOINT.c.position == self.position)
        if self._connection.execute(moved.values(position=upto)).rowcount != 1:
            raise StoreUnavailable("another leader has moved the checkpoint")

    def _halt(self, position: int, error: Exception) -> None:
        label = self._build.entry.label
        logger.error("projection halted", build=label, position=position, exc_info=error)
        self._mark(halted_at=position, error=describe(error))

    def _mark(self, **values: object) -> None:
        with self._build.database.transaction(self._connection) as connection:
            connection.execute(CHECKPOINT.update().values(values))
