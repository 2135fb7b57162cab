"""Parsing and validating a request's query and body, and the field types that routes share."""

import codecs
from collections.abc import Collection
from enum import Enum
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from urllib.parse import parse_qsl, unquote_to_bytes

import orjson
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from infra.errors import Invalid, TooLarge
from infra.ids import parse_id
from infra.text import MAX_NAME, checked_name, checked_title, nearest

T = TypeVar("T")

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_PAGE = 100
# A body that does not know one of these fields is refused. If the field were ignored, the sender
# would believe that the result is private.
_OF_PRIVACY = frozenset(["visibility", "private", "isPrivate", "is_private"])


class Input(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    VERBATIM: ClassVar[tuple[str, ...]] = ()
    """The query parameters that keep the spaces around their values."""

    @staticmethod
    def json_in(body: bytes) -> bytes:
        """Return a body's JSON. An input that also takes another encoding overrides this."""
        return body

    def changed(self, name: str, otherwise: T) -> T:
        """Return a PATCH field's value, which may be None, or `otherwise` if it was left out."""
        value: T = getattr(self, name) if name in self.model_fields_set else otherwise
        return value


class SnakeCaseInput(Input):
    """An input whose fields keep their snake_case names, with no camelCase aliases."""

    model_config = ConfigDict(alias_generator=lambda name: name)


class Strict(BaseModel):
    """A mixin that makes an input refuse unknown fields.

    Use it where ignoring a misspelt field would grant or show more than the sender meant: in any
    body that sets access or a limit, and in any query of the revision log.
    """

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in _names_of(cls):
                context = {"name": name[:MAX_NAME], "fault": unknown(name, _names_of(cls))}
                raise PydanticCustomError(_UNKNOWN_NAME, "{fault}", context)
        return given


_UNKNOWN_NAME = "unknown_name"
MAX_SUGGESTIONS = 20


def unknown(name: str, known: Collection[str]) -> str:
    """Return the error message for an unknown name, with the closest known name if there is one."""
    match = nearest(name[:MAX_NAME], known)
    fault = f"is not known. Did you mean {match}?" if match else "is not known."
    if len(known) > MAX_SUGGESTIONS:
        return fault
    return f"{fault} The known names are: {', '.join(known)}."


@cache
def _names_of(model: type[BaseModel]) -> tuple[str, ...]:
    names: list[str] = []
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        names += map(str, alias.choices if isinstance(alias, AliasChoices) else [alias])
    return tuple(names)


def _as_id(text: str) -> str:
    if id := parse_id(text):
        return id
    raise ValueError("must be a UUID")


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_Word = TypeVar("_Word", bound=str | Enum)
Keyword = Annotated[_Word, BeforeValidator(_lower_case)]
"""An enum or literal value that is accepted in any letter case."""
Id = Annotated[str, AfterValidator(_as_id), Field(json_schema_extra={"format": "uuid"})]
Name = Annotated[
    str, AfterValidator(checked_name), Field(json_schema_extra={"maxLength": MAX_NAME})
]
Title = Annotated[Name, AfterValidator(checked_title)]


Order = Keyword[Literal["asc", "desc"]]


class PageQuery(Input):
    cursor: str | None = Field(None, max_length=4096)
    limit: Annotated[int, AfterValidator(lambda limit: min(limit, MAX_PAGE))] = Field(25, ge=1)
    direction: Keyword[Literal["forward", "backward"]] = "forward"


_SORT_KEYS = {key.lower(): key for key in ("createdAt", "displayName")}


class SearchQuery(PageQuery):
    """The query of a list that can be searched. Each subclass adds its own `sort` field."""

    q: str | None = Field(None, max_length=200, description="Matches without case or accents.")
    order: Order = "asc"

    @field_validator("sort", mode="before", check_fields=False)
    @classmethod
    def _in_any_case(cls, sort: str) -> str:
        return _SORT_KEYS.get(sort.lower(), sort.lower())


M = TypeVar("M", bound=Input)


def check_url(scope: Scope) -> None:
    for part, raw in (("path", scope["raw_path"]), ("query", scope["query_string"])):
        if b"%" in raw or not raw.isascii():
            try:
                text = unquote_to_bytes(raw).decode()
            except UnicodeDecodeError:
                raise Invalid.at(part, None, f"The {part} is not valid UTF-8.") from None
            if "\0" in text:
                raise Invalid.at(part, None, f"The {part} holds a NUL character.")


def parse_query(model: type[M], raw: bytes) -> M:
    """Parse a query string into `model`.

    An empty parameter counts as left out. A `Strict` model instead refuses an empty filter, and
    also a parameter that is repeated or unknown.
    """
    given: dict[str, str] = {}
    for name, padded in parse_qsl(raw.decode(), keep_blank_values=True):
        value = padded if name in model.VERBATIM else padded.strip()
        if issubclass(model, Strict) and name in _names_of(model):
            if name in given:
                raise Invalid.at("query", name, "is given twice, and takes one value")
            if not value and name not in PageQuery.model_fields:
                raise Invalid.at("query", name, "is empty; give a value, or leave it out")
        if value or (issubclass(model, Strict) and name not in _names_of(model)):
            given[name] = value
    return _validate(model, given, "query")


async def read_body(receive: Receive, declared_length: bytes | None) -> bytes:
    size, chunks = int(declared_length or 0), []
    if size <= MAX_BODY_BYTES:
        size = 0
        while size <= MAX_BODY_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(chunk := message.get("body", b""))
            size += len(chunk)
            if size <= MAX_BODY_BYTES and not message.get("more_body"):
                return b"".join(chunks)
    raise TooLarge("A JSON body is at most 1 MiB.")


def parse_body(model: type[M], raw: bytes, *, is_patch: bool = False) -> M:
    raw = model.json_in(raw)
    try:
        value = orjson.loads(raw.removeprefix(codecs.BOM_UTF8) or b"{}")
    except orjson.JSONDecodeError as error:
        fault = f"The body is not valid JSON: {error}."
        raise Invalid.at("body", None, _TOO_DEEP if "depth" in error.msg else fault) from None
    # These cheap checks show that nearly every body has no NUL and is not too deep, without a walk.
    if b"\\u0000" in raw or raw.count(b"[") + raw.count(b"{") > MAX_DEPTH:
        _check_nested(value, depth=1, name=None)
    if not isinstance(value, dict):
        raise Invalid.at("body", None, "The body must be a JSON object.")
    for name in _OF_PRIVACY.intersection(value):
        if not issubclass(model, Strict):
            raise Invalid.at("body", name, "is not known here; only a channel can be private")
    if is_patch:
        _require_a_change(model, value)
    return _validate(model, value, "body")


def _require_a_change(model: type[Input], given: dict[str, Any]) -> None:
    """Raise `Invalid` if a PATCH names no field to change, so that it does not seem to work."""
    known = _names_of(model)
    changeable = [name for name in known if not name.startswith("expected")]
    if given.keys().isdisjoint(changeable):
        if stray := next((name for name in given if name not in known), None):
            raise Invalid.at("body", stray[:MAX_NAME], unknown(stray, changeable))
        raise Invalid.at("body", None, f"Give at least one of: {', '.join(changeable)}.")


_TOO_DEEP = f"A JSON body is at most {MAX_DEPTH} levels deep."


def _check_nested(value: Any, depth: int, name: str | None) -> None:
    if isinstance(value, str):
        if "\0" in value:
            raise Invalid.at("body", name, "holds a NUL character" if name else "A key holds NUL.")
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise Invalid.at("body", None, _TOO_DEEP)
        if isinstance(value, list):
            for item in value:
                _check_nested(item, depth + 1, name)
        else:
            for key, item in value.items():
                _check_nested(key, depth, name)
                _check_nested(item, depth + 1, name or key[:100])


def _validate(model: type[M], value: dict[str, Any], part: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        raise Invalid.of(part, list(map(_fault, invalid.errors()[:20]))) from None


def _fault(error: ErrorDetails) -> tuple[str | None, str]:
    """Return the top-level field that a validation error concerns, or None, and its message."""
    outer, message = error["loc"][:1], error["msg"].removeprefix("Value error, ")
    if error["type"] != _UNKNOWN_NAME:
        if len(error["loc"]) > 1 and (inner := str(error["loc"][-1])).isidentifier():
            message = f"{inner[:MAX_NAME]}: {message}"
        return str(outer[0]) if outer else None, message
    name = error["ctx"]["name"]
    return (str(outer[0]), f"{name} {message}") if outer else (name, message)
