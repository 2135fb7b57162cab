"""Random commands by people and by a worker, on a session and its children."""

import asyncio
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from commands.sessions import goals, inbox, lifecycle
from commands.sessions.delegation import delegates
from commands.sessions.model.session import (
    Failure,
    GoalStatus,
    Kind,
    ModelCall,
    Session,
    ToolCall,
    ToolResult,
)
from commands.sessions.runs import pausing, runs, steps, usage
from commands.sessions.runs.endings import Outcome, end_run
from commands.sessions.session_models import SessionModel
from infra.errors import Refusal
from infra.ids import new_id
from infra.models.calls import Usage
from infra.shells.location import WorkLocation


async def work(unit, session, number):
    """One step of a worker's."""
    run = session.run
    if not run or run.waiting:
        return
    if run.calls and await pausing.stop_if_paused(unit, session):
        return
    if run.calls and number % 2 and not session.parent_id:
        task = {"description": "d", "prompt": "p", "id": None, "background": False}
        await delegates.launch(unit, session, Kind.CHILD, call_id=run.calls[0].id, **task)
    elif run.calls:
        steps.finish_call(unit, session, ToolResult("result"))
    elif ready := await runs.prepare_model_call(unit, session):
        usage.begin_call(unit, ready, ModelCall("provider", "model", 30))
        await usage.end_call(unit, ready, Usage(30, 10))
        calls = [ToolCall(new_id(), "tool", "{}") for _ in range(number % 3)]
        await runs.reply(unit, ready, calls, None, Outcome("completed", "text"))


async def change_goal(unit, session, number):
    status = [GoalStatus.ACTIVE, GoalStatus.PAUSED][number % 2]
    if session.goal:
        await goals.update_goal(
            unit, session, session.goal, objective=None, token_budget=40 * number + 1, status=status
        )


ON_ANY = [
    *[work] * 6,
    lambda unit, s, n: runs.steer(unit, s, f"steer {new_id()}"),
    lambda unit, s, n: runs.cancel(unit, s),
    lambda unit, s, n: s.run and end_run(unit, s, Outcome.failed(list(Failure)[n], "failed")),
]
ON_THE_ROOT = [
    change_goal,
    lambda unit, s, n: n < 3 and s.goal and goals.delete_goal(unit, s, s.goal),
    lambda unit, s, n: runs.start_run(unit, s, "prompt"),
    lambda unit, s, n: runs.enqueue(unit, s, ["steer", "queue"][n % 2], f"item {new_id()}"),
    lambda unit, s, n: inbox.withdraw(unit, s, inbox.pending_item(s, n, 0)),
    lambda unit, s, n: goals.create_goal(unit, s, "objective", 40 * n + 1),
    lambda unit, s, n: delegates.launch(
        unit, s, Kind.CHILD, description="d", prompt="p", id=None, background=True
    ),
]


def test_the_invariants_hold(world):
    seen = Counter()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(
            st.tuples(st.sampled_from(ON_ANY + ON_THE_ROOT), st.integers(0, 8), st.integers(0, 3)),
            min_size=40,
            max_size=80,
        )
    )
    def check(commands):
        blank = {
            "behavior": "direct",
            "where": WorkLocation("/"),
            "workdir": None,
            "model": SessionModel({}),
        }
        root_id = world.when(lambda unit: lifecycle.create_session(unit, "tenant", **blank)).id
        running, open_calls, fates = Counter(), Counter(), Counter()
        for command, number, pick in commands:
            before = world.aggregates[f"{Session.KIND}:{root_id}"]
            ids = [root_id, *(c.id for c in before.delegates.values() if c.status == "running")]
            target = ids[pick % len(ids)] if command in ON_ANY else root_id

            async def run(unit, command=command, target=target, number=number):
                result = command(unit, await unit.get(Session, target), number)
                return await result if asyncio.iscoroutine(result) else result

            with suppress(Refusal):
                world.when(run)
                for event, _ in world.unit.events:
                    seen[event.TOPIC] += 1
                    running[event.id] += {"run.started": 1}.get(event.TOPIC, 0)
                    if event.TOPIC in ("run.completed", "run.failed", "run.cancelled"):
                        running[event.id] -= 1
                        assert open_calls[event.id] == 0
                    assert running[event.id] in (0, 1)
                    open_calls[event.id] += len(getattr(event, "calls", ())) - (
                        event.TOPIC == "run.tool_finished"
                    )
                    if event.TOPIC == "inbox.updated":
                        fates[event.id, event.item_id] += 1
                    if event.TOPIC == "goal.charged" or (
                        event.TOPIC == "run.usage_counted"
                        and target == root_id
                        and before.goal
                        and before.goal.accounting_run_id
                    ):
                        assert not before.goal.is_spent
            root = world.aggregates[before.key]
            if root.goal and root.goal.status is GoalStatus.ACTIVE:
                # Everything that can call the model is then under the budget.
                assert root.goal.accounting_run_id == root.run.id
                assert {c.goal_id for c in root.delegates.values() if c.status == "running"} <= {
                    root.goal.id
                }
            working = [c for c in root.delegates.values() if c.status == "running"]
            if root.goal and root.goal.status is GoalStatus.PAUSED:
                # No tool is ever running here, so a pause stops everything at once.
                assert root.goal.accounting_run_id is None
                assert root.goal.id not in {c.goal_id for c in working}
                seen["paused"] += 1
            if not root.goal:
                assert not root.run or root.run.origin != "goal"
            pending = {item.id for item in root.pending}
            assert all(
                fates[root_id, id] == (id not in pending) for id in range(1, root.inbox_size + 1)
            )
            assert root.run or not (
                pending or (root.goal and root.goal.status is GoalStatus.ACTIVE)
            )
            assert sum(child.status == "running" for child in root.delegates.values()) <= 4
            seen["spent"] += bool(root.goal and root.goal.is_spent)

    check()
    assert all(
        seen[name]
        for name in (
            "spent",
            "paused",
            "goal.deleted",
            "goal.charged",
            "run.steered",
            "run.resumed",
            "child.finished",
        )
    )
