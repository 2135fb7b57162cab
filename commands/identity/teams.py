"""Commands that create and rename teams and projects, and that change their members."""

from commands.identity.members import require_not_erased
from commands.identity.membership import (
    Membership,
    ProjectMemberAdded,
    ProjectMemberRemoved,
    TeamMemberAdded,
    TeamMemberRemoved,
)
from commands.identity.organization import Organization, OrganizationRenamed
from commands.identity.team import (
    Project,
    ProjectCreated,
    ProjectRenamed,
    Team,
    TeamCreated,
    TeamRenamed,
)
from commands.unique_keys import holder_of, release_unique_key, take_unique_key
from infra.errors import Conflict
from infra.ids import derived_id, new_id
from infra.log.unit import UnitOfWork
from infra.secrets.keys import KeyRing
from infra.text import slug


def rename_organization(unit: UnitOfWork, organization: Organization, name: str) -> Organization:
    if name == organization.name:
        return organization
    return unit.record(organization, OrganizationRenamed(name=name))


async def find_team(unit: UnitOfWork, keys: KeyRing, organization: str, name: str) -> Team | None:
    team_id = await holder_of(unit, _team_key(keys, organization, name))
    return await unit.get(Team, team_id) if team_id else None


async def create_team(unit: UnitOfWork, keys: KeyRing, organization: str, name: str) -> Team:
    team = Team(new_id(), organization)
    await _take_name(unit, keys, team, name)
    return unit.record(team, TeamCreated(name=name))


async def rename_team(unit: UnitOfWork, keys: KeyRing, team: Team, name: str) -> Team:
    if slug(name) != slug(team.name):
        await _take_name(unit, keys, team, name)
        await release_unique_key(unit, _team_key(keys, team.organization, team.name))
    return team if name == team.name else unit.record(team, TeamRenamed(name=name))


def create_project(unit: UnitOfWork, team: Team, name: str) -> Project:
    created = ProjectCreated(name=name, team_id=team.id)
    return unit.record(Project(new_id(), team.organization), created)


def rename_project(unit: UnitOfWork, project: Project, name: str) -> Project:
    return project if name == project.name else unit.record(project, ProjectRenamed(name=name))


def add_member(unit: UnitOfWork, group: Team | Project, person: Membership) -> Membership:
    require_not_erased(person)
    if group.id in person.teams + person.projects:
        return person
    if isinstance(group, Team):
        return unit.record(person, TeamMemberAdded(team_id=group.id, user_id=person.user_id))
    return unit.record(person, ProjectMemberAdded(project_id=group.id, user_id=person.user_id))


def remove_member(unit: UnitOfWork, group: Team | Project, person: Membership) -> Membership:
    if group.id not in person.teams + person.projects:
        return person
    if isinstance(group, Team):
        return unit.record(person, TeamMemberRemoved(team_id=group.id, user_id=person.user_id))
    return unit.record(person, ProjectMemberRemoved(project_id=group.id, user_id=person.user_id))


async def _take_name(unit: UnitOfWork, keys: KeyRing, team: Team, name: str) -> None:
    """Reserve a team's name, or raise `Conflict` if the organization already uses it.

    Names must be unique because an identity provider's claims refer to teams by name.
    """
    key_id = _team_key(keys, team.organization, name)
    if not await take_unique_key(unit, key_id, team.organization, team.id):
        raise Conflict("There is already a team of that name.", code="TEAM_NAME_CONFLICT")


def _team_key(keys: KeyRing, organization: str, name: str) -> str:
    return derived_id(keys.ids, "team", organization, slug(name))
