"""One entry of THREADLOG_AUTH_PROVIDERS."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator
from pydantic.alias_generators import to_camel

from infra.origins import host_of, is_loopback, origin_of


class ProviderConfig(BaseModel):
    # A misspelt claim would silently leave roles unmirrored, so unknown keys are refused.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", str_strip_whitespace=True)

    provider_id: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    label: str
    issuer: str
    client_id: str = Field(min_length=1)
    client_secret: SecretStr | None = None
    scopes: list[str] = ["openid", "email", "profile"]
    auto_redirect: bool = False
    redirect_uris: list[str] = []
    organization_claim: str | None = None
    roles_claim: str | None = None
    teams_claim: str | None = None

    @field_validator("provider_id")
    @classmethod
    def _not_ours(cls, provider_id: str) -> str:
        if provider_id == "local":
            raise ValueError("`local` is the name of password sign-in")
        return provider_id

    @field_validator("issuer")
    @classmethod
    def _over_tls(cls, issuer: str) -> str:
        origin = origin_of(issuer)
        if not (origin and (origin.startswith("https:") or is_loopback(host_of(origin) or ""))):
            raise ValueError("must be an https URL, unless it is on loopback")
        return issuer
