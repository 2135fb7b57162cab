"""The routes that list identity providers and start single sign-on, and the step that ends it."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.inputs import Input, PageQuery
from api.http.replies import Data, Paged, Reply, ok, paged
from api.http.route import PUBLIC, Rate, Routes
from commands.identity import federation, founding
from commands.identity.login import Login
from commands.identity.profile import Profile
from infra.errors import Invalid, NotFound
from infra.oidc.types import ProviderRefused

if TYPE_CHECKING:
    from infra.oidc.provider import Provider

routes = Routes("Signing in")


class AuthorizeQuery(Input):
    code_challenge: str = Field(pattern=r"^[A-Za-z0-9_-]{43}=?$", description="PKCE, with S256.")
    redirect_uri: str = Field(max_length=2000)
    state: str = Field(max_length=2000)


class ProviderCode(Input):
    provider_id: str | None = None
    code: str | None = Field(None, max_length=8000)
    code_verifier: str | None = None
    redirect_uri: str | None = Field(None, max_length=2000)

    def is_meant(self, *, has_password: bool) -> bool:
        """Return whether the sender means to use a provider, rather than a password."""
        given = self.model_fields_set & ProviderCode.model_fields.keys()
        return bool(
            given and self.provider_id != "local" and (self.provider_id or not has_password)
        )

    @property
    def parts(self) -> list[str]:
        given = (self.provider_id, self.code, self.code_verifier, self.redirect_uri)
        return [part.strip() for part in given if part and part.strip()]


class ProviderView(TypedDict):
    providerId: str
    type: str
    label: str
    autoRedirect: bool


class Authorization(TypedDict):
    authorizeUrl: str


@routes("GET /api/auth/providers", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def list_providers(call: PublicCall, query: PageQuery) -> Reply[Paged[ProviderView]]:
    """List the ways to sign in."""
    settings = call.node.settings
    found = [
        ProviderView(
            providerId=p.provider_id, type="oidc", label=p.label, autoRedirect=p.auto_redirect
        )
        for p in settings.auth_providers
    ]
    if settings.allows_passwords:
        found.append(
            ProviderView(
                providerId="local", type="local-bootstrap", label="Password", autoRedirect=False
            )
        )
    page = call.pager(query).page_of(found, key=lambda provider: [found.index(provider)])
    return paged(page.rows, page, call.head)


@routes("GET /api/auth/providers/{provider}/authorize", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def authorize(call: PublicCall, query: AuthorizeQuery) -> Reply[Data[Authorization]]:
    """Get the provider's URL that a browser must visit to sign in.

    You generate `state`, and must check it when the browser returns.
    """
    provider = call.node.providers.get(call.ids["provider"])
    if provider is None:
        raise NotFound("There is no such provider.")
    if not _may_redirect(call, provider, query.redirect_uri):
        raise Invalid.at("query", "redirectUri", _NOT_ALLOWED)
    challenge = query.code_challenge.removesuffix("=")
    url = await provider.authorize_url(challenge, query.redirect_uri, query.state)
    return ok(Authorization(authorizeUrl=url))


async def sign_in_by_provider(
    call: PublicCall, body: ProviderCode, bootstrap_token: str | None
) -> Login:
    node, unit = call.node, call.unit
    if bootstrap_token is not None and not await founding.has_owner(unit):
        await founding.check_bootstrap(unit, node.tokens, bootstrap_token)
        start_login = partial(federation.sign_in_first_owner, unit, call.keys, node.tokens)
    else:
        start_login = partial(
            federation.sign_in,
            unit,
            call.keys,
            node.tokens,
            allows_passwords=node.settings.allows_passwords,
        )
    return await redeem_code(call, body, start_login)


async def redeem_code(
    call: PublicCall, body: ProviderCode, start_login: Callable[[Profile], Awaitable[Login]]
) -> Login:
    """Have the provider say whose code this is, and start a login for that profile."""
    if len(body.parts) < 4:
        raise Invalid(
            "Single sign-on needs providerId, code, codeVerifier and redirectUri.",
            code="EXTERNAL_AUTH_INCOMPLETE",
        )
    provider_id, code, verifier, redirect_uri = body.parts
    node, provider = call.node, call.node.providers.get(provider_id)
    if provider is None:
        raise federation.sign_in_failed("there is no such provider")
    if not _may_redirect(call, provider, redirect_uri):
        raise federation.sign_in_failed(f"redirectUri {_NOT_ALLOWED}")
    if not re.fullmatch(r"[A-Za-z0-9._~-]{43,128}", verifier):
        raise federation.sign_in_failed("codeVerifier must be 43 to 128 URL-safe characters")
    try:
        profile, redeemed = await call.request.once(
            "redeem", lambda: node.provider_check.redeem(provider, code, verifier, redirect_uri)
        )
    except ProviderRefused as refused:
        raise federation.sign_in_failed(f"the provider did not vouch for you: {refused}") from None
    login = await start_login(profile)
    await node.provider_check.keep(login, redeemed)
    return login


_NOT_ALLOWED = (
    "must be one of the provider's redirectUris, or on the public URL or an allowed origin"
)


def _may_redirect(call: PublicCall, provider: "Provider", uri: str) -> bool:
    return uri in provider.config.redirect_uris or call.node.edge.allows_redirect_to(uri)
