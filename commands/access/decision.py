"""The one access decision: `may` for a resource, and `visible` for what a query is limited to."""

from typing import NamedTuple, TypeVar

from commands.access.caller import Caller
from commands.access.resources import Ids, InChannel, Locator, Resource
from commands.access.rules import RULES, Action
from commands.chat.channel import Visibility
from infra.errors import Forbidden, NotFound
from infra.log.unit import Unit

R = TypeVar("R", bound=Resource)

_OWN_ORGANIZATION = Resource()


class Visible(NamedTuple):
    """An organization's public channels, and these others."""

    organization: str
    channels: frozenset[str]


def visible(caller: Caller) -> Visible:
    return Visible(caller.organization, caller.membership.channels)


def sees(caller: Caller, resource: Resource) -> bool:
    if not isinstance(resource, InChannel):
        return True
    channel, scope = resource.channel, visible(caller)
    return channel.organization == scope.organization and (
        channel.visibility is Visibility.PUBLIC or channel.id in scope.channels
    )


def may(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> bool:
    return sees(caller, resource) and RULES[action](caller, resource)


def require(caller: Caller, action: Action, resource: Resource = _OWN_ORGANIZATION) -> None:
    if not may(caller, action, resource):
        raise Forbidden(f"You may not {action.value}.") if sees(caller, resource) else not_found()


async def authorize(unit: Unit, caller: Caller, action: Action, locate: Locator[R], ids: Ids) -> R:
    resource = await locate(unit, ids)
    if resource is None:
        raise not_found()
    require(caller, action, resource)
    return resource


def not_found() -> NotFound:
    """The same for what does not exist and for what is hidden."""
    return NotFound("There is no such resource.")
