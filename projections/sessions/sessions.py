"""The read model of sessions: a summary of each, and its inbox.

It also has the order of sessions, of projects and of model configurations. `activity`, `revisions`
and `transcripts` add to it.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from sqlalchemy import Boolean, Column, Index, Table, bindparam, func, select

from commands.sessions import display_order
from commands.sessions.model import session_events as life
from commands.sessions.model.run_events import RunStarted
from commands.sessions.model.session import InboxItem, Kind
from commands.sessions.model.transcript_events import RUN_BEGINNINGS, RUN_ENDINGS, ForkStarted
from commands.sessions.model.work_events import InboxAdded, InboxUpdated
from infra.log.model import Event
from infra.log.row import MAX_POSITION
from infra.readmodels.projection import (
    NUMBER,
    TEXT,
    AfterBatch,
    Change,
    Delete,
    Insert,
    Projection,
    Update,
)
from infra.readmodels.query import Parameter, Query, Statement
from infra.text import preview
from projections.sessions.display_order import ORDER, OrderedList, OrderedRow, OrderedTable, Section

sessions = Projection("sessions", version=2, personal=True)

_TOTALS = ("visible_message_count", "run_count", "total_tokens", "total_cost_micros")

ORDERED_WORKDIRS = OrderedTable(sessions, "workdirs", display_order.WORKDIRS)
ORDERED_CONFIGS = OrderedTable(sessions, "model_configs", display_order.CONFIGS)
ORDERED_SESSIONS = OrderedTable(
    sessions,
    "sessions",
    display_order.SESSIONS,
    Column("cwd", TEXT),
    Column("behavior", TEXT),
    Column("model", TEXT),
    Column("backend", TEXT),
    Column("project_id", TEXT),
    Column("title", TEXT),
    Column("parent_id", TEXT),
    Column("description", TEXT),
    Column("kind", TEXT),
    Column("ssh_host", TEXT),
    Column("ssh_identity_file", TEXT),
    Column("created_at", TEXT),
    Column("run_id", TEXT),
    Column("run_started_at", TEXT),
    Column("run_prompt", TEXT),
    Column("updated_at", TEXT),
    Column("last_user_prompt", TEXT),
    Column("forked_from", TEXT),
    Column("forked_at_index", NUMBER),
    Column("sandboxed", Boolean),
    *(Column(name, NUMBER) for name in _TOTALS),
    Column("ssh_port", NUMBER),
    Column("joined_position", NUMBER),
    # A delegate has no project of its own, but is listed with its parent's.
    Column("root_project_id", TEXT),
    Index("sessions_by_joining", "project_id", "joined_position"),
    Index("sessions_of_project_in_order", "root_project_id", *ORDER),
)
SESSIONS = ORDERED_SESSIONS.table
# A build gets its indexes last, so a fold can find a parent's delegates only by a primary key. A
# top-level session also has a row for each delegate of its delegates.
DELEGATES = Table(
    "delegates",
    sessions.tables,
    Column("parent_id", TEXT, primary_key=True),
    Column("id", TEXT, primary_key=True),
)
INBOX = Table(
    "inbox",
    sessions.tables,
    Column("session_id", TEXT, primary_key=True),
    Column("id", NUMBER, primary_key=True),
    Column("version", NUMBER, nullable=False),
    Column("delivery", TEXT),
    Column("status", TEXT),
    Column("target_run_id", TEXT),
    Column("delivered_run_id", TEXT),
    Column("updated_at", TEXT),
    Column("prompt", TEXT),
    Column("origin", TEXT),
    Column("created_at", TEXT),
)


class SessionRow(OrderedRow, Protocol):
    """A row of the `sessions` table."""

    cwd: str
    ssh_host: str | None
    ssh_port: int | None
    ssh_identity_file: str | None
    behavior: str
    model: str | None
    backend: str | None
    project_id: str | None
    title: str | None
    kind: str | None
    parent_id: str | None
    description: str | None
    created_at: str
    run_id: str | None
    run_started_at: str | None
    run_prompt: str | None
    updated_at: str
    last_user_prompt: str | None
    forked_from: str | None
    forked_at_index: int
    sandboxed: bool
    visible_message_count: int
    run_count: int
    total_tokens: int
    total_cost_micros: int


_PARENTS_PROJECT = select(SESSIONS.c.project_id).where(SESSIONS.c.id == bindparam("parent"))
_ITS_DELEGATES = select(DELEGATES.c.id).where(DELEGATES.c.parent_id == bindparam("parent"))
_FOLLOW_PARENT = (
    SESSIONS.update()
    .where(SESSIONS.c.id.in_(_ITS_DELEGATES))
    .values(root_project_id=_PARENTS_PROJECT.correlate(None).scalar_subquery())
)


def _in_project(event: life.SessionCreated | life.SessionMoved) -> dict[str, Any]:
    id = event.project_id
    return {"project_id": id, "root_project_id": id, "joined_position": event.position}


def _model_of(event: life.SessionCreated | life.SessionConfigured) -> dict[str, Any]:
    return {"model": event.model.get("model"), "backend": event.model.get("backend")}


@sessions.on(life.SessionCreated)
def _created(event: life.SessionCreated) -> Iterator[Change]:
    lineage = event.lineage or {}
    for above in {lineage["parent_session_id"], lineage["root_session_id"]} if lineage else ():
        yield Insert(DELEGATES, {"parent_id": above, "id": event.id})
    if lineage.get("kind") == Kind.WORKER:
        return  # A worker is shown only among its orchestrator's threads.
    row = {
        **{f"ssh_{name}": value for name, value in (event.ssh or {}).items()},
        "kind": lineage.get("kind"),
        "id": event.id,
        # Delegates stay in this order. Any other session is placed by the next event.
        "section": Section.DELEGATES.value,
        "sort_order": event.position,
        "count": 0,
        "cwd": event.cwd,
        "behavior": event.behavior,
        **_model_of(event),
        **_in_project(event),
        "parent_id": lineage.get("parent_session_id"),
        "description": event.description,
        "created_at": event.at,
        "updated_at": event.at,
        "sandboxed": event.sandboxed,
        **dict.fromkeys(_TOTALS, 0),
    }
    yield Insert(SESSIONS, dict.fromkeys(SESSIONS.columns.keys()) | row)
    if parent_id := lineage.get("parent_session_id"):
        yield AfterBatch(1, _FOLLOW_PARENT, {"parent": parent_id})


@sessions.on(life.SessionMoved)
def _moved(event: life.SessionMoved) -> Iterator[Change]:
    yield Update(SESSIONS, event.id, _in_project(event))
    yield AfterBatch(1, _FOLLOW_PARENT, {"parent": event.id})


@sessions.on(ForkStarted)
def _forked(event: ForkStarted) -> Iterator[Change]:
    source = {"forked_from": event.source_session_id, "forked_at_index": event.message_index}
    yield Update(SESSIONS, event.id, source)


def _run_began(event: Any) -> Iterator[Change]:
    prompt = preview(event.prompt) if isinstance(event, RunStarted) else ""
    run = {"run_id": event.run_id, "run_started_at": event.at, "run_prompt": prompt}
    yield Update(SESSIONS, event.id, run)


def _run_ended(event: Event[Any]) -> Iterator[Change]:
    idle = dict.fromkeys(("run_id", "run_started_at", "run_prompt"))
    yield Update(SESSIONS, event.id, idle | {"updated_at": event.at})


sessions.on(life.SessionConfigured)(lambda e: [Update(SESSIONS, e.id, _model_of(e))])
sessions.on(life.SessionTitled)(lambda e: [Update(SESSIONS, e.id, {"title": e.title})])
sessions.on(life.SessionDeleted)(lambda e: [Delete(SESSIONS, e.id)])
_FORGET_INBOX = INBOX.delete().where(INBOX.c.session_id == bindparam("session"))
sessions.on(life.SessionErased)(lambda e: [AfterBatch(1, _FORGET_INBOX, {"session": e.id})])
for _beginning in RUN_BEGINNINGS:
    sessions.on(_beginning)(_run_began)
for _ending in RUN_ENDINGS:
    sessions.on(_ending)(_run_ended)


@sessions.on(InboxAdded)
def _item_added(event: InboxAdded) -> Iterator[Change]:
    item = event.item
    row = {
        "session_id": event.id,
        "id": item.id,
        "version": item.version,
        "delivery": item.delivery,
        "status": item.status,
        "target_run_id": item.target_run_id,
        "delivered_run_id": item.delivered_run_id,
        "updated_at": item.updated_at,
        "prompt": item.prompt,
        "origin": item.origin,
        "created_at": item.created_at,
    }
    yield Insert(INBOX, row)


@sessions.on(InboxUpdated)
def _item_updated(event: InboxUpdated) -> Iterator[Change]:
    values = {
        "delivery": event.delivery,
        "status": event.status,
        "target_run_id": event.target_run_id,
        "delivered_run_id": event.delivered_run_id,
        "version": event.item_version,
        "updated_at": event.at,
    }
    yield Update(INBOX, (event.id, event.item_id), values)


# If an operator has skipped the event that created a session, its row has only a slot.
_IS_WHOLE = SESSIONS.c.behavior.is_not(None)
_LISTED_WITH_PROJECT = SESSIONS.c.root_project_id == Parameter("project_id")

ALL_WORKDIRS, ALL_CONFIGS = OrderedList(ORDERED_WORKDIRS), OrderedList(ORDERED_CONFIGS)
ALL_SESSIONS = OrderedList(ORDERED_SESSIONS, _IS_WHOLE)
SESSIONS_OF_PROJECT = OrderedList(ORDERED_SESSIONS, _LISTED_WITH_PROJECT)

_OLDEST = Statement(
    select(SESSIONS.c.id)
    .where(SESSIONS.c.project_id == Parameter("project_id"))
    .order_by(SESSIONS.c.joined_position)
    .limit(1)
)
_RUNNING = Statement(
    select(func.coalesce(SESSIONS.c.parent_id, SESSIONS.c.id).label("id"))
    .where(_LISTED_WITH_PROJECT, SESSIONS.c.run_id.is_not(None))
    .distinct(),
    is_costly=True,
)
_ITEMS = Statement(
    select(*(column for column in INBOX.c if column is not INBOX.c.session_id))
    .where(INBOX.c.session_id == Parameter("session_id"), INBOX.c.id > Parameter("after"))
    .order_by(INBOX.c.id)
    .limit(Parameter("limit"))
)


def oldest_in_project(project_id: str) -> Query[list[str]]:
    """Find the id of the session that has been in a project longest, if it has any."""
    return _OLDEST.scalars(project_id=project_id)


def running_in_project(project_id: str) -> Query[list[str]]:
    """Find the ids of a project's sessions that have a run, or a delegate with a run."""
    return _RUNNING.scalars(project_id=project_id)


def list_inbox(session_id: str, after: int, limit: int | None) -> Query[list[InboxItem]]:
    found = _ITEMS.rows(session_id=session_id, after=after, limit=limit or MAX_POSITION)
    return found.then(lambda rows: [InboxItem(**row._asdict()) for row in rows])
