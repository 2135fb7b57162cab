"""The routes for policy rules, under /api/policy."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, PageQuery, Strict
from api.http.listing import ids_among
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import Resource
from commands.access.rules import Action
from commands.governance import policies, policy_check
from commands.governance.policy import Rule
from projections.governance import policy as rule_list
from projections.governance.read_model import governance

routes = Routes("Policy")
RULES = "/api/policy/rules"


class Binding(Input, Strict):
    actor_type: Keyword[Literal["role", "user", "agent"]]
    actor_id: Keyword[str] = Field(
        max_length=36, description="A role's name, an id, or `*` for all."
    )


class Act(Input):
    resource_type: Keyword[str]
    action: Keyword[str]


class NewRule(Act, Strict):
    scope: Keyword[Literal["organization", "team", "project", "channel"]]
    scope_id: Id | None = None
    effect: Keyword[Literal["allow", "deny"]]
    requires_approval: bool = False
    bindings: list[Binding] = Field(min_length=1, max_length=100)


class Question(Act):
    channel_id: Id | None = Field(None, description="Required for an action in a channel.")
    user_id: Id | None = Field(
        None, description="An admin may ask about someone else. The default is you."
    )
    agent_id: Id | None = Field(None, description="Required for an agent's tool.")


class RuleBindingView(TypedDict):
    actorType: str
    actorId: str


class RuleView(TypedDict):
    id: str
    scope: str
    scopeId: str
    resourceType: str
    action: str
    effect: str
    requiresApproval: bool
    bindings: list[RuleBindingView]


class VerdictView(TypedDict):
    allowed: bool
    requiresApproval: bool
    ruleId: str | None


@routes(f"GET {RULES}", Action.MANAGE_POLICY)
async def list_rules(call: Call[Resource], query: PageQuery) -> Reply[Paged[RuleView]]:
    """List the rules, oldest first."""
    page, position = await call.read(
        governance, rule_list.list_rules(call.pager(query), call.organization)
    )
    rules = call.caller.policy.rules
    return paged([_view(id, rules[id]) for id in ids_among(rules, page)], page, position)


@routes(f"POST {RULES}", Action.MANAGE_POLICY, status=201)
async def create_rule(call: Call[Resource], body: NewRule) -> Reply[Data[RuleView]]:
    """Add a rule, which applies from the next request on. A denial overrides any other rule."""
    id, rule = await policies.add_rule(
        call.unit,
        call.caller,
        scope=body.scope,
        scope_id=body.scope_id,
        resource_type=body.resource_type,
        action=body.action,
        effect=body.effect,
        requires_approval=body.requires_approval,
        bindings=[(binding.actor_type, binding.actor_id) for binding in body.bindings],
    )
    return created(_view(id, rule))


@routes(f"GET {RULES}/{{ruleId}}", Action.MANAGE_POLICY, resources.rule)
async def get_rule(call: Call[Resource]) -> Reply[Data[RuleView]]:
    """Read a rule."""
    return ok(_view(call.ids["ruleId"], call.caller.policy.rules[call.ids["ruleId"]]))


@routes(f"DELETE {RULES}/{{ruleId}}", Action.MANAGE_POLICY, resources.rule, status=204)
async def delete_rule(call: Call[Resource]) -> Reply[None]:
    """Delete a rule."""
    policies.delete_rule(call.unit, call.caller, call.ids["ruleId"])
    return no_content()


@routes("POST /api/policy/check", Action.CHECK_POLICY)
async def check_policy(call: Call[Resource], body: Question) -> Reply[Data[VerdictView]]:
    """Check whether an action would be allowed, without taking it.

    For editing or deleting a message, the answer is about a message of the person's own.
    """
    verdict = await policy_check.check_policy(
        call.unit,
        call.caller,
        body.resource_type,
        body.action,
        channel_id=body.channel_id,
        user_id=body.user_id,
        agent_id=body.agent_id,
    )
    return ok(
        VerdictView(
            allowed=verdict.allowed,
            requiresApproval=verdict.requires_approval,
            ruleId=verdict.rule_id,
        )
    )


def _view(id: str, rule: Rule) -> RuleView:
    bindings = [binding.partition(":") for binding in rule.bindings]
    return {
        "id": id,
        "scope": rule.scope,
        "scopeId": rule.scope_id,
        "resourceType": rule.resource_type,
        "action": rule.action,
        "effect": rule.effect,
        "requiresApproval": rule.requires_approval,
        "bindings": [RuleBindingView(actorType=kind, actorId=who) for kind, _, who in bindings],
    }
