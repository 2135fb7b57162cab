"""The log on PostgreSQL."""

from collections.abc import Sequence

from infra.concurrency import Lane
from infra.database.postgres import PostgresDatabase
from infra.log.recorder import HEAD, Recorder, Stale, Versions, as_json
from infra.log.row import Row


class PostgresRecorder(Recorder):
    FIRST_AND_LAST_TWO = """
        SELECT found.* FROM jsonb_array_elements(?::jsonb) AS known, LATERAL (
            SELECT * FROM events WHERE aggregate = known ->> 0 AND version = 1 AND known ->> 1 = '0'
            UNION ALL (
                SELECT * FROM events
                WHERE aggregate = known ->> 0 AND version > greatest(1, (known ->> 1)::bigint)
                ORDER BY version DESC LIMIT 2
            )
        ) AS found
    """

    def __init__(self, database: PostgresDatabase) -> None:
        super().__init__(database)
        # Commits and the barrier have their own connections, so no reader can hold them up.
        self._urgent = PostgresDatabase(database.url, connections=2)
        self._heads = Lane("head reads", threads=1)

    def append(self, rows: Sequence[Row], expected: Versions) -> int:
        # One statement locks, inserts and commits, so a frozen process cannot hold the lock.
        with self._urgent.connect() as connection:
            ((head, stale),) = self._urgent.fetch(
                connection,
                "SELECT * FROM append_events(?::jsonb, ?::jsonb)",
                [as_json(rows), as_json(expected)],
            )
        if stale:
            raise Stale({(aggregate, version) for aggregate, version in stale})
        return int(head)

    async def current_head(self) -> int:
        return int((await self._heads.run(self._urgent.rows, HEAD))[0][0])

    def close(self) -> None:
        self._urgent.close()
        super().close()
