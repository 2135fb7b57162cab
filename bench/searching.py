"""Searches a second beside an empty route, and what one costs at ten times the messages."""

import itertools
import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlencode

import psutil

from bench.lists import COMMON_WORDS, PAGE, RARE_WORDS, measure, pages_of
from bench.office import MESSAGES, Office
from bench.posting import baseline_server
from bench.rig import (
    RUNS,
    at_most,
    compare_sizes,
    fresh_deployment,
    report,
    wait_until_caught_up,
)
from bench.wrk import CONNECTIONS, requests_a_second
from infra import clock
from infra.readmodels.fulltext import terms_of
from tests.harness.load import request, send_all
from tests.harness.people import data
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

SEARCH = "/api/messages/search"
SIZES = (20_000, 200_000)


def workloads(office, chat):
    """Yield each kind of search, its requests and its targets. Words, readers and cursors vary."""
    lines = itertools.islice(itertools.cycle(chat), MESSAGES)
    counts = Counter(word for line in lines for word in {*(terms_of(line.content) or "").split()})
    # A reader sees about three quarters of the messages, so these fill about one page.
    rare = sorted(word for word, count in counts.items() if 25 <= count <= 50 and len(word) > 4)
    choose = office.random.choice

    def first_pages(words):
        urls = (f"{SEARCH}?{urlencode({'q': choose(words), 'limit': PAGE})}" for _ in range(2000))
        return [request("GET", url, choose(office.people).token) for url in urls]

    if rare:  # Generated chat may have none.
        yield "search for a rare word", first_pages(rare), RARE_WORDS
    yield 'search for "the"', first_pages(["the"]), COMMON_WORDS
    common = [word for word, _ in counts.most_common(50)]
    yield "search for any of the 50 commonest words", first_pages(common), COMMON_WORDS
    later = [
        request("GET", url, reader.token)
        for reader in office.people[:10]
        for url in pages_of(reader, SEARCH, q="the")
    ]
    yield 'search for "the", over 20 pages', later, COMMON_WORDS


class Grown:
    """A store with that many messages, of which a guest and a second organization see 300 each.

    On PostgreSQL, it stays as it is just after a bulk load: nothing analyzes or vacuums it.
    """

    def __init__(self, stack, engine, chat, size):
        self.deployment = stack.enter_context(fresh_deployment(engine))
        self.store = stack.enter_context(self.deployment.store())
        if self.deployment.postgres:
            with self.store.database.connect() as connection:
                connection.exec_driver_sql("ALTER SYSTEM SET autovacuum = off")
                connection.exec_driver_sql("SELECT pg_reload_conf()")
        self.server = self.deployment.serve(auth_token_ttl=86_400)
        self.owner = owner = self.server.bootstrap()
        self.guest, self.neighbour = owner.new_user(), self.deployment.new_organization(self.server)
        self.people, self.random = [owner], random.Random(1)
        channels = [owner.new_channel("private") for _ in range(20)]
        seldom = [(self.guest, owner.new_channel()), (self.neighbour, self.neighbour.new_channel())]

        def posts():
            for number, line in zip(range(size), itertools.cycle(chat)):
                if number == 5000:
                    self.long_ago = clock.now()
                turn = number % (size // 300)
                place = seldom[turn] if turn < 2 else (owner, channels[number % 20])
                yield *place, line.content

        seed_messages(self.store, posts())
        wait_until_caught_up(self.store)

    def milliseconds(self, reader, query):
        person, url = getattr(self, reader), f"{SEARCH}?{query.format(self)}"
        assert data(person.get(url))
        answers = send_all(self.server.port, [request("GET", url, person.token)] * 50, 1)
        assert {answer.status for answer in answers} == {200}, answers[0].body
        return statistics.median(answer.seconds * 1000 for answer in answers)


compare = partial(compare_sizes, SIZES)


def measure_growth(both):
    for what, (reader, query, target) in {
        'searching for "the"': ("owner", "q=the", at_most(1.5)),
        'for "a"': ("owner", "q=a", at_most(1.5)),
        'for the start of a word, "ins"': ("owner", "q=ins", at_most(1.5)),
        'for "the" long ago': ("owner", "q=the&to={0.long_ago}", at_most(1.5)),
        'for "the" by one quiet sender': ("owner", "q=the&senderId={0.guest.id}", None),
        'for "the" by a reader who sees little': ("guest", "q=the", None),
        'for "the" in a small organization': ("neighbour", "q=the", None),
    }.items():
        compare(what, partial(Grown.milliseconds, reader=reader, query=query), *both, target)


def measure_fairness(grown):
    """Eight people search without pause, for what costs them most, beside another organization."""
    url, port = f"{SEARCH}?q=the", grown.server.port
    crowd = [request("GET", url, grown.owner.new_user().token) for _ in range(8)]
    neighbour = partial(grown.milliseconds, "neighbour", "q=the")

    def beside_the_crowd():
        with ThreadPoolExecutor() as pool:
            searching = pool.submit(requests_a_second, port, crowd, seconds=4)
            wait_for(lambda: len(psutil.Process(grown.server.pid).net_connections()) > CONNECTIONS)
            milliseconds = neighbour()
            assert not searching.done() and searching.result()
        return milliseconds

    report("another organization's search, alone", [neighbour() for _ in range(RUNS)], " ms")
    report("  beside eight searchers", [beside_the_crowd() for _ in range(RUNS)], " ms")


def run(engine, chat):
    with ExitStack() as stack:
        office = Office(stack, engine, chat)
        baseline = stack.enter_context(baseline_server(office.deployment))
        for name, requests, targets in workloads(office, chat):
            measure(office, baseline, name, requests, targets[engine == "postgresql"])
    with ExitStack() as stack:
        both = [Grown(stack, engine, chat, size) for size in SIZES]
        measure_growth(both)
        measure_fairness(both[1])
        if engine == "postgresql":
            baseline = stack.enter_context(baseline_server(both[1].deployment))
            for name, requests, targets in itertools.islice(workloads(both[1], chat), 2):
                measure(both[1], baseline, f"{name}, with no ANALYZE", requests, targets[1])
