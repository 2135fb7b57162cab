"""The routes for model providers, under /api/inference/providers."""

from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from api.http.call import Call
from api.http.inputs import Input, Keyword, PageQuery
from api.http.listing import ids_among
from api.http.replies import Data, Paged, Reply, created, no_content, ok, paged
from api.http.route import Routes
from api.sessions.model_configs import BaseUrl, Headers, Key
from commands.access import resources
from commands.access.resources import Owned
from commands.access.rules import Action
from commands.agents import providers
from commands.agents.inference import Inference, item_of
from infra.models.calls import Backend
from projections.agents import inference
from projections.governance.read_model import governance

routes = Routes("Inference")
declare = partial(routes, action=Action.MANAGE_AGENTS, resource=resources.inference)
PROVIDERS = "/api/inference/providers"
PROVIDER = f"{PROVIDERS}/{{itemId}}"

ProviderKey = Keyword[Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,63}$")]]


class ProviderFields(Input):
    provider_key: ProviderKey | None = None
    backend: Keyword[Backend] | None = None
    base_url: BaseUrl | None = Field(
        None, description="Only a super admin may set a private address."
    )
    api_key: Key | None = Field(
        None, description="It is never returned. Changing `baseUrl` or `backend` clears it."
    )
    extra_headers: Headers | None = Field(
        None, description="They are never returned. Changing `baseUrl` or `backend` clears them."
    )


class ModelProviderView(TypedDict):
    id: str
    providerKey: str
    backend: str
    baseUrl: str | None
    hasApiKey: bool
    hasExtraHeaders: bool


@declare(f"GET {PROVIDERS}")
async def list_providers_of_models(
    call: Call[Owned[Inference]], query: PageQuery
) -> Reply[Paged[ModelProviderView]]:
    """List the organization's model providers, oldest first."""
    page, position = await call.read(
        governance, inference.list_providers(call.pager(query), call.organization)
    )
    catalog = call.resource.it
    return paged([_view(catalog, id) for id in ids_among(catalog.providers, page)], page, position)


@declare(f"GET {PROVIDER}")
async def get_provider(call: Call[Owned[Inference]]) -> Reply[Data[ModelProviderView]]:
    """Read a model provider."""
    return ok(_view(call.resource.it, call.ids["itemId"]))


@declare(f"POST {PROVIDERS}", status=201)
async def create_provider(
    call: Call[Owned[Inference]], body: ProviderFields
) -> Reply[Data[ModelProviderView]]:
    """Create a model provider. `providerKey` and `backend` are required."""
    fields = body.model_dump(exclude_unset=True)
    id = await providers.save_provider(call.unit, call.keys, call.caller, None, **fields)
    return created(_view(call.unit.latest(call.resource.it), id))


@declare(f"PATCH {PROVIDER}")
async def change_provider(
    call: Call[Owned[Inference]], body: ProviderFields
) -> Reply[Data[ModelProviderView]]:
    """Change a model provider. A field that is left out keeps its value."""
    id, changes = call.ids["itemId"], body.model_dump(exclude_unset=True)
    await providers.save_provider(call.unit, call.keys, call.caller, id, **changes)
    return ok(_view(call.unit.latest(call.resource.it), id))


@declare(f"DELETE {PROVIDER}", status=204)
async def delete_provider(call: Call[Owned[Inference]]) -> Reply[None]:
    """Delete a model provider. This is refused while a model uses it."""
    await providers.delete_provider(call.unit, call.caller, call.ids["itemId"])
    return no_content()


def _view(catalog: Inference, id: str) -> ModelProviderView:
    provider = item_of(catalog.providers, id)
    return {
        "id": id,
        "providerKey": provider.key,
        "backend": provider.backend,
        "baseUrl": provider.base_url,
        "hasApiKey": bool(provider.sealed_key),
        "hasExtraHeaders": bool(provider.sealed_headers),
    }
