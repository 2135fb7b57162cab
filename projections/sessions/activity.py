"""The parts of a session's summary that change as it works: its latest prompt, and its totals."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, bindparam, func, select

from commands.sessions.model import run_events as run
from commands.sessions.model.session_events import SessionCreated
from commands.sessions.model.transcript_events import MESSAGES, TranscriptReverted, message_of
from infra.log.model import Event
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Count, Insert, Update
from infra.text import preview
from projections.sessions.sessions import DELEGATES, SESSIONS, sessions

COUNTS = Table(
    "counts",
    sessions.tables,
    Column("session_id", TEXT, primary_key=True),
    Column("measure", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)
LINEAGE = Table(
    "lineage",
    sessions.tables,
    Column("id", TEXT, primary_key=True),
    Column("parent_id", TEXT, nullable=False),
    Column("root_id", TEXT, nullable=False),
)


def _sum(measure: str, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    total = select(func.coalesce(func.sum(COUNTS.c["count"]), 0))
    return (
        total.where(COUNTS.c.measure == measure, *conditions).correlate(SESSIONS).scalar_subquery()
    )


def _own(measure: str) -> ColumnElement[int]:
    return _sum(measure, COUNTS.c.session_id == SESSIONS.c.id)


def _with_delegates(measure: str) -> ColumnElement[int]:
    delegates = select(DELEGATES.c.id).where(DELEGATES.c.parent_id == SESSIONS.c.id)
    return _own(measure) + _sum(measure, COUNTS.c.session_id.in_(delegates.correlate(SESSIONS)))


_SESSION = bindparam("session", type_=TEXT)
_ABOVE = [
    select(column).where(LINEAGE.c.id == _SESSION).scalar_subquery()
    for column in (LINEAGE.c.parent_id, LINEAGE.c.root_id)
]
# The totals are copied into the summaries, so that a list reads one row for each session.
_COPY_TOTALS = (
    SESSIONS.update()
    .where(SESSIONS.c.id.in_([_SESSION, *_ABOVE]))
    .values(
        visible_message_count=_own("messages"),
        run_count=_own("runs"),
        total_tokens=_with_delegates("tokens"),
        total_cost_micros=_with_delegates("cost"),
    )
)


def _count(event: Event[Any], **amounts: int) -> Iterator[Change]:
    for measure, amount in amounts.items():
        yield Count(COUNTS, (event.id, measure), amount)
    yield AfterBatch(1, _COPY_TOTALS, {"session": event.id})


@sessions.on(SessionCreated)
def _created(event: SessionCreated) -> Iterator[Change]:
    if lineage := event.lineage:
        above = {"parent_id": lineage["parent_session_id"], "root_id": lineage["root_session_id"]}
        yield Insert(LINEAGE, {"id": event.id, **above})


def _message(event: Event[Any]) -> Iterator[Change]:
    message = message_of(event)
    assert message
    yield Update(SESSIONS, event.id, {"updated_at": event.at})
    if message.role == "user":
        yield Update(SESSIONS, event.id, {"last_user_prompt": preview(message.content)})
    if message.role != "tool":
        yield from _count(event, messages=1)


for _event in MESSAGES:
    sessions.on(_event)(_message)
sessions.on(run.RunStarted)(lambda event: _count(event, runs=1))


@sessions.on(TranscriptReverted)
def _reverted(event: TranscriptReverted) -> Iterator[Change]:
    yield Update(SESSIONS, event.id, {"last_user_prompt": event.last_prompt})
    yield from _count(event, messages=event.tool_results_removed - event.messages_removed)


@sessions.on(run.UsageCounted)
def _used(event: run.UsageCounted) -> Iterator[Change]:
    if event.agent_id is None:  # A run in chat has no summary.
        tokens = event.input_tokens + event.output_tokens
        yield from _count(event, tokens=tokens, cost=round((event.cost or 0) / 1000))
