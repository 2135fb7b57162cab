"""Connections to Redis, which holds nothing that matters."""

import asyncio
from typing import Any

from redis.asyncio import BlockingConnectionPool, ConnectionPool
from redis.asyncio.connection import AbstractConnection

from infra.errors import SetupError

WAIT_SECONDS = 1


class _Cancellable(AbstractConnection):
    """The library sends through `asyncio.wait_for`, which on Python 3.11 can lose a cancel."""

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        task = asyncio.current_task()
        assert task
        cancels = task.cancelling()
        await super().send_packed_command(command, check_health)
        if task.cancelling() > cancels:
            await self.disconnect(nowait=True)  # Or its next user would get this reply.
            raise asyncio.CancelledError


def redis_pool(url: str) -> ConnectionPool:
    try:
        pool: ConnectionPool = BlockingConnectionPool.from_url(
            url,
            max_connections=16,
            timeout=WAIT_SECONDS,
            socket_timeout=WAIT_SECONDS,
            socket_connect_timeout=WAIT_SECONDS,
        )
        pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
        pool.make_connection()  # type: ignore[no-untyped-call]  # Unconnected, but it checks the options.
    except (ValueError, TypeError):
        raise SetupError("THREADLOG_REDIS_URL: not a valid Redis URL") from None
    return pool
