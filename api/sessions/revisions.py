"""A session's revisions: the checkpoints of its files after each run, and before each revert."""

from typing import NamedTuple

from api.http.call import PublicCall
from commands.sessions.model.session import Session
from infra.errors import NotFound


class Commits(NamedTuple):
    base_sha: str
    commit_sha: str


async def revision_named(call: PublicCall, session: Session, id: int) -> Commits:
    raise NotFound("There is no such revision.")
