"""What a session refuses, and with which code."""

import pytest

from commands.sessions import goals, inbox, lifecycle
from commands.sessions.delegation import delegates
from commands.sessions.model.session import GoalStatus, Kind, Session
from commands.sessions.runs import runs
from commands.sessions.session_models import SessionModel
from infra.errors import Conflict
from infra.shells.location import WorkLocation


class Subject:
    """One session, which each command is given as it then stands."""

    def __init__(self, world, id):
        self.world, self.id = world, id

    @property
    def state(self):
        return self.world.aggregates[f"{Session.KIND}:{self.id}"]

    def do(self, command, *arguments, **options):
        return self.world.when(lambda unit: command(unit, self.state, *arguments, **options))

    def conflict(self, command, *arguments, **options):
        with pytest.raises(Conflict) as refusal:
            self.do(command, *arguments, **options)
        return refusal.value.code


@pytest.fixture
def session(world):
    blank = {"workdir": None, "model": SessionModel({})}
    created = world.when(
        lambda unit: lifecycle.create_session(
            unit, "tenant", behavior="direct", where=WorkLocation("/"), **blank
        )
    )
    return Subject(world, created.id)


TASK = {"description": "helper", "prompt": "help", "id": None, "background": True}


def test_only_a_run_can_be_steered_and_only_one_runs_at_a_time(session):
    assert session.conflict(runs.steer, "turn left") == "NO_ACTIVE_RUN"
    session.do(runs.start_run, "first")
    assert session.conflict(runs.start_run, "second") == "RUN_ACTIVE"
    assert session.do(runs.steer, "turn left").status == "pending"


def test_an_inbox_holds_a_thousand_pending_items(session):
    session.do(runs.start_run, "keep it busy")
    for _ in range(1000):
        item = session.do(runs.enqueue, "queue", "later")
    assert session.conflict(runs.enqueue, "queue", "one too many") == "INBOX_FULL"
    session.do(inbox.withdraw, item)
    assert session.do(runs.enqueue, "queue", "there is room again").id == 1001


def test_an_item_is_changed_only_at_its_version_and_while_it_is_pending(session):
    def withdraw(unit, state, version):
        return inbox.withdraw(unit, state, inbox.pending_item(state, item.id, version))

    session.do(runs.start_run, "keep it busy")
    item = session.do(runs.enqueue, "queue", "later")
    assert session.conflict(withdraw, item.version + 1) == "STALE_VERSION"
    withdrawn = session.do(withdraw, item.version)
    assert session.conflict(withdraw, withdrawn.version) == "NOT_PENDING"


def test_an_unfinished_goal_cannot_be_replaced_and_a_complete_one_cannot_change(session):
    session.do(goals.create_goal, "first", None)
    assert session.conflict(goals.create_goal, "second", None) == "GOAL_EXISTS"
    session.do(goals.conclude_goal, GoalStatus.COMPLETE)
    change = {"objective": "other", "token_budget": None, "status": GoalStatus.ACTIVE}
    assert session.conflict(goals.update_goal, session.state.goal, **change) == "GOAL_COMPLETE"
    assert session.do(goals.create_goal, "second", None).goal.objective == "second"


def test_a_delegate_takes_no_prompt_of_its_own(world, session):
    child = Subject(world, session.do(delegates.launch, Kind.CHILD, **TASK).id)
    assert child.conflict(runs.start_run, "behind the parent's back") == "DELEGATE_SESSION"


def test_at_most_four_children_run_at_once(session):
    children = [session.do(delegates.launch, Kind.CHILD, **TASK) for _ in range(4)]
    assert session.conflict(delegates.launch, Kind.CHILD, **TASK) == "TOO_MANY_CHILDREN"
    session.do(delegates.cancel, children[0])
    assert session.do(delegates.launch, Kind.CHILD, **TASK).is_running
