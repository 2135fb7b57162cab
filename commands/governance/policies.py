"""Adding and deleting policy rules.

A rule that could have no effect is refused, so that no one relies on it.
"""

from collections.abc import Iterable

from commands.access import resources
from commands.access.caller import Caller
from commands.access.decision import not_found, readable
from commands.access.governed import (
    ALWAYS_NEED_APPROVAL,
    GOVERNED,
    OUTSIDE_TOOL,
    TOOL,
    Governed,
    action_named,
)
from commands.access.resources import Locator, Resource
from commands.access.rules import Action
from commands.governance.policy import EVERYONE, Rule, RuleAdded, RuleDeleted
from commands.identity.membership import Role
from infra.errors import Conflict, Invalid
from infra.ids import new_id, parse_id
from infra.log.unit import UnitOfWork

MAX_RULES = 500

_LOCATORS: dict[str, Locator[Resource]] = {
    "team": resources.team,
    "project": resources.project,
    "channel": resources.channel,
    "user": resources.user,
    "agent": resources.agent,
}


async def add_rule(
    unit: UnitOfWork,
    caller: Caller,
    *,
    scope: str,
    scope_id: str | None,
    resource_type: str,
    action: str,
    effect: str,
    requires_approval: bool,
    bindings: Iterable[tuple[str, str]],
) -> tuple[str, Rule]:
    """Add a rule, and return it with its id. A binding is a pair such as `("role", "member")`."""
    rule = Rule(
        scope,
        scope_id or (caller.organization if scope == "organization" else ""),
        resource_type,
        action,
        effect,
        requires_approval,
        tuple(sorted({f"{actor_type}:{actor_id}" for actor_type, actor_id in bindings})),
    )
    await _check_rule(unit, caller, rule)
    id, fields = new_id(), rule._asdict()
    fields["bindings"] = list(rule.bindings)
    unit.record(caller.policy, RuleAdded(rule_id=id, **fields))
    return id, rule


def delete_rule(unit: UnitOfWork, caller: Caller, rule_id: str) -> None:
    if rule_id not in caller.policy.rules:
        raise not_found()
    unit.record(caller.policy, RuleDeleted(rule_id=rule_id))


async def _check_rule(unit: UnitOfWork, caller: Caller, rule: Rule) -> None:
    action = action_named(rule.resource_type, rule.action)
    if action:
        _check_for_people(rule, action, GOVERNED[action])
    else:
        _check_for_agents(rule)
    if rule.scope != "organization":
        await _require_readable(unit, caller, rule.scope, rule.scope_id, "scopeId")
    elif rule.scope_id != caller.organization:
        raise Invalid.at("body", "scopeId", "can only be your own organization's")
    for kind, _, id in (binding.partition(":") for binding in rule.bindings):
        if kind == "role" and id not in (EVERYONE, *Role):
            raise Invalid.at("body", "bindings", f"there is no role {id}")
        if kind != "role" and id != EVERYONE:
            await _require_readable(unit, caller, kind, id, "bindings")
    if rule in caller.policy.rules.values():
        raise Conflict("There is already such a rule.", code="RULE_EXISTS")
    if len(caller.policy.rules) >= MAX_RULES:
        raise Conflict(f"An organization has at most {MAX_RULES} rules.")


def _check_for_people(rule: Rule, action: Action, governed: Governed) -> None:
    if any(binding.startswith("agent:") for binding in rule.bindings):
        raise _no_effect(f"an agent acts only through resourceType {TOOL}")
    if rule.requires_approval:
        raise _no_effect("only an agent's calls can wait for approval")
    if rule.scope != "organization" and not governed.in_channel:
        raise _no_effect("this is not done in a channel, so its scope must be the organization")
    if rule.effect == "allow":
        if governed.default_roles is None:
            raise _no_effect("this can be denied, but not granted")
        if set(rule.bindings) <= {f"role:{role}" for role in governed.default_roles}:
            raise _no_effect("these roles may do it already")
    elif action is Action.MANAGE_POLICY and rule.bindings == ("role:owner",):
        raise _no_effect("an owner cannot be locked out of the rules")


def _check_for_agents(rule: Rule) -> None:
    if not all(binding.startswith("agent:") for binding in rule.bindings):
        raise _no_effect("only agents have tools")
    if rule.effect == "deny" and rule.requires_approval:
        raise _no_effect("what is denied is never asked about")
    if rule.effect == "allow" and rule.action in ALWAYS_NEED_APPROVAL:
        raise _no_effect("this tool always needs approval")
    if rule.effect == "allow" and not (
        rule.requires_approval or OUTSIDE_TOOL.fullmatch(rule.action)
    ):
        raise _no_effect("agents may use this tool already")


async def _require_readable(
    unit: UnitOfWork, caller: Caller, kind: str, id: str, field: str
) -> None:
    if parse_id(id) is None:
        raise Invalid.at("body", field, f"needs the id of a {kind}")
    await readable(unit, caller, _LOCATORS[kind], **{f"{kind}Id": id})


def _no_effect(why: str) -> Invalid:
    return Invalid(f"This rule could have no effect: {why}.", code="RULE_HAS_NO_EFFECT")
