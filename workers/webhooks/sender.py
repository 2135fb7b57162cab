"""Delivering one webhook's events in order, each until its receiver accepts it."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import orjson

from commands.integrations.webhook import Webhook
from commands.integrations.webhooks import creator_of, pause_webhook, why_paused
from infra import clock
from infra.errors import Conflict
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.history import History, history_of
from infra.log.log import Log
from infra.log.row import DAMAGE, MAX_POSITION, Row
from infra.log.unit import UnitOfWork
from infra.runtime.diagnostics import describe, logger
from infra.runtime.outages import when_available
from infra.webhooks.cursors import Cursor
from infra.webhooks.receiver import DeliveryFailed, Receiver
from workers.webhooks.backlog import Backlog, Item

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, LONGEST_RETRY_AFTER_SECONDS = 1, 60, 3600
SAVE_SECONDS, IDLE_SAVE_SECONDS = 0.25, 1
"""How long a cursor may go unsaved after a delivery, and after it has only passed other events.

Each save is a durable commit, which would slow both deliveries and posts if each event had one.
"""


class TakenOver(Exception):
    """Another worker has the webhook's cursor, since this one's lease ran out."""


class Sender:
    """It serves one state of a webhook, and ends at any event of that webhook or any restore."""

    def __init__(
        self,
        log: Log,
        webhook: Webhook,
        history: History,
        backlog: Backlog,
        receiver: Receiver,
        cursor: Cursor,
        save: Callable[[Cursor], Awaitable[bool]],
    ) -> None:
        self._log, self._webhook, self._history = log, webhook, history
        self._backlog, self._receiver = backlog, receiver
        self._cursor = self._saved = cursor
        self._save_cursor = save
        self._saved_at = self._retry_at = 0.0
        self._woken = asyncio.Event()

    def notice(self, rows: list[Row]) -> None:
        """Be told of each new row of the log."""
        self._backlog.notice(rows)
        self._woken.set()

    async def run(self) -> None:
        with suppress(TakenOver):
            while await when_available(self._step, "a webhook"):
                pass
            if not await self._was_restored():
                await self._save()

    async def _step(self) -> bool:
        """Read a page, or make one attempt, or wait. Return False when this sender must end."""
        self._woken.clear()
        await self._log.barrier()
        head = self._log.tail.position
        if not await self._may_deliver():
            return False
        try:
            await self._advance(head)
        except DeliveryFailed as failure:
            await self._back_off(str(failure), failure.retry_after)
            if failure.is_gone:
                await self._log.execute(self._pause_as_gone, EventMetadata(new_id()))
        except (Conflict, *DAMAGE) as damage:
            await self._back_off(f"The log cannot be read: {describe(damage)}", 0)
        return True

    async def _may_deliver(self) -> bool:
        unit = UnitOfWork(self._log.aggregates, EventMetadata(new_id()))
        if await self._was_restored():
            return False
        webhook = await unit.get(Webhook, self._webhook.id)
        self._backlog.limit_to(await creator_of(unit, webhook))
        has_changed = webhook.position != self._webhook.position
        return not (has_changed or await why_paused(unit, webhook))

    async def _was_restored(self) -> bool:
        """If so, the stored cursor is the one to go on from, since it was restored with the log."""
        return (await history_of(self._log.aggregates)).position != self._history.position

    async def _advance(self, head: int) -> None:
        cursor, batch_size = self._cursor, self._webhook.batch_size
        has_delivered = cursor.delivered_at != self._saved.delivered_at
        save_at = self._saved_at + (SAVE_SECONDS if has_delivered else IDLE_SAVE_SECONDS)
        # A save also shows that no other worker has taken the cursor over during a pause.
        is_busy = cursor != self._saved or cursor.position < head
        if is_busy and time.monotonic() >= max(save_at, self._retry_at):
            await self._save()
        elif time.monotonic() < self._retry_at:
            await self._wait(self._retry_at)
        elif cursor.position >= head:
            await self._wait(None if cursor == self._saved else save_at)
        else:
            upto = cursor.batch_upto if cursor.batch_upto > cursor.position else MAX_POSITION
            found = self._backlog.next_items(cursor.position, upto, batch_size or 1)
            if found is None:
                await self._backlog.read(cursor.position, cursor.batch_upto, head)
            else:
                await self._deliver(*found)

    async def _deliver(self, items: list[Item], reached: int) -> None:
        if items and self._webhook.batch_size and self._saved.batch_upto != reached:
            # The next step sends it, since text may be withdrawn while the cursor is being saved.
            self._cursor = self._cursor._replace(batch_upto=reached)
            await self._save()
            return
        delivered_at = self._cursor.delivered_at
        if items:
            self._cursor = self._cursor._replace(batch_upto=reached)
            await self._post(items, reached)
            delivered_at = clock.now()
        started_at, _, batch_upto, *_ = self._cursor
        self._cursor = Cursor(started_at, reached, batch_upto, delivered_at=delivered_at)

    async def _post(self, items: list[Item], reached: int) -> None:
        webhook, payload = self._webhook, items[-1].payload
        if webhook.batch_size:
            payload |= {"type": "batch", "data": [item.payload for item in items]}
        # A replay has ids of its own, or a receiver would take its events for retries.
        id = f"msg_{webhook.id}_{webhook.started_at_position}_{reached}"
        await self._receiver.post(id, orjson.dumps(payload))

    async def _back_off(self, cause: str, retry_after: float) -> None:
        self._backlog.drop()
        failures = self._cursor.failures
        longest = min(FIRST_PAUSE_SECONDS * 2 ** min(failures, 10), LONGEST_PAUSE_SECONDS)
        pause = max(random.uniform(0.5, 1) * longest, min(retry_after, LONGEST_RETRY_AFTER_SECONDS))
        if cause != self._cursor.last_error:
            logger.warning("a webhook is failing", webhook=self._webhook.id, cause=cause)
        self._retry_at = time.monotonic() + pause
        self._cursor = self._cursor._replace(
            failures=failures + 1,
            last_error=cause,
            next_attempt_at=clock.from_seconds(time.time() + pause),
        )
        await self._save()

    async def _pause_as_gone(self, unit: UnitOfWork) -> None:
        pause_webhook(unit, await unit.get(Webhook, self._webhook.id), "gone")

    async def _save(self) -> None:
        if not await self._save_cursor(self._cursor):
            raise TakenOver
        self._saved, self._saved_at = self._cursor, time.monotonic()

    async def _wait(self, until: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(until and until - time.monotonic()):
                await self._woken.wait()
