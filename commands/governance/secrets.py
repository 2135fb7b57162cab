"""Storing, rotating, revoking and granting secrets."""

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import authorize, readable, require
from commands.access.resources import Locator, Resource
from commands.access.rules import Action
from commands.governance.secret import (
    Permission,
    ScopeType,
    Secret,
    SecretCreated,
    SecretGranted,
    SecretGrantWithdrawn,
    SecretRevoked,
    SecretRotated,
)
from commands.identity.members import require_not_erased
from commands.unique_keys import release_unique_key, take_unique_key
from infra.crypto.encryption import encrypt
from infra.errors import Conflict, Invalid
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import folded

_ACCESS_BY_SCOPE: dict[ScopeType, tuple[Action, Locator[Resource]]] = {
    ScopeType.CHANNEL: (Action.MANAGE_CHANNEL, resources.channel),
    ScopeType.PROJECT: (Action.MANAGE_ORGANIZATION, resources.project),
    ScopeType.TEAM: (Action.MANAGE_ORGANIZATION, resources.team),
}


async def create_secret(
    unit: UnitOfWork,
    keys: KeyRing,
    caller: Caller,
    name: str,
    value: str,
    scope: ScopeType,
    scope_id: str | None,
) -> Secret:
    secret = Secret(new_id(), caller.organization)
    created = SecretCreated(
        name=name,
        scope_type=scope,
        scope_id=await _checked_scope(unit, caller, scope, scope_id),
        sealed_value=encrypt(keys.secrets, value, secret.id),
    )
    secret = unit.record(secret, created)
    if not await take_unique_key(
        unit, _unique_name_key(keys, secret), secret.organization, secret.id
    ):
        raise Conflict("This scope has a secret of that name. Rotate it.", code="SECRET_EXISTS")
    return secret


def rotate(unit: UnitOfWork, keys: KeyRing, secret: Secret, value: str) -> Secret:
    _require_unrevoked(secret)
    return unit.record(secret, SecretRotated(sealed_value=encrypt(keys.secrets, value, secret.id)))


async def revoke(unit: UnitOfWork, keys: KeyRing, secret: Secret) -> Secret:
    if secret.revoked_at:
        return secret
    await release_unique_key(unit, _unique_name_key(keys, secret))
    return unit.record(secret, SecretRevoked())


async def grant(
    unit: UnitOfWork, caller: Caller, secret: Secret, user_id: str, permission: Permission
) -> None:
    require_not_erased((await readable(unit, caller, resources.user, userId=user_id)).it)
    _require_unrevoked(secret)
    if secret.grants.get(user_id) is not permission:
        unit.record(secret, SecretGranted(user_id=user_id, permission=permission))


def withdraw(unit: UnitOfWork, secret: Secret, user_id: str) -> None:
    if user_id in secret.grants:
        unit.record(secret, SecretGrantWithdrawn(user_id=user_id))


async def _checked_scope(unit: UnitOfWork, caller: Caller, scope: ScopeType, id: str | None) -> str:
    """Check that the caller may keep a secret in this scope, and return the scope's id."""
    if scope in _ACCESS_BY_SCOPE:
        if id is None:
            raise Invalid.at("body", "scopeId", f"is needed for a {scope}'s secret")
        await authorize(unit, caller, *_ACCESS_BY_SCOPE[scope], {f"{scope}Id": id})
        return id
    own = caller.id if scope is ScopeType.PERSONAL else caller.organization
    if id not in (None, own):
        raise Invalid.at("body", "scopeId", "can only be your own, or your organization's")
    if scope is ScopeType.ORGANIZATION:
        require(caller, Action.MANAGE_ORGANIZATION)
    return own


def _require_unrevoked(secret: Secret) -> None:
    if secret.revoked_at:
        raise Conflict("This secret has been revoked.", code="SECRET_REVOKED")


def _unique_name_key(keys: KeyRing, secret: Secret) -> str:
    return derived_id(keys.ids, "secret", secret.organization, secret.scope_id, folded(secret.name))
