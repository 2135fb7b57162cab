"""Pages of every list a second, at 16 connections, beside an empty route."""

from contextlib import ExitStack
from urllib.parse import urlencode

import httpx

from bench.office import Office
from bench.posting import baseline_server
from bench.rig import RUNS, at_least, ratios, report
from bench.wrk import requests_a_second
from tests.harness.auditing import AUDIT
from tests.harness.governance import KNOWLEDGE
from tests.harness.load import request

PAGE = 25
# For SQLite, and for PostgreSQL.
MESSAGES, OTHER_LISTS = (0.3, 0.2), (0.2, 0.12)
RARE_WORDS, COMMON_WORDS = (0.1, 0.06), (0.02, 0.02)


def pages_of(reader, path, most=20, **query):
    """Yield the URLs of a list's first pages, as long as they are full."""
    for _ in range(most):
        url = f"{path}?{urlencode(query | {'limit': PAGE})}"
        answer = reader.get(url).raise_for_status()
        found = answer.json()
        if len(found if isinstance(found, list) else found["data"]) < PAGE:
            return
        yield url
        if "next" in answer.links:
            query |= httpx.URL(answer.links["next"]["url"]).params
        elif isinstance(found, dict) and found["meta"]["nextCursor"]:
            query["cursor"] = found["meta"]["nextCursor"]
        else:
            return


def workloads(office):
    """Yield each kind of read, its requests and its targets. Readers and cursors vary."""
    owner, public, everyone, admins = office.owner, office.public, office.people, office.admins

    def by(readers, *paths, **query):
        urls = [url for path in paths for url in pages_of(owner, path, **query)]
        assert urls, f"{paths[0]} has no full page"
        count = max(len(urls), len(readers)) * 2
        choose = office.random.choice
        return [request("GET", choose(urls), choose(readers).token) for _ in range(count)]

    yield "messages", by(everyone, *(channel.messages for channel in public)), MESSAGES
    for name, requests in {
        "channels, with unread counts": by(everyone, "/api/channels", most=3),
        "users": by(everyone, "/api/users"),
        "sessions": by([owner], "/sessions"),
        "the revision log": by(admins, AUDIT, most=200),
        "the revision log, by action": by(admins, AUDIT, most=200, action="message.posted"),
        "revisions": by(admins, f"{AUDIT}/revisions/channel/{public[1].id}"),
        "members": by(everyone, *(f"{channel.path}/members" for channel in public)),
        "threads": by(everyone, f"{public[0].path}/threads"),
        "teams": by(everyone, "/api/teams"),
        "projects": by(everyone, "/api/projects"),
        "logins": by([owner], "/api/auth/sessions"),
        "agents": by(everyone, "/api/agents"),
        "runs": by(everyone, "/api/runs"),
        "approvals": by(everyone, "/api/approvals"),
        "providers": by(admins, "/api/inference/providers"),
        "models": by(admins, "/api/inference/models"),
        "routing profiles": by(admins, "/api/inference/routing-profiles"),
        "policy rules": by(admins, "/api/policy/rules"),
        "secrets": by(admins, "/api/secrets"),
        "MCP clients": by(admins, "/api/mcp/agent-access"),
        "spaces": by(everyone, f"{KNOWLEDGE}/spaces"),
        "a space's pages": by(everyone, f"{KNOWLEDGE}/spaces/{office.spaces[0]}/pages"),
        "a page's versions": by(everyone, f"{KNOWLEDGE}/pages/{office.pages[0]}/versions"),
    }.items():
        yield name, requests, OTHER_LISTS


def run(engine, chat):
    with ExitStack() as stack:
        office = Office(stack, engine, chat)
        baseline = stack.enter_context(baseline_server(office.deployment))
        for name, requests, targets in workloads(office):
            measure(office, baseline, name, requests, targets[engine == "postgresql"])


def measure(office, baseline, name, requests, target):
    def one_round():
        empty = requests_a_second(baseline, [request("GET", "/empty")], seconds=1)
        return requests_a_second(office.server.port, requests), empty

    requests_a_second(office.server.port, requests, seconds=1)  # To warm up.
    ours, empty = zip(*(one_round() for _ in range(RUNS)), strict=True)
    report(name, ours, "/s")
    report("  / empty", ratios(ours, empty), "x", at_least(target))
    return ours
