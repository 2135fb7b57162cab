"""Forking: a new session that begins with a copy of another's transcript."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from commands.identity.membership import Membership, membership_id
from commands.sessions import lifecycle
from commands.sessions.model.run_events import SkillLoaded, TranscriptSummarized
from commands.sessions.model.session import Session
from commands.sessions.model.transcript_events import (
    ForkStarted,
    MessageCopied,
    SessionForked,
    WordsCopied,
    checkpoint_before,
    message_of,
)
from commands.sessions.runs import permissions
from commands.sessions.session_models import model_of
from commands.sessions.workdirs import Workdir
from infra.errors import Conflict, TooLarge
from infra.log.model import Event
from infra.log.unit import UnitOfWork
from infra.shells.location import WorkLocation

MAX_MESSAGES = 10_000
MAX_CHARACTERS = 32 * 2**20
"""A fork is one commit, and every other write waits for it."""


def part_to_copy(events: list[Event[Any]], index: int) -> list[Event[Any]]:
    """Return the events up to an assistant's message, and on through its tools' results."""
    end = size = 0
    for number, event in enumerate(events, 1):
        if message := message_of(event):
            if message.message_index > index and message.role != "tool":
                break
            end, size = number, size + sum(len(part) for part in message if isinstance(part, str))
            if message.message_index >= MAX_MESSAGES or size > MAX_CHARACTERS:
                raise TooLarge(
                    f"A fork copies at most {MAX_MESSAGES:,} messages, with 32 MiB of text."
                    " Fork at an earlier message."
                )
    return events[:end]


async def fork(
    unit: UnitOfWork,
    source: Session,
    index: int,
    events: list[Event[Any]],
    authors: Iterable[str],
    where: WorkLocation,
) -> Session:
    """Copy `events` into a new session. `authors` are the people whose words may be in them."""
    workdir = await unit.get(Workdir, source.workdir_id) if source.workdir_id else None
    session = await lifecycle.create_session(
        unit,
        source.organization,
        behavior=source.behavior,
        where=where,
        workdir=workdir if workdir and not workdir.deleted else None,
        model=await model_of(unit, source),
    )
    unit.record(session, ForkStarted(source_session_id=source.id, message_index=index))
    unit.record(source, SessionForked(fork_session_id=session.id, message_index=index))
    await permissions.set_mode(unit, session, source.approval_mode)
    for user_id in sorted(authors):
        # An erasure that has begun would not look at events that come after it.
        author = await unit.find(Membership, membership_id(user_id, source.organization))
        if author and author.erased:
            raise Conflict("A person who wrote in this session is erased.", code="USER_ERASED")
        unit.record(session, WordsCopied(user_id=user_id, source_session_id=source.id))
    _copy(unit, session, events)
    return unit.latest(session)


def _copy(unit: UnitOfWork, session: Session, events: list[Event[Any]]) -> None:
    """Copy the messages, and what else the model is shown with them."""
    copied_upto: dict[int, int] = {}
    for number, event in enumerate(events):
        if message := message_of(event):
            following = (events[later] for later in range(number, len(events)))
            checkpoint = checkpoint_before(following)[0] if message.role == "user" else None
            unit.record(session, MessageCopied(**message._asdict(), checkpoint_sha=checkpoint))
        elif isinstance(event, SkillLoaded):
            unit.record(session, replace(event))
        elif isinstance(event, TranscriptSummarized):
            covered = max(new for old, new in copied_upto.items() if old <= event.covers_upto)
            unit.record(session, replace(event, covers_upto=covered))
        copied_upto[event.originator_version] = unit.latest(session).version
