"""/projects: the directories that agents work in."""

import posixpath
from typing import Literal

from pydantic import Field

from api.http.call import PublicCall
from api.http.inputs import Id, Keyword, Name, SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import organization_of
from api.sessions.deleting import once_cleared_away, require_stoppable
from api.sessions.inputs import Ordering
from api.sessions.locations import Location, location_of
from api.sessions.ordering import OrderedListing, current_slot, ordered_page, reordered
from commands.access.rules import Action
from commands.sessions import lifecycle, workdir_deletion, workdirs
from commands.sessions.display_order import Slot
from commands.sessions.loading import coding_session
from commands.sessions.model.session import Session
from commands.sessions.workdirs import workdir_named
from infra.errors import Invalid
from infra.git.origin import repository_name
from infra.shells.local import LocalShell
from infra.shells.location import WorkLocation
from projections.sessions import sessions as read_model
from projections.sessions.display_order import slot_of
from projections.sessions.sessions import ALL_WORKDIRS, ORDERED_WORKDIRS
from projections.sessions.workdir_sessions import session_ids_of
from projections.sessions.workdir_views import Workdir, WorkdirDeleted, Workdirs, workdir_view

routes = Routes("Agent projects")

PROJECT = "/projects/{project_id}"


class Description(SnakeCaseInput):
    name: Name | None = None
    description: str | None = Field(None, max_length=10_000)
    default_model_config_id: Id | None = None


class NewWorkdir(Description, Location, Strict):
    pass


class WorkdirChange(Description):
    pinned: bool | None = None


class WorkdirOrder(Ordering):
    project_ids: list[Id]


class Removal(SnakeCaseInput):
    sessions: Keyword[Literal["keep", "delete"]] = "keep"


class Attachment(SnakeCaseInput):
    session_id: Id


@routes("GET /projects", Action.USE_AGENTS)
async def list_workdirs(call: PublicCall, query: OrderedListing) -> Reply[Workdirs]:
    """List projects. Pinned projects come first, and each group is ordered by `sort_order`."""
    rows, link = await ordered_page(call, query, ALL_WORKDIRS)
    views = [await _view(call, row.id, slot_of(row)) for row in rows]
    return Reply({"projects": views}, headers=link)


@routes("POST /projects", Action.USE_AGENTS, status=201)
async def create_workdir(call: PublicCall, body: NewWorkdir) -> Reply[Workdir]:
    """Create a project for a directory."""
    if not body.cwd:
        raise Invalid.at("body", "cwd", "Field required")
    location = await location_of(call, body)
    name = body.name or await call.request.once("name", lambda: _default_name(location))
    workdir, slot = await workdirs.create_workdir(
        call.unit,
        call.keys,
        await organization_of(call),
        location,
        name=name,
        description=body.description,
        config_id=body.default_model_config_id,
    )
    return Reply(workdir_view(workdir, slot), 201)


@routes("PUT /projects/order", Action.USE_AGENTS)
async def order_workdirs(call: PublicCall, body: WorkdirOrder) -> Reply[Workdirs]:
    """Reorder either the pinned projects or the unpinned ones."""
    rows = await reordered(call, ORDERED_WORKDIRS, body, body.project_ids)
    views = [await _view(call, row.id, slot) for row, slot in rows]
    return Reply({"pinned": body.pinned, "projects": views})


@routes(f"PATCH {PROJECT}", Action.USE_AGENTS)
async def change_workdir(call: PublicCall, body: WorkdirChange) -> Reply[Workdir]:
    """Change a project. Its directory never changes."""
    unit, workdir = call.unit, await workdir_named(call.unit, call.ids["project_id"])
    await workdirs.describe(
        unit,
        workdir,
        body.changed("name", workdir.name) or await _default_name(workdir.place),
        body.changed("description", workdir.description),
        body.changed("default_model_config_id", workdir.model_config_id),
    )
    slot = await current_slot(call, ORDERED_WORKDIRS, workdir.id)
    if body.pinned is not None:
        slot = await workdirs.set_pinned(unit, workdir, slot, body.pinned)
    return Reply(await _view(call, workdir.id, slot))


@routes(f"DELETE {PROJECT}", Action.USE_AGENTS)
async def delete_workdir(call: PublicCall, query: Removal) -> Reply[WorkdirDeleted]:
    """Delete a project. Its sessions are kept without a project, unless `sessions` is `delete`."""
    workdir = await workdir_named(call.unit, call.ids["project_id"])
    ids = await call.node.reads.run(session_ids_of, call.node.log.recorder, workdir)
    if deletes := query.sessions == "delete":
        await require_stoppable(call, await _perhaps_running(call, workdir.id, ids))
    await workdir_deletion.delete_workdir(call.unit, call.keys, workdir, ids, deletes)
    outcome = WorkdirDeleted(
        released_session_ids=[] if deletes else ids, deleted_session_ids=ids if deletes else []
    )
    return once_cleared_away(call, outcome)


@routes(f"POST {PROJECT}/sessions", Action.USE_AGENTS)
async def attach_session(call: PublicCall, body: Attachment) -> Reply[Workdir]:
    """Add a session to a project. It must have the same directory, and no project yet."""
    workdir = await workdir_named(call.unit, call.ids["project_id"])
    lifecycle.attach(call.unit, await coding_session(call.unit, body.session_id), workdir)
    slot = await current_slot(call, ORDERED_WORKDIRS, workdir.id)
    return Reply(await _view(call, workdir.id, slot))


async def _perhaps_running(call: PublicCall, workdir_id: str, ids: list[str]) -> list[Session]:
    """Load a project's sessions. If it has many, load only those in which something runs."""
    if len(ids) > workdir_deletion.BATCH_SESSIONS:
        ids = await call.read_upto(read_model.sessions, read_model.running_in_project(workdir_id))
        await call.node.log.barrier()  # The read model may have newer sessions than this node.
    return [await coding_session(call.unit, id) for id in ids]


async def _default_name(location: WorkLocation) -> str:
    checkout = None if location.ssh else await repository_name(LocalShell(location.cwd))
    return checkout or posixpath.basename(location.cwd) or location.cwd


async def _view(call: PublicCall, id: str, slot: Slot) -> Workdir:
    return workdir_view(await call.unit.get(workdirs.Workdir, id), slot)
