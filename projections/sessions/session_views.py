"""How a session as a whole is shown: as an entry in a list, and as a snapshot."""

from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from commands.sessions.display_order import Slot
from commands.sessions.model.session import Behavior, Kind, Run, Session
from infra import clock
from projections.sessions.display_order import slot_of
from projections.sessions.sessions import SessionRow
from projections.sessions.transcript_views import Transcript, TranscriptPage, Turn
from projections.sessions.views import TokenUsage, Workstream, usage_view, workstream_view
from projections.sessions.workdir_views import (
    LocationFields,
    OrderFields,
    location_view,
    order_view,
)
from projections.sessions.workspace_views import Workspace

LineageKind = Literal["traditional-child", "managed-orchestrator", "worker"]
_LINEAGE_KINDS: dict[str, LineageKind] = {
    Kind.CHILD: "traditional-child",
    Kind.ORCHESTRATOR: "managed-orchestrator",
    Kind.WORKER: "worker",
}


class ForkLink(TypedDict):
    session_id: str
    source_message_idx: int


class ListedFork(ForkLink):
    title: str | None
    deleted: bool


class SessionFields(LocationFields):
    session_id: str
    model: str | None
    backend: str | None
    behavior: Behavior
    project_id: str | None
    title: str | None
    forked_from: ForkLink | None
    created_at: str


class SessionSummary(SessionFields, OrderFields):
    updated_at: str
    last_user_prompt: str | None
    visible_message_count: int
    sandboxed: bool
    run_count: int
    total_tokens: int
    total_cost_micros: int


class SandboxSettings(TypedDict):
    enabled: bool
    no_mount_cwd: bool
    memory_mib: int | None


class SessionMetadata(SessionFields):
    sandbox: SandboxSettings


class ActiveRun(TypedDict):
    run_id: str
    prompt_preview: str
    started_at_epoch_ms: int
    waiting: NotRequired[bool]
    retry_at: NotRequired[str | None]


class RunFailure(TypedDict):
    run_id: str
    failure: str
    message: str


class ResponseTiming(TypedDict):
    last_response_duration_ms: int | None
    last_token_usage: TokenUsage | None
    cumulative_token_usage: TokenUsage | None


class Lineage(TypedDict):
    kind: LineageKind
    parent_session_id: str
    root_session_id: str
    description: str | None


class SessionEntry(TypedDict):
    summary: SessionSummary
    active: bool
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
    message_created_at: list[str]
    message_page: TranscriptPage
    active_run: ActiveRun | None
    run_failure: RunFailure | None
    response_timing: ResponseTiming
    forks: list[ListedFork]
    workspace: Workspace | None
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
        "forked_from": _link_view(row.forked_from, row.forked_at_index)
        if row.forked_from
        else None,
        "created_at": row.created_at,
        "updated_at": row.updated_at,
        "last_user_prompt": row.last_user_prompt,
        "visible_message_count": row.visible_message_count,
        "sandboxed": bool(row.sandboxed),
        "run_count": row.run_count,
        "total_tokens": row.total_tokens,
        "total_cost_micros": row.total_cost_micros,
        **order_view(slot),
    }


def entry_view(row: SessionRow) -> SessionEntry:
    active_run: ActiveRun | None = None
    if row.run_id and row.run_started_at:
        active_run = _active_view(row.run_id, row.run_prompt or "", row.run_started_at)
    return {
        "summary": summary_view(row, slot_of(row)),
        "active": active_run is not None,
        "active_run": active_run,
        # Workers are not listed, and every other delegate's parent is its root.
        "lineage": _lineage_view(row.kind, row.parent_id, row.parent_id, row.description),
    }


def boundary_view(session: Session, epoch_id: str) -> Boundary:
    return {"epoch_id": epoch_id, "sequence_id": session.version}


def snapshot_view(
    session: Session,
    transcript: Transcript,
    forks: list[Session],
    workspace: Workspace | None,
    boundary: Boundary,
) -> Snapshot:
    failure, last, total = session.last_failure, session.last_tokens, session.total_tokens
    return {
        "metadata": _metadata_view(session),
        "messages": transcript["messages"],
        "message_created_at": transcript["created_at"],
        "message_page": transcript["page"],
        "active_run": _run_view(session.run) if session.run else None,
        "run_failure": cast(RunFailure, failure._asdict()) if failure else None,
        "response_timing": {
            "last_response_duration_ms": session.last_response_ms,
            "last_token_usage": usage_view(last) if last else None,
            "cumulative_token_usage": usage_view(total) if total else None,
        },
        "workspace": workspace,
        "forks": [_fork_view(fork) for fork in forks],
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
        "sandbox": {
            "enabled": location.sandboxed,
            "no_mount_cwd": bool(location.scratch),
            "memory_mib": location.memory_mib,
        },
        "model": session.model.get("model"),
        "backend": session.model.get("backend"),
        "behavior": session.behavior,
        "project_id": session.workdir_id,
        "title": session.title,
        "forked_from": _link_view(*session.forked_from) if session.forked_from else None,
        "created_at": session.created_at,
    }


def _link_view(session_id: str, index: int) -> ForkLink:
    return {"session_id": session_id, "source_message_idx": index}


def _fork_view(fork: Session) -> ListedFork:
    assert fork.forked_from
    link = _link_view(fork.id, fork.forked_from.message_index)
    return {**link, "title": None if fork.deleted else fork.title, "deleted": fork.deleted}


def _active_view(run_id: str, prompt_preview: str, started_at: str) -> ActiveRun:
    started = clock.to_milliseconds(started_at)
    return {"run_id": run_id, "prompt_preview": prompt_preview, "started_at_epoch_ms": started}


def _run_view(run: Run) -> ActiveRun:
    view = _active_view(run.id, run.prompt_preview, run.started_at)
    view["waiting"], view["retry_at"] = run.waiting, run.retry_at
    return view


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
