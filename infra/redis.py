"""Connections to Redis, which holds nothing that matters."""

import asyncio
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, ConnectionPool
from redis.asyncio.connection import AbstractConnection

from infra.errors import SetupError

WAIT_SECONDS = 1


class _Dependable(AbstractConnection):
    """It can always be cancelled, and every way of losing Redis is a `ConnectionError`.

    After any other error, a pipeline keeps its connection from the pool for good.
    """

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        task = asyncio.current_task()
        assert task
        cancels = task.cancelling()
        try:
            await super().send_packed_command(command, check_health)
        except (exceptions.TimeoutError, RuntimeError) as error:
            # The second is how uvloop refuses a write to a socket that was reset.
            raise exceptions.ConnectionError(error) from error
        finally:
            # The library sends through `asyncio.wait_for`, which on Python 3.11 can lose a cancel.
            if task.cancelling() > cancels:
                await self.disconnect(nowait=True)  # Or its next user would get this reply.
                raise asyncio.CancelledError

    async def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*arguments, **options)
        except exceptions.TimeoutError as error:
            raise exceptions.ConnectionError(error) from error


def redis_pool(url: str) -> ConnectionPool:
    try:
        pool: ConnectionPool = BlockingConnectionPool.from_url(
            url,
            max_connections=16,
            timeout=WAIT_SECONDS,
            socket_timeout=WAIT_SECONDS,
            socket_connect_timeout=WAIT_SECONDS,
        )
        pool.connection_class = type("Connection", (_Dependable, pool.connection_class), {})
        pool.make_connection()  # type: ignore[no-untyped-call]  # Unconnected, but it checks the options.
    except (ValueError, TypeError):
        raise SetupError("THREADLOG_REDIS_URL: not a valid Redis URL") from None
    return pool
