"""Pages of every list a second, at 16 connections, beside an empty route."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode

import httpx

from bench.office import Office
from bench.peers import synapse
from bench.posting import baseline_server, rate, synapse_sends
from bench.rig import RUNS, at_least, p99, ratios, report
from bench.wrk import requests_a_second
from tests.harness.auditing import AUDIT
from tests.harness.governance import KNOWLEDGE
from tests.harness.load import posts, request, send_all
from tests.harness.people import Person

PAGE, SYNAPSE_MESSAGES = 25, 1600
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
        "alerts": by([owner], "/api/alerts"),
        "followed conversations": by([owner], "/api/threads/activity"),
        "unread messages": by([owner], f"/api/threads/{public[0].thread_id}/unread", most=3),
        "users": by(everyone, "/api/users"),
        "sessions": by([owner], "/sessions"),
        "the revision log": by(admins, AUDIT, most=200),
        "the revision log, by action": by(admins, AUDIT, most=200, action="message.posted"),
        "a message's revisions": [
            request("GET", f"{AUDIT}/revisions/message/{id}", admin.token)
            for id in office.edited
            for admin in admins
        ],
        "a full page of revisions": by(admins, f"{AUDIT}/revisions/channel/{public[1].id}"),
        "members": by(everyone, *(f"{channel.path}/members" for channel in public)),
        "threads": by(everyone, f"{public[0].path}/threads"),
        "hooks": by(admins, f"{public[0].path}/hooks"),
        "invitations": by(admins, "/api/invitations"),
        "teams": by(everyone, "/api/teams"),
        "projects": by(everyone, "/api/projects"),
        "logins": by([owner], "/api/auth/sessions"),
        "agents": by(everyone, "/api/agents"),
        "runs": by(everyone, "/api/runs"),
        "approvals": by(everyone, "/api/approvals"),
        "triggers": by(admins, "/api/triggers"),
        "a trigger's history": by(admins, f"{office.trigger.path}/history"),
        "providers": by(admins, "/api/inference/providers"),
        "models": by(admins, "/api/inference/models"),
        "routing profiles": by(admins, "/api/inference/routing-profiles"),
        "policy rules": by(admins, "/api/policy/rules"),
        "secrets": by(admins, "/api/secrets"),
        "webhooks": by(admins, "/api/webhooks"),
        "legal holds": by([owner], "/api/legal-holds"),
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
        found = {name: rest for name, *rest in workloads(office)}
        rates = {
            name: measure(office, baseline, name, requests, targets[engine == "postgresql"])
            for name, (requests, targets) in found.items()
        }
        posting_meanwhile(office, found["messages"][0])
        if office.deployment.postgres:
            office.server.discard()
            report("pages from Synapse", theirs := synapse_pages(office.deployment, chat), "/s")
            report("pages of messages / Synapse", ratios(rates["messages"], theirs), "x")


def measure(office, baseline, name, requests, target):
    def one_round():
        empty = requests_a_second(baseline, [request("GET", "/empty")], seconds=1)
        return requests_a_second(office.server.port, requests), empty

    requests_a_second(office.server.port, requests, seconds=1)  # To warm up.
    ours, empty = zip(*(one_round() for _ in range(RUNS)), strict=True)
    report(name, ours, "/s")
    report("  / empty", ratios(ours, empty), "x", at_least(target))
    return ours


def posting_meanwhile(office, pages):
    """Report a post's p99 with no readers, and with readers at full rate."""
    port, author, channel = office.server.port, office.owner, office.public[-1]

    def post_p99():
        answers = send_all(port, posts(author, channel, ["meanwhile"] * 300), 1)
        assert {answer.status for answer in answers} == {201}
        return p99([answer.seconds * 1000 for answer in answers])

    def while_reading(evict):
        with ThreadPoolExecutor() as pool:
            reading = pool.submit(requests_a_second, port, pages, seconds=4)
            if evict:
                pool.submit(keep_out_of_page_cache, office.deployment, until=reading.done)
            milliseconds = post_p99()
        return milliseconds, reading.result()

    report("a post's p99, with no readers", [post_p99() for _ in range(RUNS)], " ms")
    for what, evict in (("at full rate", False), ("and no page cache", True)):
        if not (evict and office.deployment.postgres):
            latencies, rates = zip(*(while_reading(evict) for _ in range(RUNS)), strict=True)
            report(f"  with readers {what}", latencies, " ms")
            report("    pages meanwhile", rates, "/s")


def keep_out_of_page_cache(deployment, until):
    """PostgreSQL needs no such row, since its reads never hold the event loop."""
    with ExitStack() as stack:
        paths = deployment.data_dir.glob("read-models/messages*.db")
        files = [stack.enter_context(path.open("rb")) for path in paths]
        while not until():
            for file in files:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            time.sleep(0.005)


def synapse_pages(deployment, chat):
    """Pages of 25 a second from Synapse's /messages, by varied people, rooms and cursors."""
    with synapse(deployment.directory, deployment.postgres, 16, 16) as (port, tokens, rooms):
        rate(port, synapse_sends(chat, tokens, rooms), SYNAPSE_MESSAGES, status=200)
        urls = []
        reader = Person(
            f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {tokens[0]}"}
        )
        for room in rooms:
            first = url = f"/_matrix/client/v3/rooms/{room}/messages?dir=b&limit={PAGE}"
            for _ in range(SYNAPSE_MESSAGES // len(rooms) // PAGE):
                urls.append(url)
                url = f"{first}&from={reader.get(url).json()['end']}"
        requests = [request("GET", url, token) for token in tokens for url in urls]
        return [requests_a_second(port, requests, seconds=4) for _ in range(1 + RUNS)][1:]
