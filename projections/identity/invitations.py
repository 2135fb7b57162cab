"""The directory's list of invitations. It holds no address: those are shown from aggregates."""

from collections.abc import Iterator

from sqlalchemy import Column, Index, Table, case, literal_column, select

from commands.identity.invitation import (
    InvitationAccepted,
    InvitationCreated,
    InvitationErased,
    InvitationRevoked,
)
from commands.identity.links import LinkStatus
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Update
from infra.readmodels.query import Parameter, Query
from projections.identity.directory import directory

INVITATIONS = Table(
    "invitations",
    directory.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("expires_at", TEXT, nullable=False),
    Column("ended_as", TEXT),
    Index("invitations_by_age", "organization", "position"),
)


@directory.on(InvitationCreated)
def _created(event: InvitationCreated) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "organization": event.organization,
        "expires_at": event.expires_at,
        "ended_as": None,
    }
    yield Insert(INVITATIONS, row)


directory.on(InvitationAccepted)(lambda e: [Update(INVITATIONS, e.id, {"ended_as": "accepted"})])
directory.on(InvitationRevoked)(lambda e: [Update(INVITATIONS, e.id, {"ended_as": "revoked"})])
directory.on(InvitationErased)(lambda e: [Delete(INVITATIONS, e.id)])

# This says in SQL what `status_of` says of an aggregate.
_STATUS = case(
    (INVITATIONS.c.ended_as.is_not(None), INVITATIONS.c.ended_as),
    (INVITATIONS.c.position < Parameter("restored_at"), literal_column("'revoked'")),
    (INVITATIONS.c.expires_at > Parameter("now"), literal_column("'pending'")),
    else_=literal_column("'expired'"),
)
_LISTING = Listing(
    select(INVITATIONS.c.id, INVITATIONS.c.position).where(
        INVITATIONS.c.organization == Parameter("organization")
    ),
    [INVITATIONS.c.position],
    filters=[Parameter("status") == _STATUS],
    total="count",
)


def list_invitations(
    pager: Pager, organization: str, status: LinkStatus | None, now: str, restored_at: int
) -> Query[Page]:
    """Page through an organization's invitations, newest first."""
    return pager.page(
        _LISTING,
        descending=True,
        organization=organization,
        status=status and status.value,
        now=now,
        restored_at=restored_at,
    )
