"""The envelopes of the events of a session's goal, inbox and delegates."""

from commands.sessions.model import work_events as work
from commands.sessions.model.session import Kind
from projections.frames.sessions.envelopes import Rendered, agent_event, if_present, renders


@renders(work.GoalCreated)
def _goal_created(event: work.GoalCreated) -> Rendered:
    fields = {
        "goal_id": event.goal_id,
        "token_budget": event.token_budget,
        "baseline_tokens": event.baseline_tokens,
        **if_present(objective=event.objective),
    }
    return Rendered("goal_created", fields, event.run_id)


@renders(work.GoalUpdated)
def _goal_updated(event: work.GoalUpdated) -> Rendered:
    fields = {"goal_id": event.goal_id, "token_budget": event.token_budget, "status": event.status}
    return Rendered("goal_updated", fields | if_present(objective=event.objective))


@renders(work.GoalCharged)
def _goal_charged(event: work.GoalCharged) -> Rendered:
    fields = {"child_session_id": event.child_session_id, "tokens": event.tokens}
    return Rendered("goal_charged", fields)


@renders(work.GoalDeleted)
def _goal_deleted(event: work.GoalDeleted) -> Rendered:
    return Rendered("goal_deleted", {"goal_id": event.goal_id})


@renders(work.InboxAdded)
def _inbox_added(event: work.InboxAdded) -> Rendered:
    fields = {
        "item_id": event.item_id,
        "delivery": event.delivery,
        "origin": event.origin,
        "target_run_id": event.target_run_id,
        **if_present(prompt=event.prompt),
    }
    return Rendered("inbox_added", fields)


@renders(work.InboxUpdated)
def _inbox_updated(event: work.InboxUpdated) -> Rendered:
    fields = {
        "item_id": event.item_id,
        "item_version": event.item_version,
        "delivery": event.delivery,
        "status": event.status,
        "target_run_id": event.target_run_id,
        "delivered_run_id": event.delivered_run_id,
    }
    return Rendered("inbox_updated", fields)


@renders(work.DelegateSpawned)
def _delegate_spawned(event: work.DelegateSpawned) -> Rendered:
    fields = {
        **_delegate_identity(event),
        "generation": event.generation,
        "child_run_id": event.child_run_id,
        "background": event.background,
        "tool_call_id": event.tool_call_id,
        "goal_id": event.goal_id,
    }
    if event.kind == Kind.WORKER:
        return agent_event("thread_started", fields)
    if event.kind == Kind.ORCHESTRATOR:
        return Rendered("orchestrator_spawned", fields)
    return Rendered("child_spawned", fields)


@renders(work.DelegateAwaited)
def _delegate_awaited(event: work.DelegateAwaited) -> Rendered:
    fields = {"child_session_id": event.child_session_id, "tool_call_id": event.tool_call_id}
    return Rendered("child_awaited", fields)


@renders(work.DelegateFinished)
def _delegate_finished(event: work.DelegateFinished) -> Rendered:
    fields = {
        **_delegate_identity(event),
        "status": event.status,
        "completion_inbox_id": event.completion_inbox_id,
        **if_present(
            report=event.report,
            failure=event.failure,
            change_summary=event.change_summary,
            verification_summary=event.verification_summary,
        ),
    }
    if event.kind == Kind.WORKER:
        return agent_event("thread_finished", fields)
    if event.kind == Kind.ORCHESTRATOR:
        return Rendered("orchestrator_finished", fields)
    return Rendered("child_finished", fields)


def _delegate_identity(event: work.DelegateSpawned | work.DelegateFinished) -> dict[str, object]:
    id_key = "orchestrator_session_id" if event.kind == Kind.ORCHESTRATOR else "child_session_id"
    fields: dict[str, object] = {
        "kind": event.kind,
        id_key: event.child_session_id,
        **if_present(description=event.description),
    }
    if event.kind == Kind.WORKER:
        fields["name"] = event.description
    return fields
