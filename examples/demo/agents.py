"""The demo's agent and its session. Their model is a script, so they need no provider."""

import json

from tests.harness.agents import CHAT, Agent, body
from tests.harness.governance import Bot
from tests.harness.model import Say
from tests.harness.people import data
from tests.harness.repositories import new_repository

CART = '''"""What a cart costs."""


def total(prices, discount=0):
    lines = [round(price * (1 - discount) + 0.005, 2) for price in prices]
    return round(sum(lines), 2)
'''
CHECK = "from cart import total\n\nassert total([19.99, 5.01], discount=0.15) == 21.25\n"
CHECK += 'print("The check passed.")\n'
SUMMARY = """The release is planned for **Thursday**. Two things are still open:

- the rounding of discounts, which Carol found today;
- the migration, which has run only on staging."""
REPORT = """`total` rounded every line up before it added them, so a cart could gain a cent a line.
It now rounds **once**, after the discount, and `check.py` passes."""
ADMISSION = "My model is only a script, so this is all that I can say. Add a real one to go on."


def step(name, reasoning=None, **arguments):
    return Say(calls=[(name, json.dumps(arguments))], reasoning=reasoning, usage=(2400, 180))


def scripted(model, name, *steps, **by_role):
    """Once its steps are used up, the model admits what it is."""
    return model.script(*steps, Say(ADMISSION, usage=(900, 30)), name=name, **by_role)


def add_helper(team, model):
    def create(family, **fields):
        return data(team.alice.post(f"/api/{family}", json=fields))

    steps = step("search_messages", query="release"), Say(SUMMARY, usage=(3100, 90))
    name = scripted(model, "scripted-chat", *steps)
    provider = create("inference/providers", providerKey="demo", backend=CHAT, baseUrl=model.url)
    model_id = create("inference/models", providerId=provider["id"], model=name)["id"]
    create("inference/routing-profiles", label="Default", modelIds=[model_id])
    create("ledger/tokens/pricing", model=name, inputPerMillion=3, outputPerMillion=15)
    helper = Bot(team.alice, team.channel("engineering"), name="Helper")
    create(f"agents/{helper.id}/bindings", channelId=team.channel("general").id)
    trigger = {"type": "scheduled", "name": "Morning summary", "prompt": "Sum up yesterday."}
    trigger |= {"config": {"cron": "0 9 * * mon-fri"}, "targetChannelId": helper.channel.id}
    create(f"agents/{helper.id}/triggers", **trigger)
    return helper


def finish_a_session(team, model):
    alice, shop = team.alice, team.deployment.directory / "shop"
    new_repository(shop, {"cart.py": CART, "check.py": CHECK, ".gitignore": "__pycache__/\n"})
    old, new = (
        CART[CART.index("    lines") :],
        "    return round(sum(prices) * (1 - discount), 2)\n",
    )
    name = scripted(
        model,
        "scripted-coder",
        step("read", "I should see how the total is worked out first.", path="cart.py"),
        step("subagent", description="Find the callers", prompt="Who calls total()?"),
        step("edit", "Rounding belongs after the sum.", path="cart.py", old_text=old, new_text=new),
        step("exec_command", cmd="python3 check.py"),
        Say(REPORT, usage=(3300, 120)),
        child=[step("grep", pattern="total"), Say("Only `check.py` calls it.", usage=(900, 20))],
    )
    price = {"model": name, "inputPerMillion": 3, "outputPerMillion": 15}
    data(alice.post("/api/ledger/tokens/pricing", json=price))
    data(alice.put("/api/ledger/budget", json={"tokenLimit": 5_000_000}))
    config = {"name": "Scripted", "backend": CHAT, "model": name, "base_url": model.url}
    config_id = body(alice.post("/model-configs", json=config))["config_id"]
    project = {"cwd": str(shop), "default_model_config_id": config_id}
    wanted = {"project_id": body(alice.post("/projects", json=project))["project_id"]}
    made = body(alice.post("/sessions", json=wanted | {"behavior": "direct"}))
    session = Agent(alice, made["metadata"]["session_id"])
    title = {"title": "Fix the rounding of discounts", "pinned": False, "expected_version": 0}
    body(session.send("PUT", "/presentation", **title))
    session.prompt("Carts with a discount come out a cent too high. Find out why, and fix it.")
    session.answer(session.next_request(), "once")
    session.settled()
