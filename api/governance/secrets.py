"""The routes for secrets, under /api/secrets."""

from typing import Literal

from pydantic import AliasChoices, Field
from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Id, Input, Keyword, Name, PageQuery, Strict
from api.http.listing import NameQuery, load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import AtSecret, Resource
from commands.access.rules import Action
from commands.governance import secrets
from commands.governance.secret import Permission, ScopeType, Secret
from projections.governance import secrets as secret_list
from projections.governance.read_model import governance

routes = Routes("Secrets")
SECRET = "/api/secrets/{secretId}"


class Value(Input):
    value: str = Field(
        pattern=r"\S", max_length=65_536, description="It is stored as sent, and never returned."
    )


class NewSecret(Value, Strict):
    name: Name
    scope_type: Keyword[ScopeType]
    scope_id: Id | None = None


class NewGrant(Input, Strict):
    user_id: Id = Field(validation_alias=AliasChoices("userId", "principalId"))
    permission: Keyword[Permission] = Permission.USE


class SecretView(TypedDict):
    id: str
    reference: str
    name: str
    scopeType: ScopeType
    scopeId: str
    status: Literal["active", "revoked"]
    createdBy: str | None
    createdAt: str
    rotatedAt: str | None
    revokedAt: str | None


class GrantView(TypedDict):
    userId: str
    permission: Permission


@routes("GET /api/secrets", Action.READ)
async def list_secrets(call: Call[Resource], query: NameQuery) -> Reply[Paged[SecretView]]:
    """List the secrets that you made or were granted. Admins also see every non-personal one."""
    page, position = await call.read(
        governance,
        secret_list.list_secrets(call.pager(query), call.caller, search_of(query)),
    )
    views = [_view(secret) for secret in await load_page(call, Secret, page)]
    return paged(views, page, position)


@routes("POST /api/secrets", Action.CREATE_SECRET, status=201)
async def create_secret(call: Call[Resource], body: NewSecret) -> Reply[Data[SecretView]]:
    """Store a secret for yourself, or for a channel, project, team or organization you manage."""
    secret = await secrets.create_secret(
        call.unit, call.keys, call.caller, body.name, body.value, body.scope_type, body.scope_id
    )
    return created(_view(secret))


@routes(f"GET {SECRET}", Action.READ, resources.secret)
async def get_secret(call: Call[AtSecret]) -> Reply[Data[SecretView]]:
    """Read a secret's details. Its value is never returned."""
    return ok(_view(call.resource.secret))


@routes(f"POST {SECRET}/rotate", Action.MANAGE_SECRET, resources.secret)
async def rotate_secret(call: Call[AtSecret], body: Value) -> Reply[Data[SecretView]]:
    """Replace a secret's value. Its reference and its grants do not change."""
    return ok(_view(secrets.rotate(call.unit, call.keys, call.resource.secret, body.value)))


@routes(f"POST {SECRET}/revoke", Action.MANAGE_SECRET, resources.secret)
async def revoke_secret(call: Call[AtSecret]) -> Reply[Data[SecretView]]:
    """Revoke a secret permanently. Its name can then be used again."""
    return ok(_view(await secrets.revoke(call.unit, call.keys, call.resource.secret)))


@routes(f"GET {SECRET}/grants", Action.READ, resources.secret)
async def list_secret_grants(call: Call[AtSecret], query: PageQuery) -> Reply[Paged[GrantView]]:
    """List the people who have been granted a secret."""
    grants = call.resource.secret.grants
    page = call.pager(query).page_of(grants, key=lambda id: [id])
    return paged([GrantView(userId=id, permission=grants[id]) for id in page.rows], page, call.head)


@routes(f"POST {SECRET}/grants", Action.MANAGE_SECRET, resources.secret, status=201)
async def grant_secret(call: Call[AtSecret], body: NewGrant) -> Reply[Data[GrantView]]:
    """Allow someone to use a secret, or to use and manage it."""
    await secrets.grant(call.unit, call.caller, call.resource.secret, body.user_id, body.permission)
    return created(GrantView(userId=body.user_id, permission=body.permission))


@routes(f"DELETE {SECRET}/grants/{{userId}}", Action.MANAGE_SECRET, resources.secret, status=204)
async def withdraw_secret_grant(call: Call[AtSecret]) -> Reply[None]:
    """Withdraw someone's grant of a secret."""
    secrets.withdraw(call.unit, call.resource.secret, call.ids["userId"])
    return no_content()


def _view(secret: Secret) -> SecretView:
    return {
        "id": secret.id,
        "reference": secret.id,
        "name": secret.name,
        "scopeType": secret.scope_type,
        "scopeId": secret.scope_id,
        "status": "revoked" if secret.revoked_at else "active",
        "createdBy": secret.creator,
        "createdAt": secret.created_at,
        "rotatedAt": secret.rotated_at,
        "revokedAt": secret.revoked_at,
    }
