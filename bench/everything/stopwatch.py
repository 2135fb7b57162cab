"""Timing each request that the workloads make, under the name of its operation."""

import json
import re
import time
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import httpx

from tests.harness.people import Person

REPEATS = 3


def operations_of(server):
    """A pattern for each operation. A fixed path comes before one that it could be taken for."""
    paths = server.stranger().get("/openapi.json").json()["paths"]
    names = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    names.sort(key=lambda name: name.count("{"))
    return {name: re.compile(re.sub(r"{\w+}", "[^/]+", name)) for name in names}


class Stopwatch:
    def __init__(self, operations):
        self.operations, self.seconds = operations, defaultdict(dict)
        """For each name, the times of each variant: those of a read differ by their query."""

    def best(self, name):
        """The milliseconds of the slowest variant, at its quickest."""
        return 1000 * max(map(min, self.seconds[name].values()))

    def add(self, name, seconds, variant=""):
        self.seconds[name].setdefault(variant, []).append(seconds)

    def _name_of(self, request):
        asked = f"{request.method} {request.url.path}"
        if asked == "POST /mcp" and b"tools/call" in request.content:
            return f"tool {json.loads(request.content)['params']['name']}"
        return next(name for name, pattern in self.operations.items() if pattern.fullmatch(asked))

    @contextmanager
    def running(self):
        """A read is repeated, since the first may wait for a read model. A stream only opens."""

        def send(person, request, stream=False, **options):
            is_read = request.method == "GET" and not stream and "callback" not in request.url.path
            for _ in range(REPEATS if is_read else 1):
                began = time.perf_counter()
                answer = httpx.Client.send(person, request, stream=stream, **options)
                seconds = time.perf_counter() - began
                if not answer.is_error:
                    self.add(self._name_of(request), seconds, request.headers.get("X-Variant", ""))
            return answer

        with mock.patch.object(Person, "send", send):
            yield


def read(person, *paths):
    """Read each path as a variant of its own, so that a slow one is not hidden by a quick one."""
    for number, path in enumerate(paths):
        answer = person.get(path, headers={"X-Variant": str(number)})
        assert answer.is_success, f"{path}: {answer.text}"


def stream(person, *paths):
    for path in paths:
        with person.stream("GET", path) as answer:
            assert answer.is_success, path


def write(person, method, path, body=None, **query):
    answer = person.request(method, path, json=body, params=query)
    assert answer.is_success, f"{method} {path}: {answer.text}"
    found = answer.json() if "json" in answer.headers.get("content-type", "") else None
    return found.get("data", found) if isinstance(found, dict) else found
