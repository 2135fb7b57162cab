"""The handler of each kind of job. It checks that its job is still pending, so a repeat is safe."""

import asyncio
from functools import partial

from commands.agents import approvals
from commands.agents.approval import Approval
from commands.agents.triggers.firing import fire_if_due
from commands.ops.projection_control import (
    ProjectionControl,
    RebuildRequested,
    RebuildStarted,
    control_of,
)
from infra.ids import new_id
from infra.jobs.long_job import LongJob
from infra.jobs.queue import Job
from infra.log.codec import EventMetadata, decode
from infra.log.log import Log
from infra.log.unit import UnitOfWork
from infra.settings import Settings
from infra.store.store import Store
from projections.chat.messages import messages
from projections.ops.pending_jobs import (
    ALERTING,
    ERASURE,
    EXPIRY,
    REBUILD,
    RETENTION,
    REVISION,
    RUN,
    SESSION_CLEANUP,
    TRIGGER,
    WORKDIR_DELETION,
)
from projections.registry import all_projections
from workers.agent.checkpointing import close_revision
from workers.agent.executor import RunExecutor
from workers.audit.eraser import Eraser
from workers.audit.sweeper import Sweeper
from workers.jobs.alerting import Alerter
from workers.jobs.session_cleanup import clean_up
from workers.jobs.workdir_deletion import finish_deletion


def all_jobs(settings: Settings, store: Store, log: Log, executor: RunExecutor) -> dict[str, Job]:
    sweeper = Sweeper(log, partial(executor.read_models.read, messages), store.monitor)
    return {
        REBUILD: partial(_start_rebuild, store, log),
        RUN: executor.wake,
        ALERTING: Alerter(store, log, executor.read_models, executor.id).job,
        ERASURE: LongJob(ERASURE, Eraser(settings, store, log, sweeper).run),
        RETENTION: LongJob(RETENTION, sweeper.start_if_due),
        REVISION: LongJob(REVISION, partial(close_revision, settings, log)),
        SESSION_CLEANUP: LongJob(SESSION_CLEANUP, partial(clean_up, settings, log)),
        WORKDIR_DELETION: LongJob(WORKDIR_DELETION, partial(finish_deletion, log)),
        TRIGGER: partial(_fire_trigger, log),
        EXPIRY: partial(_expire_approval, log),
    }


async def _fire_trigger(log: Log, id: str) -> None:
    await log.execute(partial(fire_if_due, id=id), EventMetadata(new_id()))


async def _expire_approval(log: Log, id: str) -> None:
    async def decide(unit: UnitOfWork) -> None:
        if approval := await unit.find(Approval, id):
            unit.metadata.cause = approval.position
            await approvals.expire(unit, approval)

    await log.execute(decide, EventMetadata(new_id()))


async def _start_rebuild(store: Store, log: Log, key: str) -> None:
    """Add a build to the catalog. Any worker's projector then fills it, also after a crash."""
    name, _, number = key.partition(":")
    version, ours = int(number), all_projections(store).get(name)

    async def decide(unit: UnitOfWork) -> None:
        control = await control_of(unit, name)
        if ours is None or version not in control.versions_to_rebuild:
            return
        if version == ours.version:
            await asyncio.to_thread(store.catalog.begin, ours)
        else:
            # It is for a worker of another release, unless that version has gone for good.
            builds = await asyncio.to_thread(store.catalog.entries)
            if version > ours.version or any(build[1:3] == (name, version) for build in builds):
                return
        unit.metadata.cause = await asyncio.to_thread(_last_request, store, control, version)
        unit.record(control, RebuildStarted(projection=name, projection_version=version))

    await log.execute(decide, EventMetadata(new_id()))


def _last_request(store: Store, control: ProjectionControl, version: int) -> int:
    """Return the position of the latest request to rebuild this version."""
    events = (decode(stored.row) for stored in store.recorder.select_events(control.key))
    return max(
        event.position
        for event in events
        if isinstance(event, RebuildRequested) and event.projection_version == version
    )
