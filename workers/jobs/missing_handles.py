"""Gives a handle to each person whom release 0.1.0 added, before or during an upgrade."""

import asyncio
from contextlib import closing
from functools import partial

from commands.identity.handles import HandleChanged, give_missing_handle
from commands.identity.membership import UserCreated
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.row import Row
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor
from infra.runtime.outages import when_available
from infra.store.store import Store
from projections.identity.directory import directory, users_without_handle


async def keep_giving_handles(store: Store, log: Log) -> None:
    """Look now, and again whenever a person is added without a handle. Run until cancelled."""
    woken, executor = asyncio.Event(), BoundedExecutor("missing handles", 1)

    def note_missing(rows: list[Row]) -> None:
        added = {row.subject for row in rows if row.name == UserCreated.TOPIC}
        if added and added - {row.subject for row in rows if row.name == HandleChanged.TOPIC}:
            woken.set()

    async def give_handles() -> None:
        with closing(Reader(directory, store.catalog, store.signals, executor)) as reader:
            people, _ = await reader.read(users_without_handle(), at_least=log.tail.position)
        for organization, id, _ in sorted(people, key=lambda person: person.position):
            give = partial(
                give_missing_handle, keys=store.keys, organization=organization, user_id=id
            )
            await log.execute(give, EventMetadata(new_id()))

    log.tail.listen(note_missing)
    woken.set()
    while await woken.wait():
        woken.clear()
        await when_available(give_handles, "the giving of missing handles")
