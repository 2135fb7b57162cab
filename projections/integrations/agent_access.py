"""The list of the MCP clients that people have approved, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Column,
    Index,
    Table,
)

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.rules import Action
from commands.integrations.agent_access import AgentAccessDecided
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import TEXT, Change, Insert
from infra.readmodels.query import Parameter, Query
from projections.governance.read_model import governance
from projections.listing import (
    by_age,
    listed_columns,
    listed_row,
    of_organization,
)

AGENT_ACCESS = Table(
    "agent_access",
    governance.tables,
    *listed_columns(),
    Column("user_id", TEXT, nullable=False),
    Index("agent_access_by_age", "organization", "position"),
    Index("agent_access_by_user", "organization", "user_id", "position"),
)


@governance.on(AgentAccessDecided)
def _decided(event: AgentAccessDecided) -> Iterator[Change]:
    if event.scopes:  # A refusal grants no scopes, and is not listed.
        yield Insert(AGENT_ACCESS, listed_row(event.id, event, user_id=event.user_id))


_LIST = by_age(of_organization(AGENT_ACCESS), AGENT_ACCESS.c.user_id == Parameter("user_id"))


def list_agent_access(pager: Pager, caller: Caller) -> Query[Page]:
    """List what the caller has approved, newest first. An admin sees what anyone has approved."""
    user_id = None if may(caller, Action.MANAGE_ORGANIZATION) else caller.id
    return pager.page(_LIST, descending=True, organization=caller.organization, user_id=user_id)
