"""What is sent to the server, and what comes back. Nothing here uses the network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeAlias, TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx2

from ._errors import ThreadlogError, error_in

T = TypeVar("T", covariant=True)

Content: TypeAlias = tuple[str, bytes] | tuple[str, bytes, str]
File: TypeAlias = str | PathLike[str] | Content
"""A file's path, or its name and bytes, with or without a media type."""


class _Omitted:
    def __repr__(self) -> str:
        return "OMITTED"


OMITTED: Any = _Omitted()
"""The default of a body's optional field. `None` cannot be that, since `null` clears a field."""


@dataclass(frozen=True, slots=True)
class Options:
    attempts: int
    timeout: float
    silence_timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(self.attempts, self.timeout, self.silence_timeout) <= 0:
            raise ValueError("attempts, timeout and silence_timeout must be more than 0.")


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str | None] = field(default_factory=dict)
    body: Any = None
    file: Content | None = None
    public: bool = False
    """The route needs no token."""
    keyed: bool = False
    """The route takes an `Idempotency-Key`."""

    def with_query(self, query: Mapping[str, Any]) -> Self:
        return replace(self, query={**self.query, **query})

    def with_headers(self, headers: Mapping[str, str | None]) -> Self:
        return replace(self, headers={**self.headers, **headers})


@dataclass(frozen=True)
class Answer(Generic[T]):
    data: T
    """The response's text, or its JSON without the `data` envelope that it has under /api."""
    response: httpx2.Response = field(repr=False)
    """The response itself, for its status and headers."""

    @property
    def position(self) -> int | None:
        """The log position that a write reached, or that a list reflects."""
        position = self.response.headers.get("X-Log-Position")
        return int(position) if position else None


def json_in(response: httpx2.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        error = error_in(response)
        error.outcome_unknown = response.request.method != "GET"
        raise error from None


def token_in(response: httpx2.Response) -> str:
    match json_in(response):
        case {"data": {"token": str(token)}}:
            return token
    raise error_in(response)


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not OMITTED}


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in values.items() if value is not None}


def plain(value: Any) -> Any:
    """Write ids and times as the server reads them. A time with no zone is local, as in Python."""
    match value:
        case datetime():
            return value.astimezone(UTC).isoformat()
        case date() | UUID():
            return str(value)
        case Mapping():
            return {name: plain(one) for name, one in value.items()}
        case list() | tuple():
            return [plain(one) for one in value]
    return value


def segment(value: object) -> str:
    """Quote one part of a path. A URL would take `..` as a step, and so reach another route."""
    if value in (None, "", ".", ".."):
        raise ThreadlogError("VALIDATION_ERROR", f"{value!r} is not an id.")
    return quote(str(value), safe="")


def content_of(file: File) -> Content:
    """Read the whole of a file, so that each attempt sends the same bytes."""
    return file if isinstance(file, tuple) else (Path(file).name, Path(file).read_bytes())
