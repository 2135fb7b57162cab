"""Writes the client's generated files, from the OpenAPI document on standard input.

schemas.py has the document's schemas, and _async/operations.py has a method for each operation.
_sync/ is _async/ with the waiting made blocking.
"""

import json
import keyword
import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]

PACKAGE = Path(__file__).with_name("threadlog_client")
NOTICE = "# Written by `make generate` from {}. Do not edit.\n"
# Programs reach these through a library for MCP or for WebSockets.
OTHER_PROTOCOLS = re.compile(r"/(mcp|\.well-known|api/activity)(/|$)")
WRITTEN_BY_HAND = ("refresh", "sign_out", "stream_session_events")
FRAMES = {
    "/api/threads/{threadId}/stream": "WorkspaceFrame",
    "/api/events/stream": "WorkspaceFrame",
    "/api/audit-log/stream": "AuditFrame",
}
TIMES = ("from", "to")
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
IMPORTS = """
from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any, Literal

from .. import frames, schemas
from .._calls import OMITTED, Answer, Call, File, given, segment
from .._cursors import LogCursor
from .base import AsyncBase
from .results import AsyncDownload, AsyncPage
from .subscription import AsyncSubscription
"""
BLOCKING = {
    r"import asyncio": "import operator, threading, time",
    r"asyncio\.sleep": "time.sleep",
    r"asyncio\.Lock": "threading.Lock",
    r"asyncio\.to_thread": "operator.call",
    r"\bAwaitable\[((?:[^\[\]]|\[[^\[\]]*\])*)\]": r"\1",
    r"\basync (def|for|with)\b": r"\1",
    r"\bawait ": "",
    r"\bAsync([A-Z])": r"\1",
    r"\b(_*)a(enter__|exit__|iter__|iter_bytes|read|close|closing)\b": r"\1\2",
}


class Document:
    """The OpenAPI document, and which of its schemas the annotations so far have named."""

    def __init__(self, document: Json) -> None:
        self.paths: Json = document["paths"]
        self._schemas: Json = document["components"]["schemas"]
        self._named: set[str] = set()

    def resolve(self, schema: Json) -> Json:
        return self._schemas[name_of(schema)] if "$ref" in schema else schema

    def annotation(self, schema: Json, is_input: bool = False) -> str:
        """Return a schema's type. An input may be any mapping, since `dict` is invariant."""
        match schema:
            case {"$ref": _}:
                self._named.add(name_of(schema))
                return f"schemas.{class_name(name_of(schema))}"
            case {"anyOf": choices} | {"oneOf": choices}:
                return " | ".join(dict.fromkeys(self.annotation(one, is_input) for one in choices))
            case {"const": value}:
                return f"Literal[{value!r}]"
            case {"enum": values}:
                return f"Literal{values!r}"
            case {"type": "array"}:
                return f"list[{self.annotation(schema.get('items', {}), is_input)}]"
            case {"type": "object"}:
                values = schema.get("additionalProperties")
                inner = self.annotation(values if isinstance(values, dict) else {}, is_input)
                return f"{'Mapping' if is_input else 'dict'}[str, {inner}]"
        return SCALARS.get(schema.get("type", ""), "Any")

    def schemas_in_use(self) -> Json:
        """Return the named schemas and those that they refer to, under their classes' names."""
        names = sorted(self._named)
        for name in names:
            referred = re.findall(r'schemas/([^"]+)"', json.dumps(self._schemas[name]))
            names += sorted(set(referred) - set(names))
        text = json.dumps({class_name(name): self._schemas[name] for name in sorted(names)})
        schemas: Json = json.loads(re.sub(r'(?<=schemas/)[^"]+', lambda m: class_name(m[0]), text))
        return schemas


class Parameter(NamedTuple):
    place: str
    """One of `path`, `query`, `header` and `body`."""
    key: str
    """Its name in HTTP."""
    name: str
    annotation: str
    default: str | None = None
    description: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.annotation}" + (f" = {self.default}" if self.default else "")


class Operation:
    def __init__(self, document: Document, method: str, path: str, spec: Json) -> None:
        self.document, self.method, self.path, self.spec = document, method, path, spec
        success = next(r for status, r in spec["responses"].items() if status.startswith("2"))
        self.content: Json = success.get("content", {})
        self.is_stream = "text/event-stream" in self.content
        self.parameters: list[Parameter] = []
        for one in (*self._declared_parameters(), *self._body_parameters()):
            is_taken = any(one.name == other.name for other in self.parameters)
            name = f"{one.place}_{one.name}" if is_taken else one.name
            self.parameters.append(one._replace(name=name))

    def source(self) -> str:
        positional = [str(one) for one in self.parameters if one.place in ("path", "file")]
        named = [str(one) for one in self.parameters if one.place not in ("path", "file")]
        signature = ", ".join(["self", *positional, *(["*", *named] if named else [])])
        result, function, more = self._result()
        define, wait = ("def", "") if self.is_stream else ("async def", "await ")
        return (
            f"    {define} {self.spec['operationId']}({signature}) -> {result}:\n"
            f"{self._docstring()}\n"
            f"        return {wait}self.{function}({', '.join([self._call(), *more])})\n"
        )

    def _declared_parameters(self) -> Iterator[Parameter]:
        for one in self.spec.get("parameters", ()):
            place, key, description = one["in"], one["name"], one.get("description", "")
            if key == "Last-Event-ID":
                yield Parameter("cursor", key, "after", "int | None", "None", description)
            elif key != "x-nessie-account-slot" and not (self.is_stream and key == "after"):
                annotation, default = self.document.annotation(one["schema"], True), None
                if key in TIMES:
                    annotation = f"date | {annotation}"
                if not one.get("required"):
                    annotation, default = f"{annotation.removesuffix(' | None')} | None", "None"
                yield Parameter(place, key, snake_case(key), annotation, default, description)

    def _body_parameters(self) -> Iterator[Parameter]:
        content = self.spec.get("requestBody", {}).get("content", {})
        if "multipart/form-data" in content:
            description = "A path, or `(name, bytes)`, or `(name, bytes, media type)`."
            yield Parameter("file", "file", "file", "File", None, description)
        elif content:
            body = self.document.resolve(content["application/json"]["schema"])
            for key, field in body["properties"].items():
                annotation = self.document.annotation(field, True)
                default = None if key in body.get("required", ()) else "OMITTED"
                description = field.get("description", "")
                yield Parameter("body", key, snake_case(key), annotation, default, description)

    def _call(self) -> str:
        path = re.sub(r"{(\w+)}", lambda found: f"{{segment({snake_case(found[1])})}}", self.path)
        arguments = [repr(self.method.upper()), f"{'f' if '{' in path else ''}{path!r}"]
        for place, form in (("query", "query={}"), ("header", "headers={}"), ("body", "body={}")):
            if sent := [one for one in self.parameters if one.place == place]:
                values = "{" + ", ".join(f"{one.key!r}: {one.name}" for one in sent) + "}"
                may_omit = any(one.default == "OMITTED" for one in sent)
                arguments.append(form.format(f"given({values})" if may_omit else values))
        if not self.spec.get("security"):
            arguments.append("public=True")
        if self._takes("Idempotency-Key"):
            arguments.append("keyed=True")
        return f"Call({', '.join(arguments)})"

    def _result(self) -> tuple[str, str, list[str]]:
        """Return the result's type, the method of `Base` that gets it, and its other arguments."""
        if self.is_stream:
            frame = FRAMES.get(self.path, "AnyFrame")
            return f"AsyncSubscription[frames.{frame}, int]", "_subscribe", ["LogCursor(after)"]
        if "text/plain" in self.content:
            return "Answer[str]", "_text", []
        if self.content and "application/json" not in self.content:
            return "AsyncDownload", "_download", []
        schema = self.content.get("application/json", {}).get("schema", {"type": "null"})
        fields = self.document.resolve(schema).get("properties", {})
        is_paged = self._takes("limit") and (self._takes("cursor") or self._takes("after"))
        lists = (key for key, field in fields.items() if is_paged and field.get("type") == "array")
        envelope = "data" if "data" in fields else next(lists, None)
        schema = fields[envelope] if envelope else schema
        more = [] if envelope == "data" else [f"envelope={envelope!r}"]
        if is_paged:
            return f"AsyncPage[{self.document.annotation(schema['items'])}]", "_page", more
        result = f"Answer[{self.document.annotation(schema)}]"
        if self._takes("file"):
            return result, "_upload", ["file"]
        return result, "_sign_in" if result == "Answer[schemas.SignedIn]" else "_answer", more

    def _takes(self, key: str) -> bool:
        return any(one.key == key and one.place != "body" for one in self.parameters)

    def _docstring(self) -> str:
        paragraphs = [f"{self.spec['summary']}.", *self.spec.get("description", "").split("\n\n")]
        paragraphs.append(f"`{self.method.upper()} {self.path}`")
        parts = [wrap(paragraph, 8, 8) for paragraph in paragraphs if paragraph]
        described = [one for one in self.parameters if one.description]
        if described:
            lines = (wrap(f"{one.name}: {one.description}", 12, 16) for one in described)
            parts.append("\n".join(["        Args:", *lines]))
        text = "\n\n".join(parts).lstrip().replace("\\", "\\\\").replace('"""', "'''")
        return f'        """{text}\n        """'


def wrap(text: str, first: int, rest: int) -> str:
    return textwrap.fill(text, 97, initial_indent=" " * first, subsequent_indent=" " * rest)


def name_of(reference: Json) -> str:
    return str(reference["$ref"].rpartition("/")[2])


def class_name(schema_name: str) -> str:
    return re.sub(r"[\W_]", "", schema_name)


def snake_case(key: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", key).lower()
    return f"{name}_" if keyword.iskeyword(name) else name


def write_operations(document: Document) -> None:
    methods = [
        Operation(document, method, path, spec).source()
        for path, operations in document.paths.items()
        for method, spec in operations.items()
        if not OTHER_PROTOCOLS.match(path) and spec["operationId"] not in WRITTEN_BY_HAND
    ]
    header = f"{NOTICE.format('the OpenAPI document')}{IMPORTS}\nclass AsyncOperations(AsyncBase):"
    (PACKAGE / "_async/operations.py").write_text("\n".join([header, *methods]), "utf-8")


def write_schemas(document: Document) -> None:
    pruned = {"openapi": "3.1.0", "components": {"schemas": document.schemas_in_use()}}
    run(
        "datamodel_code_generator",
        *("--input-file-type=openapi", "--output", PACKAGE / "schemas.py", "--no-formatters"),
        *("--output-model-type=typing.TypedDict", "--target-python-version=3.11"),
        *("--no-use-closed-typed-dict", "--use-field-description", "--use-schema-description"),
        *("--custom-file-header", f"{NOTICE.format('the OpenAPI document')}# ruff: noqa: E501"),
        given=json.dumps(pruned),
    )


def write_blocking_client() -> None:
    shutil.rmtree(PACKAGE / "_sync", ignore_errors=True)
    (PACKAGE / "_sync").mkdir()
    for file in (PACKAGE / "_async").glob("*.py"):
        source = file.read_text("utf-8").removeprefix(NOTICE.format("the OpenAPI document"))
        for pattern, replacement in BLOCKING.items():
            source = re.sub(pattern, replacement, source)
        notice = NOTICE.format(f"_async/{file.name}")
        (PACKAGE / "_sync" / file.name).write_text(notice + source, "utf-8")


def run(*command: str | Path, given: str = "") -> None:
    subprocess.run([sys.executable, "-m", *command], input=given, encoding="utf-8", check=True)


def main() -> None:
    document = Document(json.load(sys.stdin.buffer))
    write_operations(document)
    write_schemas(document)
    write_blocking_client()
    written = [PACKAGE / name for name in ("schemas.py", "_async/operations.py", "_sync")]
    # The first formatting shows the linter which lines are still too long.
    run("ruff", "format", "--quiet", *written)
    run("ruff", "check", "--quiet", "--fix-only", "--unsafe-fixes", *written)
    run("ruff", "format", "--quiet", *written)


if __name__ == "__main__":
    main()
