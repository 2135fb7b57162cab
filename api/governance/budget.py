"""The routes for an organization's budget for models, at /api/ledger/budget."""

from typing import Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from api.governance.money import Money, money_view
from api.http.call import Call
from api.http.inputs import Input, Keyword, Strict
from api.http.replies import Data, Reply, ok
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.governance import budget
from commands.governance.ledger import Ledger, ledger_of
from infra import clock
from projections.governance import ledger as spending

routes = Routes("Ledger")


class NewBudget(Input, Strict):
    mode: Keyword[Literal["warn", "stop"]] = "stop"
    period: Keyword[Literal["day", "month", "total"]] = "month"
    token_limit: int | None = Field(None, ge=0, lt=2**53)
    cost_limit: Money | None = None

    @model_validator(mode="after")
    def _names_a_limit(self) -> Self:
        if not self.model_fields_set & {"token_limit", "cost_limit"}:
            raise ValueError("Give tokenLimit or costLimit. To remove the budget, give null.")
        return self


class BudgetView(TypedDict):
    mode: str
    period: str
    tokenLimit: int | None
    costLimit: float | None
    tokensUsed: int
    costUsed: float
    exceeded: bool


@routes("GET /api/ledger/budget", Action.MANAGE_AGENTS)
async def get_budget(call: Call[Resource]) -> Reply[Data[BudgetView | None]]:
    """Read the budget and how much of it is spent. The answer is null if there is no budget."""
    return ok(await _view(call, await ledger_of(call.unit, call.caller.organization)))


@routes("PUT /api/ledger/budget", Action.MANAGE_AGENTS)
async def set_budget(call: Call[Resource], body: NewBudget) -> Reply[Data[BudgetView | None]]:
    """Set the budget. In the mode `stop`, no model call starts once the budget is spent."""
    ledger = await budget.set_budget(
        call.unit,
        call.caller,
        period=body.period,
        mode=body.mode,
        token_limit=body.token_limit,
        cost_limit=body.cost_limit,
    )
    return ok(await _view(call, ledger))


async def _view(call: Call[Resource], ledger: Ledger) -> BudgetView | None:
    if (current := ledger.budget) is None:
        return None
    since = current.start(clock.now())
    (tokens, cost), _ = await call.read(
        spending.ledger, spending.spent_since(ledger.organization, since)
    )
    return {
        "mode": current.mode,
        "period": current.period,
        "tokenLimit": current.token_limit,
        "costLimit": None if current.cost_limit is None else money_view(current.cost_limit),
        "tokensUsed": tokens,
        "costUsed": money_view(cost),
        "exceeded": current.is_spent(tokens, cost),
    }
