"""The job that alerts a conversation's followers, a channel's members, or those who can approve."""

import asyncio
import time
from functools import partial

from commands.chat import alerts
from commands.chat.alert import Alerting, AlertingRequested
from commands.chat.alerts import Recipients
from commands.chat.mentions import NO_MENTIONS, mentions_in
from commands.chat.message import Message
from commands.identity.membership import Membership, Role, membership_id
from infra.ids import new_id
from infra.jobs.leases import Leases
from infra.jobs.long_job import LongJob
from infra.log.codec import EventMetadata
from infra.log.log import Log
from infra.log.row import Row
from infra.log.unit import UnitOfWork
from infra.runtime.concurrency import SingleFlight
from infra.store.store import Store
from projections.chat.channels import MEMBERS, channels
from projections.chat.follows import followers_of
from projections.chat.messages import messages
from projections.identity.directory import directory, user_ids
from projections.ops.pending_jobs import ALERTING
from workers.agent.read_models import ReadModels
from workers.shares import worker_for

BATCH_PEOPLE, AT_ONCE = 100, 8
STANDBY_SECONDS = 2
"""How long a job is left to the worker whose share it is, which may have died or be too old."""


class Alerter:
    def __init__(self, store: Store, log: Log, read_models: ReadModels, worker: str) -> None:
        self._keys, self._log, self._read_models = store.keys, log, read_models
        self._worker = worker
        self._workers = SingleFlight(partial(asyncio.to_thread, Leases(store.database).holders))
        self._turns = asyncio.Semaphore(AT_ONCE)
        self.job = LongJob(ALERTING, self._alert)
        log.tail.listen(self._watch)

    def _watch(self, rows: list[Row]) -> None:
        """Start at once. The dispatcher makes up for any request that is missed here."""
        for row in rows:
            if row.name == AlertingRequested.TOPIC:
                self.job.start(row.aggregate.partition(":")[2])

    async def _alert(self, id: str) -> None:
        if worker_for(id, await self._workers() | {self._worker}) != self._worker:
            await asyncio.sleep(STANDBY_SECONDS)
        async with self._turns:
            await self._log.barrier()
            alerting = await self._log.aggregates.find(Alerting, id)
            if alerting is None or alerting.done:
                return
            waiting = list((await self._recipients(alerting)).items())
            while True:
                began, batch, waiting = (
                    time.monotonic(),
                    waiting[:BATCH_PEOPLE],
                    waiting[BATCH_PEOPLE:],
                )
                step = partial(_raise, alerting, dict(batch), not waiting)
                await self._log.execute(step, EventMetadata(new_id(), cause=alerting.position))
                if not waiting:
                    return
                # A pause as long as the step leaves at least half of the time to everyone else.
                await asyncio.sleep(time.monotonic() - began)

    async def _recipients(self, alerting: Alerting) -> Recipients:
        """Only those from before the request count, so a backlog waits for no read model."""
        unit, at = UnitOfWork(self._log.aggregates, EventMetadata(new_id())), alerting.position
        source = await alerts.source_of(unit, alerting)
        channel, message = source.channel, source.message if source.is_message else None
        mentions, members, followers = NO_MENTIONS, [], []
        if message:
            mentions = await mentions_in(
                unit, self._keys, channel.organization, message.first_content or ""
            )
            # An agent can be talked into anything, so it cannot call a whole channel.
            mentions = mentions._replace(everyone=mentions.everyone and not message.run_id)
        if source.trigger_id:
            members = await self._admins_of(channel.organization)
        elif source.approval_id or mentions.everyone:
            members = await self._read_models.read(
                channels, MEMBERS.user_ids(channel.id, before=at), at_least=at
            )
        if message and message.root_message_id:
            root = await unit.get(Message, message.root_message_id)
            followers = await self._read_models.read(
                messages, followers_of(root.id, root.user_id, at), at_least=at
            )
        return alerts.recipients_of(source, mentions, members, followers)

    async def _admins_of(self, organization: str) -> list[str]:
        """This only proposes people, so that not every member takes a place in a commit."""
        ids, find = (
            await self._read_models.read(directory, user_ids(organization)),
            self._log.aggregates.find,
        )
        people = [await find(Membership, membership_id(id, organization)) for id in ids]
        return [one.user_id for one in people if one and one.role in (Role.OWNER, Role.ADMIN)]


async def _raise(alerting: Alerting, people: Recipients, is_last: bool, unit: UnitOfWork) -> None:
    await alerts.raise_alerts(unit, await alerts.source_of(unit, alerting), people)
    if is_last:
        await alerts.complete_alerting(unit, alerting.id)
