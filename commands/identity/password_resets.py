"""Password-reset links. A person has at most one, so a new link replaces the last."""

from commands.access.caller import Caller
from commands.access.takeover import require_may_take_over, takeover_obstacle
from commands.identity import links
from commands.identity.account import Account
from commands.identity.links import Link, LinkStatus
from commands.identity.login import Login
from commands.identity.logins import set_password
from commands.identity.members import require_not_erased
from commands.identity.membership import Membership, membership_id
from commands.identity.signin import start_login
from commands.identity.tokens import Tokens
from infra.errors import Conflict
from infra.ids import derived_id
from infra.log.model import Aggregate, Event, EventScope, private
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing


class PasswordReset(Aggregate, kind="password_reset"):
    user_id: str
    account_version: int
    """Any later event of the account, such as a new password or address, ends the link."""
    link: Link

    def event_scope(self) -> EventScope:
        return super().event_scope()._replace(subject=self.user_id)


class ResetCreated(Event[PasswordReset], name="password_reset.created"):
    user_id: str
    account_version: int
    token_hash: str | None = private(secret=True)
    login_id: str
    expires_at: str

    def apply(self, reset: PasswordReset) -> None:
        reset.user_id, reset.account_version = self.user_id, self.account_version
        reset.link = Link(self.token_hash, self.login_id, self.expires_at, self.position)


class ResetAccepted(Event[PasswordReset], name="password_reset.accepted"):
    def apply(self, reset: PasswordReset) -> None:
        reset.link = reset.link._replace(recorded_status=LinkStatus.ACCEPTED)


class ResetRevoked(Event[PasswordReset], name="password_reset.revoked"):
    def apply(self, reset: PasswordReset) -> None:
        reset.link = reset.link._replace(recorded_status=LinkStatus.REVOKED)


async def create_reset(
    unit: UnitOfWork, keys: KeyRing, caller: Caller, person: Membership, lifetime: int
) -> tuple[PasswordReset, str]:
    """Return the reset and its token. The current password works until the link is used."""
    require_not_erased(person)
    await require_may_take_over(unit, caller, person)
    account = await unit.get(Account, person.user_id)
    if not person.active:
        raise Conflict("This person has been deactivated.", code="USER_DEACTIVATED")
    if account.linked or not account.email:
        # A password would outlast the provider's removal of the person.
        raise Conflict("This person has no password to reset, since they use single sign-on.")
    reset = await _reset_of(unit, keys, person)
    token = links.new_token(reset.id)
    created = ResetCreated(
        user_id=account.id,
        account_version=account.version,
        token_hash=links.hash_of(token),
        login_id=caller.login.id,
        expires_at=links.expiry_after(lifetime),
    )
    return unit.record(reset, created), token


async def revoke_reset(unit: UnitOfWork, keys: KeyRing, person: Membership) -> None:
    reset = await _reset_of(unit, keys, person)
    if reset.version and reset.link.recorded_status is LinkStatus.PENDING:
        unit.record(reset, ResetRevoked())


async def accept_reset(unit: UnitOfWork, tokens: Tokens, token: str, password: str) -> Login:
    """Set the password, which ends the account's logins, and start a new login."""
    reset = await unit.find(PasswordReset, links.id_in(token))
    if reset is None:
        raise links.unknown_token()
    await links.require_pending(unit, reset.link, token)
    account = await unit.get(Account, reset.user_id)
    person = await unit.get(Membership, membership_id(account.id, reset.organization))
    maker = await links.maker_of(unit, reset.link, reset.organization)
    is_unchanged = person.active and account.version == reset.account_version
    if not (is_unchanged and maker) or await takeover_obstacle(unit, maker, person):
        raise links.link_invalid(links.NO_LONGER_ALLOWED)
    unit.record(reset, ResetAccepted())
    return start_login(unit, tokens, await set_password(unit, account, password), person)


async def _reset_of(unit: UnitOfWork, keys: KeyRing, person: Membership) -> PasswordReset:
    id = derived_id(keys.ids, "password reset", person.id)
    return await unit.find(PasswordReset, id) or PasswordReset(id, person.organization)
