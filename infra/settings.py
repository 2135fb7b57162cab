"""The settings, all of which are read from environment variables."""

import ipaddress
import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from infra.errors import SetupError
from infra.net.origins import checked_url, exact_origin, host_of
from infra.oidc.config import ProviderConfig
from infra.runtime.near_misses import intended_setting

PREFIX = "THREADLOG_"
RATE_LIMITS = {
    "LOGIN_IP": "10/10minutes",
    "LOGIN_ACCOUNT": "5/10minutes",
    "REFRESH_IP": "30/10minutes",
    "REFRESH_ACCOUNT": "300/10minutes",
    "STEP_UP_IP": "10/10minutes",
    "STEP_UP_ACCOUNT": "5/10minutes",
    "MCP_SECRET_WRITE_IP": "20/10minutes",
    "MCP_SECRET_WRITE_ACCOUNT": "10/10minutes",
    "BOOTSTRAP_IP": "10/10minutes",
    "THREAD_MESSAGE_IP": "60/minute",
    "HOOK": "600/minute",
    "HOOK_IP": "30/10minutes",
    "TRIGGER": "60/minute",
    "SEARCH_ACCOUNT": "300/minute",
    "SUBJECT_ACCESS_ACCOUNT": "5/hour",
    "AGENT_WRITE_IP": "60/minute",
    "PUBLIC_ROUTE_IP": "1200/minute",
}
"""The default of each limit, which THREADLOG_RATE_LIMIT_<NAME> replaces."""
TEN_YEARS = 10 * 365 * 86_400


def _aliases(name: str, *older_names: str) -> AliasChoices:
    return AliasChoices(PREFIX + name, *older_names)


def _scheme(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"must begin with {schemes[0]}://")
        return url

    return AfterValidator(check)


def _split(text: str | tuple[str, ...]) -> tuple[str, ...]:
    entries = text.split(",") if isinstance(text, str) else text
    return tuple(entry.strip() for entry in entries if entry.strip())


def _json(text: object) -> object:
    return json.loads(text) if isinstance(text, str) else text


def _host(text: str) -> str:
    if host := host_of(text):
        return host
    raise ValueError(f"{text!r} is not a host name")


def _origin(text: str) -> str:
    if origin := exact_origin(text):
        return origin
    raise ValueError("must be an origin, such as https://chat.example.com")


def _blob_url(url: str) -> str:
    if not re.fullmatch(r"file:///.+|s3://[^/@?]+(/[^?]*)?", url):
        raise ValueError("must be like file:///var/lib/files or s3://bucket/prefix")
    return url


def _path(path: Path) -> Path:
    # Neither --env-file nor systemd expands $HOME, so a folder of that name would be made.
    if str(path).startswith("$"):
        raise ValueError("begins with a variable that nothing has expanded; write the whole path")
    return path.expanduser()


def _mode(text: str) -> str:
    plain = text.lower().replace("-", "").replace("_", "")
    return "selfHosted" if plain == "selfhosted" else plain


Seconds = Annotated[int, Field(gt=0, le=TEN_YEARS)]
MemoryMib = Annotated[int, Field(ge=64, le=2**24)]
Host = Annotated[str, AfterValidator(_host)]
Network = Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_network(text, strict=False)))]
Commas = BeforeValidator(_split)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(_path)] = Field(
        default_factory=lambda: user_data_path("threadlog")
    )
    database_url: Annotated[SecretStr, _scheme("postgresql", "postgres")] | None = None
    redis_url: Annotated[SecretStr, _scheme("redis", "rediss", "unix")] | None = None
    secret_key: SecretStr | None = Field(default=None, min_length=32)
    new_secret_key: SecretStr | None = Field(default=None, min_length=32)
    blob_url: Annotated[str, AfterValidator(_blob_url)] | None = None
    upload_ttl: Seconds = 86_400
    bootstrap_token: SecretStr | None = None
    metrics_token: SecretStr | None = None
    access_log: bool = False

    mode: Annotated[Literal["local", "selfHosted", "hosted"], BeforeValidator(_mode)] = "local"
    auth_providers: Annotated[tuple[ProviderConfig, ...], NoDecode, BeforeValidator(_json)] = ()
    auth_token_ttl: Seconds = Field(
        default=1800, validation_alias=_aliases("AUTH_TOKEN_TTL", "NESSIE_AUTH_TOKEN_TTL")
    )
    auth_refresh_token_ttl: Seconds = Field(
        default=2_592_000,
        validation_alias=_aliases("AUTH_REFRESH_TOKEN_TTL", "NESSIE_AUTH_REFRESH_TOKEN_TTL"),
    )
    invitation_ttl: Seconds = 604_800
    reset_link_ttl: Seconds = 86_400
    auth_refresh_grace: int = Field(default=60, ge=0, le=TEN_YEARS)

    sessions_auth: Annotated[Literal["token", "none"], BeforeValidator(str.lower)] = "token"
    run_lease: float = Field(default=10, ge=0.5, le=3600)
    model_timeout: float = Field(default=300, gt=0, le=86_400)
    approval_ttl: Seconds = 86_400

    sandbox_memory_mib: MemoryMib = 4096
    sandbox_processes: int = Field(default=1024, ge=32, le=2**22)
    cgroup_delegated: bool = False

    ssh_config: Annotated[Path, AfterValidator(_path)] | None = None
    mcp_oauth_callback_origin: Annotated[str, AfterValidator(_origin)] | None = None
    api_public_url: Annotated[str, AfterValidator(checked_url)] | None = Field(
        default=None, validation_alias=_aliases("API_PUBLIC_URL", "NESSIE_API_PUBLIC_URL")
    )
    cors_origins: Annotated[tuple[str, ...], NoDecode, Commas] = Field(
        default=(),
        validation_alias=_aliases("CORS_ORIGINS", "NESSIE_CORS_ORIGINS", "NAC_ALLOWED_ORIGINS"),
    )
    allowed_hosts: Annotated[tuple[Host, ...], NoDecode, Commas] = Field(
        default=(), validation_alias=_aliases("ALLOWED_HOSTS", "NAC_ALLOWED_HOSTS")
    )
    trusted_proxies: Annotated[tuple[Network, ...], NoDecode, Commas] = ()

    @property
    def clustered(self) -> bool:
        return self.database_url is not None

    @property
    def allows_passwords(self) -> bool:
        return self.mode == "local"

    @model_validator(mode="before")
    @classmethod
    def _without_padding(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: v.strip() if isinstance(v, str) else v for name, v in values.items()}

    @model_validator(mode="after")
    def _require_cluster_settings(self) -> Self:
        if self.database_url or self.redis_url:
            for name in ("database_url", "redis_url", "secret_key", "blob_url"):
                if getattr(self, name) is None:
                    raise ValueError(f"{PREFIX}{name.upper()} is not set, and a cluster needs it")
        return self

    @model_validator(mode="after")
    def _distinct_providers(self) -> Self:
        if len({provider.provider_id for provider in self.auth_providers}) < len(
            self.auth_providers
        ):
            raise ValueError(f"{PREFIX}AUTH_PROVIDERS: two have the same providerId")
        return self


def _refuse_near_misses() -> None:
    """Raise `SetupError` if a variable looks like a mistyped setting, or DATA_DIR is empty."""
    names = [*map(str.upper, Settings.model_fields), *(f"RATE_LIMIT_{n}" for n in RATE_LIMITS)]
    known = {PREFIX + name for name in names}
    for variable, value in sorted(os.environ.items()):
        if variable == f"{PREFIX}DATA_DIR" and not value.strip():
            raise SetupError(f"{variable} is empty; give a directory, or unset it for the default")
        is_unknown = value.strip() and variable.upper() not in known
        if is_unknown and (meant := intended_setting(variable, names)):
            raise SetupError(f"{variable}: no such setting; did you mean {PREFIX}{meant}?")


def load_settings() -> Settings:
    _refuse_near_misses()
    try:
        return Settings()
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise SetupError(cause) from None
        name, *inside = map(str, fault["loc"])
        variable = name if name.isupper() else PREFIX + name.upper()
        keys = [key for key in inside if not key.isdecimal()]
        raise SetupError(": ".join([variable, *keys, cause])) from None
