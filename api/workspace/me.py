"""Who a token belongs to, and where it acts."""

from typing_extensions import TypedDict

from commands.access.caller import Caller
from commands.identity.membership import Role
from commands.identity.organization import Organization
from infra import clock
from infra.log.unit import Unit
from projections.names import display_name


class MeUser(TypedDict):
    id: str
    email: str | None
    displayName: str
    roleIds: list[Role]
    superAdmin: bool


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


async def me_view(unit: Unit, caller: Caller) -> Me:
    claims, account, membership = caller
    organization = await unit.get(Organization, caller.organization)
    return {
        "user": {
            "id": account.id,
            "email": account.email,
            "displayName": display_name(membership),
            "roleIds": [membership.role],
            "superAdmin": account.super_admin,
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
            "providerId": "local",
            "providerType": "local-bootstrap",
            "autoRedirectToSso": False,
        },
    }
