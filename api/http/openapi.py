"""Describing a declared route to FastAPI, which generates the OpenAPI document from it."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from fastapi import Header, Path, Query, Security, UploadFile
from fastapi.security import HTTPBearer
from starlette.responses import Response

from api.http.failures import ENVELOPED_PATHS, Failure, OAuthFailure, SessionsFailure
from api.http.replies import Reply

_BEARER = Security(HTTPBearer(scheme_name="token", bearerFormat="JWT"))
_FAILURES = {
    "4XX": "Refused. The code says why.",
    "5XX": "Failed. A 503 may be retried after `Retry-After`.",
}


def documentation(
    handler: Callable[..., Any],
    path: str,
    status: int,
    headers: dict[str, str],
    media_type: str,
    *,
    or_status: int | None,
    or_media_type: str | None,
    upload: bool,
    public: bool,
) -> dict[str, Any]:
    """Return the arguments for `APIRoute`.

    The endpoint among them is never called. It exists so that FastAPI can read its signature.
    """
    hints = get_type_hints(handler)
    inputs: dict[str, Any] = dict.fromkeys(re.findall(r"{(\w+)", path), Annotated[str, Path()])
    if "query" in hints:
        model = hints["query"]
        inputs["query"] = Annotated[model, Query()]
    if "body" in hints:
        inputs["body"] = hints["body"]
    if upload:
        inputs["file"] = UploadFile
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(n, keyword, annotation=hint) for n, hint in inputs.items()]
    for name, meaning in headers.items():
        header = Header(None, alias=name, description=meaning)
        identifier = name.lower().replace("-", "_")
        parameters.append(inspect.Parameter(identifier, keyword, annotation=str, default=header))

    def endpoint() -> None: ...

    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    summary, _, description = inspect.cleandoc(handler.__doc__ or "").partition("\n")
    not_json = type("NotJson", (Response,), {"media_type": media_type})
    answer: dict[str, Any] = {"response_model": None, "response_class": not_json}
    if get_origin(success := _success_of(hints["return"])) is Reply:
        (schema,) = get_args(success)
        empty = {"response_model": None, "response_class": Response}
        answer = empty if schema is type(None) else {"response_model": schema}
    other = {"model": answer["response_model"], "description": "Also a success."}
    responses: dict[int | str, Any] = {or_status: other} if or_status else {}
    responses |= (
        {status: {"content": {or_media_type: {"schema": {"type": "string"}}}}}
        if or_media_type
        else {}
    )
    responses |= {codes: _failure(path, media_type, why) for codes, why in _FAILURES.items()}
    return answer | {
        "endpoint": endpoint,
        "summary": summary.rstrip("."),
        "description": description.strip(),
        "status_code": status,
        "responses": responses,
        "dependencies": [] if public else [_BEARER],
    }


def _success_of(returned: Any) -> Any:
    """A handler that also returns failures, as OAuth's do, names its success first in a union."""
    return get_args(returned)[0] if get_origin(returned) is Union else returned


def _failure(path: str, media_type: str, description: str) -> dict[str, Any]:
    model: Any = Failure if ENVELOPED_PATHS.match(path) else SessionsFailure
    if media_type == "application/json":
        return {
            "model": model | OAuthFailure if path.startswith("/mcp/auth/") else model,
            "description": description,
        }
    # FastAPI would document a model under the route's own media type.
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"content": {"application/json": {"schema": schema}}, "description": description}
