"""Finding the messages, and the agents' runs without a reply, that have outlived their period.

The tables are part of the messages read model. A row leaves its index by age when it is erased.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Column, Index, Table, literal, select, tuple_

from commands.audit.dry_run import DryRun
from commands.audit.hold import Scope
from commands.audit.retention import Dated
from commands.audit.retention_policy import Periods, cutoff
from commands.chat.attachment import Attachment
from commands.chat.message import Message, MessagePosted
from commands.sessions.model.chat_events import RunAnswered, RunQueued
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionErased
from infra import clock
from infra.log.unit import Aggregates
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Insert
from infra.readmodels.query import Parameter, Query, Statement, among
from projections.chat.messages import MESSAGES, messages

PAGE_ROWS = 500

# A run is erased with its reply. One that was cancelled has none, and may still hold a model's
# text.
UNANSWERED_RUNS = Table(
    "unanswered_runs",
    messages.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    *(
        Column(name, TEXT, nullable=False)
        for name in ("stored_by", "channel_id", "user_id", "created_at")
    ),
    Index("unanswered_runs_by_age", "stored_by", "created_at", "position"),
)
IMPORTS = Table(
    "imports",
    messages.tables,
    Column("organization", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


@messages.on(RunQueued)
def _queued(event: RunQueued) -> Iterator[Change]:
    row = {"id": event.id, "position": event.position, "stored_by": event.organization}
    where = {"channel_id": event.channel_id, "user_id": event.asked_by, "created_at": event.at}
    yield Insert(UNANSWERED_RUNS, row | where)


for _event in (RunAnswered, SessionErased):
    messages.on(_event)(lambda e: [Delete(UNANSWERED_RUNS, e.id)])
messages.on(MessagePosted)(lambda e: [Count(IMPORTS, e.organization)] if e.original_at else [])

_ORGANIZATION = Parameter("organization")
_IMPORTED = Statement(select(IMPORTS.c["count"]).where(IMPORTS.c.organization == _ORGANIZATION))


def _oldest(table: Table, is_exception: bool, *more: Any) -> Statement:
    """Select a page by age, from the given channels for an exception and else from all others."""
    row, is_given = table.c, among(table.c.channel_id, "channel_ids")
    after = tuple_(Parameter("after"), Parameter("after_position"))
    return Statement(
        select(row.id, row.user_id, row.channel_id, row.created_at, row.position, *more)
        .where(row.stored_by == _ORGANIZATION, row.created_at <= Parameter("cutoff"))
        .where(tuple_(row.created_at, row.position) > after)
        .where(is_given if is_exception else ~is_given)
        .order_by(row.created_at, row.position)
        .limit(PAGE_ROWS),
        is_costly=True,
        needs_indexes=True,
    )


_OLDEST = {
    (kind, is_exception): _oldest(table, is_exception, files.label("files"), run.label("run_id"))
    for kind, table, files, run in (
        (Message.KIND, MESSAGES, MESSAGES.c.attachment_ids, MESSAGES.c.run_id),
        (Session.KIND, UNANSWERED_RUNS, literal(""), UNANSWERED_RUNS.c.id),
    )
    for is_exception in (False, True)
}

Read = Callable[[Query[Any]], Awaitable[Any]]
"""Runs a query on the messages read model, once that has caught up."""
Cursor = tuple[str, int]
"""The date and the position of a row."""
START: Cursor = ("", 0)


class Scan(NamedTuple):
    """One pass by age, over the messages or the runs of all channels that have one period."""

    kind: str
    days: int


class Expired(NamedTuple):
    it: Dated
    cursor: Cursor
    file_count: int
    has_run: bool


def scans_of(periods: Periods) -> list[Scan]:
    return [Scan(kind, days) for days in periods.finite() for kind in (Message.KIND, Session.KIND)]


def imported_count(organization: str) -> Query[int]:
    """Count the messages ever imported. Only these can be added behind a scan's cursor."""
    return _IMPORTED.scalars(organization=organization).then(sum)


async def expired(
    read: Read, organization: str, periods: Periods, scan: Scan, now: str, after: Cursor = START
) -> AsyncGenerator[Expired, None]:
    """Yield what is past its period and not yet erased, oldest first, even if it is held."""
    is_exception = scan.days != periods.days
    ids = [id for id, days in periods.by_channel.items() if (days == scan.days) == is_exception]
    values = {"organization": organization, "channel_ids": ids, "cutoff": cutoff(scan.days, now)}
    statement = _OLDEST[scan.kind, is_exception]
    while True:
        rows = await read(statement.rows(**values, after=after[0], after_position=after[1]))
        for row in rows:
            after = row.created_at, row.position
            it = Dated(f"{scan.kind}:{row.id}", row.user_id, row.channel_id, row.created_at)
            yield Expired(it, after, len(row.files.split()), bool(row.run_id))
        if len(rows) < PAGE_ROWS:
            return


async def count_expired(
    read: Read, aggregates: Aggregates, organization: str, periods: Periods, scopes: list[Scope]
) -> DryRun:
    """Count what these periods would erase now. Only a run's parts take loading to count."""
    dry_run, now = DryRun(aggregates), clock.now()
    for scan in scans_of(periods):
        async for one in expired(read, organization, periods, scan, now):
            is_held = await one.it.is_held(aggregates, scopes)
            if one.has_run:
                await dry_run.add(one.it.key, is_held=is_held)
            else:
                counts = dry_run.held if is_held else dry_run.erased
                counts[Message.KIND] += 1
                counts[Attachment.KIND] += one.file_count
    return dry_run
