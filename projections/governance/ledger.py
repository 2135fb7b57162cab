"""The `ledger` read model: the tokens and the cost of model calls, summed for each day."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import Column, Table, Text, func, literal, select

from commands.governance.ledger import MONEY_SCALE
from commands.sessions.model.run_events import UsageCounted
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Projection
from infra.readmodels.query import Parameter, Query, Statement

ledger = Projection("ledger", version=1)

_KEY = ("organization", "day", "provider", "model", "agent", "actor", "measure")
USAGE = Table(
    "usage",
    ledger.tables,
    *(Column(name, TEXT, primary_key=True) for name in _KEY),
    Column("count", NUMBER, nullable=False),
)

Totals = Counter[str]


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
    measures = {
        "input": event.input_tokens,
        "output": event.output_tokens,
        "cache_read": event.cache_read_tokens,
        "cache_write": event.cache_write_tokens,
        # Whole units and billionths are summed separately, so that no sum outgrows 64 bits.
        "whole_cost": (event.cost or 0) // MONEY_SCALE,
        "cost": (event.cost or 0) % MONEY_SCALE,
        "calls": 1,
        "estimated": int(event.estimated),
        "unpriced": int(event.cost is None),
    }
    for measure, amount in measures.items():
        if amount:
            yield Count(USAGE, (*key, measure), amount)


def usage_by(
    organization: str, by: str | None, first_day: str = "", last_day: str = "~"
) -> Query[dict[str, Totals]]:
    """Sum each measure, grouped by the column `by`. With no `by`, the only group's key is empty."""
    days = {"first_day": first_day, "last_day": last_day}
    return _sums(by).rows(organization=organization, **days).then(_by_group)


def spent_since(organization: str, first_day: str) -> Query[tuple[int, int]]:
    """Sum the tokens and the cost, in billionths, that have been used since that day began."""
    totals = usage_by(organization, None, first_day).then(itemgetter(""))
    return totals.then(lambda used: (used["input"] + used["output"], used["cost"]))


@cache
def _sums(by: str | None) -> Statement:
    usage, groups = USAGE.c, [USAGE.c[by]] if by else []
    # PostgreSQL's sum may be too large for JSON's readers, which would round it.
    amount = func.sum(usage["count"]).cast(Text).label("amount")
    query: Any = select(usage.measure, amount, (usage[by] if by else literal("")).label("key"))
    query = query.where(
        usage.organization == Parameter("organization"),
        usage.day.between(Parameter("first_day"), Parameter("last_day")),
    )
    return Statement(query.group_by(usage.measure, *groups), is_costly=True)


def _by_group(rows: list[Any]) -> dict[str, Totals]:
    found: defaultdict[str, Totals] = defaultdict(Counter)
    for measure, amount, key in rows:
        found[key][measure] = int(amount)
    for totals in found.values():
        totals["cost"] += totals.pop("whole_cost", 0) * MONEY_SCALE
    return found
