"""The operator's screen, on a cluster of real processes."""

import re
from functools import partial

from playwright.sync_api import expect

from tests.harness.browser import DEVICES, Tab, new_context
from tests.harness.deployment import THREADLOG
from tests.harness.packages import Packages
from tests.harness.waiting import wait_for

FRAGILE = """
    from pathlib import Path

    model = ReadModel(version=1)
    rows = model.table("rows", key={{"id": str}}, columns={{"n": int}})

    @model.on("message.posted")
    def fold(event):
        if Path("{fault}").exists():
            raise ValueError("the fault is there")
        yield rows.add(id="all", n=1)
"""


def test_rebuilds_and_halts_are_shown_as_they_are(cluster, browser, tmp_path, monkeypatch):
    packages, fault = Packages(tmp_path / "packages"), tmp_path / "fault"
    packages.install("fragile", FRAGILE.format(fault=fault))
    monkeypatch.setenv("PYTHONPATH", str(packages.folder))
    one, other = cluster.start_cluster(program=THREADLOG)
    owner = one.bootstrap()
    channel = owner.new_channel()
    owner.say(channel, "first")

    def builds():
        return [row for row in owner.everything("/api/ops/projections") if row["name"] == "fragile"]

    def is_replaced(old):
        return all(row["state"] == "live" and row["build"] > old["build"] for row in builds())

    for device in DEVICES:
        with new_context(browser, device) as context:
            tab = Tab(context, other).enter(owner, "operations")
            card = tab.page.get_by_role("listitem", name="fragile")
            expect(card).to_contain_text("Live")

            # No poll sees this rebuild, since each is refused until it is over.
            (before,) = builds()
            tab.page.route("**/api/ops/projections?*", lambda route: route.abort())
            tab.press("Rebuild fragile")
            tab.sees("The rebuild is waiting for a worker.")
            wait_for(partial(is_replaced, before))
            tab.page.unroute("**/api/ops/projections?*")
            expect(card).to_contain_text("Rebuilt.")

            fault.touch()
            tab.press("Rebuild fragile")
            expect(card).to_contain_text(re.compile("The rebuild has halted.*position.*ValueError"))
            expect(card).not_to_contain_text("Rebuilt.")
            tab.check(f"{device}-halted")
            fault.unlink()
            tab.press("Retry fragile")
            expect(card).to_contain_text("Rebuilt.")

            fault.touch()
            owner.say(channel, "it halts here")
            expect(card).to_contain_text(re.compile(r"Halted.*\d events? behind"))
            expect(card.get_by_role("img")).to_have_accessible_name(re.compile("events? behind"))
            tab.press("Skip the event", "Skip it")
            expect(card).to_contain_text(re.compile("Live.*Up to date"))
            fault.unlink()
    assert owner.everything("/api/read-models/fragile/rows") == [{"id": "all", "n": 1}]


def test_a_worker_that_is_stuck_is_not_shown_as_healthy(embedded, browser):
    server = embedded.serve()
    owner, (worker,) = server.bootstrap(), server.children()
    channel = owner.new_channel()
    with new_context(browser) as context:
        tab = Tab(context, server).enter(owner, "operations")
        tab.sees("Up to date")
        embedded.freeze(worker)
        owner.say(channel, "no one folds this")
        tab.sees("Check that a worker is running.")
        expect(tab.page.get_by_role("listitem", name="messages")).to_contain_text("Stalled")
        worker.resume()
        tab.misses("Stalled")
