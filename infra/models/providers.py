"""pydantic-ai's model for an endpoint, and the settings of a request to it."""

import os
import re
from functools import lru_cache
from typing import Any, cast

import httpx2
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from infra.models.calls import Endpoint
from infra.net.public import PublicOnly

CONNECT_SECONDS = 15

_OPENAIS_OWN = re.compile(r"gpt-\d|o\d|.*\.(openai|azure)\.com/")
_DEEPSEEKS_OWN = re.compile(r"deepseek-(chat|reasoner|flash|v[4-9])")
_http = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20))


@lru_cache(maxsize=256)
def model_for(endpoint: Endpoint) -> Model:
    """Return pydantic-ai's model for an endpoint.

    The providers' environment variables are hidden while it is made. Otherwise their libraries
    would add headers from them, and send those to any `base_url`.
    """
    hidden_variables = {
        k: v for k, v in os.environ.items() if k.startswith(("OPENAI_", "ANTHROPIC_"))
    }
    for name in hidden_variables:
        del os.environ[name]
    try:
        return _new_model(endpoint)
    finally:
        os.environ.update(hidden_variables)


def settings_for(
    endpoint: Endpoint, model: Model, silence_seconds: float, *, cache: bool
) -> ModelSettings:
    settings: dict[str, Any] = {
        # Any byte restarts a read timeout, so pings keep the call alive during hidden thinking.
        "timeout": httpx2.Timeout(silence_seconds, connect=CONNECT_SECONDS),
        "extra_headers": dict(endpoint.headers),
        "cache": cache,
    }
    if endpoint.max_tokens:
        settings["max_tokens"] = endpoint.max_tokens
    if isinstance(model, OpenAIResponsesModel):
        # Otherwise OpenAI keeps a copy, which an erasure could not remove.
        settings["openai_store"] = False
    if isinstance(model, AnthropicModel):
        settings["thinking_summary"] = True
    if effort := endpoint.reasoning_effort:
        # The library translates the effort for a model that it knows, but would drop it for any
        # other.
        if isinstance(model, AnthropicModel) or model.profile.get("supports_thinking"):
            settings["thinking"] = effort != "none" and effort
        else:
            settings["openai_reasoning_effort"] = effort
    return cast(ModelSettings, settings)


@lru_cache(maxsize=256)
def http_for(endpoint: Endpoint) -> httpx2.AsyncClient:
    if endpoint.public_only and endpoint.base_url:
        # `PublicOnly` pools connections by IP address, so two host names must not share a client.
        return httpx2.AsyncClient(transport=PublicOnly(endpoint.base_url))
    return _http


def _new_model(endpoint: Endpoint) -> Model:
    shared: dict[str, Any] = {
        "api_key": endpoint.api_key or "none",
        "http_client": http_for(endpoint),
        "max_retries": 0,
    }
    if endpoint.backend == "anthropic-messages":
        anthropic = AsyncAnthropic(base_url=endpoint.url.removesuffix("/v1"), **shared)
        return AnthropicModel(
            endpoint.model, provider=AnthropicProvider(anthropic_client=anthropic)
        )
    provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=endpoint.url, **shared))
    if endpoint.backend == "openai-responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider)
    return OpenAIChatModel(endpoint.model, provider=provider, profile=_chat_profile(endpoint))


class _LimitsInDescriptions(OpenAIJsonSchemaTransformer):
    """A transformer that moves a schema's patterns and upper bounds into its description.

    The tool still checks them. llama.cpp compiles the schemas to a grammar that keeps a small
    model's calls well-formed. It refuses a request with an unanchored pattern. A long bound, or an
    escape such as `\\d`, makes it give up the grammar of every tool without saying so.
    """

    def transform(self, schema: dict[str, Any]) -> dict[str, Any]:
        keywords = [
            keyword for keyword in ("pattern", "maxLength", "maxItems") if keyword in schema
        ]
        if limits := ", ".join(f"{keyword}: {schema.pop(keyword)}" for keyword in keywords):
            schema["description"] = f"{schema.get('description', '')} ({limits})".lstrip()
        return super().transform(schema)


def _chat_profile(endpoint: Endpoint) -> Any:
    is_deepseek = _DEEPSEEKS_OWN.match(endpoint.model)
    return {
        **(DeepSeekProvider.model_profile(endpoint.model) or {} if is_deepseek else {}),
        "json_schema_transformer": _LimitsInDescriptions,
        # Otherwise a reply that was cut off would be taken for a complete one.
        "openai_chat_streaming_requires_finish_reason": True,
        # OpenAI has renamed `max_tokens`. Other servers ignore the new name, or refuse it.
        "openai_chat_supports_max_completion_tokens": any(
            map(_OPENAIS_OWN.match, (endpoint.model, endpoint.url))
        ),
    }
