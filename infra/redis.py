"""Connections to Redis, which holds nothing that matters."""

from redis.asyncio import BlockingConnectionPool, ConnectionPool

from infra.errors import SetupError

WAIT_SECONDS = 1


def redis_pool(url: str) -> ConnectionPool:
    try:
        return BlockingConnectionPool.from_url(
            url,
            max_connections=16,
            timeout=WAIT_SECONDS,
            socket_timeout=WAIT_SECONDS,
            socket_connect_timeout=WAIT_SECONDS,
        )
    except ValueError:
        raise SetupError("THREADLOG_REDIS_URL: not a valid Redis URL") from None
