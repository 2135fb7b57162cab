"""The state of one API process, which all of its routes share."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

import commands.events  # noqa: F401
from api.http.edge import Edge
from api.identity.provider_check import ProviderCheck
from api.instruments import COMMIT_SECONDS
from api.probe import Probe
from api.streams.hub import Hub
from commands.access.denials import Denials
from commands.identity.tokens import Tokens
from infra.live.pubsub import open_pubsub
from infra.log.log import Log, following
from infra.log.row import Row
from infra.ratelimit.limiter import Limiter
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor, ConcurrencyLimit, alongside
from infra.runtime.fairness import FairExecutor
from infra.settings import Settings
from infra.store.store import Store
from projections.chat.channels import MEMBERS, channels
from projections.registry import PROJECTIONS, installed

if TYPE_CHECKING:
    from infra.database.redis_check import RedisCheck
    from infra.oidc.provider import Provider

MAX_REQUESTS = 512
MAX_UPLOADS = 64


class Node:
    def __init__(self, settings: Settings, store: Store, log: Log, public_url: str) -> None:
        self.settings, self.store, self.log = settings, store, log
        self.edge = Edge(settings, public_url)
        self.limiter = Limiter(settings, store.keys.namespace)
        self.redis_check: RedisCheck | None = None
        if settings.redis_url:
            from infra.database import redis_check  # Only a cluster imports Redis's client.

            url = settings.redis_url.get_secret_value()
            self.redis_check = redis_check.RedisCheck(url, store.keys.namespace)
        self.request_limit = ConcurrencyLimit("requests", MAX_REQUESTS)
        self.tokens = Tokens(store.keys, settings)
        self.providers: dict[str, Provider] = {}
        for config in settings.auth_providers:
            from infra.oidc import provider  # Slow to import, and many servers have none.

            self.providers[config.provider_id] = provider.Provider(config, store.keys.nonces)
        self.provider_check = ProviderCheck(self.providers, store.vault, settings.allows_passwords)
        self.denials = Denials(log)
        self.hub = Hub(log)
        self.probe, self.scrapes = (
            Probe(store.monitor, log.tail),
            BoundedExecutor("scrapes", 1, backlog=64),
        )
        self.reads = BoundedExecutor("reads", threads=3)
        self.uploads, self.file_work = (
            ConcurrencyLimit("uploads", MAX_UPLOADS),
            BoundedExecutor("file reads and writes", threads=4),
        )
        # These reads can be slow, so they have threads of their own.
        self.searches = FairExecutor("searches", threads=2)
        self.reports = FairExecutor("audit reads and summaries", threads=2)
        self.verifications = BoundedExecutor("verifications", threads=1, backlog=4)
        self.readers = {
            projection: Reader(projection, store.catalog, store.signals, self.reads)
            for projection in PROJECTIONS.values()
        }
        # Reads of an installed read model may queue for its connection, but not on our threads.
        for projection in installed(store).projections.values():
            threads = BoundedExecutor(f"reads of {projection.name}", threads=2)
            self.readers[projection] = Reader(projection, store.catalog, store.signals, threads)

    async def rows_at(self, positions: Sequence[int]) -> list[Row]:
        """Read a page of the log's rows, in log order."""
        return await self.log.recorder.page_at(positions, self.reads)

    async def members_of(self, channel_id: str) -> list[str]:
        user_ids, position = await self.readers[channels].read(
            MEMBERS.user_ids(channel_id), self.log.tail.position
        )
        # Each of them must be found among the aggregates.
        await self.log.tail.wait_for_position(position)
        return user_ids

    async def aclose(self) -> None:
        await self.denials.close_windows()
        for provider in self.providers.values():
            await provider.close()
        for reader in self.readers.values():
            reader.close()


@asynccontextmanager
async def running_node(settings: Settings, store: Store, public_url: str) -> AsyncIterator[Node]:
    async with following(store.recorder, store.signals, COMMIT_SECONDS.observe) as log:
        node = Node(settings, store, log, public_url)
        if node.redis_check:
            await node.redis_check.check()
        async with (
            aclosing(node),
            alongside(
                node.hub.run(),
                node.denials.run(),
                open_pubsub(settings, store).receive(node.hub.forward_delta),
                *([node.redis_check.keep_checking()] if node.redis_check else []),
            ),
        ):
            yield node
