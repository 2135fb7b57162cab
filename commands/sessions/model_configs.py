"""Named model settings. A key and headers are stored encrypted, and never shown."""

from typing import Any, TypedDict

from commands.sessions.display_order import CONFIGS, add_item, remove_item
from infra.crypto.encryption import encrypt
from infra.errors import Conflict, Invalid, NotFound
from infra.ids import new_id
from infra.log.model import Aggregate, Event, private
from infra.log.unit import UnitOfWork
from infra.net.headers import encrypt_headers
from infra.secrets.keys import KeyRing
from infra.settings import PREFIX

SETTINGS = (
    "backend",
    "model",
    "base_url",
    "api_key_env",
    "context_window",
    "reasoning_effort",
    "max_tokens",
)
"""The keys of a configuration's `settings`."""


class ConfigChanges(TypedDict, total=False):
    """A key that is left out keeps its value, and None clears it."""

    name: str | None
    backend: str | None
    model: str | None
    base_url: str | None
    api_key_env: str | None
    context_window: int | None
    reasoning_effort: str | None
    max_tokens: int | None
    api_key: str | None
    extra_headers: dict[str, str] | None


class ModelConfig(Aggregate, kind="model_config"):
    name: str
    settings: dict[str, Any]
    """A configuration that an earlier release saved lacks the keys added to `SETTINGS` since."""
    sealed_key: str | None = None
    sealed_headers: str | None = None
    used_by: frozenset[str] = frozenset()
    deleted = False


class ModelConfigSaved(Event[ModelConfig], name="model_config.saved"):
    name: str
    settings: dict[str, Any]
    sealed_headers: str | None = private(secret=True, personal=False)

    def apply(self, config: ModelConfig) -> None:
        config.name, config.settings = self.name, self.settings
        config.sealed_headers = self.sealed_headers


class ModelKeyChanged(Event[ModelConfig], name="model_config.key_changed"):
    sealed_key: str | None = private(secret=True, personal=False)

    def apply(self, config: ModelConfig) -> None:
        config.sealed_key = self.sealed_key


class ModelConfigUseChanged(Event[ModelConfig], name="model_config.use_changed"):
    workdir_id: str
    used: bool

    def apply(self, config: ModelConfig) -> None:
        ids = {self.workdir_id}
        config.used_by = config.used_by | ids if self.used else config.used_by - ids


class ModelConfigDeleted(Event[ModelConfig], name="model_config.deleted"):
    def apply(self, config: ModelConfig) -> None:
        config.deleted, config.sealed_key, config.sealed_headers = True, None, None


async def config_named(unit: UnitOfWork, id: str) -> ModelConfig:
    config = await unit.find(ModelConfig, id)
    if config is None or config.deleted:
        raise NotFound("There is no such model configuration.")
    return config


async def create_config(
    unit: UnitOfWork, keys: KeyRing, organization: str, changes: ConfigChanges
) -> ModelConfig:
    saved = _saved_event(keys, None, changes)
    config = ModelConfig(new_id(), organization)
    await add_item(unit, CONFIGS, config.id)
    return _change_key(unit, keys, unit.record(config, saved), changes)


def change_config(
    unit: UnitOfWork, keys: KeyRing, config: ModelConfig, changes: ConfigChanges
) -> ModelConfig:
    config = unit.record(config, _saved_event(keys, config, changes))
    return _change_key(unit, keys, config, changes)


async def delete_config(unit: UnitOfWork, config: ModelConfig) -> None:
    if config.used_by:
        raise Conflict("A project uses this configuration.", code="MODEL_CONFIG_IN_USE")
    await remove_item(unit, CONFIGS, config.id)
    unit.record(config, ModelConfigDeleted())


def check_key_variable(name: str | None) -> str | None:
    # The variable's value is sent to the model's URL, so this would give away the server's secrets.
    if (name or "").upper().startswith(PREFIX):
        raise Invalid.at("body", "api_key_env", "cannot be one of the server's own settings")
    return name


def _saved_event(
    keys: KeyRing, old: ModelConfig | None, changes: ConfigChanges
) -> ModelConfigSaved:
    """Merge the changes into the old settings, and refuse a result that is not valid."""
    name = changes.get("name", old.name if old else None)
    old_settings = old.settings if old else {}
    settings: dict[str, Any] = {key: changes.get(key, old_settings.get(key)) for key in SETTINGS}
    if name is None:
        raise Invalid.at("body", "name", "Field required")
    for key in ("backend", "model"):
        if settings[key] is None:
            raise Invalid.at("body", key, "Field required")
    check_key_variable(settings["api_key_env"])
    headers = old.sealed_headers if old else None
    if "extra_headers" in changes:
        headers = encrypt_headers(keys.model_keys, changes["extra_headers"])
    return ModelConfigSaved(name=name, settings=settings, sealed_headers=headers)


def _change_key(
    unit: UnitOfWork, keys: KeyRing, config: ModelConfig, changes: ConfigChanges
) -> ModelConfig:
    if "api_key" not in changes:
        return config
    encrypted = encrypt(keys.model_keys, key) if (key := changes["api_key"]) else None
    return unit.record(config, ModelKeyChanged(sealed_key=encrypted))
