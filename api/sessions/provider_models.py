"""/providers/models: the models that a provider offers, for a form that tests a key."""

import os
import re

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.inputs import Keyword, SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.model_configs import BaseUrl, Headers, Key, Variable
from commands.access.rules import Action
from commands.sessions.model_configs import check_key_variable
from infra.errors import Invalid
from infra.models.calls import Backend, Endpoint, ListedModel
from infra.runtime.imports import imported

routes = Routes("Model configurations")


class ProviderAccess(SnakeCaseInput, Strict):
    backend: Keyword[Backend]
    base_url: BaseUrl | None = None
    api_key: Key | None = None
    api_key_env: Variable | None = Field(
        None, description="Without `api_key`, read the key from this variable of the API process."
    )
    extra_headers: Headers | None = None


class ProviderModel(TypedDict):
    id: str
    display_name: str


class ProviderModels(TypedDict):
    base_url: str
    models: list[ProviderModel]


@routes("POST /providers/models", Action.USE_AGENTS)
async def list_provider_models(call: PublicCall, body: ProviderAccess) -> Reply[ProviderModels]:
    """List a provider's models, which also tests the key. Nothing is stored."""
    headers = tuple((body.extra_headers or {}).items())
    endpoint = Endpoint(body.backend, "", body.base_url, _key_of(body), headers=headers)
    listing = await imported("infra.models.listing")
    found: list[ListedModel] = await call.request.once(
        "models", lambda: listing.list_models(endpoint)
    )
    models: list[ProviderModel] = [{"id": id, "display_name": name} for id, name in found]
    return Reply({"base_url": endpoint.url, "models": models})


def _key_of(body: ProviderAccess) -> str | None:
    variable = check_key_variable(body.api_key_env)
    if body.api_key or not variable:
        return body.api_key
    key = os.environ.get(variable, "")
    # The HTTP library would quote a value that it cannot send in its error.
    if not re.fullmatch("[!-~]+", key):
        fault = "does not hold one word of ASCII" if key else "is not set"
        raise Invalid.at("body", "api_key_env", f"{variable} {fault} in the server's environment")
    return key
