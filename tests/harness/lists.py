"""Finding every list in the OpenAPI document, and reading all of each."""

import re
from functools import cache

import httpx

from tests.harness.auditing import AUDIT
from tests.harness.people import data
from tests.released.answers import ID_OF, LISTED_AT, REVISIONS, read, rows_of, with_query

SEARCHED_FOR = "needle"
NOT_STORED = {
    # These lists describe the running server or its settings, so no event changes them.
    "/api/auth/providers",
    "/api/health/ready",
    "/api/ops/projections",
    "/readyz",
    # This is a report on the log itself, and reads no read model.
    f"{AUDIT}/verify",
    f"{AUDIT}/restores",
    # This needs an installed package. tests/read_models/ compares its rows with a rebuild.
    "/api/read-models/{name}/{table}",
    # These list what is on a disk.
    "/fs/browse",
    "/sessions/{session_id}/workspace",
    "/sessions/{session_id}/workspace/branches",
    "/sessions/{session_id}/workspace/diff",
    "/sessions/{session_id}/workspace/revisions/{revision}/changes",
    "/sessions/{session_id}/skills",
    "/sessions/{session_id}/skills/skipped",
}


class Lists:
    """Every list that an OpenAPI document describes: each array of objects in a GET's answer."""

    def __init__(self, document):
        self._schemas = document["components"]["schemas"]
        self.parameters, self.places = {}, {}
        """By route: its parameters, and the keys that lead to each list in its answer."""
        for route, operations in document["paths"].items():
            operation = operations.get("get", {})
            content = operation.get("responses", {}).get("200", {}).get("content", {})
            places = self._places_in(content.get("application/json", {}).get("schema", {}))
            parameters = {one["name"]: one["schema"] for one in operation.get("parameters", ())}
            is_one_row = route.endswith("}") and not any("limit" in name for name in parameters)
            if places and not is_one_row and route not in NOT_STORED:
                self.parameters[route], self.places[route] = parameters, places

    def _places_in(self, schema, keys=()):
        schema = self._resolved(schema)
        if schema.get("type") == "array":
            holds_objects = self._resolved(schema["items"]).get("type") in ("object", None)
            return [keys] if holds_objects else []
        parts = [(keys, one) for one in schema.get("anyOf", ())]
        parts += [((*keys, key), one) for key, one in schema.get("properties", {}).items()]
        return [place for at, one in parts for place in self._places_in(one, at)]

    def _resolved(self, schema):
        return self._schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def read(self, person):
        """Return `{route: {url: answer}}`, for every id that the lists lead to."""
        # Reading the revision log adds to it, so it is compared only up to here.
        (last,) = data(person.get(AUDIT, params={"limit": 1}))

        @cache
        def answers(route):
            queries = self._queries(route, until=last["createdAt"])
            urls = [with_query(path, **query) for path in paths(route) for query in queries]
            return {url: read(person, url) for url in urls}

        def paths(route):
            if route == REVISIONS:
                # One resource of each type is enough, and all of them would take long.
                entries = (row for shown in answers(AUDIT).values() for row in rows_of(shown))
                by_type = {entry["resourceType"]: entry for entry in entries}
                return [route.format_map(entry) for entry in by_type.values()]
            if not (parts := re.fullmatch(r"(.*)/\{\w+\}(.*)", route)):
                return [route]
            parent, rest = parts.groups()
            id_of = ID_OF.get(parent, lambda row: row["id"])
            return {
                f"{parent if parent in LISTED_AT else httpx.URL(url).path}/{id_of(row)}{rest}"
                for url, shown in answers(LISTED_AT.get(parent, parent)).items()
                for row in rows_of(shown)
            }

        return {route: answers(route) for route in self.places}

    def _queries(self, route, until):
        """One query for each way to group the list. It asks for as many rows as it can."""
        parameters = self.parameters[route]
        wanted = {"limit": 100, "includeArchived": True, "to": until}
        query = {name: value for name, value in wanted.items() if name in parameters}
        query |= {"q": SEARCHED_FOR} if route.endswith("/search") else {}
        groupings = parameters.get("groupBy", {}).get("enum", ())
        return [query | {"groupBy": grouping} for grouping in groupings] or [query]

    def empty_in(self, answers):
        """Name each list that had no row at any of its URLs."""
        return [
            " ".join((route, *keys))
            for route, places in self.places.items()
            for keys in places
            if not any(_at(answer, keys) for answer in answers[route].values())
        ]


def _at(answer, keys):
    for key in keys:
        answer = answer.get(key) if isinstance(answer, dict) else None
    return isinstance(answer, list) and answer
