"""The logins read model.

Revoking one login deletes its row. Logins that end in any other way keep their rows, and the query
filters them out.
"""

from collections.abc import Iterator

from sqlalchemy import Column, Index, Table, select

from commands.identity.account import Account
from commands.identity.login import LoginKept, LoginRevoked, LoginStarted, TokenRotated
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from infra.readmodels.query import Parameter, Query

logins = Projection("logins", version=1)

LOGINS = Table(
    "logins",
    logins.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("user_id", TEXT, nullable=False),
    Column("provider_id", TEXT),
    Column("token_version", NUMBER, nullable=False),
    Column("created_at", TEXT, nullable=False),
    Column("refreshed_at", TEXT, nullable=False),
    Column("expires_at", TEXT, nullable=False),
    Index("logins_by_user", "user_id", "token_version", "position"),
)


@logins.on(LoginStarted)
def _started(event: LoginStarted) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "user_id": event.user_id,
        "provider_id": event.provider_id,
        "token_version": event.token_version,
        "created_at": event.at,
        "refreshed_at": event.at,
        "expires_at": event.expires_at,
    }
    yield Insert(LOGINS, row)


@logins.on(TokenRotated)
def _rotated(event: TokenRotated) -> Iterator[Change]:
    yield Update(LOGINS, event.id, {"refreshed_at": event.at, "expires_at": event.expires_at})


@logins.on(LoginKept)
def _kept(event: LoginKept) -> Iterator[Change]:
    yield Update(LOGINS, event.id, {"token_version": event.token_version})


@logins.on(LoginRevoked)
def _revoked(event: LoginRevoked) -> Iterator[Change]:
    yield Delete(LOGINS, event.id)


_LIVE = Listing(
    select(LOGINS).where(
        LOGINS.c.user_id == Parameter("user_id"),
        LOGINS.c.token_version == Parameter("token_version"),
        LOGINS.c.expires_at > Parameter("now"),
        LOGINS.c.position > Parameter("after"),
    ),
    [LOGINS.c.position],
    total="count",
)


def list_live(pager: Pager, account: Account, now: str, after: int) -> Query[Page]:
    """Page through an account's live logins, newest first.

    `after` is the position of the last restore that ended every login, or 0 if there was none.
    """
    whose = {"user_id": account.id, "token_version": account.token_version}
    return pager.page(_LIVE, descending=True, now=now, after=after, **whose)
