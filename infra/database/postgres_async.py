"""Connections to PostgreSQL that the event loop uses directly, for short queries."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from psycopg import AsyncConnection, AsyncRawCursor

from infra.database.base import WAIT_SECONDS, StoreUnavailable

# Planning would take longer than most of these queries do, so a plan is kept and used for any
# values. It is steered towards reading an index in order, whatever the statistics say.
_PLANNING = """
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_sort = off;
    SET random_page_cost = 1;
    SET max_parallel_workers_per_gather = 0
"""
MAX_PREPARED = 500
PLAN_SECONDS = 2
"""How long plans are kept. One that was made for a nearly empty table may use the wrong index."""


class _Connection(AsyncConnection[Any]):
    plans_expire_at = 0.0

    async def rows(self, sql: str, values: Sequence[object]) -> list[Any]:
        if (now := time.monotonic()) > self.plans_expire_at:
            self.plans_expire_at = now + PLAN_SECONDS
            await self.execute("DISCARD PLANS", prepare=False)
        cursor = await self.execute(sql, values, prepare=True)
        return [] if cursor.rownumber is None else await cursor.fetchall()


class AsyncConnections:
    """A bounded pool, which connects when a query needs to.

    `psycopg_pool` connects in the background instead. During an outage its callers would wait for
    their timeout, where ours must learn of the failure at once.
    """

    def __init__(self, conninfo: str, session: str, size: int) -> None:
        self._conninfo, self._session = conninfo, f"{session}; {_PLANNING}"
        self._slots = asyncio.Semaphore(size)
        self._idle: list[_Connection] = []

    async def rows(self, sql: str, values: Sequence[object]) -> list[Any]:
        await self._take_slot()
        try:
            connection = self._idle.pop() if self._idle else await self._connect()
            try:
                rows = await connection.rows(sql, values)
            except BaseException:
                # If the server has restarted, the idle connections are lost too.
                self._idle.append(connection)
                self.close()
                raise
            self._idle.append(connection)
            return rows
        finally:
            self._slots.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().pgconn.finish()

    async def _take_slot(self) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS if self._slots.locked() else None):
                await self._slots.acquire()
        except TimeoutError:
            raise StoreUnavailable("no connection became free in time") from None

    async def _connect(self) -> _Connection:
        connection = await _Connection.connect(
            self._conninfo, autocommit=True, cursor_factory=AsyncRawCursor
        )
        connection.prepared_max = MAX_PREPARED
        await connection.execute(self._session)
        return connection
