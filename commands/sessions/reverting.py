"""Taking back a transcript from one prompt on.

The request starts a run that has no prompt. Its worker restores the files, and only then records
that the transcript is reverted, so the two agree once the run has ended.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import orjson

from commands.sessions.model.run_events import ENDINGS, RunCompleted, RunStarted
from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import (
    RevertRequested,
    TranscriptReverted,
    message_of,
)
from commands.sessions.model.work_events import DelegateSpawned
from commands.sessions.runs import steps
from commands.sessions.runs.endings import Outcome, record_outcome
from infra.errors import Invalid
from infra.git.names import escaped
from infra.ids import new_id
from infra.log.model import Event
from infra.log.unit import UnitOfWork
from infra.text import preview

MAX_PATHS_SHOWN = 100

History = Callable[[Session], Awaitable[list[Event[Any]]]]
"""A function that reads a session's surviving events."""


class Restored(NamedTuple):
    """What became of the files."""

    error: str | None
    """This says why they were not restored, or is None if they were."""
    left_alone: tuple[str, ...] = ()


def require_message(session: Session, index: int) -> None:
    if index >= session.message_count:
        message = f"is past the end of the transcript, which has {session.message_count} messages"
        raise Invalid.at("body", "message_idx", message)


def require_role(event: Event[Any], role: str) -> None:
    message = message_of(event)
    assert message
    if message.role != role:
        raise Invalid.at(
            "body", "message_idx", f"has the role {message.role}, and must have {role}"
        )


def request_revert(
    unit: UnitOfWork, session: Session, prompt: Event[Any], index: int, regenerate: bool
) -> Session:
    requested = RevertRequested(
        run_id=new_id(),
        message_index=index,
        from_sequence_id=prompt.originator_version,
        regenerate=regenerate,
    )
    return unit.record(session, requested)


async def complete_revert(
    unit: UnitOfWork, session: Session, history: History, restored: Restored
) -> None:
    run = session.running
    assert run.revert
    events, start = await history(session), run.revert.from_sequence_id
    await _take_back(unit, session, events, start, run.id, history, restored)
    if run.revert.regenerate:
        prompt = message_of(next(event for event in events if event.originator_version == start))
        assert prompt
        steps.begin_run(unit, session, "prompt", prompt.content or "")
    steps.advance(unit, session)


async def _take_back(
    unit: UnitOfWork,
    session: Session,
    events: list[Event[Any]],
    start: int,
    run_id: str,
    history: History,
    restored: Restored,
) -> None:
    """Revert one session from the event `start`, and the work that it gave to delegates since."""
    kept, removed = _split(events, start)
    spawns = [event for event in removed if isinstance(event, DelegateSpawned)]
    first_runs = {spawn.child_session_id: spawn.child_run_id for spawn in reversed(spawns)}
    for id, child_run_id in first_runs.items():
        its_events = await history(delegate := await unit.get(Session, id))
        its_start = next(
            event.originator_version
            for event in its_events
            if isinstance(event, RunStarted) and event.run_id == child_run_id
        )
        await _take_back(unit, delegate, its_events, its_start, run_id, history, restored)
        outcome = _last_outcome(_split(its_events, its_start)[0])
        record_outcome(unit, session, session.delegates[id], outcome, inbox_id=None)
    prompts = [one.content for one in map(message_of, kept) if one and one.role == "user"]
    roles = [one.role for one in map(message_of, removed) if one]
    paths = [escaped(path) for path in restored.left_alone[:MAX_PATHS_SHOWN]]
    reverted = TranscriptReverted(
        run_id=run_id,
        from_sequence_id=start,
        transcript_len=session.message_count - len(roles),
        messages_removed=len(roles),
        tool_results_removed=roles.count("tool"),
        last_prompt=preview(prompts[-1]) if prompts else None,
        workspace_restored=restored.error is None,
        workspace_error=restored.error,
        left_alone=orjson.dumps(paths).decode() if paths else None,
    )
    unit.record(session, reverted)


def _split(events: list[Event[Any]], start: int) -> tuple[list[Event[Any]], list[Event[Any]]]:
    kept = [event for event in events if event.originator_version < start]
    return kept, events[len(kept) :]


def _last_outcome(events: list[Event[Any]]) -> Outcome:
    """Return the result that a delegate has again, once its later generations are taken back."""
    ending = next((event for event in reversed(events) if isinstance(event, ENDINGS)), None)
    if isinstance(ending, RunCompleted):
        return Outcome("completed", ending.response or "")
    return Outcome("reverted")
