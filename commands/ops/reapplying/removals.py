"""Repeating what took rights or content away.

Several events may decide one matter, such as whether a person is in a channel. Only the last lost
one counts, and it is repeated only as far as it takes something away.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from commands.agents.agent import Agent, AgentBindingChanged, AgentDeleted
from commands.agents.agent_tools import AgentTools, ProjectLinked, ServerRemoved
from commands.agents.agents import delete_agent
from commands.agents.servers import remove_server
from commands.agents.triggers.trigger import Trigger, TriggerDeleted
from commands.agents.triggers.triggers import delete_trigger
from commands.audit.hold import InvestigatorsChanged, LegalHold
from commands.audit.holds import set_investigators
from commands.chat import channels
from commands.chat.channel import (
    Channel,
    ChannelArchived,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    ChannelUnarchived,
)
from commands.chat.message import Message, MessageDeleted
from commands.chat.messages import delete_message
from commands.governance import secrets
from commands.governance.secret import (
    Permission,
    Secret,
    SecretGranted,
    SecretGrantWithdrawn,
    SecretRevoked,
)
from commands.identity import teams
from commands.identity.account import Account, PasswordChanged
from commands.identity.members import change_role, set_active
from commands.identity.membership import (
    Membership,
    ProjectMemberAdded,
    ProjectMemberRemoved,
    Role,
    RoleChanged,
    TeamMemberAdded,
    TeamMemberRemoved,
    UserDeactivated,
    UserReactivated,
)
from commands.identity.team import Project, Team
from commands.integrations.hook import Hook, HookRevoked
from commands.integrations.hooks import revoke_hook
from commands.integrations.webhook import Webhook, WebhookDeleted
from commands.integrations.webhooks import delete_webhook
from commands.knowledge.page import Page, PageDeleted
from commands.knowledge.pages import delete_page
from commands.ops.reapplying.step import ChangedSince, Restored, Step, existing
from commands.sessions.lifecycle import delete_session
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionDeleted
from infra.log.model import Event
from infra.log.unit import UnitOfWork

Repeat = Callable[[UnitOfWork, Restored, Any, Any], Awaitable[str | None]]
"""A command that is given the aggregate as it is now, and then the lost event."""
R = TypeVar("R", bound=Repeat)


class Matter(NamedTuple):
    kind: str
    repeat: Repeat
    field: str | None
    """The field that tells an aggregate's matters of this kind apart, such as `channel_id`."""


MATTERS: dict[str, Matter] = {}
"""Maps an event's name to the matter that it decides."""

_RIGHTS = {
    Role.OWNER: {"own", "manage", "write", "audit"},
    Role.ADMIN: {"manage", "write", "audit"},
    Role.MEMBER: {"write"},
    Role.AUDITOR: {"audit"},
    Role.VIEWER: set(),
}


def matter_of(event: Event[Any]) -> tuple[str, ...] | None:
    if matter := MATTERS.get(event.TOPIC):
        return matter.kind, event.originator_id, vars(event).get(matter.field or "", "")
    return None


def step_for(store: Restored, event: Event[Any]) -> Step:
    return Step(MATTERS[event.TOPIC].kind, event.originator_id, partial(_decide, store, event))


async def _decide(store: Restored, lost: Event[Any], unit: UnitOfWork) -> str | None:
    matter, aggregate = MATTERS[lost.TOPIC], await existing(unit, lost.AGGREGATE, lost.id)
    advice = await matter.repeat(unit, store, aggregate, lost)
    if unit.events or advice:
        await store.require_unchanged(aggregate, lambda one: matter_of(one) == matter_of(lost))
    return advice


def _repeats(kind: str, *events: type[Event[Any]], field: str | None = None) -> Callable[[R], R]:
    def register(repeat: R) -> R:
        MATTERS.update({one.TOPIC: Matter(kind, repeat, field) for one in events})
        return repeat

    return register


GIVING = (
    UserReactivated,
    ChannelMemberAdded,
    TeamMemberAdded,
    ProjectMemberAdded,
    ChannelUnarchived,
)
"""One of these only cancels the lost events of its matter that came before it."""


def takes_away(event: Event[Any]) -> bool:
    if isinstance(event, AgentBindingChanged):
        return not event.bound
    if isinstance(event, SecretGranted):
        return event.permission == Permission.USE
    return not isinstance(event, GIVING)


@_repeats("deactivations", UserDeactivated, UserReactivated)
async def _deactivate(unit: UnitOfWork, _: Restored, person: Membership, lost: object) -> None:
    if person.active:
        await set_active(unit, person, False)


@_repeats("lowered roles", RoleChanged)
async def _lower_role(
    unit: UnitOfWork, _: Restored, person: Membership, lost: RoleChanged
) -> str | None:
    """The person keeps what both roles allow, so a member who became an auditor is a viewer."""
    if person.erased:
        return None
    shared = _RIGHTS[person.role] & _RIGHTS[Role(lost.role)]
    role = next(role for role, rights in _RIGHTS.items() if rights == shared)
    await change_role(unit, person, role, by_claims=lost.by_claims)
    return None if role == lost.role else f"is {role}, and was {lost.role}; no right is given back"


@_repeats("removals from channels", ChannelMemberRemoved, ChannelMemberAdded, field="channel_id")
async def _leave_channel(
    unit: UnitOfWork, _: Restored, person: Membership, lost: ChannelMemberRemoved
) -> None:
    channels.remove_member(unit, await existing(unit, Channel, lost.channel_id), person)


@_repeats("removals from teams", TeamMemberRemoved, TeamMemberAdded, field="team_id")
async def _leave_team(
    unit: UnitOfWork, _: Restored, person: Membership, lost: TeamMemberRemoved
) -> None:
    teams.remove_member(unit, await existing(unit, Team, lost.team_id), person)


@_repeats("removals from projects", ProjectMemberRemoved, ProjectMemberAdded, field="project_id")
async def _leave_project(
    unit: UnitOfWork, _: Restored, person: Membership, lost: ProjectMemberRemoved
) -> None:
    teams.remove_member(unit, await existing(unit, Project, lost.project_id), person)


@_repeats("changed passwords", PasswordChanged)
async def _change_password(
    unit: UnitOfWork, store: Restored, account: Account, lost: PasswordChanged
) -> str | None:
    if account.erased:
        return None
    # The operator's own `user reset-password` has no actor, and must stand too.
    since = [one for one in await store.events_since(account) if isinstance(one, PasswordChanged)]
    if lost.password_hash and lost.password_hash == account.password_hash:
        return None
    if since:
        raise ChangedSince
    if lost.password_hash is None:
        return "has its earlier password, since the source lacks the later one"
    unit.record(account, PasswordChanged(password_hash=lost.password_hash))
    return None


@_repeats("archived channels", ChannelArchived, ChannelUnarchived)
async def _archive(unit: UnitOfWork, _: Restored, channel: Channel, lost: object) -> None:
    channels.set_archived(unit, channel, True)


@_repeats("deleted messages", MessageDeleted)
async def _delete_message(
    unit: UnitOfWork, store: Restored, message: Message, lost: object
) -> None:
    if not message.deleted_at:
        await store.require_unchanged(message)
        delete_message(unit, message)


@_repeats("deleted pages", PageDeleted)
async def _delete_page(unit: UnitOfWork, store: Restored, page: Page, lost: object) -> None:
    if not page.deleted:
        await store.require_unchanged(page)
        await delete_page(unit, page)


@_repeats("deleted sessions", SessionDeleted)
async def _delete_session(
    unit: UnitOfWork, store: Restored, session: Session, lost: object
) -> None:
    # A delegate is deleted with its root, which has a lost event of its own.
    if session.root_id == session.id and not session.deleted:
        await store.require_unchanged(session)
        await delete_session(unit, session)


@_repeats("deleted agents", AgentDeleted)
async def _delete_agent(unit: UnitOfWork, store: Restored, agent: Agent, lost: object) -> None:
    if not agent.deleted:
        await store.require_unchanged(agent)
        await delete_agent(unit, agent)


@_repeats("agents removed from channels", AgentBindingChanged, field="channel_id")
async def _unbind(unit: UnitOfWork, _: Restored, agent: Agent, lost: AgentBindingChanged) -> None:
    if lost.channel_id in agent.channels and not agent.deleted:
        unit.record(agent, AgentBindingChanged(channel_id=lost.channel_id, bound=False))


@_repeats("revoked secrets", SecretRevoked)
async def _revoke_secret(unit: UnitOfWork, store: Restored, secret: Secret, lost: object) -> None:
    if not secret.revoked_at:
        await store.require_unchanged(secret)
        await secrets.revoke(unit, store.keys, secret)


@_repeats("withdrawn or lowered grants", SecretGrantWithdrawn, SecretGranted, field="user_id")
async def _lower_grant(
    unit: UnitOfWork, _: Restored, secret: Secret, lost: SecretGrantWithdrawn | SecretGranted
) -> None:
    if isinstance(lost, SecretGrantWithdrawn):
        secrets.withdraw(unit, secret, lost.user_id)
    elif secret.grants.get(lost.user_id) is Permission.MANAGE and not secret.revoked_at:
        unit.record(secret, SecretGranted(user_id=lost.user_id, permission=Permission.USE))


@_repeats("revoked hooks", HookRevoked)
async def _revoke_hook(unit: UnitOfWork, store: Restored, hook: Hook, lost: object) -> None:
    if not hook.revoked_at:
        await store.require_unchanged(hook)
        revoke_hook(unit, hook)


@_repeats("deleted webhooks", WebhookDeleted)
async def _delete_webhook(
    unit: UnitOfWork, store: Restored, webhook: Webhook, lost: object
) -> None:
    if not webhook.deleted:
        await store.require_unchanged(webhook)
        delete_webhook(unit, webhook)


@_repeats("deleted triggers", TriggerDeleted)
async def _delete_trigger(
    unit: UnitOfWork, store: Restored, trigger: Trigger, lost: object
) -> None:
    if not trigger.deleted:
        await store.require_unchanged(trigger)
        delete_trigger(unit, trigger)


@_repeats("MCP servers removed from agents", ServerRemoved, field="server_id")
async def _remove_server(
    unit: UnitOfWork, _: Restored, given: AgentTools, lost: ServerRemoved
) -> None:
    remove_server(unit, given, lost.server_id)


@_repeats("projects unlinked from agents", ProjectLinked)
async def _unlink(unit: UnitOfWork, _: Restored, given: AgentTools, lost: ProjectLinked) -> None:
    if given.project_id not in (None, lost.project_id):
        unit.record(given, ProjectLinked(project_id=None))


@_repeats("removed investigators", InvestigatorsChanged)
async def _remove_investigators(
    unit: UnitOfWork, _: Restored, hold: LegalHold, lost: InvestigatorsChanged
) -> None:
    if not hold.released_at:
        remaining = [id for id in hold.investigator_ids if id in lost.investigator_ids]
        await set_investigators(unit, hold, remaining)
