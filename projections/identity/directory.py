"""The directory read model: each organization's people, invitations, teams and projects.

It holds only what lists filter and sort by. The fields that they show come from aggregates.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Index, Table, literal_column, select

from commands.identity import membership, team
from commands.identity.account import AccountCreated, AccountErased, EmailChanged
from commands.identity.handles import HandleChanged
from commands.identity.membership import UserCreated, UserRenamed
from commands.identity.team import ProjectCreated, ProjectRenamed, TeamCreated, TeamRenamed
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from infra.readmodels.query import Parameter, Query, Statement
from projections.members import Members
from projections.searching import Search, Searchable, sort_key

directory = Projection("directory", version=2, personal=True)

USERS = Table(
    "users",
    directory.tables,
    Column("organization", TEXT, primary_key=True),
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("name", TEXT, nullable=False),
    Column("handle", TEXT),
    Index("users_by_name", "organization", "name", "position"),
    Index("users_by_age", "organization", "position"),
)
ACCOUNTS = Table(
    "accounts",
    directory.tables,
    Column("id", TEXT, primary_key=True),
    Column("email", TEXT, nullable=False),
)
# This table holds both teams and projects.
PLACES = Table(
    "places",
    directory.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("kind", TEXT, nullable=False),
    Column("team_id", TEXT),
    Column("name", TEXT, nullable=False),
    Index("places_by_name", "organization", "kind", "name", "position"),
    Index("places_by_age", "organization", "kind", "position"),
)
MEMBERS = Members(directory)


@directory.on(AccountCreated)
def _account_created(event: AccountCreated) -> Iterator[Change]:
    yield Insert(ACCOUNTS, {"id": event.id, "email": sort_key(event.email)})


@directory.on(UserCreated)
def _user_created(event: UserCreated) -> Iterator[Change]:
    key = {"organization": event.organization, "id": event.user_id}
    yield Insert(
        USERS,
        {**key, "position": event.position, "name": sort_key(event.display_name), "handle": None},
    )


@directory.on(UserRenamed)
def _user_renamed(event: UserRenamed) -> Iterator[Change]:
    yield Update(USERS, (event.organization, event.user_id), {"name": sort_key(event.display_name)})


@directory.on(HandleChanged)
def _handle_changed(event: HandleChanged) -> Iterator[Change]:
    yield Update(USERS, (event.organization, event.user_id), {"handle": sort_key(event.handle)})


def _group_created(event: TeamCreated | ProjectCreated) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "organization": event.organization,
        "kind": event.AGGREGATE.KIND,
        "team_id": event.team_id if isinstance(event, ProjectCreated) else None,
        "name": sort_key(event.name),
    }
    yield Insert(PLACES, row)


def _group_renamed(event: TeamRenamed | ProjectRenamed) -> Iterator[Change]:
    yield Update(PLACES, event.id, {"name": sort_key(event.name)})


directory.on(EmailChanged)(lambda e: [Update(ACCOUNTS, e.id, {"email": sort_key(e.email)})])
directory.on(AccountErased)(lambda e: [Delete(ACCOUNTS, e.id)])
directory.on(membership.UserErased)(lambda e: [Delete(USERS, (e.organization, e.user_id))])
directory.on(TeamCreated)(_group_created)
directory.on(ProjectCreated)(_group_created)
directory.on(TeamRenamed)(_group_renamed)
directory.on(ProjectRenamed)(_group_renamed)
directory.on(membership.TeamMemberAdded)(lambda e: MEMBERS.added(e.team_id, e.user_id, e))
directory.on(membership.TeamMemberRemoved)(lambda e: MEMBERS.removed(e.team_id, e.user_id))
directory.on(membership.ProjectMemberAdded)(lambda e: MEMBERS.added(e.project_id, e.user_id, e))
directory.on(membership.ProjectMemberRemoved)(lambda e: MEMBERS.removed(e.project_id, e.user_id))


_USERS = Searchable(
    select(USERS, ACCOUNTS.c.email)
    .join(ACCOUNTS, ACCOUNTS.c.id == USERS.c.id)
    .where(USERS.c.organization == Parameter("organization")),
    USERS.c.position,
    {"displayName": USERS.c.name, "email": ACCOUNTS.c.email},
    also=[
        literal_column("'@'", TEXT).concat(USERS.c.handle).like(Parameter("pattern"), escape="/")
    ],
)
_GROUPS = Searchable(
    select(PLACES.c.id, PLACES.c.name, PLACES.c.position).where(
        PLACES.c.organization == Parameter("organization"), PLACES.c.kind == Parameter("kind")
    ),
    PLACES.c.position,
    {"name": PLACES.c.name},
    filters=[PLACES.c.team_id == Parameter("team_id")],
)


def list_users(pager: Pager, organization: str, search: Search) -> Query[Page]:
    return _USERS.page(pager, search, organization=organization)


_WITHOUT_HANDLE = Statement(
    select(USERS.c.organization, USERS.c.id, USERS.c.position).where(USERS.c.handle.is_(None)),
    is_costly=True,
)


_IDS = Statement(
    select(USERS.c.id).where(USERS.c.organization == Parameter("organization")), is_costly=True
)


def user_ids(organization: str) -> Query[list[str]]:
    return _IDS.scalars(organization=organization)


def users_without_handle() -> Query[list[Any]]:
    return _WITHOUT_HANDLE.rows()


def list_groups(
    pager: Pager,
    organization: str,
    kind: type[team.Team | team.Project],
    search: Search,
    team_id: str | None = None,
) -> Query[Page]:
    return _GROUPS.page(pager, search, organization=organization, kind=kind.KIND, team_id=team_id)
