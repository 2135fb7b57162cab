"""The lists of the `governance` and `knowledge` read models, on a database in memory."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from commands.access.decision import Visible
from infra.readmodels.checkpoint import CHECKPOINT
from infra.readmodels.pager import Pager
from projections.agents import approvals, inference, runs
from projections.governance import policy
from projections.knowledge import pages
from projections.registry import PROJECTIONS

ROOT = Path(__file__).parents[2]
SCOPE = Visible("organization", ["private"])

LISTS = {
    "runs_by_age": lambda pager: runs.list_runs(pager, SCOPE),
    "runs_by_channel": lambda pager: runs.list_runs(pager, SCOPE, channel_id="c"),
    "runs_by_agent": lambda pager: runs.list_runs(pager, SCOPE, agent_id="a"),
    "runs_by_status": lambda pager: runs.list_runs(pager, SCOPE, status="failed"),
    "approvals_by_age": lambda pager: approvals.list_approvals(pager, SCOPE),
    "approvals_by_channel": lambda pager: approvals.list_approvals(pager, SCOPE, channel_id="c"),
    "approvals_by_agent": lambda pager: approvals.list_approvals(pager, SCOPE, agent_id="a"),
    "approvals_by_status": lambda pager: approvals.list_approvals(pager, SCOPE, status="pending"),
    "providers_by_age": lambda pager: inference.list_providers(pager, "organization"),
    "models_by_age": lambda pager: inference.list_models(pager, "organization"),
    "routing_profiles_by_age": lambda pager: inference.list_profiles(pager, "organization"),
    "policy_rules_by_age": lambda pager: policy.list_rules(pager, "organization"),
    "pages_by_space": lambda pager: pages.list_pages(pager, SCOPE, "space"),
    "pages_by_status": lambda pager: pages.list_pages(pager, SCOPE, "space", "draft"),
    "page_versions_by_page": lambda pager: pages.list_versions(pager, SCOPE, "page"),
}


@pytest.fixture
def connection():
    engine = create_engine("sqlite://")
    with engine.connect() as opened:
        CHECKPOINT.create(opened)
        for name in ("governance", "knowledge"):
            PROJECTIONS[name].tables.create_all(opened)
        yield opened
    engine.dispose()


@pytest.mark.parametrize("index", LISTS)
def test_a_page_is_read_in_order_from_its_index(connection, index):
    sql, values = LISTS[index](Pager(b"key", 25)).bound("sqlite")
    steps = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", tuple(values))
    plan = [step.detail for step in steps if step.detail.startswith(("SEARCH", "SCAN", "USE"))]
    plan = [step for step in plan if not re.match("SCAN (checkpoint|anon_|json_each)", step)]
    # A sort would be a further step.
    assert len(plan) == 1 and f"INDEX {index} (" in plan[0], plan


def test_the_registry_imports_every_module_that_declares_a_table(processes):
    declaring = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts)
        for file in (ROOT / "projections").rglob("*.py")
        if any(call in file.read_text("utf-8") for call in (" Table(", " channel_table("))
    }
    # This process has imported far more than a worker does, so a new one is asked.
    script = "import sys, projections.registry; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "projections.agents.runs" in declaring
    assert declaring - set(imported.split()) == set()
