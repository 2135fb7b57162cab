"""Posting's rate while retention erases 100,000 of 1,000,000 messages."""

import itertools
import time

from bench.posting import CHANNELS, PEOPLE, rate
from bench.rig import RUNS, at_least, fresh_deployment, report, wait_until_caught_up
from commands.chat.message import MessageErased
from tests.harness.load import request
from tests.harness.people import data
from tests.harness.retention import RETENTION, seed_old_messages, try_retain
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

MESSAGES = 1_000_000
ROUND_POSTS = 10_000


def run(engine, chat, size=MESSAGES):
    expiring = size // 10
    with fresh_deployment(engine) as deployment:
        server = deployment.serve()
        owner = server.bootstrap()
        people = [owner.new_user() for _ in range(PEOPLE)]
        channels = [owner.new_channel() for _ in range(CHANNELS)]

        def posts(count):
            for number, line in zip(range(count), itertools.cycle(chat)):
                yield people[number % PEOPLE], channels[number // PEOPLE % CHANNELS], line.content

        def is_sweeping():
            return data(owner.get(RETENTION))["sweeping"]

        def posting_rate(goes_on):
            """Post in rounds for as long as `goes_on`, which is given the number of rounds done."""
            seconds = []
            while goes_on(len(seconds)):
                if len(seconds) % 10 == 0:  # A long sweep outlasts a token.
                    for person in (owner, *people):
                        person.refresh()
                    requests = [
                        request("POST", channel.messages, person.token, {"content": content})
                        for person, channel, content in posts(ROUND_POSTS)
                    ]
                seconds.append(ROUND_POSTS / rate(server.port, requests, ROUND_POSTS))
            return ROUND_POSTS * len(seconds) / sum(seconds)

        with deployment.store() as store:
            seed_old_messages(store, ((*post, 100) for post in posts(expiring)))
            seed_messages(store, posts(size - expiring))
            wait_until_caught_up(store)
            owner.refresh()
            began = time.perf_counter()
            assert data(try_retain(owner, 30, dryRun=True))["erased"]["messages"] == expiring
            dry_run_seconds = time.perf_counter() - began

            posting_rate(lambda rounds: rounds < 1)  # To warm up.
            before = posting_rate(lambda rounds: rounds < RUNS)
            wait_until_caught_up(store)
            began = time.perf_counter()
            data(try_retain(owner, 30))
            wait_for(is_sweeping, what="the sweep to start")
            during = posting_rate(lambda rounds: rounds == 0 or is_sweeping())
            seconds = time.perf_counter() - began
            wait_until_caught_up(store)
            after = posting_rate(lambda rounds: rounds < RUNS)
            sql = "SELECT count(*) FROM events WHERE name = ?"
            assert store.database.rows(sql, MessageErased.TOPIC)[0][0] == expiring
    report(f"a dry run that counts {expiring:,} of {size:,} messages", [dry_run_seconds], " s")
    report("erasing them, under full load", [seconds], " s")
    report("posts before and after", [before, after], "/s")
    report("posts during retention", [during], "/s")
    report("  during / before and after", [2 * during / (before + after)], "x", at_least(0.5))
