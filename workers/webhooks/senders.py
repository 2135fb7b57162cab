"""Running a sender for each active webhook that no other worker has."""

import asyncio
import time
from contextlib import aclosing, closing
from functools import partial

from commands.integrations.webhook import Webhook
from commands.integrations.webhooks import creator_of, headers_of, signing_key, url_of, why_paused
from infra.ids import new_id
from infra.jobs.long_job import LongJob
from infra.log.codec import EventMetadata
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.readmodels.reader import Reader
from infra.runtime.concurrency import BoundedExecutor, Pacer
from infra.runtime.periodic import every
from infra.store.store import Store
from infra.webhooks.cursors import Cursor, Cursors
from infra.webhooks.receiver import Receiver
from projections.frames.feeds.pages import Pages
from projections.governance.read_model import governance
from projections.integrations.webhooks import all_webhook_ids, current_cursor
from workers.webhooks.backlog import Backlog, feed_of
from workers.webhooks.sender import Sender

POLL_SECONDS = 0.1
"""While a sender runs, the worker's tail looks this often, since only urgent events wake it."""
SCAN_SECONDS = 1
_KEY_PREFIX = f"{Webhook.KIND}:"


class Senders:
    def __init__(self, store: Store, log: Log, worker: str) -> None:
        self._store, self._log, self._worker = store, log, worker
        self._cursors = Cursors(store.database)
        self._executor = BoundedExecutor("webhooks", threads=2)
        self._pages = Pages(log, lambda: log.tail.position, Pacer(0))
        self._reader = Reader(governance, store.catalog, store.signals, self._executor)
        self._tasks = LongJob("webhook", self._send)
        self._running: dict[str, Sender] = {}
        self._next_scan = 0.0
        self._changed_at_position = 0
        log.tail.listen(self._on_rows)

    async def run(self) -> None:
        """Run until cancelled."""
        with closing(self._reader):
            try:
                await every(POLL_SECONDS, self._poll, "the delivery of webhooks")
            finally:
                await asyncio.gather(*self._tasks.cancel(), return_exceptions=True)

    def _on_rows(self, rows: list[Row]) -> None:
        for sender in self._running.values():
            sender.notice(rows)
        for row in rows:
            if row.aggregate.startswith(_KEY_PREFIX):
                self._changed_at_position, self._next_scan = row.position, 0

    async def _poll(self) -> None:
        if self._running:
            await self._log.barrier()
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + SCAN_SECONDS
            await self._scan()

    async def _scan(self) -> None:
        ids, _ = await self._reader.read(all_webhook_ids(), self._changed_at_position)
        owners, unit = await self._executor.run(self._cursors.owners), self._unit()
        for id in {*ids, *owners} - self._running.keys():
            if (webhook := await unit.find(Webhook, id)) is None:
                continue
            if webhook.deleted:
                await self._executor.run(self._cursors.delete, id)
            elif owners.get(id) in (None, self._worker) and not await why_paused(unit, webhook):
                self._tasks.start(id)

    async def _send(self, id: str) -> None:
        await self._log.barrier()
        unit, keys = self._unit(), self._store.keys
        history, webhook = await history_of(unit), await unit.get(Webhook, id)
        stored = await self._executor.run(self._cursors.claim, id, self._worker)
        if stored is None or webhook.deleted:
            return
        feed = await feed_of(unit, webhook, await creator_of(unit, webhook))
        backlog = Backlog(self._log, self._pages, self._executor, webhook, feed, history)
        save = partial(self._save, id)
        receiver = Receiver(
            url_of(keys, webhook),
            headers_of(keys, webhook),
            signing_key(keys, webhook),
            public_only=not webhook.may_be_private,
        )
        async with aclosing(receiver):
            cursor = current_cursor(webhook, stored)
            self._running[id] = Sender(self._log, webhook, history, backlog, receiver, cursor, save)
            try:
                await self._running[id].run()
            finally:
                del self._running[id]
        self._next_scan = 0

    async def _save(self, id: str, cursor: Cursor) -> bool:
        return await self._executor.run(self._cursors.save, id, self._worker, cursor)

    def _unit(self) -> UnitOfWork:
        return UnitOfWork(self._log.aggregates, EventMetadata(new_id()))
