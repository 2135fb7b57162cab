"""The routes with which super admins inspect and rebuild read models, and mend a halt."""

from functools import partial

from pydantic import Field

from api.http.call import Call
from api.http.inputs import Input, PageQuery, Strict
from api.http.replies import Data, Paged, Reply, paged
from api.http.route import Routes
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.ops import projection_control
from infra.errors import Conflict
from infra.readmodels.projection import Projection
from projections.ops.status import ProjectionStatus, projection_statuses
from projections.registry import PROJECTIONS, installed, projection_named

routes = Routes("Operations")


class Skip(Input, Strict):
    position: int = Field(description="The `haltedAt` of its status.")


@routes("GET /api/ops/projections", Action.OPERATE)
async def list_projections(
    call: Call[Resource], query: PageQuery
) -> Reply[Paged[ProjectionStatus]]:
    """Show how far each read model is behind the log.

    A read model that is being rebuilt has a second row, in the state `building`.
    """
    rows = await _statuses(call)
    page = call.pager(query).page_of(rows, key=lambda row: [rows.index(row)])
    return paged(page.rows, page, rows[0]["head"])


@routes("POST /api/ops/projections/{name}/rebuild", Action.OPERATE, status=202)
async def rebuild_projection(call: Call[Resource]) -> Reply[Data[ProjectionStatus]]:
    """Ask a worker to rebuild a read model. The live one serves until the new one is ready."""
    projection = projection_named(installed(call.node.store), call.ids["name"])
    await projection_control.request_rebuild(call.unit, projection.name, projection.version)
    return await _accepted(call, projection)


@routes("POST /api/ops/projections/{name}/retry", Action.OPERATE, status=202)
async def retry_projection(call: Call[Resource]) -> Reply[Data[ProjectionStatus]]:
    """Make a halted read model retry the event that it failed on."""
    projection = projection_named(installed(call.node.store), call.ids["name"])
    await projection_control.record_retry(call.unit, projection.name)
    await call.node.reads.run(call.node.store.catalog.resume, projection.name)
    return await _accepted(call, projection)


@routes("POST /api/ops/projections/{name}/skip", Action.OPERATE, status=202)
async def skip_projection_event(call: Call[Resource], body: Skip) -> Reply[Data[ProjectionStatus]]:
    """Make a read model leave out the event that halted it, now and in every rebuild."""
    projection = projection_named(installed(call.node.store), call.ids["name"])
    await call.request.once("skip", lambda: _skip(call, projection.name, body.position))
    return await _accepted(call, projection)


async def _skip(call: Call[Resource], name: str, position: int) -> None:
    if position not in [row["haltedAt"] for row in await _statuses(call) if row["name"] == name]:
        raise Conflict(f"{name} has not halted at position {position}.")
    (row,) = await call.node.rows_at([position])
    # The skip must be in the log before the build resumes, or it would halt again.
    skip = partial(projection_control.skip_event, projection=name, row=row)
    await call.node.log.execute(skip, call.unit.metadata)
    await call.node.reads.run(call.node.store.catalog.resume, name)


async def _statuses(call: Call[Resource]) -> list[ProjectionStatus]:
    return await call.node.reads.run(projection_statuses, call.node.store, PROJECTIONS.values())


async def _accepted(call: Call[Resource], projection: Projection) -> Reply[Data[ProjectionStatus]]:
    ours = (projection.name, projection.version)
    row = next(row for row in await _statuses(call) if (row["name"], row["version"]) == ours)
    return Reply({"data": row}, 202)
