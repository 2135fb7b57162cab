"""The list of secrets, and who has been granted each, in the `governance` read model."""

from collections.abc import Iterator

from sqlalchemy import (
    Column,
    Index,
    Table,
    select,
)

from commands.access.caller import Caller
from commands.access.decision import may
from commands.access.rules import Action
from commands.governance.secret import (
    ScopeType,
    SecretCreated,
    SecretErased,
    SecretGranted,
    SecretGrantWithdrawn,
)
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Insert
from infra.readmodels.query import Parameter, Query, Statement, among
from projections.governance.read_model import governance
from projections.listing import (
    by_name,
    listed_columns,
    listed_row,
)
from projections.searching import Search, sort_key

SECRETS = Table(
    "secrets",
    governance.tables,
    *listed_columns(),
    Column("name", TEXT, nullable=False),
    Column("scope_type", TEXT, nullable=False),
    Column("scope_id", TEXT, nullable=False),
    Column("creator_id", TEXT),
    Index("secrets_by_name", "organization", "name", "position"),
    Index("secrets_by_age", "organization", "position"),
)
GRANTS = Table(
    "secret_grants",
    governance.tables,
    Column("user_id", TEXT, primary_key=True),
    Column("secret_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


@governance.on(SecretCreated)
def _created(event: SecretCreated) -> Iterator[Change]:
    row = listed_row(
        event.id,
        event,
        name=sort_key(event.name),
        scope_type=event.scope_type,
        scope_id=event.scope_id,
        creator_id=event.actor,
    )
    yield Insert(SECRETS, row)


@governance.on(SecretErased)
def _erased(event: SecretErased) -> Iterator[Change]:
    yield Delete(SECRETS, event.id)


@governance.on(SecretGranted)
def _granted(event: SecretGranted) -> Iterator[Change]:
    # A person may be granted a secret again with another permission, which `Insert` would refuse.
    yield Count(GRANTS, (event.user_id, event.id))


@governance.on(SecretGrantWithdrawn)
def _grant_withdrawn(event: SecretGrantWithdrawn) -> Iterator[Change]:
    yield Delete(GRANTS, (event.user_id, event.id))


_CALLER = Parameter("user_id")
_IS_GRANTED = SECRETS.c.id.in_(select(GRANTS.c.secret_id).where(GRANTS.c.user_id == _CALLER))
_IS_OWN = (SECRETS.c.creator_id == _CALLER) & among(SECRETS.c.scope_id, "own_scopes")
_IS_PERSONAL = SECRETS.c.scope_type == ScopeType.PERSONAL.value
_FOR_ANYONE = by_name(SECRETS, _IS_GRANTED | _IS_OWN)
_FOR_ADMINS = by_name(SECRETS, ~_IS_PERSONAL | _IS_GRANTED | _IS_OWN)
_PERSONAL = Statement(select(SECRETS.c.id).where(_IS_PERSONAL), is_costly=True)


def list_secrets(pager: Pager, caller: Caller, search: Search) -> Query[Page]:
    """List the secrets that the caller was granted, or made for themselves or for their channels.

    An admin also sees every secret that is not personal.
    """
    secrets = _FOR_ADMINS if may(caller, Action.MANAGE_ORGANIZATION) else _FOR_ANYONE
    own_scopes = [caller.id, *caller.membership.channels]
    return secrets.page(
        pager, search, organization=caller.organization, user_id=caller.id, own_scopes=own_scopes
    )


def personal_secret_ids() -> Query[list[str]]:
    """Find the ids of the personal secrets of every organization."""
    return _PERSONAL.scalars()
