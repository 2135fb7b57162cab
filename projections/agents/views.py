"""How a chat run and an approval are rendered, in answers, lists and frames alike."""

from typing import Any

import orjson
from typing_extensions import TypedDict

from commands.agents.approval import Approval
from commands.sessions.model import run_events
from commands.sessions.model.chat_events import RunQueued
from commands.sessions.model.session import Session
from infra.log.model import Event

RUN_STATUS_AFTER: dict[type[Event[Session]], str] = {
    RunQueued: "queued",
    run_events.RunClaimed: "running",
    run_events.RunSuspended: "waiting_approval",
    run_events.RunResumed: "queued",
    run_events.RunCompleted: "completed",
    run_events.RunFailed: "failed",
    run_events.RunCancelled: "cancelled",
}
"""The status that a run has after each event that changes it."""


class RunView(TypedDict):
    id: str
    agentId: str
    channelId: str
    threadId: str
    triggerMessageId: str | None
    triggerId: str | None
    deliveryId: str | None
    codingSessionId: str | None
    askedBy: str
    status: str
    failure: str | None
    error: str | None
    replyMessageId: str | None
    readMessageIds: list[str]
    restartedAs: str | None
    createdAt: str
    endedAt: str | None


class ApprovalView(TypedDict):
    id: str
    runId: str
    agentId: str
    channelId: str
    threadId: str
    tool: str
    arguments: Any
    status: str
    note: str | None
    resolvedBy: str | None
    resolvedAt: str | None
    createdAt: str
    expiresAt: str


def run_view(session: Session) -> RunView:
    chat, run = session.in_chat, session.run
    is_running = chat.coding or (run and run.worker)
    under_way = run and (
        "running" if is_running else "waiting_approval" if run.waiting else "queued"
    )
    return {
        "id": session.id,
        "agentId": chat.agent_id,
        "channelId": chat.channel_id,
        "threadId": chat.thread_id,
        "triggerMessageId": chat.trigger_message_id,
        "triggerId": chat.trigger_id,
        "deliveryId": chat.delivery_id,
        "codingSessionId": chat.coding.session_id if chat.coding else None,
        "askedBy": chat.asked_by,
        "status": under_way or chat.status or "queued",
        "failure": chat.failure,
        "error": None if session.erased else chat.error,
        "replyMessageId": chat.reply_id,
        "readMessageIds": list(chat.read_ids),
        "restartedAs": chat.restarted_as,
        "createdAt": session.created_at,
        "endedAt": chat.ended_at,
    }


def approval_view(approval: Approval) -> ApprovalView:
    return {
        "id": approval.id,
        "runId": approval.run_id,
        "agentId": approval.agent_id,
        "channelId": approval.channel_id,
        "threadId": approval.thread_id,
        "tool": approval.tool,
        "arguments": orjson.loads(approval.arguments or "null"),
        "status": approval.status,
        "note": approval.note,
        "resolvedBy": approval.resolved_by,
        "resolvedAt": approval.resolved_at,
        "createdAt": approval.created_at,
        "expiresAt": approval.expires_at,
    }
