"""Each action, and who may take it on a resource that they can see."""

from collections.abc import Callable
from enum import Enum
from typing import Any

from commands.access.caller import Caller
from commands.access.resources import (
    AtHold,
    AtMessage,
    AtPage,
    AtRun,
    AtSecret,
    ChannelMember,
    InChannel,
    OrphanedChannel,
    Owned,
    Resource,
)
from commands.governance.secret import Permission, ScopeType
from commands.identity.membership import Membership, Role


class Action(Enum):
    """Each value finishes the sentence "You may not ..."."""

    __hash__ = object.__hash__  # Every decision looks an action up, and an enum's own hash is slow.

    READ = "read this"
    MANAGE_OWN_ACCOUNT = "manage your account"
    MANAGE_ORGANIZATION = "manage the organization, its teams or its projects"
    CREATE_USER = "create users"
    MANAGE_USER = "change this user"
    APPOINT_OWNER = "make or change an owner"
    CREATE_CHANNEL = "create channels"
    MANAGE_CHANNEL = "manage this channel"
    ADD_TO_CHANNEL = "add people to this channel"
    RECOVER_CHANNELS = "look for private channels that have no active member"
    REMOVE_FROM_CHANNEL = "remove this member from this channel"
    JOIN_CHANNEL = "join this channel"
    MARK_READ = "mark this as read"
    PARSE_MARKDOWN = "parse Markdown"
    UPLOAD_FILE = "upload files"
    POST_MESSAGE = "post here"
    EDIT_MESSAGE = "edit this message"
    DELETE_MESSAGE = "delete this message"
    CREATE_SECRET = "store secrets"
    MANAGE_SECRET = "manage this secret"
    INVOKE_AGENT = "call on agents here"
    BIND_AGENT = "bring agents into this channel, or take them out"
    CONTROL_RUN = "cancel or restart this run"
    RESOLVE_APPROVAL = "resolve approvals here"
    MANAGE_AGENTS = "manage agents, their models or their ledger"
    MANAGE_POLICY = "manage policy rules"
    CHECK_POLICY = "check the policy"
    WRITE_KNOWLEDGE = "write in the knowledge base"
    PUBLISH_PAGE = "publish pages"
    DELETE_PAGE = "delete this page"
    APPROVE_AGENT_ACCESS = "let MCP clients act for you"
    USE_MCP = "use MCP"
    MANAGE_WEBHOOKS = "manage webhooks"
    READ_AUDIT_LOG = "read the revision log"
    READ_OTHERS_TEXT = "read text that was not shared with you"
    ERASE = "erase people or messages"
    MANAGE_HOLDS = "place, change or release legal holds"
    INVESTIGATE = "read what this hold covers"
    USE_AGENTS = "use agent sessions, which need a super admin"
    OPERATE = "operate this server"


def _anyone(caller: Caller, _: Resource) -> bool:
    return True


def _no_one(caller: Caller, _: Resource) -> bool:
    return False


def _writer(caller: Caller, _: Resource) -> bool:
    return caller.membership.role.writes


def _admin(caller: Caller, _: Resource) -> bool:
    return caller.membership.role in (Role.OWNER, Role.ADMIN)


def _owner(caller: Caller, _: Resource) -> bool:
    return caller.membership.role is Role.OWNER


def _superior(caller: Caller, user: Owned[Membership]) -> bool:
    return _owner(caller, user) if user.it.role is Role.OWNER else _admin(caller, user)


def _super_admin(caller: Caller, _: Resource) -> bool:
    return caller.account.super_admin


def _admin_or_auditor(caller: Caller, resource: Resource) -> bool:
    return _admin(caller, resource) or caller.membership.role is Role.AUDITOR


def _investigator(caller: Caller, resource: AtHold) -> bool:
    is_named = caller.id in resource.hold.investigator_ids and _admin_or_auditor(caller, resource)
    return is_named or _owner(caller, resource)


def knows_of_hold(caller: Caller, resource: AtHold) -> bool:
    """Not even an owner is told of a hold on themselves, or they could release it."""
    hold = resource.hold
    is_concerned = caller.id in hold.scope.user_ids and caller.id != hold.placed_by
    is_ours = hold.organization == caller.organization
    return is_ours and not is_concerned and _investigator(caller, resource)


def _channel_manager(caller: Caller, resource: InChannel) -> bool:
    made_it = _writer(caller, resource) and resource.channel.creator == caller.id
    is_steward = resource.steward == caller.id
    return (made_it or is_steward or _admin(caller, resource)) and not resource.channel.between


def _owner_of_orphan(caller: Caller, resource: InChannel) -> bool:
    return isinstance(resource, OrphanedChannel) and _owner(caller, resource)


def _oneself(caller: Caller, member: ChannelMember) -> bool:
    return member.user_id == caller.id and not member.channel.between


def _author(caller: Caller, resource: AtMessage) -> bool:
    return _writer(caller, resource) and resource.message.user_id == caller.id


def _author_or_admin(caller: Caller, resource: AtMessage) -> bool:
    return _author(caller, resource) or _admin(caller, resource)


def controls_secret(caller: Caller, resource: AtSecret) -> bool:
    """Return whether the caller controls a secret without needing a grant.

    A personal secret is controlled only by its creator. Any other is controlled by admins, and a
    channel's secret also by its creator while they remain in that channel.
    """
    secret, made_it = resource.secret, resource.secret.creator == caller.id
    if secret.scope_type is ScopeType.PERSONAL:
        return made_it
    in_its_channel = (
        secret.scope_type is ScopeType.CHANNEL and secret.scope_id in caller.membership.channels
    )
    return _admin(caller, resource) or (made_it and in_its_channel)


def _secret_manager(caller: Caller, resource: AtSecret) -> bool:
    granted = resource.secret.grants.get(caller.id) is Permission.MANAGE
    return _writer(caller, resource) and (granted or controls_secret(caller, resource))


def _in_own_direct_channel(caller: Caller, resource: InChannel) -> bool:
    return _writer(caller, resource) and bool(resource.channel.between)


def _asker(caller: Caller, resource: AtRun) -> bool:
    return resource.run.in_chat.asked_by == caller.id


def _creator_or_admin(caller: Caller, resource: AtPage) -> bool:
    return resource.page.creator == caller.id or _admin(caller, resource)


RULES: dict[Action, Callable[[Caller, Any], bool]] = {
    Action.READ: _anyone,
    Action.MANAGE_OWN_ACCOUNT: _anyone,
    Action.MANAGE_ORGANIZATION: _admin,
    Action.CREATE_USER: _admin,
    Action.MANAGE_USER: _superior,
    Action.APPOINT_OWNER: _owner,
    Action.CREATE_CHANNEL: _writer,
    Action.MANAGE_CHANNEL: _channel_manager,
    Action.ADD_TO_CHANNEL: _owner_of_orphan,
    Action.RECOVER_CHANNELS: _owner,
    Action.REMOVE_FROM_CHANNEL: _oneself,
    Action.JOIN_CHANNEL: _anyone,
    Action.MARK_READ: _anyone,
    Action.PARSE_MARKDOWN: _anyone,
    Action.UPLOAD_FILE: _writer,
    Action.POST_MESSAGE: _writer,
    Action.EDIT_MESSAGE: _author,
    Action.DELETE_MESSAGE: _author_or_admin,
    Action.CREATE_SECRET: _writer,
    Action.MANAGE_SECRET: _secret_manager,
    Action.INVOKE_AGENT: _no_one,
    Action.BIND_AGENT: _in_own_direct_channel,
    Action.CONTROL_RUN: _asker,
    Action.RESOLVE_APPROVAL: _no_one,
    Action.MANAGE_AGENTS: _admin,
    Action.MANAGE_POLICY: _admin,
    Action.CHECK_POLICY: _anyone,
    Action.WRITE_KNOWLEDGE: _writer,
    Action.PUBLISH_PAGE: _writer,
    Action.DELETE_PAGE: _creator_or_admin,
    Action.APPROVE_AGENT_ACCESS: _anyone,
    Action.USE_MCP: _anyone,
    Action.MANAGE_WEBHOOKS: _admin,
    Action.READ_AUDIT_LOG: _admin_or_auditor,
    Action.READ_OTHERS_TEXT: _owner,
    Action.ERASE: _owner,
    Action.MANAGE_HOLDS: _owner,
    Action.INVESTIGATE: _investigator,
    Action.USE_AGENTS: _super_admin,
    Action.OPERATE: _super_admin,
}

IMPLIED_BY = {
    Action.ADD_TO_CHANNEL: Action.MANAGE_CHANNEL,
    Action.REMOVE_FROM_CHANNEL: Action.MANAGE_CHANNEL,
    Action.BIND_AGENT: Action.MANAGE_CHANNEL,
    Action.CONTROL_RUN: Action.BIND_AGENT,
    Action.INVOKE_AGENT: Action.POST_MESSAGE,
    Action.RESOLVE_APPROVAL: Action.POST_MESSAGE,
}
"""Whoever may take the value's action, by role or by policy, may also take the key's."""
ALSO_REQUIRES = {Action.DELETE_PAGE: Action.WRITE_KNOWLEDGE}
"""The key's action is allowed only to those who may also take the value's."""

AUDITED_ACTIONS = set(Action) - {
    Action.CREATE_CHANNEL,
    Action.POST_MESSAGE,
    Action.EDIT_MESSAGE,
    Action.UPLOAD_FILE,
    Action.INVOKE_AGENT,
    Action.WRITE_KNOWLEDGE,
}
"""The actions whose refusal is recorded in the log, for auditors."""
