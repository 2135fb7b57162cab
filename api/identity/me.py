"""Rendering the signed-in user, with their login and their organization, team and project."""

from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.replies import Data, Reply, ok
from commands.access.caller import Caller, authenticate
from commands.identity.federation import mirror
from commands.identity.handles import handle_of
from commands.identity.membership import Role
from commands.identity.organization import Organization
from commands.identity.tokens import Claims
from infra import clock
from projections.identity.names import display_name


class MeUser(TypedDict):
    id: str
    email: str | None
    displayName: str
    handle: str | None
    roleIds: list[Role]
    superAdmin: bool
    organizationIds: list[str]


class MeSession(TypedDict):
    sessionId: str
    issuedAt: str
    expiresAt: str


class MeContext(TypedDict):
    organizationId: str
    projectId: str | None
    teamId: str | None
    channelId: str
    bootstrapMode: bool


class MeAuth(TypedDict):
    providerId: str
    providerType: str
    autoRedirectToSso: bool


class Me(TypedDict):
    user: MeUser
    session: MeSession
    context: MeContext
    auth: MeAuth


class SignedIn(TypedDict):
    token: str
    me: Me


async def signed_in(call: PublicCall, claims: Claims, ask_provider: bool) -> Reply[Data[SignedIn]]:
    caller = await authenticate(call.unit, claims)
    if ask_provider and (placement := await call.request.check_provider(caller)):
        await mirror(call.unit, call.keys, caller.membership, placement)
        caller = await authenticate(call.unit, claims)
    return ok(SignedIn(token=call.node.tokens.sign(claims), me=await me_view(call, caller)))


async def me_view(call: PublicCall, caller: Caller) -> Me:
    claims, login, account, membership, *_ = caller
    organization = await call.unit.get(Organization, caller.organization)
    provider = call.node.providers.get(login.provider_id or "")
    return {
        "user": {
            "id": account.id,
            "email": account.email,
            "displayName": display_name(membership),
            "handle": await handle_of(call.unit, membership),
            "roleIds": [membership.role],
            "superAdmin": account.super_admin,
            "organizationIds": list(account.organizations),
        },
        "session": {
            "sessionId": claims.login_id,
            "issuedAt": clock.from_seconds(claims.issued_at),
            "expiresAt": clock.from_seconds(claims.expires_at),
        },
        "context": {
            "organizationId": organization.id,
            "projectId": claims.project_id,
            "teamId": claims.team_id,
            "channelId": organization.general_channel,
            "bootstrapMode": False,
        },
        "auth": {
            "providerId": login.provider_id or "local",
            "providerType": "oidc" if login.provider_id else "local-bootstrap",
            "autoRedirectToSso": provider is not None and provider.config.auto_redirect,
        },
    }
