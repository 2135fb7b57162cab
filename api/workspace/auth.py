"""/api/auth: signing in and out."""

from contextlib import suppress

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call, PublicCall, Request
from api.http.inputs import Input, Name
from api.http.replies import Data, Reply, no_content, ok
from api.http.route import PUBLIC, Rate, Routes
from api.workspace.me import Me, me_view
from api.workspace.users import Email, NewPassword
from commands.access.caller import authenticate
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.identity import founding, signin
from commands.identity.login import Login
from infra.errors import Unauthenticated

routes = Routes("Signing in")

COOKIE = "nessie_refresh"


class FirstOwner(Input):
    bootstrap_token: str
    email: Email
    display_name: Name
    password: NewPassword


class Credentials(Input):
    email: str = Field(max_length=320)
    password: str = Field(max_length=1024)


class SignedIn(TypedDict):
    token: str
    me: Me


@routes("POST /api/auth/bootstrap", PUBLIC, rate=Rate.BOOTSTRAP, status=201)
async def bootstrap(call: PublicCall, body: FirstOwner) -> Reply[Data[SignedIn]]:
    """Create the first owner, once.

    It also makes an organization, a team, a project and the public channel `general`.
    """
    login = await founding.bootstrap(
        call.unit,
        call.keys,
        call.node.tokens,
        bootstrap_token=body.bootstrap_token.strip(),
        email=body.email,
        display_name=body.display_name,
        password=body.password,
    )
    reply = await _signed_in(call, login)
    reply.status = 201
    return reply


@routes("POST /api/auth/session", PUBLIC, rate=Rate.LOGIN)
async def sign_in(call: PublicCall, body: Credentials) -> Reply[Data[SignedIn]]:
    """Sign in with a password."""
    login = await signin.sign_in(call.unit, call.keys, call.node.tokens, body.email, body.password)
    return await _signed_in(call, login)


@routes("POST /api/auth/refresh", PUBLIC, rate=Rate.REFRESH)
async def refresh(call: PublicCall) -> Reply[Data[SignedIn]]:
    """Spend the refresh cookie for a new token and a new cookie."""
    cookie = call.request.cookie(COOKIE)
    if cookie is None:
        raise Unauthenticated("There is no refresh cookie. Sign in.", code="NO_REFRESH_TOKEN")
    return await _signed_in(call, await signin.refresh(call.unit, call.node.tokens, cookie))


@routes("DELETE /api/auth/session", PUBLIC, rate=Rate.PUBLIC_ROUTE, status=204)
async def sign_out(call: PublicCall) -> Reply[None]:
    """Sign out.

    The token, even an expired one, or the refresh cookie alone is enough.
    """
    tokens, token, cookie = (
        call.node.tokens,
        call.request.bearer_token(),
        call.request.cookie(COOKIE),
    )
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
    reply.headers.append(_set_cookie(call.request, "", max_age=0))
    return reply


@routes("GET /api/auth/me", Action.READ)
async def me(call: Call[Resource]) -> Reply[Data[Me]]:
    """Who the token belongs to."""
    return ok(await me_view(call.unit, call.caller))


async def _signed_in(call: PublicCall, login: Login) -> Reply[Data[SignedIn]]:
    tokens = call.node.tokens
    claims = tokens.claims_for(login)
    me = await me_view(call.unit, await authenticate(call.unit, claims))
    reply = ok(SignedIn(token=tokens.sign(claims), me=me))
    refresh_token = tokens.refresh_token(login.id, login.generation)
    reply.headers.append(_set_cookie(call.request, refresh_token, tokens.refresh_lifetime))
    reply.headers.append((b"cache-control", b"no-store"))
    return reply


def _set_cookie(request: Request, value: str, max_age: int) -> tuple[bytes, bytes]:
    site = "Secure; SameSite=None" if request.scope["scheme"] == "https" else "SameSite=Lax"
    cookie = f"{COOKIE}={value}; HttpOnly; Path=/api/auth; Max-Age={max_age}; {site}"
    return b"set-cookie", cookie.encode()
