"""Connections to Redis, which holds nothing that matters."""

from redis.asyncio import BlockingConnectionPool, ConnectionPool

from infra.errors import SetupError

WAIT_SECONDS = 1


def redis_pool(url: str) -> ConnectionPool:
    try:
        pool: ConnectionPool = BlockingConnectionPool.from_url(
            url,
            max_connections=16,
            timeout=WAIT_SECONDS,
            socket_timeout=WAIT_SECONDS,
            socket_connect_timeout=WAIT_SECONDS,
        )
        pool.make_connection()  # type: ignore[no-untyped-call]  # Unconnected, but it checks the options.
    except (ValueError, TypeError):
        raise SetupError("THREADLOG_REDIS_URL: not a valid Redis URL") from None
    return pool
