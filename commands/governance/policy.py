"""An organization's policy rules. The access decision evaluates them."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from infra.log.model import Aggregate, Event
from infra.log.unit import Aggregates

EVERYONE = "*"


class Rule(NamedTuple):
    scope: str
    scope_id: str
    resource_type: str
    action: str
    effect: str
    requires_approval: bool
    bindings: tuple[str, ...]
    """Whom the rule applies to, such as `role:member`, `user:<id>` or `agent:*`."""


class Policy(Aggregate, kind="policy"):
    rules: Mapping[str, Rule] = {}

    def deciding(
        self, act: tuple[str, str], scope_ids: Collection[str], names: set[str]
    ) -> tuple[str, Rule] | None:
        """Return the rule that decides, with its id, or None if no rule applies.

        A rule that denies comes first, then one that asks for approval, and then any other.
        """
        applying = [
            (id, rule)
            for id, rule in rules_by_act(self).get(act, ())
            if rule.scope_id in scope_ids and not names.isdisjoint(rule.bindings)
        ]
        return max(
            applying,
            key=lambda found: (found[1].effect == "deny", found[1].requires_approval),
            default=None,
        )


@lru_cache(maxsize=256)
def rules_by_act(policy: Policy) -> dict[tuple[str, str], list[tuple[str, Rule]]]:
    """Group the rules, with their ids. An aggregate never changes, so the result can be kept."""
    found: dict[tuple[str, str], list[tuple[str, Rule]]] = {}
    for id, rule in policy.rules.items():
        found.setdefault((rule.resource_type, rule.action), []).append((id, rule))
    return found


class RuleAdded(Event[Policy], name="policy.rule_added"):
    rule_id: str
    scope: str
    scope_id: str
    resource_type: str
    action: str
    effect: str
    requires_approval: bool
    bindings: list[str]

    def apply(self, policy: Policy) -> None:
        what = (self.resource_type, self.action, self.effect, self.requires_approval)
        policy.rules = {
            **policy.rules,
            self.rule_id: Rule(self.scope, self.scope_id, *what, tuple(self.bindings)),
        }


class RuleDeleted(Event[Policy], name="policy.rule_deleted"):
    rule_id: str

    def apply(self, policy: Policy) -> None:
        policy.rules = {id: rule for id, rule in policy.rules.items() if id != self.rule_id}


async def policy_of(aggregates: Aggregates, organization: str) -> Policy:
    return await aggregates.find(Policy, organization) or Policy(organization, organization)
