"""The actions and agent tools that policy rules can govern, with the names that rules use."""

import re
from typing import NamedTuple

from commands.access.rules import Action
from commands.identity.membership import Role
from infra.errors import Invalid

_ADMINS = (Role.OWNER, Role.ADMIN)
_WRITERS = (*_ADMINS, Role.MEMBER)


class Governed(NamedTuple):
    act: tuple[str, str]
    """The resource type and the action, as a policy rule names them."""
    in_channel: bool
    default_roles: tuple[Role, ...] | None
    """The roles that may take the action without a rule, or None if no rule may grant it."""


# Reading is left out on purpose. Streams and agents rely on it depending only on a channel's
# visibility and members.
GOVERNED = {
    Action.POST_MESSAGE: Governed(("message", "create"), True, _WRITERS),
    Action.EDIT_MESSAGE: Governed(("message", "update"), True, None),
    Action.DELETE_MESSAGE: Governed(("message", "delete"), True, _ADMINS),
    Action.CREATE_CHANNEL: Governed(("channel", "create"), False, _WRITERS),
    Action.JOIN_CHANNEL: Governed(("channel", "join"), True, None),
    Action.MANAGE_CHANNEL: Governed(("channel", "manage"), True, _ADMINS),
    Action.UPLOAD_FILE: Governed(("attachment", "create"), False, _WRITERS),
    Action.CREATE_SECRET: Governed(("secret", "create"), False, _WRITERS),
    Action.INVOKE_AGENT: Governed(("agent", "invoke"), True, None),
    Action.BIND_AGENT: Governed(("agent", "bind"), True, _ADMINS),
    Action.RESOLVE_APPROVAL: Governed(("approval", "resolve"), True, _WRITERS),
    Action.WRITE_KNOWLEDGE: Governed(("page", "write"), False, _WRITERS),
    Action.PUBLISH_PAGE: Governed(("page", "publish"), False, _WRITERS),
    Action.APPROVE_AGENT_ACCESS: Governed(("agent_access", "create"), False, None),
    Action.MANAGE_POLICY: Governed(("policy", "manage"), False, None),
}

TOOL = "tool"
TOOLS = (
    "read_messages",
    "search_messages",
    "search_knowledge",
    "read_page",
    "list_spaces",
    "draft_page",
    "publish_page",
    "read_attachment",
    "start_coding_session",
)
OUTSIDE_TOOL = re.compile(r"mcp__[\w-]{1,59}", re.ASCII)
"""This matches the name of an MCP server's tool, which needs approval unless a rule allows it."""
ALWAYS_NEED_APPROVAL = ("publish_page", "start_coding_session")
"""The tools whose every call needs a person's approval, whatever the policy says."""


def action_named(resource_type: str, name: str) -> Action | None:
    """Return the action that a policy rule names, or None if it names an agent's tool.

    Raise `Invalid` if it names neither.
    """
    if resource_type == TOOL and (name in TOOLS or OUTSIDE_TOOL.fullmatch(name)):
        return None
    for action, governed in GOVERNED.items():
        if governed.act == (resource_type, name):
            return action
    known = [
        *(" ".join(governed.act) for governed in GOVERNED.values()),
        *(f"{TOOL} {tool}" for tool in (*TOOLS, "mcp__<server>__<tool>")),
    ]
    raise Invalid(
        f"No rule governs that. The resource types and actions are: {', '.join(known)}.",
        code="RULE_HAS_NO_EFFECT",
    )
