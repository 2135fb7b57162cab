"""The routes that link an agent in chat to a project, in which it may start coding sessions."""

from pydantic import Field
from typing_extensions import TypedDict

from api.agents.agents import AGENT
from api.http.call import Call
from api.http.inputs import Id, Input, Strict
from api.http.replies import Data, Reply, no_content, ok
from api.http.route import Routes
from api.sessions.locations import Sandbox, sandboxed
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.agents import coding
from commands.agents.agent import Agent
from commands.sessions.workdirs import Workdir
from infra.errors import Invalid
from infra.git.clones import require_clonable
from infra.git.repository import open_repository
from infra.shells.location import shell_for
from infra.shells.sandbox import remove_scratch

routes = Routes("Agents")
PROJECT = f"{AGENT}/project"


class ProjectLink(Input, Strict):
    project_id: Id = Field(description="A project of `/projects`, at the top of a git repository.")


class ProjectLinkView(TypedDict):
    agentId: str
    projectId: str | None


@routes(f"GET {PROJECT}", Action.MANAGE_AGENTS, resources.agent)
async def get_agent_project(call: Call[Owned[Agent]]) -> Reply[Data[ProjectLinkView]]:
    """Read which project an agent may start coding sessions in, if any."""
    agent = call.resource.it
    project = await coding.project_of(call.unit, agent.organization, agent.id)
    return ok(ProjectLinkView(agentId=agent.id, projectId=project.id if project else None))


@routes(f"PUT {PROJECT}", Action.OPERATE, resources.agent)
async def link_agent_project(
    call: Call[Owned[Agent]], body: ProjectLink
) -> Reply[Data[ProjectLinkView]]:
    """Let an agent start coding sessions in a project. Its channels can then learn the code."""
    project, settings = await call.unit.find(Workdir, body.project_id), call.node.settings
    if project is None or project.deleted:
        raise Invalid.at("body", "projectId", f"{body.project_id} is not a project of /projects")
    if project.place.ssh:
        raise Invalid.at("body", "projectId", "is reached over SSH, where there is no sandbox")
    # Whatever would keep every session from starting is refused now, to someone who can mend it.
    tried = await sandboxed(
        call, project.place, Sandbox(enabled=True, no_mount_cwd=True, memory_mib=None)
    )
    assert tried.scratch
    remove_scratch(tried.scratch)
    await require_clonable(
        await open_repository(shell_for(project.place, settings), settings.data_dir)
    )
    await coding.link_project(call.unit, call.resource.it, project.id)
    return ok(ProjectLinkView(agentId=call.resource.it.id, projectId=project.id))


@routes(f"DELETE {PROJECT}", Action.OPERATE, resources.agent, status=204)
async def unlink_agent_project(call: Call[Owned[Agent]]) -> Reply[None]:
    """Take the project away from an agent. Its coding sessions stop at their next step."""
    await coding.link_project(call.unit, call.resource.it, None)
    return no_content()
