"""Which model a session calls and with which key, and changing that.

A session has a copy of its settings. Only the key follows the configuration that it was made from.
"""

from typing import Any, NamedTuple

from commands.sessions.delegation.delegates import family_of
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionConfigured
from commands.sessions.model_configs import SETTINGS, ConfigChanges, ModelConfig, check_key_variable
from commands.sessions.runs.runs import require_primary
from infra.crypto.encryption import encrypt
from infra.errors import Invalid
from infra.log.unit import Aggregates, UnitOfWork
from infra.net.headers import encrypt_headers
from infra.secrets.keys import KeyRing


class SessionModel(NamedTuple):
    """Its fields are named as in the events that store it."""

    model: dict[str, Any]
    model_config_id: str | None = None
    sealed_key: str | None = None
    sealed_headers: str | None = None


def model_from(config: ModelConfig | None) -> SessionModel:
    if config is None:
        return SessionModel({})
    return SessionModel(dict(config.settings), config.id, config.sealed_key, config.sealed_headers)


async def model_of(aggregates: Aggregates, session: Session) -> SessionModel:
    """Return the session's model, with the key that it would send now."""
    own = SessionModel(session.model, session.config_id, session.sealed_key, session.sealed_headers)
    config = await aggregates.find(ModelConfig, session.config_id) if session.config_id else None
    if config is None or config.deleted:
        return own._replace(model_config_id=None)
    if not _is_same_endpoint(config.settings, own.model):
        return own
    settings = own.model | {"api_key_env": config.settings.get("api_key_env")}
    return own._replace(model=settings, sealed_key=config.sealed_key)


def with_changes(keys: KeyRing, old: SessionModel, changes: ConfigChanges) -> SessionModel:
    given: dict[str, Any] = {key: value for key, value in changes.items() if key in SETTINGS}
    # A saved key and saved headers are sent only to the URL and backend that they were saved for.
    if not _is_same_endpoint(old.model, old.model | given):
        old = SessionModel(old.model | {"api_key_env": None}, old.model_config_id)
    new = old._replace(model=old.model | given)
    if "api_key" in changes or new.model.get("api_key_env") != old.model.get("api_key_env"):
        # A key of the session's own takes the place of the configuration's from now on.
        sealed = encrypt(keys.model_keys, key) if (key := changes.get("api_key")) else None
        settings = new.model | {"api_key_env": check_key_variable(changes.get("api_key_env"))}
        new = new._replace(model=settings, model_config_id=None, sealed_key=sealed)
    if "extra_headers" in changes:
        headers = encrypt_headers(keys.model_keys, changes["extra_headers"])
        new = new._replace(sealed_headers=headers)
    return new


async def configure(unit: UnitOfWork, session: Session, model: SessionModel) -> Session:
    """Give a session and its delegates another model. A run that is under way keeps the old one."""
    require_primary(session)
    for key in ("backend", "model"):
        if not model.model.get(key):
            raise Invalid.at("body", key, "Field required")
    for member in await family_of(unit, session):
        unit.record(member, SessionConfigured(**model._asdict()))
    return unit.latest(session)


def _is_same_endpoint(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one.get(key) == other.get(key) for key in ("base_url", "backend"))
