"""A client that keeps writing and reading, and fails on any error or stale read."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.harness.load import post_all
from tests.harness.people import data
from tests.harness.waiting import wait_for

PACE_SECONDS = 0.02
"""Without a pause it would take a whole core from what the test is waiting for."""
LOAD_POSTS_A_SECOND, LARGEST_BURST = 200, 100


class Traffic:
    def __init__(self, channel, people, loaded):
        self.channel, self.said = channel, []
        self._loaded, self.load, self._began = loaded, [], time.monotonic()
        self._people = people
        self.running, self.ended = None, threading.Event()

    def route_to(self, people):
        """As a load balancer does: once this returns, no request is on its way elsewhere."""
        self._people = people
        self.goes_on()

    def goes_on(self):
        enough = len(self.said) + 5
        wait_for(lambda: len(self.said) >= enough or self.running.done(), what="more traffic")
        if self.running.done():
            self.running.result()

    def run(self):
        before = self._people[0].get(self.channel.messages).json()["meta"]["total"]
        for turn in range(100_000):
            if self.ended.wait(PACE_SECONDS):
                return
            # It writes through one node, and reads through the next.
            writer, reader = itertools.islice(itertools.cycle(self._people), turn % 2, turn % 2 + 2)
            message = writer.say(self.channel, f"traffic {turn}")
            listed = reader.get(self.channel.messages, params={"limit": 1})
            assert data(listed, 200)[0]["id"] == message["id"]
            assert listed.json()["meta"]["total"] == before + turn + 1
            if self._loaded:
                self._post_the_load_that_is_due(writer)
            self.said.append(message)

    def _post_the_load_that_is_due(self, writer):
        due = int((time.monotonic() - self._began) * LOAD_POSTS_A_SECOND) - len(self.load)
        if texts := ["load"] * min(due, LARGEST_BURST):
            self.load += post_all(writer.base_url, writer, self._loaded, texts, connections=4)


@contextmanager
def traffic(channel, *people, loaded=None):
    """`loaded` is another channel, which gets a steady load. No post to it may fail either."""
    flowing = Traffic(channel, people, loaded)
    with ThreadPoolExecutor(1) as pool:
        flowing.running = pool.submit(flowing.run)
        try:
            flowing.goes_on()
            yield flowing
            flowing.goes_on()
        finally:
            flowing.ended.set()
    flowing.running.result()
