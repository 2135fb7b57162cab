"""Listing, reordering and deleting sessions, and loading aggregates, at two sizes."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from bench.lists import OTHER_LISTS, PAGE, measure
from bench.posting import baseline_server
from bench.reading import timed
from bench.rig import RUNS, at_most, fresh_deployment, p99, ratios, report, wait_until_caught_up
from bench.wrk import requests_a_second
from commands.chat.marker import Marker, ThreadRead
from commands.identity.membership import Membership, UserRenamed, membership_id
from commands.sessions.display_order import SESSIONS, DisplayOrder
from commands.sessions.model.session import Session
from commands.sessions.model.session_events import SessionTitled
from commands.sessions.workdirs import Workdir
from infra.ids import new_id
from infra.log.snapshots import SNAPSHOT_EVENTS
from tests.harness.agents import body, listed_sessions
from tests.harness.load import request, send_all
from tests.harness.seeding import seed_events, seed_sessions

# A load applies the events that follow the last snapshot, so both sizes have about as many of
# those.
SIZES = 8 * SNAPSHOT_EVENTS + 3, 80 * SNAPSHOT_EVENTS + 3
EVENTS_PER_SESSION = 4
"""A long-lived aggregate has this many events for each session in its store."""
FLAT = at_most(1.5)


class Filled:
    """A server with one project of `size` sessions, and a few long-lived aggregates."""

    def __init__(self, stack, engine, size):
        self.deployment = stack.enter_context(fresh_deployment(engine))
        self.store = store = stack.enter_context(self.deployment.store())
        self.server = self.deployment.serve(auth_token_ttl=86_400)
        self.owner = owner = self.server.bootstrap()
        self.channel, person = owner.new_channel(), owner.new_user()
        project = {"cwd": str(self.deployment.directory)}
        self.project_id = body(owner.post("/projects", json=project))["project_id"]
        self.ids = seed_sessions(store, self.project_id, size)

        organization, load = owner.me["context"]["organizationId"], store.recorder.load
        self.aggregates = {
            "a session": load(Session, self.ids[0]),
            "a membership": load(Membership, membership_id(person.id, organization)),
            "a read marker": Marker(new_id(), organization),
            "the order of sessions": load(DisplayOrder, SESSIONS),
            "a project": load(Workdir, self.project_id),
        }
        place = {"channel_id": self.channel.id, "thread_id": self.channel.thread_id}
        for name, event in {
            "a session": partial(SessionTitled, title="A title"),
            "a membership": partial(UserRenamed, user_id=person.id, display_name="A name"),
            "a read marker": partial(ThreadRead, **place, user_id=person.id, message_position="1"),
        }.items():
            events = (event() for _ in range(size * EVENTS_PER_SESSION))
            seed_events(store, self.aggregates[name], events)
        wait_until_caught_up(store)

    def pages(self, limit):
        starts = self.ids[: -limit : len(self.ids) // 200]
        paths = (f"/sessions?limit={limit}&after={id}" for id in starts)
        return [request("GET", path, self.owner.token) for path in paths]

    def time_a_page(self):
        return 1e6 / requests_a_second(self.server.port, self.pages(20), seconds=1)

    def time_a_load(self, name):
        """This is what a process does on a miss of its cache, as after a restart."""
        load = partial(self.store.recorder.load, type(one := self.aggregates[name]), one.id)
        return statistics.median(timed(load) for _ in range(50))

    def time_a_reorder(self):
        """Move the last session to the top, which gives every session a new `sort_order`."""
        listed = listed_sessions(self.owner)
        *others, last = listed
        versions = {id: summary["presentation_version"] for id, summary in listed.items()}
        wanted = {"pinned": False, "session_ids": [last, *others], "expected_versions": versions}
        head = self.store.recorder.head()
        milliseconds = self._time("PUT", "/sessions/order", wanted)
        self.events_of_a_reorder = self.store.recorder.head() - head
        return milliseconds

    def time_a_pin(self):
        versions = {
            id: one["presentation_version"] for id, one in listed_sessions(self.owner).items()
        }
        wanted = {"title": None, "pinned": True}
        return statistics.median(
            self._time(
                "PUT", f"/sessions/{id}/presentation", wanted | {"expected_version": version}
            )
            for id, version in list(versions.items())[-11:]
        )

    def time_posts(self, during):
        """Post one message after another until the work ends, and return how long each took."""

        def posts():
            while not working.done():
                yield request("POST", self.channel.messages, self.owner.token, {"content": "hi"})
                time.sleep(0.005)

        with ThreadPoolExecutor(1) as threads:
            working = threads.submit(timed, during)
            answers = send_all(self.server.port, posts(), connections=1)
        assert {answer.status for answer in answers} == {201}
        return [answer.seconds * 1000 for answer in answers], working.result()

    def delete_project(self):
        self._time("DELETE", f"/projects/{self.project_id}?sessions=delete")
        assert body(self.owner.get("/sessions")) == []

    def _time(self, method, path, content=None):
        (answer,) = send_all(
            self.server.port, [request(method, path, self.owner.token, content)], 1
        )
        assert answer.status == 200, answer.body
        return answer.seconds * 1000


def compare(what, both, measurement, unit=" ms", target=FLAT):
    small, large = zip(*([measurement(one) for one in both] for _ in range(RUNS)), strict=True)
    report(what, large, unit)
    report("  at a tenth of the size", small, unit)
    report("  large / small", ratios(large, small), "x", target)
    return ratios(large, small)


def measure_all(engine, both):
    large = both[1]
    with baseline_server(large.deployment) as baseline:
        target = OTHER_LISTS[engine == "postgresql"]
        measure(large, baseline, f"pages of {SIZES[1]:,} sessions", large.pages(PAGE), target)
    compare("a page of 20 sessions", both, Filled.time_a_page, " µs")
    for name in large.aggregates:
        compare(f"loading {name}", both, partial(Filled.time_a_load, name=name))
    growth = compare("reordering every session", both, Filled.time_a_reorder)
    # The request and its response both list the whole group.
    report("  for each session listed", [one * SIZES[0] / SIZES[1] for one in growth], "x", FLAT)
    report("  events", [large.events_of_a_reorder], target=at_most(1))
    compare("pinning a session", both, Filled.time_a_pin)

    slow = []
    for size, filled in zip(SIZES, both, strict=True):
        quiet, _ = filled.time_posts(partial(time.sleep, 2))
        busy, milliseconds = filled.time_posts(filled.delete_project)
        report(f"deleting a project of {size:,} sessions", [milliseconds], " ms")
        report("  p99 of posts before it", [p99(quiet)], " ms")
        report("  p99 of posts meanwhile", [p99(busy)], " ms")
        report("  the slowest post meanwhile", [max(busy)], " ms")
        slow.append(p99(busy))
    report("  p99, large / small", [slow[1] / slow[0]], "x", FLAT)


def run(engine, chat):
    with ExitStack() as stack:
        measure_all(engine, [Filled(stack, engine, size) for size in SIZES])
