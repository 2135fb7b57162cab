"""How a session as a whole is shown: as an entry in a list, and as a snapshot."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from commands.sessions.display_order import Slot
from commands.sessions.model.session import Behavior, Kind, Run, Session
from projections.sessions.display_order import slot_of
from projections.sessions.sessions import SessionRow
from projections.sessions.transcript_views import Turn
from projections.sessions.views import Workstream, workstream_view
from projections.sessions.workdir_views import (
    LocationFields,
    OrderFields,
    location_view,
    order_view,
)

LineageKind = Literal["traditional-child", "managed-orchestrator", "worker"]
_LINEAGE_KINDS: dict[str, LineageKind] = {
    Kind.CHILD: "traditional-child",
    Kind.ORCHESTRATOR: "managed-orchestrator",
    Kind.WORKER: "worker",
}


class SessionFields(LocationFields):
    session_id: str
    model: str | None
    backend: str | None
    behavior: Behavior
    project_id: str | None
    title: str | None
    created_at: str


class SessionSummary(SessionFields, OrderFields):
    pass


class SessionMetadata(SessionFields):
    sandbox: dict[str, bool]


class PresentedSession(SessionMetadata, OrderFields):
    """A summary that also has `sandbox`, which the OpenAPI document does not promise."""


class ActiveRun(TypedDict):
    run_id: str
    started_at: str
    waiting: NotRequired[bool]
    retry_at: NotRequired[str | None]


class Lineage(TypedDict):
    kind: LineageKind
    parent_session_id: str
    root_session_id: str
    description: str | None


class SessionEntry(TypedDict):
    summary: SessionSummary
    active_run: ActiveRun | None
    lineage: Lineage | None


class OrderedSessions(TypedDict):
    pinned: bool
    sessions: list[SessionSummary]


class Boundary(TypedDict):
    epoch_id: str
    sequence_id: int


class Snapshot(TypedDict):
    metadata: SessionMetadata
    messages: list[Turn]
    active_run: ActiveRun | None
    lineage: Lineage | None
    threads: list[Workstream]
    thread_event_boundary: Boundary


def summary_view(row: SessionRow, slot: Slot) -> SessionSummary:
    return {
        "session_id": row.id,
        "cwd": row.cwd,
        "ssh_host": row.ssh_host,
        "ssh_port": row.ssh_port,
        "ssh_identity_file": row.ssh_identity_file,
        "model": row.model,
        "backend": row.backend,
        "behavior": Behavior(row.behavior),
        "project_id": row.project_id,
        "title": row.title,
        "created_at": row.created_at,
        **order_view(slot),
    }


def entry_view(row: SessionRow) -> SessionEntry:
    active_run: ActiveRun | None = None
    if row.run_id and row.run_started_at:
        active_run = {"run_id": row.run_id, "started_at": row.run_started_at}
    return {
        "summary": summary_view(row, slot_of(row)),
        "active_run": active_run,
        # Workers are not listed, and every other delegate's parent is its root.
        "lineage": _lineage_view(row.kind, row.parent_id, row.parent_id, row.description),
    }


def presented_view(session: Session, slot: Slot) -> PresentedSession:
    return {**_metadata_view(session), **order_view(slot)}


def boundary_view(session: Session, epoch_id: str) -> Boundary:
    return {"epoch_id": epoch_id, "sequence_id": session.version}


def snapshot_view(session: Session, messages: list[Turn], boundary: Boundary) -> Snapshot:
    return {
        "metadata": _metadata_view(session),
        "messages": messages,
        "active_run": _run_view(session.run) if session.run else None,
        "lineage": _lineage_view(
            session.kind, session.parent_id, session.root_id, session.description
        ),
        "threads": [workstream_view(worker) for worker in session.delegates_of(Kind.WORKER)],
        "thread_event_boundary": boundary,
    }


def _metadata_view(session: Session) -> SessionMetadata:
    location = session.place
    return {
        "session_id": session.id,
        **location_view(location),
        "sandbox": {"enabled": location.sandboxed, "no_mount_cwd": bool(location.scratch)},
        "model": session.model.get("model"),
        "backend": session.model.get("backend"),
        "behavior": session.behavior,
        "project_id": session.workdir_id,
        "title": session.title,
        "created_at": session.created_at,
    }


def _run_view(run: Run) -> ActiveRun:
    return {
        "run_id": run.id,
        "started_at": run.started_at,
        "waiting": run.waiting,
        "retry_at": run.retry_at,
    }


def _lineage_view(
    kind: str | None, parent_id: str | None, root_id: str | None, description: str | None
) -> Lineage | None:
    if not (kind and parent_id and root_id):
        return None
    return {
        "kind": _LINEAGE_KINDS[kind],
        "parent_session_id": parent_id,
        "root_session_id": root_id,
        "description": description,
    }
