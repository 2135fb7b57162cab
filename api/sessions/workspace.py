"""A session's workspace: its status, files, diffs and branches, and committing its changes."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from weakref import WeakValueDictionary

from pydantic import AfterValidator, Field

from api.http.call import PublicCall
from api.http.inputs import Keyword, SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from api.node import Node
from api.sessions.common import SESSION, session_of
from api.sessions.inputs import Count, Text
from api.sessions.revisions import revision_named
from commands.access.rules import Action
from commands.sessions.model.session import Session
from commands.sessions.runs.runs import require_idle
from commands.sessions.workspace import record_commit, record_switch
from infra.errors import Refusal
from infra.git import files
from infra.git.branches import branches_of, switch_branch
from infra.git.committing import commit_all
from infra.git.diffs import Stage, diff_between, uncommitted_diff
from infra.git.names import unescaped, workspace_path
from infra.git.patches import MAX_LINES
from infra.git.repository import Repository, open_repository
from infra.git.status import status_of
from infra.log.unit import CommitThenRaise
from infra.runtime.concurrency import SingleFlight
from infra.shells.location import WorkLocation, shell_for
from infra.shells.shell import Shell
from projections.sessions.workspace_views import (
    FileDiff,
    Workspace,
    WorkspaceBranches,
    WorkspaceCommit,
    WorkspaceFile,
    WorkspaceFiles,
    branches_view,
    commit_view,
    diff_view,
    file_view,
    files_view,
    unreadable_workspace_view,
    workspace_view,
)

T = TypeVar("T")

WORKSPACE = f"{SESSION}/workspace"

routes = Routes("Workspace")

_statuses: WeakValueDictionary[tuple[Node, WorkLocation], SingleFlight[Workspace]] = (
    WeakValueDictionary()
)


class FilesQuery(SnakeCaseInput):
    revision: Count | None = Field(None, description="The id of one of the session's revisions.")


class FileQuery(FilesQuery):
    VERBATIM = ("path",)

    path: str = Field(max_length=4096, description="It is relative to the session's directory.")


class DiffQuery(FileQuery):
    stage: Keyword[Literal["all", Stage]] = "all"
    context: Annotated[Count, AfterValidator(lambda lines: min(lines, MAX_LINES))] = 3


class BranchChoice(SnakeCaseInput):
    name: str = Field(max_length=255)
    create: bool = False


class NewCommit(SnakeCaseInput, Strict):
    """Unknown fields are refused, since someone who sends a list of paths wants only those."""

    message: Text


@routes(f"GET {WORKSPACE}", Action.USE_AGENTS)
async def get_workspace(call: PublicCall) -> Reply[Workspace]:
    """Read the current branch and the uncommitted changes, as the session's snapshot has them."""
    return Reply(await workspace_of(call, await session_of(call)))


@routes(f"GET {WORKSPACE}/files", Action.USE_AGENTS)
async def list_workspace_files(call: PublicCall, query: FilesQuery) -> Reply[WorkspaceFiles]:
    """List the files that git does not ignore, or the files of a revision."""
    session = await session_of(call)
    shell, data_dir = _shell_and_data_dir(call.node, session.place)
    if query.revision is None:
        return Reply(files_view(await files.list_files(shell, data_dir)))
    commit = (await revision_named(call, session, query.revision)).commit_sha
    return Reply(files_view(await files.list_files_in(shell, data_dir, commit)))


@routes(f"GET {WORKSPACE}/file", Action.USE_AGENTS)
async def get_workspace_file(call: PublicCall, query: FileQuery) -> Reply[WorkspaceFile]:
    """Read a file as it is now, or as it is in a revision."""
    session = await session_of(call)
    shell, data_dir = _shell_and_data_dir(call.node, session.place)
    path = await workspace_path(shell, data_dir, query.path)
    if query.revision is None:
        return Reply(file_view(path, await files.read_file(shell, data_dir, path)))
    commit = (await revision_named(call, session, query.revision)).commit_sha
    return Reply(file_view(path, await files.read_file_in(shell, data_dir, commit, path)))


@routes(f"GET {WORKSPACE}/diff", Action.USE_AGENTS)
async def get_workspace_diff(call: PublicCall, query: DiffQuery) -> Reply[FileDiff]:
    """Read a file's uncommitted changes, or its change in a revision."""
    session = await session_of(call)
    shell, data_dir = _shell_and_data_dir(call.node, session.place)
    path = await workspace_path(shell, data_dir, query.path)
    if query.revision is None:
        stage = None if query.stage == "all" else query.stage
        sections = await uncommitted_diff(shell, data_dir, path, stage, query.context)
    else:
        revision = await revision_named(call, session, query.revision)
        base, commit = revision.base_sha, revision.commit_sha
        sections = await diff_between(shell, data_dir, path, base, commit, query.context)
    return Reply(diff_view(path, sections))


@routes(f"GET {WORKSPACE}/branches", Action.USE_AGENTS)
async def list_workspace_branches(call: PublicCall) -> Reply[WorkspaceBranches]:
    """List the repository's local branches."""
    return Reply(await _branches(call, await session_of(call)))


@routes(f"POST {WORKSPACE}/branches", Action.USE_AGENTS)
async def switch_workspace_branch(call: PublicCall, body: BranchChoice) -> Reply[WorkspaceBranches]:
    """Switch to a branch, or with `create` to a new one. The session must be idle."""
    switch = partial(switch_branch, name=unescaped(body.name), create=body.create)
    session, switched = await _change_once(call, switch)
    if switched:
        record_switch(call.unit, session, body.name, body.create)
    try:
        return Reply(await call.request.once("branches", lambda: _branches(call, session)))
    except Refusal as refusal:
        raise CommitThenRaise(refusal) from None


@routes(f"POST {WORKSPACE}/commit", Action.USE_AGENTS)
async def commit_workspace(call: PublicCall, body: NewCommit) -> Reply[WorkspaceCommit]:
    """Commit every change in the session's directory. The session must be idle."""
    session, commit = await _change_once(call, partial(commit_all, message=body.message))
    view = commit_view(commit)
    record_commit(call.unit, session, commit.sha, view["branch"])
    return Reply(view)


async def workspace_of(call: PublicCall, session: Session) -> Workspace:
    """Return the workspace's status, or a view whose `error` says why there is none.

    Concurrent requests for one location share a read, so the view must not be changed.
    """
    node, location = call.node, session.place
    read = _statuses.setdefault((node, location), SingleFlight(lambda: _status(node, location)))
    return await call.request.once(f"status of {location}", read)


async def _status(node: Node, location: WorkLocation) -> Workspace:
    try:
        return workspace_view(await status_of(*_shell_and_data_dir(node, location)))
    except Refusal as refusal:
        return unreadable_workspace_view(refusal.message)


async def _branches(call: PublicCall, session: Session) -> WorkspaceBranches:
    return branches_view(await branches_of(*_shell_and_data_dir(call.node, session.place)))


async def _change_once(
    call: PublicCall, change: Callable[[Repository], Awaitable[T]]
) -> tuple[Session, T]:
    """Change the repository of an idle session. Return the session and the change's result.

    If the handler runs again after the change, the session is not checked again. The change must be
    recorded even if a run has started since, or the session has been deleted.
    """

    async def check_and_change() -> T:
        session = await session_of(call)
        require_idle(session)
        return await change(await open_repository(*_shell_and_data_dir(call.node, session.place)))

    result = await call.request.once("repository", check_and_change)
    return await call.unit.get(Session, call.ids["session_id"]), result


def _shell_and_data_dir(node: Node, location: WorkLocation) -> tuple[Shell, Path]:
    return shell_for(location, node.settings), node.settings.data_dir
