"""The route that sums up the tokens and the cost of model calls."""

from collections import Counter
from typing import Literal

from typing_extensions import TypedDict

from api.governance.money import money_view
from api.http.call import Call
from api.http.inputs import Keyword
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from api.http.times import UtcPeriod
from commands.access.resources import Resource
from commands.access.rules import Action
from projections.governance.ledger import Totals, ledger, usage_by

routes = Routes("Ledger")


class SummaryQuery(UtcPeriod):
    group_by: Keyword[
        Literal["provider", "model", "agent", "actor", "day", "session", "project"]
    ] = "model"


class Usage(TypedDict):
    totalInputTokens: int
    totalCacheReadTokens: int
    totalCacheWriteTokens: int
    totalOutputTokens: int
    totalTokens: int
    totalEstimatedCost: float
    calls: int
    estimatedCalls: int
    unpricedCalls: int


class Breakdown(Usage):
    key: str | None


class Summary(Usage):
    breakdowns: list[Breakdown]


@routes("GET /api/ledger/tokens/summary", Action.MANAGE_AGENTS)
async def summarize_tokens(call: Call[Resource], query: SummaryQuery) -> Reply[Data[Summary]]:
    """Sum up the tokens and the cost of model calls. The period is rounded to whole UTC days."""
    # Days are compared as text, in which "~" comes after every date.
    days = (query.since or "")[:10], (query.until or "~")[:10]
    groups, _ = await call.read(ledger, usage_by(call.caller.organization, query.group_by, *days))
    breakdowns: list[Breakdown] = [
        {**_usage(groups[key]), "key": key or None} for key in sorted(groups)
    ]
    summary: Summary = {**_usage(sum(groups.values(), Counter())), "breakdowns": breakdowns}
    return ok(summary)


def _usage(totals: Totals) -> Usage:
    return {
        "totalInputTokens": totals["input"],
        "totalCacheReadTokens": totals["cache_read"],
        "totalCacheWriteTokens": totals["cache_write"],
        "totalOutputTokens": totals["output"],
        "totalTokens": totals["input"] + totals["output"],
        "totalEstimatedCost": money_view(totals["cost"]),
        "calls": totals["calls"],
        "estimatedCalls": totals["estimated"],
        "unpricedCalls": totals["unpriced"],
    }
