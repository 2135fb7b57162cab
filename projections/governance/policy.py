"""The list of an organization's policy rules, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Index,
    Table,
)

from commands.governance.policy import RuleAdded, RuleDeleted
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import Change, Delete, Insert
from infra.readmodels.query import Query
from projections.governance.read_model import governance
from projections.listing import (
    by_age,
    listed_columns,
    listed_row,
    of_organization,
)

RULES = Table(
    "policy_rules",
    governance.tables,
    *listed_columns(),
    Index("policy_rules_by_age", "organization", "position"),
)


@governance.on(RuleAdded)
def _added(event: RuleAdded) -> Iterator[Change]:
    yield Insert(RULES, listed_row(event.rule_id, event))


@governance.on(RuleDeleted)
def _deleted(event: RuleDeleted) -> Iterator[Change]:
    yield Delete(RULES, event.rule_id)


_LIST = by_age(of_organization(RULES))


def list_rules(pager: Pager, organization: str) -> Query[Page]:
    return pager.page(_LIST, organization=organization)
