"""/model-configs: model settings that are saved under a name, for new sessions to use."""

from typing import Annotated, cast

from pydantic import AfterValidator, Field, StringConstraints

from api.http.call import PublicCall
from api.http.inputs import Keyword, Name, SnakeCaseInput, Strict
from api.http.replies import Reply, no_content
from api.http.route import Routes
from api.sessions.common import organization_of
from api.sessions.ordering import OrderedListing, ordered_page
from commands.access.rules import Action
from commands.sessions import model_configs as configs
from commands.sessions.model_configs import ConfigChanges
from infra.models.calls import Backend, Effort
from infra.net.headers import checked_headers
from infra.net.origins import checked_url
from projections.sessions.model_config_views import ModelConfig, ModelConfigs, model_config_view
from projections.sessions.sessions import ALL_CONFIGS

routes = Routes("Model configurations")

CONFIG = "/model-configs/{config_id}"

BaseUrl = Annotated[str, AfterValidator(lambda url: checked_url(url.strip()))]
Key = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[!-~]{0,4096}\s*$")]
Window = Annotated[int, Field(ge=1000, le=10**8, description="In tokens.")]
MaxTokens = Annotated[int, Field(ge=1, le=10**8, description="The longest reply, in tokens.")]
Headers = Annotated[
    dict[str, str],
    Field(max_length=32, description="Sent with each call. Write-only."),
    AfterValidator(checked_headers),
]
Variable = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[A-Za-z_]\w{0,99}\s*$")
]


class ModelChoice(SnakeCaseInput):
    backend: Keyword[Backend] | None = None
    model: Name | None = None
    base_url: BaseUrl | None = None
    reasoning_effort: Keyword[Effort] | None = None
    max_tokens: MaxTokens | None = None
    extra_headers: Headers | None = None


class ModelFields(ModelChoice, Strict):
    api_key: Key | None = Field(None, description="Write-only.")
    api_key_env: Variable | None = Field(
        None, description="Read the key from this environment variable of the worker instead."
    )
    context_window: Window | None = None

    def changes(self) -> ConfigChanges:
        return cast(ConfigChanges, self.model_dump(exclude_unset=True))


class ConfigFields(ModelFields):
    name: Name | None = None


@routes("GET /model-configs", Action.USE_AGENTS)
async def list_model_configs(call: PublicCall, query: OrderedListing) -> Reply[ModelConfigs]:
    """List model configurations."""
    rows, link = await ordered_page(call, query, ALL_CONFIGS)
    found = [await call.unit.get(configs.ModelConfig, row.id) for row in rows]
    views = [model_config_view(call.keys, config) for config in found]
    return Reply({"configurations": views}, headers=link)


@routes("POST /model-configs", Action.USE_AGENTS, status=201)
async def create_model_config(call: PublicCall, body: ConfigFields) -> Reply[ModelConfig]:
    """Save a model's settings under a name. It needs `name`, `backend` and `model`."""
    organization = await organization_of(call)
    config = await configs.create_config(call.unit, call.keys, organization, body.changes())
    return Reply(model_config_view(call.keys, config), 201)


@routes(f"PATCH {CONFIG}", Action.USE_AGENTS)
async def change_model_config(call: PublicCall, body: ConfigFields) -> Reply[ModelConfig]:
    """Change a configuration. Its sessions keep their settings, but get a new key."""
    config = await configs.config_named(call.unit, call.ids["config_id"])
    config = configs.change_config(call.unit, call.keys, config, body.changes())
    return Reply(model_config_view(call.keys, config))


@routes(f"DELETE {CONFIG}", Action.USE_AGENTS, status=204)
async def delete_model_config(call: PublicCall) -> Reply[None]:
    """Delete a configuration. This is refused while it is a project's default."""
    await configs.delete_config(
        call.unit, await configs.config_named(call.unit, call.ids["config_id"])
    )
    return no_content()
