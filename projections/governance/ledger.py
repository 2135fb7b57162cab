"""The `ledger` read model: the tokens and the cost of model calls, summed for each day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, Text, bindparam, exists, func, literal, select

from commands.governance.ledger import MONEY_SCALE
from commands.sessions.model.run_events import UsageCounted
from commands.sessions.model.session_events import SessionCreated, SessionMoved
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Count, Insert, Projection
from infra.readmodels.query import Parameter, Query, Statement

ledger = Projection("ledger", version=1)

_KEY = ("organization", "day", "provider", "model", "agent", "actor", "measure")
USAGE = Table(
    "usage",
    ledger.tables,
    *(Column(name, TEXT, primary_key=True) for name in _KEY),
    Column("count", NUMBER, nullable=False),
)

_MEASURES: dict[str, Callable[[UsageCounted], int]] = {
    "input": lambda call: call.input_tokens,
    "output": lambda call: call.output_tokens,
    "cache_read": lambda call: call.cache_read_tokens,
    "cache_write": lambda call: call.cache_write_tokens,
    # Whole units and billionths are summed separately, so that no sum outgrows 64 bits.
    "whole_cost": lambda call: (call.cost or 0) // MONEY_SCALE,
    "cost": lambda call: (call.cost or 0) % MONEY_SCALE,
    "calls": lambda call: 1,
    "estimated": lambda call: int(call.estimated),
    "unpriced": lambda call: int(call.cost is None),
}

# This is apart from `usage`, so that the budget's query does not grow with the number of sessions.
# Runs in chat share the row whose session and project are empty.
SESSION_USAGE = Table(
    "session_usage",
    ledger.tables,
    *(
        Column(name, TEXT, primary_key=True)
        for name in ("organization", "day", "session", "project")
    ),
    *(Column(name, NUMBER, nullable=False) for name in _MEASURES),
)
ROOTS = Table(
    "roots",
    ledger.tables,
    Column("session", TEXT, primary_key=True),
    Column("root", TEXT, nullable=False),
)
# Every project that a session has been in is kept. A batch may hold a call and then a move, and the
# call must still count for the project of its own time.
MOVES = Table(
    "moves",
    ledger.tables,
    Column("session", TEXT, primary_key=True),
    Column("position", NUMBER, primary_key=True),
    Column("project", TEXT),
)

Totals = Counter[str]

_ROOT = select(ROOTS.c.root).where(ROOTS.c.session == bindparam("caller")).scalar_subquery()
_PROJECT = (
    select(MOVES.c.project)
    .where(MOVES.c.session == _ROOT, MOVES.c.position < bindparam("called_at"))
    .order_by(MOVES.c.position.desc())
    .limit(1)
    .scalar_subquery()
)
_KEY_OF_CALL: dict[str, ColumnElement[str]] = {
    "organization": bindparam("of", type_=TEXT),
    "day": bindparam("on", type_=TEXT),
    "session": func.coalesce(_ROOT, ""),
    "project": func.coalesce(_PROJECT, ""),
}
_IS_ROW_OF_CALL = [SESSION_USAGE.c[name] == value for name, value in _KEY_OF_CALL.items()]
_MAKE_ROW = SESSION_USAGE.insert().from_select(
    [*_KEY_OF_CALL, *_MEASURES],
    select(*_KEY_OF_CALL.values(), *(literal(0) for _ in _MEASURES)).where(
        ~exists().where(*_IS_ROW_OF_CALL)
    ),
)
_ADD_CALL = (
    SESSION_USAGE.update()
    .where(*_IS_ROW_OF_CALL)
    .values({name: SESSION_USAGE.c[name] + bindparam(f"more_{name}") for name in _MEASURES})
)


@ledger.on(SessionCreated)
def _created(event: SessionCreated) -> Iterator[Change]:
    root = (event.lineage or {}).get("root_session_id", event.id)
    yield Insert(ROOTS, {"session": event.id, "root": root})
    if event.project_id:
        yield from _moved(event)


def _moved(event: SessionCreated | SessionMoved) -> Iterator[Change]:
    yield Insert(
        MOVES, {"session": event.id, "position": event.position, "project": event.project_id}
    )


ledger.on(SessionMoved)(_moved)


@ledger.on(UsageCounted)
def _counted(event: UsageCounted) -> Iterator[Change]:
    key = (
        event.organization,
        event.at[:10],
        event.provider,
        event.model,
        event.agent_id or "",
        event.user_id or "",
    )
    measures = {name: measure(event) for name, measure in _MEASURES.items()}
    for measure, amount in measures.items():
        if amount:
            yield Count(USAGE, (*key, measure), amount)
    call = {"of": key[0], "on": key[1], "caller": event.id, "called_at": event.position}
    yield AfterBatch(1, _MAKE_ROW, call)
    yield AfterBatch(2, _ADD_CALL, call | {f"more_{name}": n for name, n in measures.items()})


def usage_by(
    organization: str, by: str | None, first_day: str = "", last_day: str = "~"
) -> Query[dict[str, Totals]]:
    """Sum each measure, grouped by the column `by`. With no `by`, the only group's key is empty."""
    days = {"first_day": first_day, "last_day": last_day}
    if by in ("session", "project"):
        rows = _session_sums(by).rows(organization=organization, **days)
        return rows.then(_by_measure).then(_by_group)
    return _sums(by).rows(organization=organization, **days).then(_by_group)


def spent_since(organization: str, first_day: str) -> Query[tuple[int, int]]:
    """Sum the tokens and the cost, in billionths, that have been used since that day began."""
    totals = usage_by(organization, None, first_day).then(itemgetter(""))
    return totals.then(lambda used: (used["input"] + used["output"], used["cost"]))


@cache
def _sums(by: str | None) -> Statement:
    usage, groups = USAGE.c, [USAGE.c[by]] if by else []
    amount = _sum(usage["count"]).label("amount")
    query: Any = select(usage.measure, amount, (usage[by] if by else literal("")).label("key"))
    query = query.where(*_in_period(USAGE))
    return Statement(query.group_by(usage.measure, *groups), is_costly=True)


@cache
def _session_sums(by: str) -> Statement:
    usage = SESSION_USAGE.c
    query: Any = select(usage[by], *(_sum(usage[name]).label(name) for name in _MEASURES))
    return Statement(query.where(*_in_period(SESSION_USAGE)).group_by(usage[by]), is_costly=True)


def _sum(column: ColumnElement[int]) -> ColumnElement[str]:
    # PostgreSQL's sum may be too large for JSON's readers, which would round it.
    return func.sum(column).cast(Text)


def _in_period(table: Table) -> list[ColumnElement[bool]]:
    days = table.c.day.between(Parameter("first_day"), Parameter("last_day"))
    return [table.c.organization == Parameter("organization"), days]


def _by_measure(rows: list[Any]) -> list[Any]:
    return [(*one, key) for key, *sums in rows for one in zip(_MEASURES, sums, strict=True)]


def _by_group(rows: list[Any]) -> dict[str, Totals]:
    found: defaultdict[str, Totals] = defaultdict(Counter)
    for measure, amount, key in rows:
        found[key][measure] = int(amount)
    for totals in found.values():
        totals["cost"] += totals.pop("whole_cost", 0) * MONEY_SCALE
    return found
