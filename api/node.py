"""One API process: everything that its routes share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import commands.events  # noqa: F401
from api.instruments import COMMIT_SECONDS
from api.streams.hub import Hub
from commands.identity.tokens import Tokens
from infra.concurrency import Admission, Lane, alongside
from infra.log.log import Log, following
from infra.readmodels.projection import Projection
from infra.readmodels.reader import Reader
from infra.settings import Settings
from infra.store.store import Store
from projections.registry import PROJECTIONS

MAX_REQUESTS = 1024


@dataclass(frozen=True)
class Node:
    settings: Settings
    store: Store
    log: Log
    tokens: Tokens
    hub: Hub
    reads: Lane
    readers: dict[Projection, Reader]
    admission: Admission = field(default_factory=lambda: Admission("requests", MAX_REQUESTS))


@asynccontextmanager
async def running_node(settings: Settings, store: Store) -> AsyncIterator[Node]:
    reads = Lane("reads", threads=3)
    readers = {p: Reader(p, store.catalog, store.signals, reads) for p in PROJECTIONS.values()}
    async with following(store.recorder, store.signals, COMMIT_SECONDS.observe) as log:
        hub = Hub(log)
        try:
            async with alongside(hub.run()):
                yield Node(settings, store, log, Tokens(store.keys, settings), hub, reads, readers)
        finally:
            for reader in readers.values():
                reader.close()
