"""The routes that set triggers up."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from api.agents.agents import AGENT, WRITE
from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, Name, PageQuery, SnakeCaseInput, Strict
from api.http.listing import load_page
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.decision import may, visible
from commands.access.resources import AtTrigger, InChannel, Owned, Resource
from commands.access.rules import Action
from commands.agents.agent import Agent
from commands.agents.triggers import triggers
from commands.agents.triggers.payloads import secret_of
from commands.agents.triggers.schedule import Schedule, TriggerType
from commands.agents.triggers.trigger import PauseReason, Trigger
from commands.agents.triggers.triggers import Setup
from commands.chat.channel import Channel
from infra.errors import Invalid
from infra.runtime.zones import known_zone
from projections.agents import triggers as read_model
from projections.governance.read_model import governance

routes = Routes("Triggers")
TRIGGER = "/api/triggers/{triggerId}"
WEBHOOK = f"{TRIGGER}/webhook"
MANAGE = Action.MANAGE_AGENTS

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


class TriggerConfig(SnakeCaseInput, Strict):
    cron: str | None = Field(
        default=None, max_length=200, description="Five fields, as in a crontab."
    )
    timezone: Annotated[str, AfterValidator(known_zone)] | None = Field(
        default=None, description="The IANA zone of `cron`. The default is UTC."
    )
    interval_minutes: int | None = Field(default=None, ge=1, le=366 * 24 * 60)

    def over(self, old: Schedule) -> Schedule:
        return old._replace(**self.model_dump(exclude_unset=True))


class TriggerConfigView(TypedDict):
    cron: NotRequired[str]
    timezone: NotRequired[str]
    interval_minutes: NotRequired[int]


class TriggerView(TypedDict):
    id: str
    agentId: str
    type: TriggerType
    status: Literal["active", "paused"]
    pausedBy: PauseReason | None
    name: str | None
    prompt: str
    config: TriggerConfigView
    targetChannelId: str
    runsAs: str
    createdBy: str
    createdAt: str
    lastFiredAt: str | None
    nextRunAt: str | None


class CreatedTrigger(TriggerView):
    webhookUrl: str | None
    secret: str | None


class NewTrigger(Input, Strict):
    type: Keyword[TriggerType]
    name: Name | None = None
    prompt: Prompt = Field(description="What the agent is asked to do each time.")
    config: TriggerConfig = TriggerConfig()
    target_channel_id: Id = Field(description="A channel that the agent is bound to.")


class TriggerChange(Input, Strict):
    type: Keyword[TriggerType] | None = Field(None, description="It cannot change.")
    name: Name | None = None
    prompt: Prompt | None = None
    config: TriggerConfig | None = None
    target_channel_id: Id | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_what_is_only_shown(cls, given: Any) -> Any:
        """A program may send back a whole trigger that it has read."""
        if not (isinstance(given, dict) and "id" in given):
            return given
        taken = {field.alias for field in cls.model_fields.values()}
        only_shown = CreatedTrigger.__annotations__.keys() - taken
        return {name: value for name, value in given.items() if name not in only_shown}


@routes("GET /api/triggers", MANAGE)
async def list_triggers(call: Call[Resource], query: PageQuery) -> Reply[Paged[TriggerView]]:
    """List the triggers in the channels that you can read, oldest first."""
    return await _listed(call, query, None)


@routes(f"GET {AGENT}/triggers", MANAGE, resources.agent)
async def list_agent_triggers(
    call: Call[Owned[Agent]], query: PageQuery
) -> Reply[Paged[TriggerView]]:
    """List an agent's triggers in the channels that you can read, oldest first."""
    return await _listed(call, query, call.resource.it.id)


@routes(f"POST {AGENT}/triggers", MANAGE, resources.agent, rate=WRITE, status=201)
async def create_trigger(call: Call[Owned[Agent]], body: NewTrigger) -> Reply[Data[CreatedTrigger]]:
    """Create a trigger, which runs with your rights. Only this response has a webhook's secret."""
    setup = Setup(body.name, body.prompt, body.config.over(Schedule()), body.target_channel_id)
    trigger = await triggers.create_trigger(
        call.unit, call.caller, call.resource.it, body.type, setup
    )
    url = secret = None
    if trigger.type == "webhook":
        url = call.node.edge.public_url_for(call.request.headers)
        url, secret = url + WEBHOOK.format(triggerId=trigger.id), secret_of(call.keys, trigger.id)
    return created(CreatedTrigger(**await _view(call, trigger), webhookUrl=url, secret=secret))


@routes(f"GET {TRIGGER}", MANAGE, resources.trigger)
async def get_trigger(call: Call[AtTrigger]) -> Reply[Data[TriggerView]]:
    """Read a trigger."""
    return ok(await _view(call, call.resource.trigger))


@routes(f"PUT {TRIGGER}", MANAGE, resources.trigger, rate=WRITE)
async def change_trigger(call: Call[AtTrigger], body: TriggerChange) -> Reply[Data[TriggerView]]:
    """Change a trigger, which then runs with your rights. A field that is left out is kept."""
    old = call.resource.trigger
    if body.type not in (None, old.type):
        raise Invalid.at("body", "type", "cannot change, so create another trigger")
    setup = Setup(
        body.changed("name", old.name),
        body.prompt or old.prompt,
        body.config.over(old.schedule) if body.config else old.schedule,
        body.target_channel_id or old.channel_id,
    )
    return ok(await _view(call, await triggers.change_trigger(call.unit, call.caller, old, setup)))


@routes(f"DELETE {TRIGGER}", MANAGE, resources.trigger, rate=WRITE, status=204)
async def delete_trigger(call: Call[AtTrigger]) -> Reply[None]:
    """Delete a trigger. Its runs stop at their next step."""
    triggers.delete_trigger(call.unit, call.resource.trigger)
    return no_content()


@routes(f"POST {TRIGGER}/pause", MANAGE, resources.trigger)
async def pause_trigger(call: Call[AtTrigger]) -> Reply[Data[TriggerView]]:
    """Stop a trigger from firing. The runs that it has started go on."""
    return ok(await _view(call, triggers.pause_trigger(call.unit, call.resource.trigger)))


@routes(f"POST {TRIGGER}/resume", MANAGE, resources.trigger)
async def resume_trigger(call: Call[AtTrigger]) -> Reply[Data[TriggerView]]:
    """Resume a paused trigger, with your rights. The times that it missed are not made up."""
    resumed = await triggers.resume_trigger(call.unit, call.caller, call.resource.trigger)
    return ok(await _view(call, resumed))


async def _listed(
    call: Call[Any], query: PageQuery, agent_id: str | None
) -> Reply[Paged[TriggerView]]:
    wanted = read_model.list_triggers(call.pager(query), visible(call.caller), agent_id)
    page, position = await call.read(governance, wanted)
    listed = await load_page(call, Trigger, page)
    # With `X-Consistency: eventual`, a row may be older than a move to a private channel.
    shown = [one for one in listed if await _is_shown(call, one)]
    return paged([await _view(call, one) for one in shown], page, position)


async def _is_shown(call: Call[Any], trigger: Trigger) -> bool:
    channel = await call.unit.get(Channel, trigger.channel_id)
    return not trigger.deleted and may(call.caller, Action.READ, InChannel(channel))


async def _view(call: Call[Any], trigger: Trigger) -> TriggerView:
    reason = await triggers.why_paused(call.unit, trigger)
    config: Any = {name: value for name, value in trigger.schedule._asdict().items() if value}
    return {
        "id": trigger.id,
        "agentId": trigger.agent_id,
        "type": trigger.type,
        "status": "paused" if reason else "active",
        "pausedBy": reason,
        "name": trigger.name,
        "prompt": trigger.prompt,
        "config": config,
        "targetChannelId": trigger.channel_id,
        "runsAs": trigger.runs_as,
        "createdBy": trigger.created_by,
        "createdAt": trigger.created_at,
        "lastFiredAt": trigger.last_fired_at,
        "nextRunAt": None if reason else trigger.next_run_at,
    }
