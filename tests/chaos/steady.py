"""Most of the load: posts that are due by the clock, from a client that is cheap enough to keep up.

What an outage holds up comes in a burst after it, so the rate holds over the whole run.
"""

import itertools
import re
import time

from tests.harness.load import request, send_all

SENDERS, CONNECTIONS, LARGEST_BURST = 2, 32, 500


class SteadyLoad:
    def __init__(self, clients, nodes, posts_a_second):
        self._clients, self._nodes, self._rate = clients, nodes, posts_a_second
        self._writer, self._start = clients.owner.new_user(), time.monotonic()
        self._numbers, self._taken = itertools.count(), 0
        self.loops = [self._send_what_is_due] * SENDERS

    def _due(self):
        return int((time.monotonic() - self._start) * self._rate) - self._taken

    def is_keeping_up(self):
        return self._due() < self._rate / 2

    def _send_what_is_due(self, rng):
        count = max(min(self._due(), LARGEST_BURST), 0)
        self._taken += count
        keys = (f"steady {number}" for number in itertools.islice(self._numbers, count))
        unanswered = [(key, rng.choice(self._clients.channels)) for key in keys]
        deadline = time.monotonic() + 90
        while unanswered := self._try(rng.choice(self._nodes).port, unanswered):
            assert time.monotonic() < deadline, "posts have been refused for too long"
            time.sleep(0.1)

    def _try(self, port, posts):
        """Send each post once, and return those that were not acknowledged."""
        token, began = self._writer.token, time.monotonic()
        sent = [request("POST", to.messages, token, {"content": key}, key) for key, to in posts]
        answers = send_all(port, sent, CONNECTIONS) if sent else []
        times, left = {"began": began, "ended": time.monotonic()}, posts[len(answers) :]
        for (key, channel), answer in zip(posts, answers, strict=False):
            record = {"kind": "post", "channel": channel.id, "key": key, "root": None} | times
            record |= {"mentions": False, "status": answer and answer.status}
            if record["status"] in (200, 201):
                position = int(re.search(rb"x-log-position: (\d+)", answer.head)[1])
                record |= {"id": answer.data["message"]["id"], "position": position}
            else:
                assert record["status"] in (None, 503), answer
                left.append((key, channel))
            self._clients.records.append(record)
        return left
