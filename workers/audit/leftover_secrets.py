"""Erases the personal secrets of people whom release 0.1.0 erased, since it left those stored."""

from contextlib import closing
from functools import partial

from commands.audit.erasure import request_if_owner_erased
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor
from infra.runtime.periodic import every
from infra.store.store import Store
from projections.governance.read_model import governance
from projections.governance.secrets import personal_secret_ids

SWEEP_SECONDS = 3600


async def keep_erasing_secrets(store: Store, log: Log) -> None:
    """Look every hour, since an older worker may finish an erasure during a rolling upgrade."""
    executor = BoundedExecutor("leftover secrets", 1)

    async def request_erasures() -> None:
        with closing(Reader(governance, store.catalog, store.signals, executor)) as reader:
            ids, _ = await reader.read(personal_secret_ids(), at_least=log.tail.position)
        for id in ids:
            request = partial(request_if_owner_erased, keys=store.keys, secret_id=id)
            await log.execute(request, EventMetadata(new_id()))

    await every(SWEEP_SECONDS, request_erasures, "the erasure of leftover secrets")
