"""/sessions: creating, listing, reading, arranging and deleting sessions."""

from typing import Literal, cast

from pydantic import Field

from api.http.call import PublicCall
from api.http.inputs import Id, Keyword, Name, SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, organization_of, session_of
from api.sessions.deleting import once_cleared_away, require_stoppable
from api.sessions.events import boundary_of
from api.sessions.inputs import Count, Limit, Ordering, Versioned
from api.sessions.locations import Location, Sandbox, location_of, sandboxed
from api.sessions.model_configs import ModelChoice
from api.sessions.ordering import OrderedListing, current_row, ordered_page, reordered
from api.sessions.transcripts import read_transcript
from api.sessions.workspace import workspace_of
from commands.access.rules import Action
from commands.sessions import lifecycle
from commands.sessions.loading import coding_session
from commands.sessions.model.session import Behavior, Session
from commands.sessions.model_configs import ConfigChanges
from commands.sessions.runs.runs import require_primary
from commands.sessions.session_models import model_from, with_changes
from commands.sessions.workdirs import Workdir, workdir_named
from infra.errors import Invalid
from infra.shells.location import WorkLocation
from projections.sessions import sessions as read_model
from projections.sessions.display_order import slot_of
from projections.sessions.session_views import (
    OrderedSessions,
    SessionEntry,
    SessionSummary,
    Snapshot,
    entry_view,
    snapshot_view,
    summary_view,
)
from projections.sessions.sessions import ALL_SESSIONS, ORDERED_SESSIONS, SESSIONS_OF_PROJECT
from projections.sessions.transcript_views import Transcript

routes = Routes("Agent sessions")


class NewSession(Location, ModelChoice, Strict):
    behavior: Keyword[Behavior] = Behavior.ORCHESTRATOR
    project_id: Id | None = None
    first_chat: bool = False
    model_config_id: Id | None = None
    sandbox: Sandbox | None = None


class SessionQuery(OrderedListing):
    project_id: Id | None = None


class SnapshotQuery(SnakeCaseInput):
    message_limit: Count | None = None
    include_workspace: bool = Field(
        default=True, description="Set it to false to spare a call of git."
    )


class TranscriptQuery(SnakeCaseInput):
    before: Count | None = None
    limit: Limit | None = None


class Presentation(Versioned):
    title: Name | Literal[""] | None
    pinned: bool


class SessionOrder(Ordering):
    session_ids: list[Id]


@routes("POST /sessions", Action.USE_AGENTS, status=201)
async def create_session(call: PublicCall, body: NewSession) -> Reply[Snapshot]:
    """Create a session.

    With `first_chat`, if the project already has a session, its first session is returned and
    nothing is created.
    """
    unit = call.unit
    if body.project_id and (body.cwd or body.ssh()):
        raise Invalid.at("body", "project_id", "cannot be given with cwd or the SSH fields")
    if body.first_chat and not body.project_id:
        raise Invalid.at("body", "first_chat", "needs project_id")
    workdir = await workdir_named(unit, body.project_id) if body.project_id else None
    session = await _first_session_of(call, workdir) if body.first_chat and workdir else None
    if session is None:
        config = await lifecycle.config_for_new_session(unit, body.model_config_id, workdir)
        overrides = body.model_dump(include=set(ModelChoice.model_fields), exclude_none=True)
        session = await lifecycle.create_session(
            unit,
            await organization_of(call),
            behavior=body.behavior,
            where=await _location_for(call, body, workdir),
            workdir=workdir,
            model=with_changes(call.keys, model_from(config), cast(ConfigChanges, overrides)),
        )
    return Reply(await _snapshot(call, session, SnapshotQuery()), 201)


@routes("GET /sessions", Action.USE_AGENTS)
async def list_sessions(call: PublicCall, query: SessionQuery) -> Reply[list[SessionEntry]]:
    """List sessions.

    Pinned sessions come first, and each group is ordered by `sort_order`. Delegates come last.
    """
    listed = SESSIONS_OF_PROJECT if query.project_id else ALL_SESSIONS
    rows, link = await ordered_page(call, query, listed, project_id=query.project_id)
    return Reply([entry_view(row) for row in rows], headers=link)


@routes("PUT /sessions/order", Action.USE_AGENTS)
async def order_sessions(call: PublicCall, body: SessionOrder) -> Reply[OrderedSessions]:
    """Reorder either the pinned sessions or the unpinned ones."""
    rows = await reordered(call, ORDERED_SESSIONS, body, body.session_ids)
    summaries = [summary_view(row, slot) for row, slot in rows if row.behavior]
    return Reply({"pinned": body.pinned, "sessions": summaries})


@routes(f"GET {SESSION}", Action.USE_AGENTS)
async def get_session(call: PublicCall, query: SnapshotQuery) -> Reply[Snapshot]:
    """Read a snapshot of a session.

    The snapshot reflects every event up to its `thread_event_boundary`, and none after it.
    """
    return Reply(await _snapshot(call, await session_of(call), query))


@routes(f"GET {SESSION}/messages", Action.USE_AGENTS)
async def get_transcript(call: PublicCall, query: TranscriptQuery) -> Reply[Transcript]:
    """Read a page of the transcript, starting from its end.

    To get older messages, pass the `start` of the previous page as `before`.
    """
    return Reply(await read_transcript(call, await session_of(call), query.limit, query.before))


@routes(f"PUT {SESSION}/presentation", Action.USE_AGENTS)
async def present_session(call: PublicCall, body: Presentation) -> Reply[SessionSummary]:
    """Set a session's title, and pin or unpin it."""
    session, title = await session_of(call), body.title or None
    require_primary(session)
    row = await current_row(call, ORDERED_SESSIONS, session.id)
    slot = await lifecycle.present(
        call.unit, session, slot_of(row), title, body.pinned, body.expected_version
    )
    return Reply(summary_view(row._replace(title=title), slot))


@routes(f"DELETE {SESSION}", Action.USE_AGENTS)
async def delete_session(call: PublicCall) -> Reply[None]:
    """Delete a session and its delegates. Any run that is under way is cancelled."""
    session = await session_of(call)
    await require_stoppable(call, [session])
    await lifecycle.delete_session(call.unit, session)
    return once_cleared_away(call, None)


async def _location_for(
    call: PublicCall, body: NewSession, workdir: Workdir | None
) -> WorkLocation:
    sandbox = body.sandbox if body.sandbox and body.sandbox.enabled else None
    if sandbox:
        lifecycle.require_sandbox_possible(workdir.place.ssh if workdir else body.ssh())
    location = workdir.place if workdir else await location_of(call, body)
    return await sandboxed(call, location, sandbox) if sandbox else location


async def _first_session_of(call: PublicCall, workdir: Workdir) -> Session | None:
    """Return the session that has been in the project longest, if it has any."""
    if workdir.session_count == 0:
        return None
    ids = await call.read_upto(read_model.sessions, read_model.oldest_in_project(workdir.id))
    await call.node.log.barrier()  # The read model may have a newer session than this node knows.
    return await coding_session(call.unit, ids[0]) if ids else None


async def _snapshot(call: PublicCall, session: Session, query: SnapshotQuery) -> Snapshot:
    transcript = await read_transcript(call, session, query.message_limit)
    # These are read from the cache, since a fork that is at work must not restart the request.
    forks = [await call.node.log.aggregates.find(Session, id) for id, _ in session.forks]
    boundary = await boundary_of(call, session)
    workspace = await workspace_of(call, session) if query.include_workspace else None
    return snapshot_view(session, transcript, [*filter(None, forks)], workspace, boundary)
