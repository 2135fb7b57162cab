"""Retention's sweeps: when one starts, which messages go into each batch, and at what pace."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from commands.audit.erasure import Erasure
from commands.audit.held import held_scopes
from commands.audit.retention import (
    continue_sweep,
    is_paused,
    is_sweeping,
    policy_of,
    start_sweep,
    unerased,
)
from commands.audit.retention_policy import cutoff
from infra import clock
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.history import history_of
from infra.log.log import Log
from infra.log.unit import UnitOfWork
from infra.store.monitor import Monitor
from projections.audit.expiry import START, Cursor, Read, Scan, expired, imported_count, scans_of
from workers.projections.pacing import ReadModelPacer

BATCH_MESSAGES = 400
OVERDUE_SECONDS = 3600
"""A sweep starts once something is this long past its period, and takes all that has expired.

Messages expire all the time, and each sweep ends with a purge of the read models. This makes that
hourly, while a shorter period, a released hold or an import of old messages acts at once.
"""
REST_RATIO = 0.5
"""After each batch, a sweep rests for this share of the time that the batch took."""
TAKEOVER_SECONDS = 5
"""A worker joins no sweep that has moved within this time, since another is carrying it out."""


class _Passed(NamedTuple):
    """How far each scan has found nothing to erase, which spares reading held messages again."""

    basis: object
    """What that finding depends on: the periods, the holds and the last restore."""
    imported: int
    cursors: dict[Scan, Cursor]


class Sweeper:
    def __init__(self, log: Log, read: Read, monitor: Monitor) -> None:
        self._log, self._read, self._monitor = log, read, monitor
        self._passed: dict[str, _Passed] = {}

    async def start_if_due(self, organization: str) -> None:
        """The job that is offered again and again for each organization that has a period."""
        await self._log.barrier()
        aggregates = self._log.aggregates
        if await is_sweeping(aggregates, await policy_of(aggregates, organization)):
            return
        imported = await self._read(imported_count(organization))
        if organization not in self._passed or self._passed[organization].imported != imported:
            self._passed[organization] = _Passed(None, imported, {})
        earlier = clock.from_seconds(time.time() - OVERDUE_SECONDS)
        if keys := await self._next_batch(organization, earlier):
            start = partial(start_sweep, organization=organization, keys=keys)
            await self._log.execute(start, EventMetadata(new_id()))

    async def carry_out(
        self, erasure: Erasure, remove: Callable[[Erasure], Awaitable[object]]
    ) -> Erasure | None:
        """Erase batch after batch, and `remove` each from the store before the next is recorded.

        Return the erasure after its last batch, or None if it is left to another worker.
        """
        idle_seconds = abs(time.time() - clock.to_seconds(erasure.last_batch_at))
        if erasure.version > 1 and idle_seconds < TAKEOVER_SECONDS:
            return None
        pacer = ReadModelPacer(self._monitor)
        while True:
            began = time.monotonic()
            await remove(erasure)
            # The time is fixed, or a busy organization's sweep would never end.
            keys = await self._next_batch(erasure.organization, erasure.requested_at)
            if not keys:
                return erasure
            version, _ = await self._log.execute(
                partial(continue_sweep, scrubbed=erasure, keys=keys), EventMetadata(new_id())
            )
            await asyncio.sleep((time.monotonic() - began) * REST_RATIO)
            await pacer.wait()
            await self._log.barrier()
            current = await self._log.aggregates.find(Erasure, erasure.id)
            if current is None or current.version != version:
                return None
            if version == erasure.version:
                # None of the batch could go after all. The next sweep takes whatever is left.
                return erasure
            erasure = current

    async def _next_batch(self, organization: str, now: str) -> list[str]:
        """Propose the oldest of what has expired and is not held. The commit checks each again."""
        aggregates = self._log.aggregates
        policy = await policy_of(aggregates, organization)
        if await is_paused(aggregates, policy):
            return []
        periods = policy.periods
        scopes = await held_scopes(UnitOfWork(aggregates, EventMetadata(new_id())), organization)
        basis = (periods, scopes, (await history_of(aggregates)).epoch_id)
        passed = self._passed.get(organization, _Passed(None, -1, {}))
        if passed.basis != basis:
            self._passed[organization] = passed = _Passed(basis, passed.imported, {})
        keys: list[str] = []
        for scan in scans_of(periods):
            after, count_before = passed.cursors.get(scan, START), len(keys)
            found = expired(self._read, organization, periods, scan, now, after)
            async with aclosing(found):
                async for it, cursor, *_ in found:
                    is_held = await it.is_held(aggregates, scopes)
                    if not is_held and await unerased(aggregates, it.key):
                        keys.append(it.key)
                        if len(keys) == BATCH_MESSAGES:
                            return keys
                    elif len(keys) == count_before:
                        # A cursor passes nothing that is proposed, since its commit may yet fail.
                        passed.cursors[scan] = cursor
            if len(keys) == count_before:
                passed.cursors[scan] = max(after, (cutoff(scan.days, now), 0))
        return keys
