import json
import threading
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from projections.governance.ledger import ledger
from tests.harness.agents import CHAT, body, new_agent
from tests.harness.governance import new_bot
from tests.harness.model import Say, call
from tests.harness.people import data
from tests.harness.waiting import wait_for
from workers.projections.rebuild import finish_build


def summary(admin, **query):
    answer = admin.get("/api/ledger/tokens/summary", params=query)
    return json.loads(answer.text, parse_float=Decimal)["data"]


def test_every_call_counts_at_its_price_until_a_budget_stops_them(deployment, model, tmp_path):
    owner = deployment.serve().bootstrap()
    member, channel = owner.new_user(), owner.new_channel()
    bot = new_bot(owner, model, channel, call("list_spaces"), Say("hi", usage=(1000, 200)))

    def price(each_input, each_output):
        wanted = {
            "model": bot.model,
            "inputPerMillion": each_input,
            "outputPerMillion": each_output,
        }
        data(owner.post("/api/ledger/tokens/pricing", json=wanted), 201)

    price(0.1, "0.2")
    bot.answer(member)
    price(3, 15)
    bot.answer(member)
    session = new_agent(owner, model, tmp_path, Say("done", usage=(7, 3)))
    session.run()
    spent = summary(owner, groupBy="actor")
    assert (spent["totalInputTokens"], spent["totalOutputTokens"], spent["totalTokens"]) == (
        2017,
        408,
        2425,
    )
    assert (spent["totalEstimatedCost"], spent["unpricedCalls"], spent["estimatedCalls"]) == (
        Decimal("0.006142"),
        1,
        0,
    )
    assert {row["key"]: row["totalTokens"] for row in spent["breakdowns"]} == {
        member.id: 2415,
        owner.id: 10,
    }

    stalled = new_bot(owner, model, channel, Say("never whole", gate=threading.Event()))
    run_id = stalled.ask(member)
    wait_for(lambda: stalled.asked)
    data(member.post(f"/api/runs/{run_id}/cancel"))
    (row,) = [
        row for row in summary(owner, groupBy="agent")["breakdowns"] if row["key"] == stalled.id
    ]
    assert (row["estimatedCalls"], row["totalTokens"] > 0) == (1, True)

    assert data(owner.put("/api/ledger/budget", json={"mode": "warn", "costLimit": "0.006"}))[
        "exceeded"
    ]
    assert bot.answer(member) == "hi"
    assert len(owner.everything("/api/audit-log", action="ledger.budget_exceeded")) == 1
    data(owner.put("/api/ledger/budget", json={"tokenLimit": summary(owner)["totalTokens"] + 1}))
    assert bot.answer(member) == "hi"
    calls = len(bot.asked), len(session.asked)
    assert "budget for models is spent" in bot.answer(member)
    assert session.run()["failure"] == "quota"
    assert (len(bot.asked), len(session.asked)) == calls
    data(owner.put("/api/ledger/budget", json={"costLimit": 1000}))
    assert (bot.answer(member), "has no price" in session.run()["message"]) == ("hi", True)
    assert len(session.asked) == calls[1]
    assert data(owner.put("/api/ledger/budget", json={"tokenLimit": None})) is None
    assert bot.answer(member) == "hi"


def test_a_call_stays_with_the_session_and_the_project_of_its_time(
    server, owner, channel, model, tmp_path
):
    def tokens(by):
        return Counter(
            {r["key"]: r["totalTokens"] for r in summary(owner, groupBy=by)["breakdowns"]}
        )

    def join_new_project():
        id = body(owner.post("/projects", json={"cwd": str(tmp_path)}))["project_id"]
        body(owner.post(f"/projects/{id}/sessions", json={"session_id": session.id}))
        return id

    before = tokens("session"), tokens("project")
    new_bot(owner, model, channel, Say("hi", usage=(9000, 1000))).answer(owner)
    session = new_agent(
        owner,
        model,
        tmp_path,
        Say("alone", usage=(0, 1)),
        replace(call("subagent", description="helper", prompt="help"), usage=(5, 5)),
        Say("first", usage=(5, 5)),
        Say("second", usage=(900, 100)),
        child=[Say("helped", usage=(90, 10))],
    )
    session.run()
    first = join_new_project()
    assert session.run()["response"] == "first"
    body(owner.delete(f"/projects/{first}"))
    second = join_new_project()
    session.run()
    body(owner.delete(f"/projects/{second}", params={"sessions": "delete"}))

    def check():
        assert tokens("session") - before[0] == {None: 10_000, session.id: 1121}
        assert tokens("project") - before[1] == {None: 10_001, first: 120, second: 1000}
        assert summary(owner, groupBy="project") | {"breakdowns": 0} == summary(owner) | {
            "breakdowns": 0
        }

    check()
    # A rebuild folds the calls and the moves in one batch.
    with server.deployment.store() as store:
        for _ in finish_build(store, ledger, store.catalog.begin(ledger)):
            pass
    check()
    assert summary(owner, groupBy="session", to="2020-01-01")["breakdowns"] == []


def test_no_price_or_usage_overflows_the_ledger(owner, channel, model):
    bot = new_bot(
        owner, model, channel, Say("a", usage=(10**19, 1)), Say("a", usage=(10**8, 10**8))
    )
    dearest = {"model": bot.model, "inputPerMillion": 10**6, "outputPerMillion": 10**6}
    data(owner.post("/api/ledger/tokens/pricing", json=dearest), 201)
    for _ in range(48):
        owner.say(channel, f"@{bot.name}")
    wait_for(lambda: len(bot.replies()) == 48)
    (row,) = [row for row in summary(owner)["breakdowns"] if row["key"] == bot.model]
    assert (row["estimatedCalls"], row["totalEstimatedCost"]) == (1, row["totalTokens"])


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("backend", "written", "prices", "cost"),
    [
        # 10,000 tokens at 3 a million, 990,000 read at 0.3, and 1,000 put out at 15.
        (CHAT, 0, {}, "0.342"),
        ("openai-responses", 0, {"cacheReadPerMillion": 0}, "0.045"),
        ("anthropic-messages", 8000, {}, "0.348"),
        ("anthropic-messages", 8000, {"cacheWritePerMillion": 6}, "0.366"),
    ],
)
def test_cached_tokens_are_counted_and_priced_apart(
    owner, channel, model, backend, written, prices, cost
):
    reply = Say("hi", usage=(1_000_000, 1000), cached=(990_000, written))
    bot = new_bot(owner, model, channel, reply, backend=backend)
    wanted = {"model": bot.model, "inputPerMillion": 3, "outputPerMillion": 15} | prices
    data(owner.post("/api/ledger/tokens/pricing", json=wanted), 201)
    bot.answer(owner)
    (row,) = [row for row in summary(owner)["breakdowns"] if row["key"] == bot.model]
    counted = [row[f"total{name}Tokens"] for name in ("Input", "CacheRead", "CacheWrite")]
    assert (counted, row["totalEstimatedCost"]) == ([1_000_000, 990_000, written], Decimal(cost))
