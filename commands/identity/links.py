"""What invitations and password resets share: a link that an admin makes, for one use.

A link's token is its aggregate's id and a random secret. Only a hash of the token is stored.
"""

import secrets
import time
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from commands.access.absent import as_caller
from commands.access.caller import Caller
from commands.access.denials import Denied
from commands.identity.login import Login
from commands.identity.membership import Membership, membership_id
from infra import clock
from infra.crypto.signing import same_secret
from infra.errors import Unauthenticated
from infra.ids import parse_id
from infra.log.history import history_of
from infra.log.row import INSTANCE
from infra.log.unit import UnitOfWork


class LinkStatus(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REVOKED = "revoked"
    EXPIRED = "expired"


class Link(NamedTuple):
    token_hash: str | None
    login_id: str
    """The login of the admin who made it."""
    expires_at: str
    made_at_position: int
    recorded_status: LinkStatus = LinkStatus.PENDING
    """What its own events say. `status_of` also accounts for the time and for restores."""


def new_token(id: str) -> str:
    return f"{id}.{secrets.token_hex(32)}"


def hash_of(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def expiry_after(seconds: int) -> str:
    return clock.from_seconds(time.time() + seconds)


async def status_of(unit: UnitOfWork, link: Link) -> LinkStatus:
    """A restore revokes every earlier link, since the log may have lost its use or revocation."""
    if link.recorded_status is not LinkStatus.PENDING:
        return link.recorded_status
    # A link that is made in this same unit of work has no position yet, so it has 0.
    if 0 < link.made_at_position < (await history_of(unit)).revoked_at:
        return LinkStatus.REVOKED
    return LinkStatus.PENDING if link.expires_at > clock.now() else LinkStatus.EXPIRED


def id_in(token: str) -> str:
    """Return the id of the aggregate that a token names."""
    if id := parse_id(_bare(token).partition(".")[0]):
        return id
    raise unknown_token()


async def require_pending(unit: UnitOfWork, link: Link, token: str) -> None:
    if not same_secret(link.token_hash or "", hash_of(_bare(token))):
        raise unknown_token()
    if (status := await status_of(unit, link)) is not LinkStatus.PENDING:
        raise link_invalid(_WHY_ENDED[status])


def unknown_token() -> Denied:
    """Return the refusal of a token that we did not make.

    It is a denial, so it counts against the limit on failures. A link that has ended does not: it
    is not a guess, and a whole office may open theirs too late.
    """
    return Denied(link_invalid("it is incomplete, or has been replaced"), INSTANCE, None)


_WHY_ENDED = {
    LinkStatus.ACCEPTED: "it has been used",
    LinkStatus.REVOKED: "it has been revoked",
    LinkStatus.EXPIRED: "it has expired",
}
NO_LONGER_ALLOWED = "its account, or the rights of whoever made it, have changed"


def link_invalid(why: str) -> Unauthenticated:
    return Unauthenticated(
        f"This link does not work, because {why}. Ask an admin for a new one.", code="LINK_INVALID"
    )


async def maker_of(unit: UnitOfWork, link: Link, organization: str) -> Caller | None:
    """Return whoever made a link, with the rights that they have now, or None if deactivated.

    They need not be signed in still.
    """
    login = await unit.get(Login, link.login_id)
    membership = await unit.get(Membership, membership_id(login.user_id, organization))
    return await as_caller(unit, membership) if membership.active else None


def _bare(token: str) -> str:
    """People also paste the whole link, of which the token is the last part."""
    return token.strip().rpartition("/")[2]
