"""The routes for the runs of agents in chat, under /api/runs."""

from typing import Literal

from api.http.call import Call
from api.http.inputs import Id, Keyword, PageQuery
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, created, ok, paged
from api.http.route import Rate, Routes
from commands.access import resources
from commands.access.decision import visible
from commands.access.resources import AtRun, Resource
from commands.access.rules import Action
from commands.agents import runs
from commands.sessions.model.run_events import RunStarted
from commands.sessions.model.session import Session
from commands.sessions.runs.runs import cancel
from infra.log.codec import decode
from projections.agents import runs as run_list
from projections.agents.views import RunView, run_view
from projections.governance.read_model import governance

routes = Routes("Agents")
RUN = "/api/runs/{runId}"

RunStatus = Literal["queued", "running", "waiting_approval", "completed", "failed", "cancelled"]


class RunQuery(PageQuery):
    channel_id: Id | None = None
    agent_id: Id | None = None
    status: Keyword[RunStatus] | None = None


@routes("GET /api/runs", Action.READ)
async def list_runs(call: Call[Resource], query: RunQuery) -> Reply[Paged[RunView]]:
    """List the runs in the channels that you can read, newest first."""
    page, position = await call.read(
        governance,
        run_list.list_runs(
            call.pager(query),
            visible(call.caller),
            channel_id=query.channel_id,
            agent_id=query.agent_id,
            status=query.status,
        ),
    )
    views = [run_view(run) for run in await load_page(call, Session, page)]
    return paged(views, page, position)


@routes(f"GET {RUN}", Action.READ, resources.run)
async def get_run(call: Call[AtRun]) -> Reply[Data[RunView]]:
    """Read a run."""
    return ok(run_view(call.resource.run))


@routes(f"POST {RUN}/cancel", Action.CONTROL_RUN, resources.run)
async def cancel_chat_run(call: Call[AtRun]) -> Reply[Data[RunView]]:
    """Cancel a run, unless it has already ended. The agent posts no reply."""
    await cancel(call.unit, call.resource.run)
    return ok(run_view(call.unit.latest(call.resource.run)))


@routes(
    f"POST {RUN}/restart", Action.CONTROL_RUN, resources.run, rate=Rate.THREAD_MESSAGE, status=201
)
async def restart_run(call: Call[AtRun]) -> Reply[Data[RunView]]:
    """Start a new run for the message or the delivery that a failed or cancelled run had."""
    run, select = call.resource.run, call.node.log.recorder.select_events
    # A run's second event starts it, and holds its prompt.
    (stored,) = await call.node.reads.run(lambda: select(run.key, gt=1, lte=2))
    started = decode(stored.row)
    assert isinstance(started, RunStarted)
    return created(
        run_view(await runs.restart_run(call.unit, call.caller, run, started.prompt or ""))
    )
