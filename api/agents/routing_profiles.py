"""The routes for routing profiles, under /api/inference/routing-profiles."""

from functools import partial

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Id, Input, Name, PageQuery
from api.http.listing import ids_among
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.agents import routing_profiles
from commands.agents.inference import Inference, item_of
from projections.agents import inference
from projections.governance.read_model import governance

routes = Routes("Inference")
declare = partial(routes, action=Action.MANAGE_AGENTS, resource=resources.inference)
PROFILES = "/api/inference/routing-profiles"
PROFILE = f"{PROFILES}/{{itemId}}"


class ProfileFields(Input):
    label: Name | None = None
    model_ids: list[Id] | None = Field(
        None, min_length=1, max_length=10, description="The models to try, in order."
    )
    default: bool | None = Field(
        None, description="The first profile becomes the default, unless this is false."
    )


class ProfileView(TypedDict):
    id: str
    label: str
    modelIds: list[str]
    default: bool


@declare(f"GET {PROFILES}")
async def list_routing_profiles(
    call: Call[Owned[Inference]], query: PageQuery
) -> Reply[Paged[ProfileView]]:
    """List the organization's routing profiles, oldest first."""
    page, position = await call.read(
        governance, inference.list_profiles(call.pager(query), call.organization)
    )
    catalog = call.resource.it
    return paged([_view(catalog, id) for id in ids_among(catalog.profiles, page)], page, position)


@declare(f"GET {PROFILE}")
async def get_routing_profile(call: Call[Owned[Inference]]) -> Reply[Data[ProfileView]]:
    """Read a routing profile."""
    return ok(_view(call.resource.it, call.ids["itemId"]))


@declare(f"POST {PROFILES}", status=201)
async def create_routing_profile(
    call: Call[Owned[Inference]], body: ProfileFields
) -> Reply[Data[ProfileView]]:
    """Create a routing profile. `label` and `modelIds` are required."""
    fields = body.model_dump(exclude_unset=True)
    id = await routing_profiles.save_profile(call.unit, call.caller, None, **fields)
    return created(_view(call.unit.latest(call.resource.it), id))


@declare(f"PATCH {PROFILE}")
async def change_routing_profile(
    call: Call[Owned[Inference]], body: ProfileFields
) -> Reply[Data[ProfileView]]:
    """Change a routing profile. A field that is left out keeps its value."""
    id, changes = call.ids["itemId"], body.model_dump(exclude_unset=True)
    await routing_profiles.save_profile(call.unit, call.caller, id, **changes)
    return ok(_view(call.unit.latest(call.resource.it), id))


@declare(f"DELETE {PROFILE}", status=204)
async def delete_routing_profile(call: Call[Owned[Inference]]) -> Reply[None]:
    """Delete a routing profile. This is refused while an agent uses it."""
    await routing_profiles.delete_profile(call.unit, call.caller, call.ids["itemId"])
    return no_content()


def _view(catalog: Inference, id: str) -> ProfileView:
    profile = item_of(catalog.profiles, id)
    return {
        "id": id,
        "label": profile.label,
        "modelIds": list(profile.model_ids),
        "default": catalog.default_profile_id == id,
    }
