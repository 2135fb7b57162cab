"""Settings, all from the environment."""

from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import AliasChoices, Field, SecretStr, ValidationError, model_validator
from pydantic.functional_validators import AfterValidator
from pydantic_settings import BaseSettings, SettingsConfigDict

from infra.errors import SetupError

PREFIX = "THREADLOG_"
TEN_YEARS = 10 * 365 * 86_400

Seconds = Annotated[int, Field(gt=0, le=TEN_YEARS)]


def _also(name: str, *older_names: str) -> AliasChoices:
    return AliasChoices(PREFIX + name, *older_names)


def _scheme(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"must begin with {schemes[0]}://")
        return url

    return AfterValidator(check)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = user_data_path("threadlog")
    database_url: Annotated[SecretStr, _scheme("postgresql", "postgres")] | None = None
    redis_url: Annotated[SecretStr, _scheme("redis", "rediss", "unix")] | None = None
    secret_key: SecretStr | None = Field(default=None, min_length=32)
    bootstrap_token: SecretStr | None = None
    metrics_token: SecretStr | None = None
    new_secret_key: SecretStr | None = Field(default=None, min_length=32)
    auth_token_ttl: Seconds = Field(
        default=1800, validation_alias=_also("AUTH_TOKEN_TTL", "NESSIE_AUTH_TOKEN_TTL")
    )
    auth_refresh_token_ttl: Seconds = Field(
        default=2_592_000,
        validation_alias=_also("AUTH_REFRESH_TOKEN_TTL", "NESSIE_AUTH_REFRESH_TOKEN_TTL"),
    )
    auth_refresh_grace: int = Field(default=60, ge=0, le=TEN_YEARS)

    @property
    def clustered(self) -> bool:
        return self.database_url is not None

    @model_validator(mode="before")
    @classmethod
    def _without_padding(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: v.strip() if isinstance(v, str) else v for name, v in values.items()}

    @model_validator(mode="after")
    def _whole_cluster(self) -> Self:
        if self.database_url or self.redis_url:
            for name in ("database_url", "redis_url", "secret_key"):
                if getattr(self, name) is None:
                    raise ValueError(f"{PREFIX}{name.upper()} is not set, and a cluster needs it")
        if self.redis_url:
            from infra.redis import redis_pool

            redis_pool(self.redis_url.get_secret_value())
        return self


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise SetupError(cause) from None
        name = str(fault["loc"][0])
        variable = name if name.isupper() else PREFIX + name.upper()
        raise SetupError(f"{variable}: {cause}") from None
