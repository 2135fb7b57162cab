"""The routes for models, under /api/inference/models."""

from functools import partial

from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Keyword, Name, PageQuery, Strict
from api.http.listing import ids_among
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.sessions.model_configs import MaxTokens, Window
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.agents import models
from commands.agents.inference import Inference, item_of
from infra.models.calls import Effort
from projections.agents import inference
from projections.governance.read_model import governance

routes = Routes("Inference")
declare = partial(routes, action=Action.MANAGE_AGENTS, resource=resources.inference)
MODELS = "/api/inference/models"
MODEL = f"{MODELS}/{{itemId}}"


class ModelFields(Input, Strict):
    provider_id: Id | None = None
    model: Name | None = None
    context_window: Window | None = None
    reasoning_effort: Keyword[Effort] | None = None
    max_tokens: MaxTokens | None = None


class ModelView(TypedDict):
    id: str
    providerId: str
    model: str
    contextWindow: int | None
    reasoningEffort: str | None
    maxTokens: int | None


@declare(f"GET {MODELS}")
async def list_models(call: Call[Owned[Inference]], query: PageQuery) -> Reply[Paged[ModelView]]:
    """List the organization's models, oldest first."""
    page, position = await call.read(
        governance, inference.list_models(call.pager(query), call.organization)
    )
    catalog = call.resource.it
    return paged([_view(catalog, id) for id in ids_among(catalog.models, page)], page, position)


@declare(f"GET {MODEL}")
async def get_model(call: Call[Owned[Inference]]) -> Reply[Data[ModelView]]:
    """Read a model."""
    return ok(_view(call.resource.it, call.ids["itemId"]))


@declare(f"POST {MODELS}", status=201)
async def create_model(call: Call[Owned[Inference]], body: ModelFields) -> Reply[Data[ModelView]]:
    """Create a model. `providerId` and `model` are required."""
    fields = body.model_dump(exclude_unset=True)
    id = await models.save_model(call.unit, call.caller, None, **fields)
    return created(_view(call.unit.latest(call.resource.it), id))


@declare(f"PATCH {MODEL}")
async def change_model(call: Call[Owned[Inference]], body: ModelFields) -> Reply[Data[ModelView]]:
    """Change a model. A field that is left out keeps its value."""
    id, changes = call.ids["itemId"], body.model_dump(exclude_unset=True)
    await models.save_model(call.unit, call.caller, id, **changes)
    return ok(_view(call.unit.latest(call.resource.it), id))


@declare(f"DELETE {MODEL}", status=204)
async def delete_model(call: Call[Owned[Inference]]) -> Reply[None]:
    """Delete a model. This is refused while a routing profile uses it."""
    await models.delete_model(call.unit, call.caller, call.ids["itemId"])
    return no_content()


def _view(catalog: Inference, id: str) -> ModelView:
    model = item_of(catalog.models, id)
    return {
        "id": id,
        "providerId": model.provider_id,
        "model": model.model,
        "contextWindow": model.context_window,
        "reasoningEffort": model.reasoning_effort,
        "maxTokens": model.max_tokens,
    }
