"""Signing in, staying signed in, and signing out."""

import time

from commands.access.caller import act_as, active_membership, is_live
from commands.claim import holder_of
from commands.identity.account import Account
from commands.identity.login import Login, LoginRevoked, LoginStarted, TokenRotated
from commands.identity.membership import Membership, membership_id
from commands.identity.people import email_claim
from commands.identity.tokens import Tokens
from infra import clock
from infra.errors import Forbidden, Unauthenticated
from infra.ids import new_id
from infra.keys import KeyRing
from infra.log.unit import RefusedOnRecord, Unit
from infra.passwords import password_matches


async def sign_in(unit: Unit, keys: KeyRing, tokens: Tokens, email: str, password: str) -> Login:
    user_id = await holder_of(unit, email_claim(keys, email))
    account = await unit.find(Account, user_id) if user_id else None
    matches = await password_matches(account.password_hash if account else None, password)
    if not (account and matches):
        raise Unauthenticated(
            "The e-mail address or password is wrong.", code="INVALID_CREDENTIALS"
        )
    for organization in account.organizations:
        membership = await unit.get(Membership, membership_id(account.id, organization))
        if membership.active:
            return start_login(unit, tokens, account, membership)
    raise Forbidden("This account has been deactivated.", code="ACCOUNT_DEACTIVATED")


def start_login(unit: Unit, tokens: Tokens, account: Account, membership: Membership) -> Login:
    login = Login(new_id(), membership.organization)
    act_as(unit, account.id, login.id)
    started = LoginStarted(
        user_id=account.id,
        token_version=account.token_version,
        team_id=next(iter(membership.teams), None),
        project_id=next(iter(membership.projects), None),
        expires_at=_refresh_expiry(tokens),
    )
    return unit.record(login, started)


async def refresh(unit: Unit, tokens: Tokens, refresh_token: str) -> Login:
    """Spend the token. The login's generation then names its successor."""
    invalid = Unauthenticated("The refresh token is not valid.", code="REFRESH_INVALID")
    login_id, generation = tokens.read_refresh_token(refresh_token) or (None, 0)
    login = await unit.find(Login, login_id) if login_id else None
    if login is None or not await is_live(unit, login) or login.expires_at <= clock.now():
        raise invalid
    await active_membership(unit, login.user_id, login.organization)
    act_as(unit, login.user_id, login.id)
    # It is ahead only if a failover lost the last rotation.
    if generation >= login.generation:
        rotated = TokenRotated(generation=generation + 1, expires_at=_refresh_expiry(tokens))
        return unit.record(login, rotated)
    spent_for = time.time() - clock.to_seconds(login.rotated_at)
    if generation + 1 == login.generation and spent_for < tokens.refresh_grace:
        return login
    # Two parties hold this login's tokens, and there is no telling which is the thief.
    unit.record(login, LoginRevoked(reason="refresh_token_reused"))
    raise RefusedOnRecord(invalid)


async def sign_out(unit: Unit, login_id: str) -> None:
    login = await unit.find(Login, login_id)
    if login and not login.revoked:
        act_as(unit, login.user_id, login.id)
        unit.record(login, LoginRevoked(reason="signed_out"))


def _refresh_expiry(tokens: Tokens) -> str:
    return clock.from_seconds(time.time() + tokens.refresh_lifetime)
