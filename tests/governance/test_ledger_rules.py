"""Prices, on aggregates alone."""

from decimal import Decimal

from commands.governance.prices import MAX_PRICES, set_price
from tests.harness.world import refused_with


def test_a_full_list_of_prices_takes_changes_but_no_new_model(world):
    def set_prices(models, amount):
        async def command(unit, caller):
            each = {"input": Decimal(amount), "output": Decimal(amount)}
            return [await set_price(unit, caller, "*", model, **each) for model in models]

        return world.by(world.owner, command)

    set_prices([f"model-{number}" for number in range(MAX_PRICES)], 1)
    with refused_with("CONFLICT", "at most 1,000 prices"):
        set_prices(["another"], 1)
    assert [price.input for price in set_prices(["MODEL-0"], 2)] == [2 * 10**9]
