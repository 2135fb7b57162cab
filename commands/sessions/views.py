"""Goals and children as both people and models are shown them."""

from typing import Any

from commands.sessions.session import Child, Session


def _named(state: object, names: str) -> dict[str, Any]:
    return {name: getattr(state, name) for name in names.split()}


def goal_view(session: Session) -> dict[str, Any] | None:
    goal, run = session.goal, session.run
    if goal is None:
        return None
    continuing = run and run.origin == "goal" and run.id == goal.accounting_run_id
    return {
        "session_id": session.id,
        "goal_id": goal.id,
        "continuation_run_id": goal.accounting_run_id if continuing else None,
        **_named(goal, "objective status token_budget tokens_used time_used_ms accounting_run_id"),
        **_named(goal, "last_failure created_at updated_at version"),
    }


def child_view(parent: Session, child: Child) -> dict[str, Any]:
    return {
        "child_session_id": child.id,
        "parent_session_id": parent.id,
        "root_session_id": parent.id,
        "profile": "general",
        "execution_mode": "background" if child.background else "foreground",
        **_named(child, "description status generation run_id report failure change_summary"),
        **_named(child, "verification_summary completion_inbox_id created_at updated_at version"),
    }
