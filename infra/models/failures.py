"""Classifying the failures of a model call, and describing them for people."""

import re
from collections.abc import Iterator

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai

from infra.models.calls import Endpoint, Kind, ModelFailure, Usage
from infra.net.addresses import PrivateAddress

_OVERFLOW = "The transcript does not fit the model."
_KINDS: list[tuple[type[Exception], Kind, str]] = [
    (errors.ModelQuotaExceededError, "quota", "The provider's quota is used up."),
    (errors.ModelContextWindowExceededError, "context", _OVERFLOW),
    (errors.ModelAuthenticationError, "authentication", "The provider refused the API key."),
    (
        errors.ModelNotFoundError,
        "configuration",
        "The provider has no such model or URL. Check the name, and that the URL has any /v1.",
    ),
    (errors.ModelRequestRejectedError, "rejected", "The provider refused the request."),
    (errors.UserError, "configuration", "The model's settings do not work."),
    (errors.ModelRateLimitError, "transient", "The provider is limiting our rate."),
    (errors.ModelOverloadedError, "transient", "The provider is overloaded."),
    (errors.ModelConnectionError, "transient", "The model could not be reached, or broke off."),
]
_PATHS = {
    "openai-chat-completions": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic-messages": "/messages",
}
_FULL_WINDOW = ("model_context_window_exceeded", "model_length")
"""The finish reasons of Anthropic and Mistral for a reply that ran into the end of the window."""
_UNFINISHED = (None, "error", "abort", "network_error", "insufficient_system_resource")
_ABOUT_REASONING = re.compile("signature|encrypted|reasoning", re.IGNORECASE)


class UnusableReasoning(ModelFailure):
    """The provider cannot verify, or does not take, the reasoning that was sent back to it."""


def check_ending(
    response: ai.ModelResponse, reported: Usage | None, estimate: Usage | None
) -> None:
    """Raise `ModelFailure` if the reply was refused or cut off.

    A finish reason that we do not recognize is accepted.
    """
    details, usage = response.provider_details or {}, reported or estimate
    reason = details.get("finish_reason", response.finish_reason)
    if response.finish_reason == "content_filter":
        why = details.get("refusal") or response.text or "It gave no reason."
        raise ModelFailure("rejected", f"The model refused to answer. {why}", usage=usage)
    if reason in _FULL_WINDOW:
        raise ModelFailure("context", _OVERFLOW, usage=usage)
    if reason in _UNFINISHED or response.finish_reason == "error" or response.state != "complete":
        raise ModelFailure("transient", "The model's reply broke off.", retry=True, usage=estimate)
    # A tool call that was cut short gets an error as its result, so the model can try a smaller
    # one.
    if response.finish_reason == "length" and not response.tool_calls:
        summary = "The reply reached the model's limit on its length. A higher max_tokens may help."
        raise ModelFailure("transient", summary, usage=usage)


def check_fit(tokens: int, window: int | None, usage: Usage) -> None:
    """Raise `ModelFailure` if the prompt exceeds Ollama's window, since Ollama silently cuts it."""
    if window and tokens > window:
        advice = (
            f"Ollama's window is {window:,} tokens. Raise OLLAMA_CONTEXT_LENGTH, and set"
            " context_window to match."
        )
        raise ModelFailure("context", f"{_OVERFLOW} {advice}", usage=usage, window=window)


def failure_of(error: Exception, endpoint: Endpoint, silence_seconds: float) -> ModelFailure:
    if isinstance(error, ModelFailure):
        return error
    url, causes = endpoint.url + _PATHS[endpoint.backend], list(_causes(error))
    for cause in causes:
        if isinstance(cause, PrivateAddress):
            return ModelFailure("configuration", "The provider's address is private.", str(cause))
    if isinstance(error, TimeoutError) or any(isinstance(c, httpx2.ReadTimeout) for c in causes):
        summary = (
            f"The model said nothing for {silence_seconds:g} s or more."
            " If it is only slow, raise THREADLOG_MODEL_TIMEOUT."
        )
        return ModelFailure("transient", summary, f"It is at {url}.")
    status = getattr(error, "status_code", None)
    message = message_of(error)
    detail = f"{url} answered {status}: {message}" if status else f"{url}: {message}"
    kind, summary = _kind_of(error, status or 500)
    is_about_reasoning = kind == "rejected" and _ABOUT_REASONING.search(message)
    return (UnusableReasoning if is_about_reasoning else ModelFailure)(
        kind,
        summary,
        detail,
        retry=kind == "transient",
        retry_after=getattr(error, "retry_after", None),
    )


def message_of(error: Exception) -> str:
    """Return the provider's own explanation of an error, or else the connection's."""
    body = getattr(error, "body", None)
    return _message_in_body(body) or _message_of_causes(list(_causes(error)))


def _kind_of(error: Exception, status: int) -> tuple[Kind, str]:
    if getattr(error, "provider_error_type", None) == "exceed_context_size_error":  # llama.cpp
        return "context", _OVERFLOW
    for known, kind, summary in _KINDS:
        if isinstance(error, known):
            return kind, summary
    is_transient = status >= 500 or status in (200, 408, 409, 429)
    return "transient" if is_transient else "rejected", "The model call failed."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _message_of_causes(causes: list[BaseException]) -> str:
    """Return the innermost cause's message, which says most, such as that a certificate expired."""
    if isinstance(causes[0], errors.ModelHTTPError):
        return "no explanation"
    return next(filter(None, map(str, reversed(causes))), type(causes[-1]).__name__)


def _message_in_body(body: object) -> str:
    """Return the message in an error response's body, however its provider wraps it."""
    match body:
        case str():
            return " ".join(body.split())
        case list():
            return " ".join(map(_message_in_body, body))
        case {"error": inner} | {"message": inner} | {"detail": inner} if inner:
            return _message_in_body(inner)
        case {"msg": str(message), "loc": list(location)}:
            return f"{message} ({'.'.join(map(str, location))})."
    return ""
