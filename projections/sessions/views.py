"""How the parts of a session are shown: its runs, permissions, goal, inbox and delegates.

A model's tools return the same views of goals and delegates as the routes do.
"""

from typing import Literal, NotRequired

import orjson
from typing_extensions import TypedDict

from commands.sessions.model import session as model
from commands.sessions.model.session import (
    ApprovalMode,
    Delegate,
    Delivery,
    GoalStatus,
    Kind,
    Session,
    Tokens,
    action_of,
)
from commands.sessions.model.transcript_events import TranscriptReverted
from infra import clock


class RunAccepted(TypedDict):
    run_id: str | None
    display_prompt: NotRequired[str]
    inbox_id: NotRequired[int]


class FilesRestored(TypedDict):
    workspace_restored: bool
    workspace_error: str | None
    left_alone: list[str]


class Regenerated(FilesRestored):
    run_id: str
    display_prompt: str


class Reverted(FilesRestored):
    transcript_len: int
    messages_removed: int


class Compacted(TypedDict):
    status: Literal["compacted", "unchanged"]
    compaction_id: NotRequired[str]
    reason: NotRequired[Literal["no_messages", "already_compacted"]]


class Forked(TypedDict):
    session_id: str


class Permitted(TypedDict):
    action: str
    resource: str


class RequestedResource(Permitted):
    display: str


class PermissionRequest(TypedDict):
    id: str
    session_id: str
    tool: str
    call_id: str
    created_at_epoch_ms: int
    resources: list[RequestedResource]


class Grant(Permitted):
    id: str
    session_id: str
    created_at: str


class Permissions(TypedDict):
    approval_mode: ApprovalMode
    requests: list[PermissionRequest]
    grants: list[Grant]


class TokenUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    total_tokens: int


class Timestamps(TypedDict):
    created_at: str
    updated_at: str


class Goal(Timestamps):
    session_id: str
    goal_id: str
    objective: str
    status: GoalStatus
    token_budget: int | None
    tokens_used: int
    time_used_ms: int
    accounting_run_id: str | None
    continuation_run_id: str | None
    last_failure: str | None
    retry_at: str | None
    version: int


class InboxItem(Timestamps):
    session_id: str
    id: int
    delivery: Delivery
    prompt: str
    origin: str
    status: str
    target_run_id: str | None
    delivered_run_id: str | None
    version: int


class DelegateFields(Timestamps):
    parent_session_id: str
    root_session_id: str
    execution_mode: Literal["background", "foreground"]
    description: str
    status: str
    generation: int
    run_id: str
    report: str | None
    failure: str | None
    completion_inbox_id: int | None
    version: int


class Child(DelegateFields):
    child_session_id: str
    profile: str
    change_summary: str | None
    verification_summary: str | None


class Orchestrator(DelegateFields):
    orchestrator_session_id: str


class Workstream(TypedDict):
    name: str
    session_id: str
    result: str | None
    status: str
    generation: int
    failure: str | None
    updated_at: str


def permissions_view(root: Session) -> Permissions:
    return {
        "approval_mode": root.approval_mode,
        "requests": [request_view(request) for request in root.requests],
        "grants": [
            {
                "id": grant.id,
                "session_id": root.id,
                "action": grant.action,
                "resource": grant.resource,
                "created_at": grant.created_at,
            }
            for grant in root.grants
        ],
    }


def request_view(request: model.PermissionRequest) -> PermissionRequest:
    action, resource = action_of(request.tool), request.command
    return {
        "id": request.request_id,
        "session_id": request.session_id,
        "tool": request.tool,
        "call_id": request.call_id,
        "created_at_epoch_ms": clock.to_milliseconds(request.created_at),
        "resources": [
            {"action": action, "resource": resource, "display": request.diff or resource}
        ],
    }


def usage_view(tokens: Tokens) -> TokenUsage:
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cache_read,
        "cache_write_tokens": tokens.cache_write,
        "total_tokens": tokens.input + tokens.output,
    }


def files_restored_view(event: TranscriptReverted) -> FilesRestored:
    return {
        "workspace_restored": event.workspace_restored,
        "workspace_error": event.workspace_error,
        "left_alone": orjson.loads(event.left_alone or "[]"),
    }


def reverted_view(event: TranscriptReverted) -> Reverted:
    return {
        "transcript_len": event.transcript_len,
        "messages_removed": event.messages_removed,
        **files_restored_view(event),
    }


def goal_view(session: Session) -> Goal | None:
    goal, run = session.goal, session.run
    if goal is None:
        return None
    continuing = run and run.origin == "goal" and run.id == goal.accounting_run_id
    return {
        "session_id": session.id,
        "goal_id": goal.id,
        "retry_at": run.retry_at if run and goal.accounting_run_id else None,
        "continuation_run_id": goal.accounting_run_id if continuing else None,
        "objective": goal.objective,
        "status": goal.status,
        "token_budget": goal.token_budget,
        "tokens_used": goal.tokens_used,
        "time_used_ms": goal.time_used_ms,
        "accounting_run_id": goal.accounting_run_id,
        "last_failure": goal.last_failure,
        "created_at": goal.created_at,
        "updated_at": goal.updated_at,
        "version": goal.version,
    }


def inbox_item_view(session: Session, item: model.InboxItem) -> InboxItem:
    return {
        "session_id": session.id,
        "id": item.id,
        "delivery": item.delivery,
        "prompt": item.prompt,
        "origin": item.origin,
        "status": item.status,
        "target_run_id": item.target_run_id,
        "delivered_run_id": item.delivered_run_id,
        "created_at": item.created_at,
        "updated_at": item.updated_at,
        "version": item.version,
    }


def child_view(parent: Session, child: Delegate) -> Child:
    return {
        "child_session_id": child.id,
        **_delegate_fields(parent, child),
        "profile": "general",
        "change_summary": child.change_summary,
        "verification_summary": child.verification_summary,
    }


def orchestrator_view(parent: Session, orchestrator: Delegate) -> Orchestrator:
    return {"orchestrator_session_id": orchestrator.id, **_delegate_fields(parent, orchestrator)}


def delegate_view(parent: Session, delegate: Delegate) -> Child | Orchestrator:
    """Show a child or a managed orchestrator. A worker is shown by `workstream_view`."""
    view = child_view if delegate.kind is Kind.CHILD else orchestrator_view
    return view(parent, delegate)


def workstream_view(worker: Delegate) -> Workstream:
    return {
        "name": worker.description,
        "session_id": worker.id,
        "result": worker.report,
        "status": worker.status,
        "generation": worker.generation,
        "failure": worker.failure,
        "updated_at": worker.updated_at,
    }


def _delegate_fields(parent: Session, delegate: Delegate) -> DelegateFields:
    return {
        "parent_session_id": parent.id,
        "root_session_id": parent.root_id,
        "execution_mode": "background" if delegate.background else "foreground",
        "description": delegate.description,
        "status": delegate.status,
        "generation": delegate.generation,
        "run_id": delegate.run_id,
        "report": delegate.report,
        "failure": delegate.failure,
        "completion_inbox_id": delegate.completion_inbox_id,
        "created_at": delegate.created_at,
        "updated_at": delegate.updated_at,
        "version": delegate.version,
    }
