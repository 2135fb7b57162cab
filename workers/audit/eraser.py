"""The job that carries out an erasure. Every step can be repeated, so a crash only restarts it."""

import asyncio
from collections.abc import Iterable
from functools import partial

from commands.audit.erasure import ERASERS, Erasure, ErasureCompleted
from commands.audit.held import Held
from commands.audit.hold import HoldRoster
from commands.chat.attachment import Attachment, file_key
from commands.chat.message import Message
from commands.identity.membership import Membership, membership_id
from commands.sessions.model.session import Session
from infra.ids import new_id
from infra.log.codec import EventMetadata
from infra.log.erasures import scrub, whose_words
from infra.log.log import Log
from infra.log.model import Aggregate
from infra.log.row import INSTANCE, Row
from infra.log.unit import UnitOfWork
from infra.readmodels.erasable import erases_in_place
from infra.runtime.diagnostics import logger
from infra.runtime.waiting import wait_until
from infra.settings import Settings
from infra.store.store import Store
from projections.registry import PROJECTIONS, installed
from workers.audit.installed_builds import InstalledBuilds
from workers.jobs.session_cleanup import remove_leftovers

PAGE_ROWS = 200


class Eraser:
    def __init__(self, settings: Settings, store: Store, log: Log) -> None:
        self._settings, self._store, self._log = settings, store, log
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
        else:
            key = f"{erasure.resource_type}:{erasure.resource_id}"
            rows = await self._erase_whole(erasure, [key])
            positions, names = [row.position for row in rows], {row.name for row in rows}
        if erasure.resource_type == Message.KIND:
            personal = [*filter(erases_in_place, personal)]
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
            if not (current := await unit.get(Erasure, erasure.id)).completed_at:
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
        for column in ("actor", "subject"):
            after = 0
            while page := await asyncio.to_thread(
                recorder.involving, column, user_id, after, PAGE_ROWS
            ):
                rows = [row for row in page if row.position <= ends.get(row.organization, 0)]
                await self._erase_whole(
                    erasure, {row.aggregate for row in rows if _is_theirs(row, user_id)}
                )
                await asyncio.to_thread(scrub, recorder, rows, user_id)
                after = page[-1].position

    async def _erase_whole(self, erasure: Erasure, keys: Iterable[str]) -> list[Row]:
        """Erase these aggregates and what goes with them. Return their events' rows."""
        erased, _ = await self._log.execute(partial(_decide, list(keys)), _caused_by(erasure))
        for aggregate in erased:
            if isinstance(aggregate, Session):
                await remove_leftovers(self._settings, aggregate)
        return await asyncio.to_thread(self._remove, erased)

    def _remove(self, erased: list[Aggregate]) -> list[Row]:
        recorder, rows = self._store.recorder, []
        for aggregate in erased:
            if isinstance(aggregate, Attachment):
                self._store.blobs.delete(file_key(aggregate.id))
            rows += [stored.row for stored in recorder.select_events(aggregate.key)]
        for start in range(0, len(rows), PAGE_ROWS):
            scrub(recorder, rows[start : start + PAGE_ROWS])
        return rows


def _caused_by(erasure: Erasure) -> EventMetadata:
    """Until an erasure is completed, its last event is its request."""
    return EventMetadata(new_id(), cause=erasure.position)


async def _decide(keys: list[str], unit: UnitOfWork) -> list[Aggregate]:
    erased = {}
    for kind, _, id in (key.partition(":") for key in keys):
        if kind in ERASERS:
            erased.update({aggregate.key: aggregate for aggregate in await ERASERS[kind](unit, id)})
    return list(erased.values())


def _is_theirs(row: Row, user_id: str) -> bool:
    """Say whether the row has the person's words, or is seen by them alone, like a secret."""
    return user_id in whose_words(row) or row.audience == f"user:{user_id}"
