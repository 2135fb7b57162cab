"""The job that carries out an erasure. Every step can be repeated, so a crash only restarts it."""

import asyncio
from collections.abc import Iterable
from functools import partial

from commands.agents.approval import Approval
from commands.audit.erasure import (
    ERASERS,
    PAGE_ROWS,
    Erasure,
    ErasureCompleted,
    erased_with,
    rows_involving,
)
from commands.audit.held import Held
from commands.audit.hold import HoldRoster
from commands.audit.retention import ACTOR_TYPE
from commands.audit.retention_policy import RetentionPolicy
from commands.chat.attachment import Attachment, file_key
from commands.chat.message import Message
from commands.identity.membership import Membership, membership_id
from commands.knowledge.page import PageVersion
from commands.sessions.model.session import Session
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.erasures import scrub
from infra.log.log import Log
from infra.log.model import EVENTS, Aggregate
from infra.log.row import INSTANCE, Row
from infra.log.unit import UnitOfWork
from infra.readmodels.erasable import erases_in_place
from infra.runtime.diagnostics import logger
from infra.runtime.waiting import wait_until
from infra.settings import Settings
from infra.store.store import Store
from projections.registry import PROJECTIONS, installed
from workers.audit.installed_builds import InstalledBuilds
from workers.audit.sweeper import Sweeper
from workers.jobs.session_cleanup import remove_leftovers

_EXPIRING = (Message, Attachment, Session, Approval, PageVersion)
"""The kinds of aggregate that a sweep may erase."""


class Eraser:
    def __init__(self, settings: Settings, store: Store, log: Log, sweeper: Sweeper) -> None:
        self._settings, self._store, self._log, self._sweeper = settings, store, log, sweeper
        self._held_at: dict[str, int] = {}
        """For each erasure that a hold has stopped, the version of the roster of holds then."""

    async def run(self, id: str) -> None:
        await self._log.barrier()
        erasure = await self._log.aggregates.find(Erasure, id)
        if erasure is None or erasure.completed_at:
            return
        roster = await self._log.aggregates.find(HoldRoster, erasure.organization)
        version = roster.version if roster else 0
        if self._held_at.get(id) != version:
            try:
                await self._erase(erasure)
            except Held:
                # The hold came after the request. The erasure stays pending until it is released.
                self._held_at[id] = version
                logger.warning("a legal hold has stopped an erasure", erasure=id)

    async def _erase(self, erasure: Erasure) -> None:
        personal = [projection for projection in PROJECTIONS.values() if projection.personal]
        positions, names = None, None
        if erasure.resource_type == Membership.KIND:
            await self._erase_person(erasure)
        elif erasure.resource_type == RetentionPolicy.KIND:
            swept = await self._sweeper.carry_out(
                erasure, lambda now: self._erase_whole(now, now.last_batch)
            )
            if swept is None:
                return
            erasure = swept
            names = {name for name, event in EVENTS.items() if event.AGGREGATE in _EXPIRING}
        else:
            key = f"{erasure.resource_type}:{erasure.resource_id}"
            rows = await self._erase_whole(erasure, [key])
            positions, names = [row.position for row in rows], {row.name for row in rows}
        if erasure.resource_type in (Message.KIND, RetentionPolicy.KIND):
            personal = [*filter(erases_in_place, personal)]
        elif names is not None:
            # A rebuild takes as long as the log is, so only those that saw these events get one.
            personal = [one for one in personal if not one.names or names & {*one.names}]
        catalog, recorder = self._store.catalog, self._store.recorder
        is_clean = await asyncio.to_thread(
            catalog.erasure_check, personal, await recorder.current_head(), positions
        )
        others = await asyncio.to_thread(
            InstalledBuilds, catalog, installed(self._store).projections, names
        )
        for is_done in (is_clean, others.are_clean, recorder.purge_old_pages):
            await wait_until(partial(asyncio.to_thread, is_done))

        async def complete(unit: UnitOfWork) -> None:
            # Another worker may have completed it, or added a batch that this purge has missed.
            if (current := await unit.get(Erasure, erasure.id)).version == erasure.version:
                unit.record(current, ErasureCompleted())

        await self._log.execute(complete, _caused_by(erasure))

    async def _erase_person(self, erasure: Erasure) -> None:
        recorder, user_id = self._store.recorder, erasure.resource_id
        person = await self._log.aggregates.find(
            Membership, membership_id(user_id, erasure.organization)
        )
        assert person
        # An account's last event is just before its membership's.
        ends = {erasure.organization: person.erased_at_position}
        ends |= {INSTANCE: person.erased_at_position - 1} if erasure.with_account else {}
        async for page in rows_involving(recorder, user_id):
            rows = [row for row in page if row.position <= ends.get(row.organization, 0)]
            await self._erase_whole(erasure, erased_with(user_id, rows))
            await asyncio.to_thread(scrub, recorder, rows, user_id)

    async def _erase_whole(self, erasure: Erasure, keys: Iterable[str]) -> list[Row]:
        """Erase these aggregates and what goes with them. Return their events' rows."""
        erased, _ = await self._log.execute(partial(_decide, list(keys)), _caused_by(erasure))
        for aggregate in erased:
            if isinstance(aggregate, Session):
                await remove_leftovers(self._settings, aggregate)
        return await asyncio.to_thread(self._remove, erased)

    def _remove(self, erased: list[Aggregate]) -> list[Row]:
        recorder = self._store.recorder
        for aggregate in erased:
            if isinstance(aggregate, Attachment):
                self._store.blobs.delete(file_key(aggregate.id))
        rows = sorted(recorder.of_aggregates([aggregate.key for aggregate in erased]))
        for start in range(0, len(rows), PAGE_ROWS):
            scrub(recorder, rows[start : start + PAGE_ROWS])
        return rows


def _caused_by(erasure: Erasure) -> EventMetadata:
    """Until an erasure is completed, its last event is its request, or a sweep's last batch."""
    metadata = EventMetadata(new_id(), cause=erasure.position)
    if erasure.resource_type == RetentionPolicy.KIND:
        metadata.actor_type = ACTOR_TYPE
    return metadata


async def _decide(keys: list[str], unit: UnitOfWork) -> list[Aggregate]:
    erased = {}
    for kind, _, id in (key.partition(":") for key in keys):
        if kind in ERASERS:
            erased.update({aggregate.key: aggregate for aggregate in await ERASERS[kind](unit, id)})
    return list(erased.values())
