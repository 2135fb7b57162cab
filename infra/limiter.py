"""Rate limits in fixed windows. Each process counts for itself, and in a cluster also in Redis."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import limits
from cachetools import LRUCache
from limits.aio.storage import RedisStorage
from limits.errors import StorageError

from infra.errors import RateLimited
from infra.logs import logger
from infra.rates import load_rate_limits
from infra.settings import Settings

MAX_KEYS = 100_000
REDIS_REST_SECONDS = 2


@dataclass(slots=True)
class _Window:
    ends_at: float
    count: int = 0


class Limiter:
    def __init__(self, settings: Settings, namespace: str) -> None:
        self._limits = load_rate_limits()
        # Not the library's own memory storage, which is unbounded and scans every key as it goes.
        self._windows: dict[str, LRUCache[str, _Window]] = {
            n: LRUCache(MAX_KEYS) for n in self._limits
        }
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._shared = _SharedCounts(settings, namespace) if settings.redis_url else None

    async def hit(self, name: str, key: str, *, refundable: bool = False) -> None:
        """Count a request, or refuse it. A refusal is not counted."""
        limit, window = self._limits[name], self._window(name, key)
        if window.count >= limit.amount:
            raise _refusal(window.ends_at)
        window.count += 1
        if self._shared and await self._shared.add(f"{name}/{key}", limit) > limit.amount:
            ends_at = await self._shared.ends_at(f"{name}/{key}")
            if refundable:
                await self._refund(name, key)
            else:
                # The rest of this window's refusals need not ask Redis.
                window.count, window.ends_at = limit.amount, ends_at
            raise _refusal(ends_at)

    @asynccontextmanager
    async def counting(self, failure: type[Exception], name: str, key: str) -> AsyncIterator[None]:
        """Count an attempt only if it fails this way.

        Attempts take turns and are counted up front, so that parallel ones neither slip in under
        the limit nor use it up while they are still undecided.
        """
        async with self._turns.setdefault((name, key), asyncio.Lock()):
            await self.hit(name, key, refundable=True)
            failed = False
            try:
                yield
            except failure:
                failed = True
                raise
            finally:
                if not failed:
                    await self._refund(name, key)

    async def _refund(self, name: str, key: str) -> None:
        window = self._window(name, key)
        window.count = max(window.count - 1, 0)
        if self._shared:
            await self._shared.take_back(f"{name}/{key}", self._limits[name])

    def _window(self, name: str, key: str) -> _Window:
        window, now = self._windows[name].get(key), time.time()
        if window is None or window.ends_at <= now:
            window = self._windows[name][key] = _Window(now + self._limits[name].get_expiry())
        return window


def _refusal(ends_at: float) -> RateLimited:
    return RateLimited(max(1, math.ceil(ends_at - time.time())))


@dataclass(slots=True)
class _Hits:
    total: asyncio.Task[int]
    count: int = 0


class _SharedCounts:
    """While Redis is away every count is 0, which leaves each process to its own."""

    def __init__(self, settings: Settings, namespace: str) -> None:
        from infra.redis import redis_pool

        assert settings.redis_url
        pool: Any = redis_pool(settings.redis_url.get_secret_value())
        self._storage = RedisStorage(
            "async+redis://",
            wrap_exceptions=True,
            implementation="redispy",
            key_prefix=f"{namespace}:limits",
            connection_pool=pool,
        )
        self._gathering: dict[str, _Hits] = {}
        self._away_until = 0.0

    async def add(self, key: str, limit: limits.RateLimitItem) -> int:
        """This hit's place in its window. Hits that arrive together share one round trip."""
        hits = self._gathering.get(key)
        if hits is None:
            hits = self._gathering[key] = _Hits(asyncio.create_task(self._send(key, limit)))
        hits.count += 1
        place = hits.count
        return await hits.total - hits.count + place

    async def take_back(self, key: str, limit: limits.RateLimitItem) -> None:
        await self._increase(key, limit, -1)

    async def ends_at(self, key: str) -> float:
        try:
            # Redis rounds the time left to a second.
            return await self._storage.get_expiry(key) + 0.5
        except StorageError:
            return 0

    async def _send(self, key: str, limit: limits.RateLimitItem) -> int:
        return await self._increase(key, limit, self._gathering.pop(key).count)

    async def _increase(self, key: str, limit: limits.RateLimitItem, amount: int) -> int:
        if time.monotonic() < self._away_until:
            return 0
        try:
            return await self._storage.incr(key, limit.get_expiry(), amount=amount)
        except StorageError:
            if time.monotonic() > self._away_until + 60:
                logger.warning("Redis is away, so this process counts rate limits for itself")
            self._away_until = time.monotonic() + REDIS_REST_SECONDS
            return 0
