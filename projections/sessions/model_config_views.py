"""How a model configuration is shown. Its key and the values of its headers are left out."""

from typing_extensions import TypedDict

from commands.sessions import model_configs
from commands.sessions.session_models import SessionModel, model_from
from infra.net.headers import decrypt_headers
from infra.secrets.keys import KeyRing


class ModelOptions(TypedDict):
    base_url: str | None
    has_api_key: bool
    api_key_env: str | None
    context_window: int | None
    reasoning_effort: str | None
    max_tokens: int | None
    extra_header_names: list[str]


class ModelConfig(ModelOptions):
    config_id: str
    name: str
    backend: str
    model: str


class ModelConfigs(TypedDict):
    configurations: list[ModelConfig]


class SessionConfig(ModelOptions):
    model_config_id: str | None
    backend: str | None
    model: str | None
    config_version: int


def model_config_view(keys: KeyRing, config: model_configs.ModelConfig) -> ModelConfig:
    return {
        "config_id": config.id,
        "name": config.name,
        "backend": config.settings["backend"],
        "model": config.settings["model"],
        **_options_view(keys, model_from(config)),
    }


def session_config_view(keys: KeyRing, model: SessionModel, version: int) -> SessionConfig:
    return {
        "model_config_id": model.model_config_id,
        "backend": model.model.get("backend"),
        "model": model.model.get("model"),
        **_options_view(keys, model),
        "config_version": version,
    }


def _options_view(keys: KeyRing, model: SessionModel) -> ModelOptions:
    settings = model.model
    return {
        "base_url": settings.get("base_url"),
        "has_api_key": bool(model.sealed_key),
        "api_key_env": settings.get("api_key_env"),
        "context_window": settings.get("context_window"),
        "reasoning_effort": settings.get("reasoning_effort"),
        "max_tokens": settings.get("max_tokens"),
        "extra_header_names": list(decrypt_headers(keys.model_keys, model.sealed_headers)),
    }
