"""What `@channel` costs its poster in a large channel, and how soon its members are alerted."""

import statistics
import time

from bench.posting import rate
from bench.rig import RUNS, fresh_deployment, p99, ratios, report, wait_until_caught_up
from tests.harness.alerts import wait_for_alerts, with_handle
from tests.harness.load import request
from tests.harness.seeding import seed_members

MEMBERS, POSTS, REPLIES = 5000, 100, 2000


def post_ms(person, channel, text):
    began = time.perf_counter()
    person.say(channel, text)
    return (time.perf_counter() - began) * 1000


def replies_to_another(owner, channel):
    """Each reply leaves a job, which alerts the one who began the conversation."""
    reply = {"content": "a reply", "rootMessageId": owner.new_user().say(channel, "a root")["id"]}
    return [request("POST", channel.messages, owner.token, reply)]


def alerted_replies_a_second(deployment, server, owner, channel):
    replies = replies_to_another(owner, channel)
    return rate(server.port, replies, REPLIES, lambda: wait_for_alerts(deployment))


def run(engine, chat):
    with fresh_deployment(engine) as deployment:
        owner = (server := deployment.serve()).bootstrap()
        large, small, named = owner.new_channel(), owner.new_channel(), with_handle(owner)
        with deployment.store() as store:
            seed_members(store, owner, large, MEMBERS)
            wait_until_caught_up(store)

        def median_ms(channel, text):
            return statistics.median(post_ms(owner, channel, text) for _ in range(POSTS))

        plain, mention, lone, crowd, meanwhile, seconds = [], [], [], [], [], []
        for _ in range(RUNS):
            plain.append(median_ms(large, "hello all"))
            mention.append(median_ms(large, f"hello @{named.handle}"))
            lone.append(median_ms(small, "hello @channel"))
            wait_for_alerts(deployment)
            median_ms(large, "to warm up")
            began = time.perf_counter()
            crowd.append(post_ms(owner, large, "hello @channel"))
            meanwhile.append(p99([post_ms(owner, small, "hello all") for _ in range(POSTS)]))
            wait_for_alerts(deployment)
            seconds.append(time.perf_counter() - began)
        report("an ordinary post", plain, " ms")
        report("a mention of one person / ordinary", ratios(mention, plain), "x")
        report("@channel with no other member / ordinary", ratios(lone, plain), "x")
        report(f"@channel to {MEMBERS:,} members / ordinary", ratios(crowd, plain), "x")
        report("p99 of other posts meanwhile", meanwhile, " ms")
        report("until all are alerted", seconds, " s")
        rates = [alerted_replies_a_second(deployment, server, owner, small) for _ in range(RUNS)]
        report("replies, until each has its alert", rates, "/s")
