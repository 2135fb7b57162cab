"""Reading a request: its limits, and the field types that routes share."""

import codecs
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl, unquote_to_bytes

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)
from pydantic.alias_generators import to_camel
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from infra.errors import Invalid, TooLarge
from infra.ids import parse_id
from infra.text import MAX_NAME, checked_name, checked_title

T = TypeVar("T")

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_PAGE = 100


class Input(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    def changed(self, name: str, otherwise: T) -> T:
        """In a PATCH, a field left out is kept and null clears it."""
        value: T = getattr(self, name) if name in self.model_fields_set else otherwise
        return value


class Plain(Input):
    """Its fields keep their own names."""

    model_config = ConfigDict(alias_generator=lambda name: name)


def _as_id(text: str) -> str:
    if id := parse_id(text):
        return id
    raise ValueError("must be a UUID")


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_Word = TypeVar("_Word", bound=str | Enum)
Keyword = Annotated[_Word, BeforeValidator(_lower_case)]
"""One of a few words, in any case."""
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
    """A subclass adds the `sort` keys of its own list."""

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
    pairs = ((name, value.strip()) for name, value in parse_qsl(raw.decode()))
    return _validate(model, {name: value for name, value in pairs if value}, "query")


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


def parse_body(model: type[M], raw: bytes) -> M:
    try:
        value = orjson.loads(raw.removeprefix(codecs.BOM_UTF8) or b"{}")
    except orjson.JSONDecodeError as error:
        fault = f"The body is not valid JSON: {error}."
        raise Invalid.at("body", None, _TOO_DEEP if "depth" in error.msg else fault) from None
    # Nearly every body can be cleared without walking it.
    if b"\\u0000" in raw or raw.count(b"[") + raw.count(b"{") > MAX_DEPTH:
        _check_nested(value, depth=1, name=None)
    if not isinstance(value, dict):
        raise Invalid.at("body", None, "The body must be a JSON object.")
    return _validate(model, value, "body")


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
        faults = [
            (str(e["loc"][0]) if e["loc"] else None, e["msg"].removeprefix("Value error, "))
            for e in invalid.errors()[:20]
        ]
        raise Invalid.of(part, faults) from None
