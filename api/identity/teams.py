"""The routes for teams and projects, and for their members."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Id, Input, PageQuery, SearchQuery, Title
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.identity.members import MemberView, NewMember, list_members, person
from api.identity.organizations import Renaming
from commands.access import resources
from commands.access.decision import readable
from commands.access.resources import Owned, Resource
from commands.access.rules import Action
from commands.identity import teams
from commands.identity.team import Project, Team
from projections.identity import directory

routes = Routes("Teams and projects")

TEAM, PROJECT = "/api/teams/{teamId}", "/api/projects/{projectId}"
MANAGE = Action.MANAGE_ORGANIZATION


class NewTeam(Input):
    name: Title


class NewProject(NewTeam):
    team_id: Id


class TeamQuery(SearchQuery):
    sort: Literal["name", "createdAt"] = "name"


class ProjectQuery(TeamQuery):
    team_id: Id | None = None


class PlaceView(TypedDict):
    id: str
    name: str
    organizationId: str
    teamId: NotRequired[str]
    createdAt: str


@routes("GET /api/teams", Action.READ)
async def list_teams(call: Call[Resource], query: TeamQuery) -> Reply[Paged[PlaceView]]:
    """List the organization's teams."""
    return await _list(call, Team, query, team_id=None)


@routes("GET /api/projects", Action.READ)
async def list_projects(call: Call[Resource], query: ProjectQuery) -> Reply[Paged[PlaceView]]:
    """List the organization's projects."""
    return await _list(call, Project, query, query.team_id)


@routes("POST /api/teams", MANAGE, status=201)
async def create_team(call: Call[Resource], body: NewTeam) -> Reply[Data[PlaceView]]:
    """Create a team. Its name is unique in the organization."""
    team = await teams.create_team(call.unit, call.keys, call.caller.organization, body.name)
    return created(_view(team))


@routes("POST /api/projects", MANAGE, status=201)
async def create_project(call: Call[Resource], body: NewProject) -> Reply[Data[PlaceView]]:
    """Create a project in a team."""
    team = await readable(call.unit, call.caller, resources.team, teamId=body.team_id)
    return created(_view(teams.create_project(call.unit, team.it, body.name)))


@routes(f"PATCH {TEAM}", MANAGE, resources.team)
async def rename_team(call: Call[Owned[Team]], body: Renaming) -> Reply[Data[PlaceView]]:
    """Rename a team."""
    team = call.resource.it
    return ok(_view(await teams.rename_team(call.unit, call.keys, team, body.name or team.name)))


@routes(f"PATCH {PROJECT}", MANAGE, resources.project)
async def rename_project(call: Call[Owned[Project]], body: Renaming) -> Reply[Data[PlaceView]]:
    """Rename a project."""
    project = call.resource.it
    return ok(_view(teams.rename_project(call.unit, project, body.name or project.name)))


@routes(f"GET {TEAM}", Action.READ, resources.team, name="get_team")
@routes(f"GET {PROJECT}", Action.READ, resources.project, name="get_project")
async def get_place(call: Call[Owned[Any]]) -> Reply[Data[PlaceView]]:
    """Read a team or a project."""
    return ok(_view(call.resource.it))


@routes(f"GET {TEAM}/members", Action.READ, resources.team, name="list_team_members")
@routes(f"GET {PROJECT}/members", Action.READ, resources.project, name="list_project_members")
async def list_place_members(call: Call[Owned[Any]], query: PageQuery) -> Reply[Paged[MemberView]]:
    """List the members of a team or a project, in the order that they joined."""
    return await list_members(call, directory.MEMBERS, call.resource.it.id, query)


@routes(f"POST {TEAM}/members", MANAGE, resources.team, status=204, name="add_team_member")
@routes(f"POST {PROJECT}/members", MANAGE, resources.project, status=204, name="add_project_member")
async def add_member(call: Call[Owned[Any]], body: NewMember) -> Reply[None]:
    """Add a member to a team or a project."""
    teams.add_member(call.unit, call.resource.it, await person(call, body.user_id))
    return no_content()


@routes(
    f"DELETE {TEAM}/members/{{userId}}",
    MANAGE,
    resources.team,
    status=204,
    name="remove_team_member",
)
@routes(
    f"DELETE {PROJECT}/members/{{userId}}",
    MANAGE,
    resources.project,
    status=204,
    name="remove_project_member",
)
async def remove_member(call: Call[Owned[Any]]) -> Reply[None]:
    """Remove a member from a team or a project."""
    teams.remove_member(call.unit, call.resource.it, await person(call, call.ids["userId"]))
    return no_content()


async def _list(
    call: Call[Resource], kind: type[Team | Project], query: TeamQuery, team_id: str | None
) -> Reply[Paged[PlaceView]]:
    page, position = await call.read(
        directory.directory,
        directory.list_groups(
            call.pager(query), call.caller.organization, kind, search_of(query), team_id
        ),
    )
    found: list[Any] = [await call.unit.get(kind, row.id) for row in page.rows]
    return paged([_view(group) for group in found], page, position)


def _view(group: Team | Project) -> PlaceView:
    view = PlaceView(
        id=group.id, name=group.name, organizationId=group.organization, createdAt=group.created_at
    )
    if isinstance(group, Project):
        view["teamId"] = group.team_id
    return view
