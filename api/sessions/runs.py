"""Starting, steering and cancelling a session's runs."""

from api.http.call import PublicCall
from api.http.inputs import SnakeCaseInput
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, session_of
from api.sessions.idempotency import REPEATABLE, unless_repeated
from api.sessions.inputs import Text
from commands.access.rules import Action
from commands.sessions.delegation.workstreams import workstream_named
from commands.sessions.model.session import Session
from commands.sessions.runs import runs
from projections.sessions.views import RunAccepted

routes = Routes("Runs")


class Prompt(SnakeCaseInput):
    prompt: Text


class Steering(SnakeCaseInput):
    instruction: Text


@routes(f"POST {SESSION}/runs", Action.USE_AGENTS, status=202, headers=REPEATABLE)
async def start_run(call: PublicCall, body: Prompt) -> Reply[RunAccepted]:
    """Start a run with a prompt. The session must be idle."""
    session = await session_of(call)

    def start() -> RunAccepted:
        return {"run_id": runs.start_run(call.unit, session, body.prompt).running.id}

    started = await unless_repeated(call, session, body, start)
    started["display_prompt"] = body.prompt
    return Reply(started, 202)


@routes(f"POST {SESSION}/steering", Action.USE_AGENTS, status=202, headers=REPEATABLE)
async def steer_run(call: PublicCall, body: Steering) -> Reply[RunAccepted]:
    """Add an instruction to the current run. The model sees it in its next call."""
    return await _steer(call, await session_of(call), body)


@routes(
    f"POST {SESSION}/threads/{{name:path}}/steering",
    Action.USE_AGENTS,
    status=202,
    headers=REPEATABLE,
)
async def steer_thread(call: PublicCall, body: Steering) -> Reply[RunAccepted]:
    """Add an instruction to the action that one of an orchestrator's threads is working on."""
    worker = workstream_named(await session_of(call), call.ids["name"])
    return await _steer(call, await call.unit.get(Session, worker.id), body)


@routes(f"POST {SESSION}/cancel-active-run", Action.USE_AGENTS, status=202)
async def cancel_run(call: PublicCall) -> Reply[RunAccepted]:
    """Cancel the run, if there is one."""
    session = await session_of(call)
    await runs.cancel(call.unit, session)
    return Reply({"run_id": session.run.id if session.run else None}, 202)


@routes(f"POST {SESSION}/runs/{{run_id}}/cancel", Action.USE_AGENTS, status=202)
async def cancel_named_run(call: PublicCall) -> Reply[RunAccepted]:
    """Cancel this run and no other. It is refused if the run has already ended."""
    await runs.cancel_named(call.unit, await session_of(call), call.ids["run_id"])
    return Reply({"run_id": call.ids["run_id"]}, 202)


async def _steer(call: PublicCall, session: Session, body: Steering) -> Reply[RunAccepted]:
    def steer() -> RunAccepted:
        item = runs.steer(call.unit, session, body.instruction)
        return {"run_id": item.target_run_id, "inbox_id": item.id}

    return Reply(await unless_repeated(call, session, body, steer), 202)
