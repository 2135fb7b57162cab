"""Asking a provider which models it has, which also tests a key. This module is slow to import.

It uses the same client as a model call, so it has the same headers, proxy and rule on redirects.
"""

import asyncio
import re
from typing import Any, cast

import anthropic
import httpx2
import openai
from pydantic import BaseModel, ValidationError

from infra.crypto.blanking import BLANK
from infra.errors import BadGateway, Invalid, Refusal
from infra.models.calls import Endpoint, ListedModel
from infra.models.failures import message_of
from infra.models.providers import model_for
from infra.text import storable

SECONDS = 20
MAX_PAGES = 20
MAX_PAGE_BYTES = 16 * 1024 * 1024

_ABOUT_THE_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)


class _Model(BaseModel):
    id: str
    display_name: str | None = None
    name: str | None = None
    """This is Mistral's word for the display name."""


class _Page(BaseModel):
    data: list[_Model] | None
    """Ollama sends null if it has no models."""
    has_more: bool | None = None
    last_id: str | None = None


async def list_models(endpoint: Endpoint) -> list[ListedModel]:
    """Return the models in the provider's order, or raise a `Refusal` without the key in it."""
    try:
        async with asyncio.timeout(SECONDS):
            models = await _all_pages(endpoint)
    except TimeoutError:
        raise _failed(endpoint, f"there was no answer in {SECONDS} s") from None
    except ValidationError:
        raise _not_a_provider(endpoint, "its answer is something else") from None
    except (openai.APIError, anthropic.APIError, httpx2.HTTPError) as error:
        raise _refusal(endpoint, error) from None
    except httpx2.InvalidURL as error:
        raise Invalid.at("body", "base_url", str(error)) from None
    # Gemini lists `models/gemini-…`, but is called, and recognized, by the name alone.
    ids = (re.sub("^models/(?=gemini-|gemma-)", "", model.id) for model in models)
    names = {id: m.display_name or m.name or id for id, m in zip(ids, models, strict=True)}
    return [ListedModel(id, name) for id, name in names.items()]


async def _all_pages(endpoint: Endpoint) -> list[_Model]:
    is_anthropic = endpoint.backend == "anthropic-messages"
    query: dict[str, Any] = {"limit": 1000} if is_anthropic else {}
    models: list[_Model] = []
    for _ in range(MAX_PAGES):
        page = await _page(endpoint, query)
        models += page.data or []
        if not (page.has_more and page.last_id):
            return models
        query["after_id" if is_anthropic else "after"] = page.last_id
    raise _failed(endpoint, f"its list goes on for more than {MAX_PAGES} pages")


async def _page(endpoint: Endpoint, query: dict[str, Any]) -> _Page:
    models, body = cast(Any, model_for(endpoint)).client.models, bytearray()
    asking = models.with_streaming_response.list(**query, extra_headers=dict(endpoint.headers))
    async with asking as response:
        async for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_PAGE_BYTES:
                raise _not_a_provider(endpoint, "its answer is too long")
    return _Page.model_validate_json(body)


def _refusal(endpoint: Endpoint, error: Exception) -> Refusal:
    status, message = getattr(error, "status_code", None), message_of(error)
    # Gemini answers a wrong key with 400. The provider's words are left out, since OpenAI's quote
    # both ends of the key.
    if status == 401 or (status in (400, 403) and _ABOUT_THE_KEY.search(message)):
        fault = "refused the API key" if endpoint.api_key else "needs an API key"
        return Invalid(f"The provider at {endpoint.url} {fault}.", code="API_KEY_REFUSED")
    if status and (status < 400 or status in (404, 405)):
        return _not_a_provider(endpoint, f"it answered {status}")
    secrets = (endpoint.api_key, *(value for _, value in endpoint.headers))
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, BLANK)
    what = f"it answered {status}" if status else "it could not be reached"
    return _failed(endpoint, f"{what} ({storable(message[:300])})")


def _failed(endpoint: Endpoint, cause: str) -> Refusal:
    return BadGateway(
        f"The provider at {endpoint.url} did not list its models: {cause}.",
        code="MODEL_PROVIDER_FAILED",
    )


def _not_a_provider(endpoint: Endpoint, cause: str) -> Refusal:
    return BadGateway(
        f"There is no list of models at {endpoint.url}/models: {cause}."
        " Check base_url, and that it has any /v1. Redirects are not followed.",
        code="NOT_A_MODEL_PROVIDER",
    )
