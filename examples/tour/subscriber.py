"""A subscriber that keeps dropping its connection, and resumes from its last id."""

import random
import threading
from itertools import islice, takewhile


class Subscriber(threading.Thread):
    def __init__(self, client, thread_id, expected):
        super().__init__(daemon=True)
        self.subscription = client.stream_thread(thread_id, after=0)
        self.expected, self.messages, self.connections = expected, [], 0
        self._random = random.Random(thread_id)

    def run(self):
        while missing := self.expected - len(self.messages):
            patience = min(missing, self._random.randint(1, 300))
            self.messages += islice(messages_in(self.subscription), patience)
            self.connections += 1

    def finish(self):
        """Every message that it got, including any that followed the last one expected."""
        self.join(120)
        rest = takewhile(lambda frame: frame.event != "ready", self.subscription)
        return [*self.messages, *messages_in(rest)]


def messages_in(frames):
    return (frame.data for frame in frames if frame.event.startswith("message."))
