"""The routes that create the first owner, sign in, refresh a token and sign out."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.inputs import Input, Name
from api.http.replies import Data, Reply, no_content, ok
from api.http.route import PUBLIC, Rate, Routes
from api.identity.cookies import SLOT_HEADER, read_cookie, set_cookie
from api.identity.me import SignedIn, signed_in
from api.identity.providers import ProviderCode, sign_in_by_provider
from api.identity.users import Email, NewPassword
from commands.access.denials import Denied
from commands.identity import founding, signin
from commands.identity.login import Login
from commands.identity.people import email_key, find_account
from infra.crypto.passwords import MAX_PASSWORD
from infra.errors import Invalid, Unauthenticated

routes = Routes("Signing in")


class FirstOwner(Input):
    bootstrap_token: str
    email: Email
    display_name: Name
    password: NewPassword


class Credentials(ProviderCode):
    bootstrap_token: str | None = Field(None, description="For the first owner only.")
    email: str | None = Field(None, max_length=320)
    password: str | None = Field(None, max_length=MAX_PASSWORD)


class Vacancy(TypedDict):
    needed: bool


@routes("GET /api/auth/bootstrap", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def is_bootstrap_needed(call: PublicCall) -> Reply[Data[Vacancy]]:
    """Check whether the server still needs its first owner."""
    return ok(Vacancy(needed=not await founding.has_owner(call.unit)))


@routes("POST /api/auth/bootstrap", PUBLIC, rate=Rate.BOOTSTRAP, status=201, headers=SLOT_HEADER)
async def bootstrap(call: PublicCall, body: FirstOwner) -> Reply[Data[SignedIn]]:
    """Create the first owner. This works only once.

    It also creates an organization, a team, a project and the public channel `general`.
    """
    signin.require_passwords(call.node.settings)
    login = await founding.bootstrap(
        call.unit,
        call.keys,
        call.node.tokens,
        bootstrap_token=body.bootstrap_token,
        email=body.email,
        display_name=body.display_name,
        password=body.password,
    )
    reply = await with_cookie(call, login)
    reply.status = 201
    return reply


@routes("POST /api/auth/session", PUBLIC, rate=Rate.LOGIN, headers=SLOT_HEADER)
async def sign_in(call: PublicCall, body: Credentials) -> Reply[Data[SignedIn]]:
    """Sign in with a password, or with an authorization code from an identity provider."""
    if body.is_meant(has_password=body.password is not None):
        async with counting_failures(call):
            login = await sign_in_by_provider(call, body, body.bootstrap_token)
        return await with_cookie(call, login)
    signin.require_passwords(call.node.settings)
    if body.email is None or body.password is None:
        raise Invalid.at("body", "password" if body.email else "email", "Field required")
    async with counting_wrong_passwords(call, body.email):
        login = await signin.sign_in(
            call.unit, call.keys, call.node.tokens, body.email, body.password
        )
    return await with_cookie(call, login)


@routes("POST /api/auth/refresh", PUBLIC, rate=Rate.REFRESH, headers=SLOT_HEADER)
async def refresh(call: PublicCall) -> Reply[Data[SignedIn]]:
    """Exchange the refresh cookie for a new access token and a new cookie."""
    cookie, tokens = read_cookie(call.request), call.node.tokens
    if cookie is None:
        raise Unauthenticated("There is no refresh cookie. Sign in.", code="NO_REFRESH_TOKEN")
    # Only a cookie that we did not sign counts as a failure. One whose login has ended is not a
    # guess, and after a restore everyone behind an office's address has one.
    async with call.node.limiter.failures.attempt(
        Rate.REFRESH.value, call.request.network, lambda _: not tokens.read_refresh_token(cookie)
    ):
        login, generation = await signin.refreshable(call.unit, tokens, cookie)
    # The account's limit is counted after `refresh` has checked for reuse, so that a thief cannot
    # delay that check by using up the limit.
    login = await signin.refresh(call.unit, tokens, login, generation, call.request.received_at)
    await call.request.count("REFRESH_ACCOUNT", login.user_id)
    return await with_cookie(call, login, ask_provider=True)


@routes("DELETE /api/auth/session", PUBLIC, rate=Rate.PUBLIC_ROUTE, status=204, headers=SLOT_HEADER)
async def sign_out(call: PublicCall) -> Reply[None]:
    """Sign out.

    Send the access token, the refresh cookie, or both. An expired token is accepted.
    """
    tokens, token, cookie = call.node.tokens, call.request.bearer_token(), read_cookie(call.request)
    logins = set()
    if token:
        with suppress(Unauthenticated):
            logins.add(tokens.verify(token).login_id)
    # The cookie is cleared below, so its login must not outlive it.
    if cookie and (named := tokens.read_refresh_token(cookie)):
        logins.add(named[0])
    if not logins:
        raise Unauthenticated(
            "Send the token or the refresh cookie of the login to end.",
            code="TOKEN_INVALID" if token or cookie else None,
        )
    for login_id in logins:
        await signin.sign_out(call.unit, login_id)
    reply = no_content()
    reply.headers.append(set_cookie(call.request, "", max_age=0))
    return reply


def counting_failures(call: PublicCall) -> AbstractAsyncContextManager[None]:
    """Count a denial in this context against the client's address."""
    return call.node.limiter.failures.attempt(Rate.LOGIN.value, call.request.network, _is_denial)


@asynccontextmanager
async def counting_wrong_passwords(call: PublicCall, email: str) -> AsyncIterator[None]:
    """Count a denial in this context against the client's address and against the account."""
    attempt = partial(call.node.limiter.failures.attempt, is_failure=_is_denial)
    name = email_key(call.keys, email)
    account = await find_account(call.unit, call.keys, email)
    # The key includes the token version, so that a new password resets the count of failures, even
    # if another process set it.
    lock_out = f"{name}/{account.token_version if account else 0}"
    async with (
        attempt(Rate.LOGIN.value, call.request.network, forgiving=name),
        attempt("LOGIN_ACCOUNT", lock_out),
    ):
        yield


def _is_denial(error: Exception) -> bool:
    return isinstance(error, Denied)


async def with_cookie(
    call: PublicCall, login: Login, ask_provider: bool = False
) -> Reply[Data[SignedIn]]:
    tokens = call.node.tokens
    reply = await signed_in(call, tokens.claims_for(login), ask_provider)
    refresh_token = tokens.refresh_token(login.id, login.generation)
    reply.headers.append(set_cookie(call.request, refresh_token, tokens.refresh_lifetime))
    return reply
