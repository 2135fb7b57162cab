"""What may be done to a goal, on aggregates alone."""

import pytest

from commands.sessions import goals, lifecycle
from commands.sessions.model.session import GoalStatus
from commands.sessions.session_models import SessionModel
from infra.shells.location import WorkLocation
from tests.harness.world import refused_with

BLANK = {"workdir": None, "model": SessionModel({})}


def with_goal(world, budget=None):
    wanted = BLANK | {"behavior": "direct", "where": WorkLocation("/")}
    session = world.when(lambda unit: lifecycle.create_session(unit, "tenant", **wanted))
    return change(world, session, goals.create_goal, "Finish", budget)


def change(world, session, command, *arguments, **options):
    """Run a command, and return the session as it then stands."""
    world.when(lambda unit: command(unit, session, *arguments, **options))
    return world.aggregates[session.key]


def set_status(world, session, status):
    unchanged = {"objective": None, "token_budget": session.goal.token_budget}
    return change(world, session, goals.update_goal, session.goal, status=status, **unchanged)


def test_a_goal_starts_a_run_and_a_pause_ends_it(world):
    session = with_goal(world)
    assert session.run.origin == "goal"
    paused = set_status(world, session, GoalStatus.PAUSED)
    assert paused.run is None
    assert set_status(world, paused, GoalStatus.ACTIVE).run.id != session.run.id


def test_only_the_model_completes_a_goal_and_only_then_may_another_be_set(world):
    session = with_goal(world)
    with refused_with("VALIDATION_ERROR"):
        set_status(world, session, GoalStatus.COMPLETE)
    with refused_with("GOAL_EXISTS"):
        change(world, session, goals.create_goal, "Next", None)
    session = change(world, session, goals.conclude_goal, GoalStatus.COMPLETE)
    with refused_with("GOAL_COMPLETE"):
        set_status(world, session, GoalStatus.ACTIVE)
    assert change(world, session, goals.create_goal, "Next", None).goal.id != session.goal.id


@pytest.mark.parametrize("verdict", [GoalStatus.COMPLETE, GoalStatus.BLOCKED])
def test_the_model_cannot_conclude_a_paused_goal(world, verdict):
    session = set_status(world, with_goal(world), GoalStatus.PAUSED)
    with refused_with("CONFLICT"):
        change(world, session, goals.conclude_goal, verdict)


def test_the_model_cannot_trade_a_goal_that_has_a_budget_for_another(world):
    free, limited = (
        change(world, with_goal(world, budget), goals.conclude_goal, GoalStatus.COMPLETE)
        for budget in (None, 100)
    )
    assert change(world, free, goals.create_own_goal, "Next", None).goal.objective == "Next"
    with refused_with("CONFLICT"):
        change(world, limited, goals.create_own_goal, "Next", None)
