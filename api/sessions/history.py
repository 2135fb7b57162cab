"""Changing a session's history: reverting it, compacting it, and forking it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from api.http.call import PublicCall
from api.http.inputs import SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, session_of, wait_for_session
from api.sessions.inputs import Count
from api.sessions.transcripts import message_events
from commands.access.rules import Action
from commands.sessions import forking, reverting
from commands.sessions.delegation.delegates import family_of
from commands.sessions.model.run_events import RunCancelled, RunFailed, RunStarted
from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import RUN_ENDINGS, TranscriptReverted, surviving
from commands.sessions.runs import runs
from infra.errors import BadGateway, Conflict, Unavailable
from infra.git.repository import NoRepository, open_repository
from infra.log.model import Event
from infra.shells.location import shell_for
from infra.shells.scratch_copy import with_own_scratch
from projections.sessions.history import authors_of, events_of
from projections.sessions.views import (
    Compacted,
    Forked,
    Regenerated,
    Reverted,
    files_restored_view,
    reverted_view,
)

routes = Routes("Agent sessions")


class AtMessage(SnakeCaseInput, Strict):
    message_idx: Count


@routes(f"POST {SESSION}/revert", Action.USE_AGENTS)
async def revert_session(call: PublicCall, body: AtMessage) -> Reply[Reverted]:
    """Take back a user's message and all that follows it, and restore the files to before it."""
    session = await _request_revert(call, body.message_idx, regenerate=False)

    async def later() -> Reverted:
        reverted, _ = await _reverted(call, session)
        return reverted_view(reverted)

    return Reply.after(later)


@routes(f"POST {SESSION}/regenerate", Action.USE_AGENTS, status=202)
async def regenerate_reply(call: PublicCall, body: AtMessage) -> Reply[Regenerated]:
    """Revert to a user's message, and send that prompt again."""
    session = await _request_revert(call, body.message_idx, regenerate=True)

    async def later() -> Regenerated:
        reverted, (started, *_) = await _reverted(call, session)
        assert isinstance(started, RunStarted)
        prompt = started.prompt or ""
        return {"run_id": started.run_id, "display_prompt": prompt, **files_restored_view(reverted)}

    return Reply.after(later, 202)


@routes(f"POST {SESSION}/compact", Action.USE_AGENTS)
async def compact_session(call: PublicCall) -> Reply[Compacted]:
    """Have the model summarize the transcript, and show it only that summary from now on."""
    session = await session_of(call)
    if (started := runs.start_compaction(call.unit, session)) is None:
        if session.message_count:
            return Reply({"status": "unchanged", "reason": "already_compacted"})
        return Reply({"status": "unchanged", "reason": "no_messages"})

    async def later() -> Compacted:
        ending, *_ = await _from_ending(call, started)
        if isinstance(ending, RunFailed):
            raise BadGateway(f"Nothing was compacted. {ending.message}", code="COMPACTION_FAILED")
        return {"status": "compacted", "compaction_id": started.running.id}

    return Reply.after(later)


@routes(f"POST {SESSION}/fork", Action.USE_AGENTS)
async def fork_session(call: PublicCall, body: AtMessage) -> Reply[Forked]:
    """Make a session with a copy of the transcript, through an assistant's turn and its tools."""
    source, index, node = await session_of(call), body.message_idx, call.node
    await _message_at(call, source, index, "assistant")
    family, costly = await family_of(call.unit, source), call.share_of(node.reports)
    history = await costly.run(events_of, node.log.recorder, source)
    events = forking.part_to_copy(surviving(history), index)
    authors = await costly.run(authors_of, node.log.recorder, family, events[-1].position)
    copy = partial(asyncio.to_thread, with_own_scratch, source.place, node.settings)
    where = await call.request.once("sandbox", copy)
    fork = await forking.fork(call.unit, source, index, events, authors, where)
    return Reply({"session_id": fork.id})


async def _message_at(call: PublicCall, session: Session, index: int, role: str) -> Event[Any]:
    runs.require_idle(session)
    reverting.require_message(session, index)
    (event,) = await message_events(call, session, index, index + 1)
    reverting.require_role(event, role)
    return event


async def _request_revert(call: PublicCall, index: int, regenerate: bool) -> Session:
    session, settings = await session_of(call), call.node.settings
    prompt = await _message_at(call, session, index, "user")
    with suppress(NoRepository):
        repository = await open_repository(shell_for(session.place, settings), settings.data_dir)
        await repository.require_no_merge()
    return reverting.request_revert(call.unit, session, prompt, index, regenerate)


async def _reverted(
    call: PublicCall, session: Session
) -> tuple[TranscriptReverted, list[Event[Any]]]:
    ending, *following = await _from_ending(call, session)
    if isinstance(ending, RunFailed):
        raise Conflict(ending.message or "The revert failed.", code="REVERT_FAILED")
    assert isinstance(ending, TranscriptReverted)
    return ending, following


async def _from_ending(call: PublicCall, started: Session) -> list[Event[Any]]:
    """Wait for the session's run to end, and return the events from its ending on."""

    def has_ended(session: Session) -> bool:
        return session.run is None or session.run.id != started.running.id

    session = await wait_for_session(call, started, has_ended)
    if not has_ended(session):
        raise Unavailable("This server is stopping. The work goes on.", code="OUTCOME_UNKNOWN")
    events = await call.node.reads.run(events_of, call.node.log.recorder, session, started.version)
    ending = next(number for number, one in enumerate(events) if isinstance(one, RUN_ENDINGS))
    if isinstance(events[ending], RunCancelled):
        raise Conflict("It was cancelled.", code="RUN_CANCELLED")
    return events[ending:]
