"""A session's revisions, in the read model of sessions. Those of reverted runs are left out."""

from collections.abc import Iterator
from typing import cast

from sqlalchemy import Column, Table, bindparam, select
from typing_extensions import TypedDict

from commands.sessions.model.transcript_events import TranscriptReverted
from commands.sessions.model.workspace_events import RevisionKind, RevisionRecorded
from infra.log.row import MAX_POSITION
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Insert
from infra.readmodels.query import Parameter, Query, Statement
from projections.sessions.sessions import sessions


class WorkspaceRevision(TypedDict):
    id: int
    kind: RevisionKind
    run_id: str
    commit_sha: str
    base_sha: str
    additions: int
    deletions: int
    changed_files: int
    transcript_len: int
    created_at: str


REVISIONS = Table(
    "revisions",
    sessions.tables,
    Column("session_id", TEXT, primary_key=True),
    Column("id", NUMBER, primary_key=True),
    Column("kind", TEXT, nullable=False),
    Column("run_id", TEXT, nullable=False),
    Column("commit_sha", TEXT, nullable=False),
    Column("base_sha", TEXT, nullable=False),
    Column("additions", NUMBER, nullable=False),
    Column("deletions", NUMBER, nullable=False),
    Column("changed_files", NUMBER, nullable=False),
    Column("transcript_len", NUMBER, nullable=False),
    Column("created_at", TEXT, nullable=False),
)
_DROP_REVERTED = REVISIONS.delete().where(
    REVISIONS.c.session_id == bindparam("session"),
    REVISIONS.c.id < bindparam("revert"),
    REVISIONS.c.transcript_len > bindparam("length"),
    REVISIONS.c.kind == "run",
)
_REVISIONS = Statement(
    select(*(column for column in REVISIONS.c if column is not REVISIONS.c.session_id))
    .where(REVISIONS.c.session_id == Parameter("session_id"), REVISIONS.c.id > Parameter("after"))
    .order_by(REVISIONS.c.id)
    .limit(Parameter("limit"))
)


@sessions.on(RevisionRecorded)
def _recorded(event: RevisionRecorded) -> Iterator[Change]:
    row = {"session_id": event.id, "id": event.originator_version, "created_at": event.at}
    yield Insert(REVISIONS, row | {name: getattr(event, name) for name in event.PLAIN})


@sessions.on(TranscriptReverted)
def _reverted(event: TranscriptReverted) -> Iterator[Change]:
    revert = {"revert": event.originator_version, "length": event.transcript_len}
    yield AfterBatch(1, _DROP_REVERTED, {"session": event.id, **revert})


def list_revisions(
    session_id: str, after: int, limit: int | None
) -> Query[list[WorkspaceRevision]]:
    found = _REVISIONS.rows(session_id=session_id, after=after, limit=limit or MAX_POSITION)
    return found.then(lambda rows: [cast(WorkspaceRevision, row._asdict()) for row in rows])
