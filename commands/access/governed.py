"""What policy rules can govern, by the names that they use."""

from typing import NamedTuple

from commands.access.rules import Action
from commands.identity.membership import Role
from infra.errors import Invalid

_ADMINS = (Role.OWNER, Role.ADMIN)
_WRITERS = (*_ADMINS, Role.MEMBER)


class Governed(NamedTuple):
    act: tuple[str, str]
    in_channel: bool
    already: tuple[Role, ...] | None
    """The roles that need no rule for it. None if no rule may grant it."""


# Reading is not here. It goes by a channel's members alone, as streams and agents rely on.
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
)
ALWAYS_APPROVED = ("publish_page",)


def action_named(resource_type: str, name: str) -> Action | None:
    """None for an agent's tool."""
    if resource_type == TOOL and name in TOOLS:
        return None
    for action, governed in GOVERNED.items():
        if governed.act == (resource_type, name):
            return action
    known = [
        *(" ".join(governed.act) for governed in GOVERNED.values()),
        *(f"{TOOL} {tool}" for tool in TOOLS),
    ]
    raise Invalid(
        f"No rule governs that. The resource types and actions are: {', '.join(known)}.",
        code="RULE_HAS_NO_EFFECT",
    )
