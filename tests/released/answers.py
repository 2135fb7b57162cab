"""Reading everything that a release shows, and finding what another release shows differently."""

import re
from functools import cache
from urllib.parse import quote

import httpx

from tests.harness.auditing import AUDIT
from tests.harness.feeds import EVERYTHING, Socket
from tests.harness.people import Stream
from tests.harness.waiting import wait_for

SUMMARY = f"{AUDIT}/summary"
"""Only its first page is read, since release 0.1.0 refuses its own cursors for this list."""
REVISIONS = f"{AUDIT}/revisions/{{resourceType}}/{{resourceId}}"

NOT_COMPARED = {
    # These describe the running server, and nothing that is stored.
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/mcp",
    "/api/health",
    "/api/health/ready",
    "/api/ops/projections",
    "/health",
    "/readyz",
    # These are steps in an authorization.
    "/api/auth/providers/{provider}/authorize",
    "/api/mcp/agent-access/authorization",
    "/api/mcp/agent-access/pending",
    "/mcp_library/servers/{name}/oauth/callback",
    # These move on with the log. The tests verify exports and checkpoints instead.
    f"{AUDIT}/checkpoint",
    f"{AUDIT}/consistency",
    f"{AUDIT}/proof",
    f"{AUDIT}/verify",
    # This is one row of the revision log, which is compared whole.
    f"{AUDIT}/{{entryId}}",
    # The manual says that a resource's stored fields may change between releases.
    f"{AUDIT}/state/{{resourceType}}/{{resourceId}}",
}

# The ids for `/things/{id}` come from the list at `/things`, except for these.
LISTED_AT = {
    "/api/threads": "/api/channels/{channelId}/threads",
    "/api/knowledge-base/pages": "/api/knowledge-base/spaces/{spaceId}/pages",
}
ID_OF = {
    "/sessions": lambda row: row["summary"]["session_id"],
    "/sessions/{session_id}/children": lambda row: row["child_session_id"],
    "/sessions/{session_id}/orchestrators": lambda row: row["orchestrator_session_id"],
    "/mcp_library/servers": lambda row: row["name"],
}


def json_routes(person):
    """Every GET route that answers with JSON, by the server's own OpenAPI document."""
    routes = {}
    for route, operations in person.get("/openapi.json").json()["paths"].items():
        operation = operations.get("get", {})
        if "application/json" in operation.get("responses", {}).get("200", {}).get("content", {}):
            routes[route] = {one["name"]: one["schema"] for one in operation.get("parameters", ())}
    return {route: routes[route] for route in routes if route not in NOT_COMPARED}


def read(person, url):
    """What a URL shows, with the rows of all its pages together. A refusal is just its status."""
    response = _get(person, url)
    if response.is_client_error:
        return response.status_code
    assert response.is_success, (url, response.text)
    shown = response.json()
    if not (isinstance(shown, dict) and "meta" in shown):
        return shown
    rows, total = shown["data"], shown["meta"].get("total")
    one_page = "direction=backward" in url or url.startswith(SUMMARY)
    while not one_page and (cursor := response.json()["meta"]["nextCursor"]):
        response = _get(person, with_query(url, cursor=cursor))
        assert response.is_success, (url, response.text)
        rows += response.json()["data"]
    for row in rows if url.startswith("/api/webhooks") else ():
        del row["lag"]  # It grows with the log, to which some reads add.
    return {"data": rows} | ({} if total is None else {"total": total})


def _get(person, url):
    def caught_up():
        response = person.get(url)
        return (response.status_code != 503 or "_BEHIND" not in response.text) and response

    return wait_for(caught_up, what=f"{url} to catch up")


def with_query(url, **query):
    return str(httpx.URL(url).copy_merge_params(query))


def rows_of(shown):
    rows = shown.get("data") if isinstance(shown, dict) else shown
    return rows if isinstance(rows, list) else []


def read_everything(person, routes, until=None):
    """Read each route for every id that the lists lead to. Return `{route: {url: answer}}`.

    A list is also read in each of its sort orders, and from a cursor in each direction. So whoever
    reads these URLs again presents this release's cursors. The revision log is read up to the time
    `until`, since it goes on growing.
    """

    @cache
    def answers(route):
        found, from_cursors = {}, {}
        for path in paths(route):
            shown = {url: read(person, url) for url in variants(path, routes[route])}
            found |= shown
            # The cursors of one list for each route are enough.
            if "limit" in routes[route] and route != SUMMARY and not from_cursors:
                urls = (url for url in shown if _is_paged(shown[url]))
                from_cursors = {
                    at: read(person, at) for url in urls for at in _from_cursors(person, url)
                }
        return found | from_cursors

    def paths(route):
        if route == REVISIONS:
            # One resource for each kind of event is enough, and all of them would take long.
            entries = rows_of(next(iter(answers(AUDIT).values())))
            resources = {entry["action"]: entry for entry in reversed(entries)}.values()
            return list(dict.fromkeys(route.format_map(entry) for entry in resources))
        if not (parts := re.fullmatch(r"(.*)/\{\w+\}(.*)", route)):
            return [route]
        parent, rest = parts.groups()
        id_of = ID_OF.get(parent, lambda row: row["id"])
        found = (
            f"{parent if parent in LISTED_AT else httpx.URL(url).path}/{quote(id_of(row))}{rest}"
            for url, shown in answers(LISTED_AT.get(parent, parent)).items()
            for row in rows_of(shown)
        )
        return list(dict.fromkeys(found))

    def variants(path, parameters):
        query = {"limit": 100} if "limit" in parameters else {}
        query |= {"includeArchived": True} if "includeArchived" in parameters else {}
        query |= {"q": "needle"} if path.endswith("/search") else {}
        query |= {"to": until} if path in (AUDIT, SUMMARY) else {}
        choices = [
            {name: value}
            for name in ("sort", "groupBy")
            for value in parameters.get(name, {}).get("enum", ())
        ]
        choices += [{"organizationId": "instance"}] if path == AUDIT else []
        if "rootMessageId" in parameters:
            roots = rows_of(read(person, with_query(path, **query)))
            choices += [{"rootMessageId": root["id"]} for root in roots if root["replyCount"]]
        return [with_query(path, **query, **choice) for choice in [{}, *choices]]

    return {route: answers(route) for route in routes}


def _is_paged(shown):
    """Whether it may have a second page, if a page is one row."""
    if isinstance(shown, dict) and "data" not in shown:
        return "projects" in shown or "configurations" in shown
    return len(rows_of(shown)) > 1


def _from_cursors(person, url):
    """The URLs of all that follows a list's first row, and of all that precedes its second."""
    first = person.get(with_query(url, limit=1))
    if not url.startswith("/api/"):
        return [with_query(url, after=httpx.URL(first.links["next"]["url"]).params["after"])]
    if not (onward := first.json()["meta"]["nextCursor"]):
        return []
    back = person.get(with_query(url, limit=1, cursor=onward)).json()["meta"]["prevCursor"]
    return [with_query(url, cursor=onward), with_query(url, cursor=back, direction="backward")]


def replay(person, feed, after):
    """The frames that a feed sends to someone whose last id is `after`, before it goes live."""
    if feed == "/api/activity":
        stream = Socket(person).subscribe(EVERYTHING, after=after)
    else:
        request = person.build_request("GET", feed, headers={"Last-Event-ID": str(after)})
        stream = Stream(person.send(request, stream=True))
    with stream:
        if feed.startswith("/sessions/"):
            frames = [next(stream)]
            last = frames[0].data["replay_boundary_sequence_id"]
            while frames[-1].data.get("sequence_id") != last:
                frames.append(next(stream))
        else:
            frames = stream.until("ready")[:-1]
    # A `progress` frame only moves the last id, and whether one is sent depends on timing.
    # Release 0.1.0 sent nothing when an approval was erased, and had no alerts.
    left_out = ("progress", "approval.erased", "alert.created")
    return [frame._asdict() for frame in frames if frame.event not in left_out]


def differences(old, new, where):
    """Yield a line for each thing in `old` that `new` lacks or changes. It may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], f"{where} .{key}")
            else:
                yield f"{where} .{key} is missing"
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{where} had {len(old)} items, and has {len(new)}"
        else:
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from differences(*pair, f"{where} [{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{where} was {old!r:.200}, and is {new!r:.200}"
