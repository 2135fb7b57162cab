"""What each of a session's events publishes. These tests render stored rows, with no server."""

import json
from pathlib import Path

import pytest

import commands.events  # noqa: F401
from commands.sessions.model import chat_events
from commands.sessions.model.session import Session
from infra.log.model import EVENTS
from infra.log.row import Row
from projections.frames.sessions.envelopes import RENDERERS, envelope

SAMPLES_FILE = Path(__file__).parents[1] / "log" / "samples.jsonl"
SAMPLES = {
    row.name: row
    for row in (Row(**json.loads(line)) for line in SAMPLES_FILE.read_text("utf-8").splitlines())
}
# The events of a run in chat go to its channel, and never into an envelope.
SESSION_EVENTS = {
    name
    for name, event in EVENTS.items()
    if event.AGGREGATE is Session and event.__module__ != chat_events.__name__
}

# For each event: its type, the keys that it always has, and the keys that erasure removes.
# "agent/" marks a type that is nested in an event of the type `agent`. `run_id` is the envelope's.
PUBLISHED = {
    "agent_session.created": (
        "session_created",
        "ssh sandboxed behavior project_id model lineage",
        "cwd scratch description",
    ),
    "agent_session.project_changed": ("session_project_changed", "project_id", ""),
    "agent_session.titled": ("session_titled", "", "title"),
    "agent_session.deleted": ("session_deleted", "", ""),
    "agent_session.erased": ("session_erased", "", ""),
    "agent_session.configured": ("session_configured", "model model_config_id", ""),
    "agent_session.forked": ("session_forked", "fork_session_id message_index", ""),
    "agent_session.forked_from": ("session_forked_from", "source_session_id message_index", ""),
    "transcript.words_copied": ("transcript_words_copied", "user_id", ""),
    "transcript.message_copied": (
        "transcript_message_copied",
        "message_index created_at message",
        "",
    ),
    "transcript.compaction_requested": ("compaction_started", "run_id", ""),
    "transcript.revert_requested": ("revert_started", "run_id message_index regenerate", ""),
    "transcript.reverted": (
        "transcript_reverted",
        "run_id transcript_len messages_removed workspace_restored workspace_error left_alone",
        "",
    ),
    "workspace.checkpointed": ("workspace_checkpointed", "run_id commit_sha", "error"),
    "workspace.revision_recorded": (
        "workspace_revision_recorded",
        "run_id id kind base_sha commit_sha additions deletions changed_files transcript_len",
        "",
    ),
    "workspace.revision_requested": ("workspace_revision_requested", "run_id", ""),
    "workspace.revision_failed": ("workspace_revision_failed", "run_id", "error"),
    "workspace.committed": ("workspace_committed", "sha", "branch"),
    "workspace.branch_switched": ("workspace_branch_switched", "created", "branch"),
    "run.skill_loaded": ("run_skill_loaded", "run_id prompt_index", "name"),
    "permission.mode_changed": ("permission_approval_mode_changed", "mode", ""),
    "permission.asked": ("permission_asked", "request", ""),
    "permission.grant_revoked": ("permission_grant_revoked", "grant_id", ""),
    "permission.replied": ("permission_replied", "request_id reply", ""),
    "run.started": (
        "run_started",
        "run_id origin message_index prompt_preview started_at_epoch_ms",
        "prompt",
    ),
    "run.steered": ("run_steered", "run_id message_index", "prompt"),
    "run.claimed": ("run_claimed", "run_id worker", ""),
    "run.suspended": ("run_suspended", "run_id", ""),
    "run.resumed": ("run_resumed", "run_id verdict", ""),
    "run.assistant_replied": (
        "agent/assistant_message",
        "run_id message_index tool_calls",
        "content reasoning",
    ),
    "run.tool_started": ("agent/tool_call_started", "run_id call_id name args_preview", ""),
    "run.tool_finished": (
        "agent/tool_call_finished",
        "run_id call_id name content_preview is_error message_index",
        "content diff",
    ),
    "run.threads_planned": ("run_threads_planned", "run_id", "plan"),
    "run.model_called": ("run_model_called", "run_id provider model input_estimate", ""),
    "run.model_call_failed": ("run_model_call_failed", "run_id retry_at", "message"),
    "run.usage_counted": (
        "agent/token_usage_updated",
        "run_id provider model agent_id user_id usage estimated cost",
        "",
    ),
    "run.summarized": ("run_summarized", "run_id covers_upto", "summary prompt"),
    "run.completed": ("run_completed", "run_id", "response"),
    "run.failed": ("run_failed", "run_id failure", "message"),
    "run.cancelled": ("run_cancelled", "run_id", ""),
    "goal.created": ("goal_created", "run_id goal_id token_budget baseline_tokens", "objective"),
    "goal.updated": ("goal_updated", "goal_id token_budget status", "objective"),
    "goal.charged": ("goal_charged", "child_session_id tokens", ""),
    "goal.deleted": ("goal_deleted", "goal_id", ""),
    "inbox.added": ("inbox_added", "item_id delivery origin target_run_id", "prompt"),
    "inbox.updated": (
        "inbox_updated",
        "item_id item_version delivery status target_run_id delivered_run_id",
        "",
    ),
    "child.spawned": (
        "child_spawned",
        "kind child_session_id generation child_run_id background tool_call_id goal_id",
        "description",
    ),
    "child.awaited": ("child_awaited", "child_session_id tool_call_id", ""),
    "child.finished": (
        "child_finished",
        "kind child_session_id status completion_inbox_id",
        "description report failure change_summary verification_summary",
    ),
}
JSON_VALUES = {
    "tool_calls": [["call_1", "read", "{}"]],
    "original": {"parts": [{"type": "reasoning", "text": "Thinking", "signature": "opaque"}]},
}


def sample(name, **fields):
    """Return the event's stored sample with these fields, and any run id and private field set."""
    row, private = SAMPLES[name], {"@address": ["", "salt", "192.0.2.1"]}
    for field in EVENTS[name].PRIVATE:
        private[field] = ["", "salt", json.dumps(JSON_VALUES.get(field, field))]
    body = json.loads(row.body)
    if "run_id" in body["fields"]:
        body["fields"]["run_id"] = "a run"
    body["fields"] |= fields
    return row._replace(body=json.dumps(body), private=json.dumps(private))


def published(row):
    """Return the type and the keys that a row is published with."""
    shown = envelope(row, "epoch")
    event, prefix = shown["event"], ""
    if event["type"] == "agent":
        assert set(event) == {"type", "event"}
        event, prefix = event["event"], "agent/"
    assert "run_id" not in event
    assert set(shown) - {"run_id"} == {"session_id", "epoch_id", "sequence_id", "at", "event"}
    return prefix + event["type"], set(event) - {"type"} | set(shown) & {"run_id"}


def test_every_session_event_has_a_renderer():
    assert set(RENDERERS) == SESSION_EVENTS


@pytest.mark.parametrize("name", sorted(SESSION_EVENTS))
def test_an_event_publishes_only_its_listed_keys(name):
    type, always, erasable = PUBLISHED[name]
    row = sample(name, stored_later="not public")
    assert published(row) == (type, {*always.split(), *erasable.split()})
    assert published(row._replace(private="{}")) == (type, set(always.split()))


@pytest.mark.parametrize(
    ("name", "of_orchestrator", "of_worker"),
    [
        ("child.spawned", "orchestrator_spawned", "agent/thread_started"),
        ("child.finished", "orchestrator_finished", "agent/thread_finished"),
    ],
)
def test_the_kind_of_a_delegate_decides_the_type_and_keys(name, of_orchestrator, of_worker):
    _, keys = published(sample(name, kind="child"))
    renamed = keys - {"child_session_id"} | {"orchestrator_session_id"}
    assert published(sample(name, kind="orchestrator")) == (of_orchestrator, renamed)
    assert published(sample(name, kind="worker")) == (of_worker, keys | {"name"})


def test_a_new_key_of_a_stored_dictionary_is_not_published():
    public = {
        "ssh": {"host": "box", "port": 22, "identity_file": None},
        "model": {"backend": "anthropic-messages", "model": "small", "max_tokens": 100},
        "lineage": {"kind": "child", "parent_session_id": "parent", "root_session_id": "root"},
    }
    stored = {name: value | {"stored_later": "not public"} for name, value in public.items()}
    event = envelope(sample("agent_session.created", **stored), "epoch")["event"]
    assert {name: event[name] for name in public} == public


@pytest.mark.parametrize(
    ("changes", "type"),
    [
        ({"name": "run.rewound"}, "run_rewound"),
        ({"name_version": EVENTS["run.started"].class_version + 1}, "run_started"),
    ],
)
def test_an_event_from_a_later_release_has_its_type_and_no_fields(changes, type):
    row = sample("run.started")._replace(**changes)
    assert envelope(row, "epoch") == {
        "session_id": row.thread,
        "epoch_id": "epoch",
        "sequence_id": row.version,
        "at": json.loads(row.body)["at"],
        "event": {"type": type},
    }
