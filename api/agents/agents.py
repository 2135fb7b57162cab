"""The routes for agents in chat, under /api/agents."""

from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call, search_of
from api.http.inputs import Id, Input, Strict, Title
from api.http.listing import NameQuery, load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Rate, Routes
from commands.access import resources
from commands.access.decision import may
from commands.access.resources import InChannel, Owned, Resource
from commands.access.rules import Action
from commands.agents import agents
from commands.agents.agent import Agent
from commands.chat.channel import Channel
from projections.agents import agents as agent_list
from projections.governance.read_model import governance

routes = Routes("Agents")
AGENT = "/api/agents/{agentId}"
WRITE = Rate.AGENT_WRITE


class AgentChange(Input):
    name: Title | None = None
    system_prompt: str | None = Field(None, max_length=20_000, description="Everyone can read it.")
    routing_profile_id: Id | None = Field(None, description="Null means the default profile.")


class NewAgent(AgentChange):
    name: Title


class NewBinding(Input, Strict):
    channel_id: Id
    trigger_message_id: Id | None = Field(None, description="A message for the agent to answer.")


class AgentView(TypedDict):
    id: str
    name: str
    systemPrompt: str | None
    routingProfileId: str | None
    channelIds: list[str]
    createdAt: str


class AgentBindingView(TypedDict):
    agentId: str
    channelId: str
    runId: str | None


@routes("GET /api/agents", Action.READ)
async def list_agents(call: Call[Resource], query: NameQuery) -> Reply[Paged[AgentView]]:
    """List the organization's agents."""
    page, position = await call.read(
        governance,
        agent_list.list_agents(call.pager(query), call.organization, search_of(query)),
    )
    views = [await _view(call, agent) for agent in await load_page(call, Agent, page)]
    return paged(views, page, position)


@routes("POST /api/agents", Action.MANAGE_AGENTS, rate=WRITE, status=201)
async def create_agent(call: Call[Resource], body: NewAgent) -> Reply[Data[AgentView]]:
    """Create an agent. People can mention it as `@name` in the channels that it is bound to."""
    agent = await agents.create_agent(
        call.unit, call.keys, call.caller, body.name, body.system_prompt, body.routing_profile_id
    )
    return created(await _view(call, agent))


@routes(f"GET {AGENT}", Action.READ, resources.agent)
async def get_agent(call: Call[Owned[Agent]]) -> Reply[Data[AgentView]]:
    """Read an agent."""
    return ok(await _view(call, call.resource.it))


@routes(f"PATCH {AGENT}", Action.MANAGE_AGENTS, resources.agent, rate=WRITE)
async def change_agent(call: Call[Owned[Agent]], body: AgentChange) -> Reply[Data[AgentView]]:
    """Change an agent. A field that is left out keeps its value, and null clears it."""
    changes = body.model_dump(exclude_unset=True)
    return ok(
        await _view(
            call, await agents.change_agent(call.unit, call.keys, call.resource.it, **changes)
        )
    )


@routes(f"DELETE {AGENT}", Action.MANAGE_AGENTS, resources.agent, rate=WRITE, status=204)
async def delete_agent(call: Call[Owned[Agent]]) -> Reply[None]:
    """Delete an agent. Its messages stay, and its runs stop at their next step."""
    await agents.delete_agent(call.unit, call.resource.it)
    return no_content()


@routes(f"POST {AGENT}/bindings", Action.INVOKE_AGENT, resources.agent, rate=WRITE, status=201)
async def bind_agent(call: Call[Owned[Agent]], body: NewBinding) -> Reply[Data[AgentBindingView]]:
    """Add an agent to a channel that you manage, or to a direct channel that you are in."""
    agent = call.resource.it
    run = await agents.bind_agent(
        call.unit, call.keys, call.caller, agent, body.channel_id, body.trigger_message_id
    )
    return created(
        AgentBindingView(agentId=agent.id, channelId=body.channel_id, runId=run.id if run else None)
    )


@routes(
    f"DELETE {AGENT}/bindings/{{channelId}}",
    Action.BIND_AGENT,
    resources.channel,
    rate=WRITE,
    status=204,
)
async def unbind_agent(call: Call[InChannel]) -> Reply[None]:
    """Remove an agent from a channel. Its runs there stop at their next step."""
    await agents.unbind_agent(call.unit, call.caller, call.ids["agentId"], call.ids["channelId"])
    return no_content()


async def _view(call: Call[Any], agent: Agent) -> AgentView:
    channels = [await call.unit.get(Channel, id) for id in sorted(agent.channels)]
    return {
        "id": agent.id,
        "name": agent.name,
        "systemPrompt": agent.system_prompt,
        "routingProfileId": agent.routing_profile_id,
        "channelIds": [c.id for c in channels if may(call.caller, Action.READ, InChannel(c))],
        "createdAt": agent.created_at,
    }
