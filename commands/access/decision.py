"""The one access decision: `may` for a resource, and `visible` for what a query is limited to."""

from collections.abc import Collection
from typing import NamedTuple, TypeVar

from commands.access.caller import Caller
from commands.access.denials import Denied
from commands.access.resources import (
    AtFile,
    AtSecret,
    Ids,
    InChannel,
    Locator,
    Owned,
    OwnLogin,
    Resource,
)
from commands.access.rules import ADMIN_ACTIONS, RULES, Action, keeps_secret
from commands.chat.channel import Visibility
from infra.errors import Forbidden, NotFound
from infra.log.unit import Unit

R = TypeVar("R", bound=Resource)

_OWN_ORGANIZATION = Resource()


class Visible(NamedTuple):
    """An organization's public channels, and these others."""

    organization: str
    channels: Collection[str]


def visible(caller: Caller) -> Visible:
    return Visible(caller.organization, caller.membership.channels.keys())


def sees(caller: Caller, resource: Resource) -> bool:
    if isinstance(resource, InChannel):
        channel, scope = resource.channel, visible(caller)
        return channel.organization == scope.organization and (
            channel.visibility is Visibility.PUBLIC or channel.id in scope.channels
        )
    if isinstance(resource, Owned):
        return bool(resource.it.organization == caller.organization)
    if isinstance(resource, OwnLogin):
        return resource.login.user_id == caller.id
    if isinstance(resource, AtFile):
        if (resource.file.user_id, resource.file.organization) == (caller.id, caller.organization):
            return True
        return resource.channel is not None and sees(caller, InChannel(resource.channel))
    if isinstance(resource, AtSecret):
        known = caller.id in resource.secret.grants or keeps_secret(caller, resource)
        return known and resource.secret.organization == caller.organization
    return True


def may(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> bool:
    return sees(caller, resource) and RULES[action](caller, resource)


def require(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> None:
    if may(caller, action, resource):
        return
    if not sees(caller, resource):
        raise not_found()
    refusal = Forbidden(f"You may not {action.value}.")
    if action in ADMIN_ACTIONS:
        raise Denied(refusal, caller.organization, caller.id, attempted=action.name.lower())
    raise refusal


async def authorize(unit: Unit, caller: Caller, action: Action, locate: Locator[R], ids: Ids) -> R:
    resource = await locate(unit, caller, ids)
    if resource is None:
        raise not_found()
    require(caller, action, resource)
    return resource


def not_found() -> NotFound:
    """The same for what does not exist and for what is hidden."""
    return NotFound("There is no such resource.")


async def readable(unit: Unit, caller: Caller, locate: Locator[R], **ids: str) -> R:
    """For a resource that a request names in its body."""
    return await authorize(unit, caller, Action.READ, locate, ids)
