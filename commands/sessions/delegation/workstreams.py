"""An orchestrator's threads. Each is a worker: a delegate that is known by its name."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from commands.sessions.delegation.spawning import spawn
from commands.sessions.model.run_events import ThreadsPlanned
from commands.sessions.model.session import Delegate, Kind, Session, ToolResult
from commands.sessions.runs import steps, usage
from infra.errors import Invalid, NotFound
from infra.log.unit import UnitOfWork

MAX_RUNNING = 8


class Dispatch(NamedTuple):
    name: str
    action: str
    threads: list[str]


def workstream_named(session: Session, name: str) -> Delegate:
    if found := _find(session, name.strip().lower()):
        return found
    raise NotFound(f"There is no thread {name}.")


async def plan(unit: UnitOfWork, session: Session, dispatches: Mapping[str, Dispatch]) -> None:
    """Plan the `thread` calls of one reply, and start those that depend on no other.

    `dispatches` is keyed by the ids of the tool calls.
    """
    order = list(dispatches)
    after: dict[str, list[str]] = {}
    for index, (id, dispatch) in enumerate(dispatches.items()):
        # A call waits for earlier calls to its own worker, which does one thing at a time. It also
        # waits for each thread that it lists, even if that thread's calls come later in the reply.
        after[id] = [other for other in order[:index] if dispatches[other].name == dispatch.name]
        for name in set(dispatch.threads) - {dispatch.name}:
            calls_to_it = [other for other in order if dispatches[other].name == name]
            after[id] += [
                other for other in calls_to_it if order.index(other) < index
            ] or calls_to_it
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        cycle = " -> ".join(dispatches[id].name for id in error.args[1])
        for id in order:
            _refuse(unit, session, id, f"Nothing was dispatched, since there is a cycle: {cycle}.")
        return
    planned = ThreadsPlanned.of(
        session.running.id, {id: (*dispatches[id], after[id]) for id in order}
    )
    if await start_ready_dispatches(unit, unit.record(session, planned)):
        steps.suspend(unit, session)


async def start_ready_dispatches(unit: UnitOfWork, session: Session) -> bool:
    """Start every dispatch whose dependencies have finished. Return whether any is unfinished."""
    while True:
        session = unit.latest(session)
        steps_left = session.running.plan
        running = {worker.call_id for worker in session.delegates.values() if worker.is_running}
        ready = [
            id
            for id, step in steps_left.items()
            if id not in running and steps_left.keys().isdisjoint(step.after)
        ]
        if not ready or len(running) >= MAX_RUNNING:
            return bool(steps_left)
        await _start(unit, session, ready[0])


async def _start(unit: UnitOfWork, session: Session, call_id: str) -> None:
    name, action, threads, _ = session.running.plan[call_id]
    if await usage.works_for_paused_goal(unit, session):
        return _refuse(unit, session, call_id, "It was not dispatched. The goal is paused.")
    try:
        results = [_result_of(session, other) for other in dict.fromkeys(threads) if other != name]
    except (Invalid, NotFound) as refusal:
        return _refuse(unit, session, call_id, f"It was not dispatched. {refusal.message}")
    steps.begin_call(unit, session, call_id)
    prompt = "\n\n".join([*results, f"Your action:\n\n{action}"]) if results else action
    await spawn(unit, session, Kind.WORKER, _find(session, name), name, prompt, False, call_id)
    return None


def _result_of(session: Session, name: str) -> str:
    worker = workstream_named(session, name)
    if worker.status != "completed":
        raise Invalid(f"The thread {name} has no result: its last action is {worker.status}.")
    return f"The latest result of the thread {name}:\n\n{worker.report or ''}"


def _find(session: Session, name: str) -> Delegate | None:
    return next((w for w in session.delegates_of(Kind.WORKER) if w.description == name), None)


def _refuse(unit: UnitOfWork, session: Session, call_id: str, why: str) -> None:
    steps.begin_call(unit, session, call_id)
    steps.finish_call(unit, session, ToolResult(why, is_error=True), call_id)
