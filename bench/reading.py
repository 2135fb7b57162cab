"""What reads cost at 1,000,000 messages, beside the same at 100,000."""

import itertools
import statistics
import time
from functools import partial

from bench.rig import (
    at_most,
    compare_sizes,
    fresh_deployment,
    wait_until_caught_up,
)
from tests.harness.feeds import follow_everything
from tests.harness.load import request, send_all
from tests.harness.people import position
from tests.harness.seeding import seed_messages

SIZES = (100_000, 1_000_000)
CHANNELS, BUSY_CHANNELS = 500, 16


class Filled:
    """A server whose log is that long. One reader is in all 500 channels, which are private."""

    def __init__(self, stack, engine, chat, size):
        self.deployment = deployment = stack.enter_context(fresh_deployment(engine))
        self.store = stack.enter_context(deployment.store())
        server = deployment.serve(auth_token_ttl=86_400)
        owner = server.bootstrap()
        self.people = people = [owner.new_user() for _ in range(16)]
        self.channels = channels = [owner.new_channel("private") for _ in range(CHANNELS)]
        self.quiet = owner.new_channel()
        for channel in channels[:BUSY_CHANNELS]:
            owner.mark(channel, owner.say(channel, "read once, long ago"))
        server.stop()

        def posts():
            for number, line in zip(range(size), itertools.cycle(chat)):
                if number % (size // 25) == 0:
                    yield people[0], self.quiet, str(number)
                else:
                    among = CHANNELS if number % 2 else BUSY_CHANNELS
                    yield people[number // 2 % 16], channels[number // 34 % among], line.content

        seed_messages(self.store, posts())
        self.server = deployment.serve()
        self.owner = owner.on(self.server)
        wait_until_caught_up(self.store)
        self.head = position(self.owner.get("/api/channels"))

    def milliseconds(self, *paths, count=200):
        requests = [request("GET", path, self.owner.token) for path in paths] * count
        answers = send_all(self.server.port, requests, 1)
        assert {answer.status for answer in answers} == {200}, answers[0].body
        return statistics.median(answer.seconds * 1000 for answer in answers)

    def first_page(self):
        return self.milliseconds(self.channels[0].messages)

    def deep_page(self):
        """The page before the oldest."""
        messages = self.channels[0].messages
        oldest = self.owner.get(messages, params={"direction": "backward"})
        return self.milliseconds(
            f"{messages}?direction=backward&cursor={oldest.json()['meta']['prevCursor']}"
        )

    def channel_list(self):
        return self.milliseconds("/api/channels?sort=createdAt")

    def quiet_replay(self):
        return statistics.median(timed(self.owner.replay, self.quiet) for _ in range(30))

    def everything_replay(self, events):
        def replay():
            with follow_everything(self.owner, self.head - events) as stream:
                assert len(stream.until("ready")) == events + 1

        return timed(replay)


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


compare = partial(compare_sizes, SIZES)


def measure(both):
    compare("a first page", Filled.first_page, *both, at_most(1.5))
    compare("a deep page", Filled.deep_page, *both, at_most(1.5))
    compare("the channel list", Filled.channel_list, *both, at_most(1.5))
    compare("a quiet thread's replay", Filled.quiet_replay, *both, at_most(1.5))
    for events in (100, 10_000):
        replay = partial(Filled.everything_replay, events=events)
        compare(f"replaying {events:,} events in 500 channels", replay, *both)
