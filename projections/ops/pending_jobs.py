"""The jobs that the log has asked for and that are not yet done. The dispatcher offers each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import Boolean, Column, Index, Table, select, union_all

from commands.agents.approval import ApprovalRequested, ApprovalResolved
from commands.agents.triggers.trigger import (
    TriggerConfigured,
    TriggerDeleted,
    TriggerFired,
    TriggerPaused,
    TriggerResumed,
)
from commands.audit.erasure import ErasureCompleted, ErasureRequested, RetentionApplied
from commands.audit.retention_policy import Periods, RetentionChanged
from commands.chat.alert import AlertingCompleted, AlertingRequested
from commands.ops.projection_control import RebuildRequested, RebuildStarted
from commands.sessions.cleanup import CleanupCompleted, CleanupRequested
from commands.sessions.model import run_events as run
from commands.sessions.model.chat_events import CodingStarted
from commands.sessions.model.session_events import SessionDeleted
from commands.sessions.model.transcript_events import RUN_BEGINNINGS, RUN_ENDINGS
from commands.sessions.model.workspace_events import (
    RevisionFailed,
    RevisionRecorded,
    RevisionRequested,
)
from commands.sessions.workdir_deletion import WorkdirDeletionCompleted, WorkdirDeletionRequested
from infra import clock
from infra.log.model import Event
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from infra.readmodels.query import Parameter, Query, Statement

pending_jobs = Projection("owed", version=2)

REBUILD, RUN, ERASURE, EXPIRY = "rebuild", "run", "erasure", "expiry"
ALERTING, RETENTION, TRIGGER = "alerting", "retention", "trigger"
REVISION, SESSION_CLEANUP, WORKDIR_DELETION = "revision", "session_cleanup", "workdir_deletion"

PENDING_JOBS = Table(
    "owed",
    pending_jobs.tables,
    Column("job", TEXT, primary_key=True),
    Column("key", TEXT, primary_key=True),
    Column("since", TEXT, nullable=False),
    Column("position", NUMBER, nullable=False),
    Column("worker", TEXT),
    Column("waiting", Boolean, nullable=False),
)
# These jobs are never done, so they are kept apart from those whose age shows that one is stuck.
STANDING_JOBS = PENDING_JOBS.to_metadata(pending_jobs.tables, name="standing_jobs")
# These jobs are due only at their `since`. The index spares each poll those that are not.
TIMED_JOBS = PENDING_JOBS.to_metadata(pending_jobs.tables, name="timed_jobs")
Index("timed_jobs_by_time", TIMED_JOBS.c.since)


def _pending(
    job: str, key: str, event: Event[Any], due: str | None = None, table: Table = PENDING_JOBS
) -> Insert:
    unclaimed = {"worker": None, "waiting": False}
    return Insert(
        table,
        {"job": job, "key": key, "since": due or event.at, "position": event.position, **unclaimed},
    )


pending_jobs.on(ErasureRequested)(lambda e: [_pending(ERASURE, e.id, e)])
pending_jobs.on(ErasureCompleted)(lambda e: [Delete(PENDING_JOBS, (ERASURE, e.id))])
pending_jobs.on(AlertingRequested)(lambda e: [_pending(ALERTING, e.id, e)])
pending_jobs.on(AlertingCompleted)(lambda e: [Delete(PENDING_JOBS, (ALERTING, e.id))])
pending_jobs.on(ApprovalRequested)(lambda e: [_pending(EXPIRY, e.id, e, e.expires_at, TIMED_JOBS)])
pending_jobs.on(ApprovalResolved)(lambda e: [Delete(TIMED_JOBS, (EXPIRY, e.id))])
pending_jobs.on(CleanupRequested)(lambda e: [_pending(SESSION_CLEANUP, e.id, e)])
pending_jobs.on(CleanupCompleted)(lambda e: [Delete(PENDING_JOBS, (SESSION_CLEANUP, e.id))])
pending_jobs.on(WorkdirDeletionRequested)(lambda e: [_pending(WORKDIR_DELETION, e.id, e)])
pending_jobs.on(WorkdirDeletionCompleted)(
    lambda e: [Delete(PENDING_JOBS, (WORKDIR_DELETION, e.id))]
)
pending_jobs.on(RevisionRequested)(lambda e: [_pending(REVISION, e.id, e)])
for _closing in (RevisionRecorded, RevisionFailed, SessionDeleted):
    pending_jobs.on(_closing)(lambda e: [Delete(PENDING_JOBS, (REVISION, e.id))])
for _beginning in RUN_BEGINNINGS:
    pending_jobs.on(_beginning)(lambda e: [_pending(RUN, e.id, e)])
pending_jobs.on(run.RunClaimed)(lambda e: [Update(PENDING_JOBS, (RUN, e.id), {"worker": e.worker})])
for _waiting in (run.RunSuspended, CodingStarted):
    pending_jobs.on(_waiting)(
        lambda e: [Update(PENDING_JOBS, (RUN, e.id), {"worker": None, "waiting": True})]
    )
pending_jobs.on(run.RunResumed)(
    lambda e: [Update(PENDING_JOBS, (RUN, e.id), {"waiting": False, "since": e.at})]
)
for _ending in RUN_ENDINGS:
    pending_jobs.on(_ending)(lambda e: [Delete(PENDING_JOBS, (RUN, e.id))])


def _rescheduled(event: Event[Any]) -> Iterator[Change]:
    yield Delete(TIMED_JOBS, (TRIGGER, event.id))
    if due := getattr(event, "next_run_at", None):
        yield _pending(TRIGGER, event.id, event, due, TIMED_JOBS)


for _event in (TriggerConfigured, TriggerResumed, TriggerFired, TriggerPaused, TriggerDeleted):
    pending_jobs.on(_event)(_rescheduled)


@pending_jobs.on(RetentionChanged)
def _retention_changed(event: RetentionChanged) -> Iterator[Change]:
    yield Delete(STANDING_JOBS, (RETENTION, event.id))
    if Periods(event.days, event.channel_days).finite():
        yield _pending(RETENTION, event.id, event, table=STANDING_JOBS)


@pending_jobs.on(RetentionApplied)
def _retention_applied(event: RetentionApplied) -> Iterator[Change]:
    # A long sweep is not stuck while it moves, so its age counts from its last batch.
    yield Delete(PENDING_JOBS, (ERASURE, event.id))
    yield _pending(ERASURE, event.id, event)


@pending_jobs.on(RebuildRequested)
def _rebuild_requested(event: RebuildRequested) -> Iterator[Change]:
    key = f"{event.projection}:{event.projection_version}"
    yield _pending(REBUILD, key, event)


@pending_jobs.on(RebuildStarted)
def _rebuild_started(event: RebuildStarted) -> Iterator[Change]:
    yield Delete(PENDING_JOBS, (REBUILD, f"{event.projection}:{event.projection_version}"))


class PendingJob(NamedTuple):
    job: str
    key: str
    since: str
    position: int
    worker: str | None
    waiting: bool


_ALL_DUE = union_all(
    select(PENDING_JOBS), select(TIMED_JOBS).where(TIMED_JOBS.c.since <= Parameter("now"))
).subquery("due")
_DUE = Statement(select(_ALL_DUE).order_by(_ALL_DUE.c.since))
_STANDING = Statement(select(STANDING_JOBS))


def list_standing_jobs() -> Query[list[PendingJob]]:
    """Find the jobs that are offered for as long as a setting asks for them."""
    return _STANDING.rows().then(lambda rows: [PendingJob(*row) for row in rows])


def list_pending_jobs() -> Query[list[PendingJob]]:
    """Find the jobs that are due, oldest first."""
    return _DUE.rows(now=clock.now()).then(lambda rows: [PendingJob(*row) for row in rows])
