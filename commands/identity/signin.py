"""Signing in with a password, refreshing a login, and signing out."""

import math
import time
from collections.abc import Sequence

from commands.access.caller import act_as, active_membership, is_renewable
from commands.access.denials import Denied
from commands.identity.account import Account
from commands.identity.login import Login, LoginRevoked, LoginStarted, TokenRotated
from commands.identity.membership import Membership, membership_id
from commands.identity.people import find_account
from commands.identity.tokens import Tokens
from infra import clock
from infra.crypto.passwords import password_matches
from infra.errors import Forbidden, Unauthenticated
from infra.ids import new_id
from infra.log.row import INSTANCE
from infra.log.unit import CommitThenRaise, UnitOfWork
from infra.secrets.keys import KeyRing
from infra.settings import Settings


def require_passwords(settings: Settings) -> None:
    if not settings.allows_passwords:
        raise Forbidden(
            "This server takes no passwords. Use single sign-on.", code="PASSWORD_AUTH_DISABLED"
        )


async def sign_in(
    unit: UnitOfWork, keys: KeyRing, tokens: Tokens, email: str, password: str
) -> Login:
    account = await account_with_password(unit, keys, email, password)
    return await start_in_first_active(unit, tokens, account, account.organizations)


async def account_with_password(
    unit: UnitOfWork, keys: KeyRing, email: str, password: str
) -> Account:
    account = await find_account(unit, keys, email)
    matches = await password_matches(account.password_hash if account else None, password)
    if not (account and matches):
        wrong = "The e-mail address or password is wrong."
        entering = account and await _first_active(unit, account, account.organizations)
        refusal = Unauthenticated(wrong, code="INVALID_CREDENTIALS")
        raise Denied(
            refusal,
            entering.organization if entering else INSTANCE,
            account.id if account else None,
        )
    return account


async def start_in_first_active(
    unit: UnitOfWork,
    tokens: Tokens,
    account: Account,
    organizations: Sequence[str],
    provider_id: str | None = None,
) -> Login:
    if membership := await _first_active(unit, account, organizations):
        return start_login(unit, tokens, account, membership, provider_id)
    refusal = Forbidden("This account has been deactivated.", code="ACCOUNT_DEACTIVATED")
    raise Denied(refusal, organizations[0], account.id)


async def _first_active(
    unit: UnitOfWork, account: Account, organizations: Sequence[str]
) -> Membership | None:
    for organization in organizations:
        membership = await unit.get(Membership, membership_id(account.id, organization))
        if membership.active:
            return membership
    return None


def start_login(
    unit: UnitOfWork,
    tokens: Tokens,
    account: Account,
    membership: Membership,
    provider_id: str | None = None,
) -> Login:
    login = Login(new_id(), membership.organization)
    act_as(unit, account.id, login.id)
    started = LoginStarted(
        user_id=account.id,
        provider_id=provider_id,
        token_version=account.token_version,
        team_id=next(iter(membership.teams), None),
        project_id=next(iter(membership.projects), None),
        expires_at=_refresh_expiry(tokens),
    )
    return unit.record(login, started)


async def refreshable(unit: UnitOfWork, tokens: Tokens, refresh_token: str) -> tuple[Login, int]:
    """Return the login that a refresh token belongs to, and the token's generation.

    Raise `Unauthenticated` if the token is not ours, or if its login has ended.
    """
    login_id, generation = tokens.read_refresh_token(refresh_token) or (None, 0)
    login = await unit.find(Login, login_id) if login_id else None
    if login is None or not await is_renewable(unit, login):
        raise _invalid_refresh()
    return login, generation


async def refresh(
    unit: UnitOfWork, tokens: Tokens, login: Login, generation: int, received_at: float
) -> Login:
    """Rotate a login's refresh token, given the generation of the token that was presented.

    The returned login has the generation of the next token. The previous token is accepted for a
    short grace period, so that concurrent refreshes succeed. Any other reuse revokes the login.
    That is judged as of `received_at`, since a request may be overtaken by its own retry and more.
    """
    await active_membership(unit, login.user_id, login.organization)
    act_as(unit, login.user_id, login.id)
    # The token's generation is ahead of the login's only if a failover lost the last rotation.
    if generation >= login.generation:
        rotated = TokenRotated(generation=generation + 1, expires_at=_refresh_expiry(tokens))
        return unit.record(login, rotated)
    spent = {its: clock.to_seconds(at) for its, at in login.spent}
    was_previous = spent.get(generation + 1, math.inf) > received_at
    if was_previous and received_at - spent.get(generation, -math.inf) < tokens.refresh_grace:
        return login
    # Two parties hold this login's tokens, and there is no telling which is the thief.
    unit.record(login, LoginRevoked(reason="refresh_token_reused"))
    raise CommitThenRaise(_invalid_refresh())


async def sign_out(unit: UnitOfWork, login_id: str) -> None:
    login = await unit.find(Login, login_id)
    if login and not login.revoked:
        act_as(unit, login.user_id, login.id)
        unit.record(login, LoginRevoked(reason="signed_out"))


def _refresh_expiry(tokens: Tokens) -> str:
    return clock.from_seconds(time.time() + tokens.refresh_lifetime)


def _invalid_refresh() -> Unauthenticated:
    return Unauthenticated("The refresh token is not valid.", code="REFRESH_INVALID")
