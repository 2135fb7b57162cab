"""A session's revisions: the checkpoints of its files after each run, and before each revert."""

from contextlib import suppress
from functools import partial

from api.http.call import PublicCall
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, number_in_path, session_of
from api.sessions.inputs import NumberedListing
from api.sessions.paging import next_link
from commands.access.rules import Action
from commands.sessions.model.session import Session
from commands.sessions.model.workspace_events import RevisionRecorded
from infra.errors import NotFound
from infra.git.changes import changes_between
from infra.git.repository import open_repository
from infra.log.codec import decode
from infra.runtime.waiting import wait_until
from infra.shells.location import shell_for
from projections.sessions import revisions
from projections.sessions.revisions import WorkspaceRevision
from projections.sessions.sessions import sessions
from projections.sessions.workspace_views import ChangedFiles, changes_view

routes = Routes("Workspace")

OVERDUE_SECONDS = 5
"""How long the list waits for the revision of a run that was just cancelled."""


@routes(f"GET {SESSION}/workspace/revisions", Action.USE_AGENTS)
async def list_workspace_revisions(
    call: PublicCall, query: NumberedListing
) -> Reply[list[WorkspaceRevision]]:
    """List what each run changed, and what each revert took back, oldest first."""
    session = await session_of(call)

    async def is_recorded() -> bool:
        opened = (await call.node.log.aggregates.find(Session, session.id) or session).open_revision
        return opened is None or opened.transcript_len is None

    with suppress(TimeoutError):
        await wait_until(is_recorded, OVERDUE_SECONDS)
    one_more = query.limit and query.limit + 1
    found = await call.read_upto(
        sessions, revisions.list_revisions(session.id, query.after, one_more)
    )
    page = found[: query.limit or None]
    return Reply(page, headers=next_link(call, str(page[-1]["id"])) if page != found else [])


@routes(f"GET {SESSION}/workspace/revisions/{{revision}}/changes", Action.USE_AGENTS)
async def list_revision_changes(call: PublicCall) -> Reply[ChangedFiles]:
    """List the files that a revision changed."""
    session, settings = await session_of(call), call.node.settings
    revision = await revision_named(call, session, number_in_path(call, "revision"))
    repository = await open_repository(shell_for(session.place, settings), settings.data_dir)
    changes = await changes_between(repository, revision.base_sha, revision.commit_sha)
    return Reply(changes_view(changes))


async def revision_named(call: PublicCall, session: Session, id: int) -> RevisionRecorded:
    """Find a revision in the log, where a reverted run's still is."""
    select = partial(call.node.log.recorder.select_events, session.key, gt=id - 1, lte=id)
    for stored in await call.node.reads.run(select):
        if isinstance(event := decode(stored.row), RevisionRecorded):
            return event
    raise NotFound("There is no such revision.")
