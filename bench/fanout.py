"""One thread's posts going out to many subscribers, beside Nchan."""

import asyncio
import statistics
import time
from typing import NamedTuple

import psutil
import uvloop

from bench.peers import nchan
from bench.rig import RUNS, at_least, at_most, fresh_deployment, p99, ratios, report
from bench.subscribers import MARK, Audience, Poster
from tests.harness.load import request
from tests.harness.waiting import wait_for

BURST_POSTS, BURST_CONNECTIONS = 500, 16
BURST_TARGETS, P99_TARGETS = {"sqlite": 6, "postgresql": 4}, {"sqlite": 1.25, "postgresql": 1.5}


class Target(NamedTuple):
    port: int
    stream: str
    token: str | None
    post: bytes
    process: psutil.Process


async def burst(target, audience):
    async def keep_posting(poster):
        for _ in remaining:
            await poster.send(target.post)
        poster.writer.close()

    remaining, posters = (
        iter(range(BURST_POSTS)),
        [await Poster.connect(target.port) for _ in range(BURST_CONNECTIONS)],
    )
    audience.forget()
    began = time.perf_counter()
    await asyncio.gather(*map(keep_posting, posters))
    return (
        BURST_POSTS
        * len(audience.subscribers)
        / (await audience.until_each_has(BURST_POSTS) - began)
    )


async def latency(target, audience, rate, posts):
    """From when each post was due, so that a slow answer hides no delay."""
    poster = await Poster.connect(target.port)
    audience.forget()
    began, due = time.perf_counter(), []
    for number in range(posts):
        scheduled = began + number / rate
        if (early := scheduled - time.perf_counter()) > 0:
            await asyncio.sleep(early)
            scheduled = time.perf_counter()
        due.append(scheduled)
        await poster.send(target.post)
    await audience.until_each_has(posts)
    poster.writer.close()
    return 1000 * p99(
        [at - due[n] for first, count, at in audience.arrivals for n in range(first, first + count)]
    )


async def measure(target):
    audience = Audience(target.port, target.stream, target.token)

    async def grow(count):
        await audience.grow(count)
        await latency(target, audience, 5, 2)  # To warm up, and to see that all are live.
        return target.process.memory_full_info().uss

    try:
        at_first = await grow(100)
        kilobytes = (await grow(9900) - at_first) / 9900 / 1000
        many = await latency(target, audience, 2, 20)
        audience.close()
        await asyncio.to_thread(
            wait_for, lambda: target.process.cpu_percent(0.5) < 10, 120, "them to have left"
        )
        audience = Audience(target.port, target.stream, target.token)
        await grow(1000)
        return (
            await latency(target, audience, 20, 100),
            many,
            kilobytes,
            await burst(target, audience),
        )
    finally:
        audience.close()


def one_round(engine, text):
    """On new processes, since memory that was used once is not given back."""
    with fresh_deployment(engine) as deployment, nchan(deployment.directory) as (port, worker):
        server = deployment.serve()
        owner = server.bootstrap()
        channel = owner.new_channel()
        post = request("POST", channel.messages, owner.token, {"content": text})
        # Nchan is given the very frame that Threadlog makes.
        published = request("POST", "/pub?id=a", body=owner.say(channel, text))
        ours = uvloop.run(
            measure(
                Target(server.port, channel.stream, owner.token, post, psutil.Process(server.pid))
            )
        )
        server.discard()
        return ours, uvloop.run(measure(Target(port, "/sub?id=a", None, published, worker)))


def run(engine, chat):
    text = MARK + "x" * round(statistics.mean(len(line.content) for line in chat))
    ours, theirs = (
        list(zip(*side, strict=True))
        for side in zip(*(one_round(engine, text) for _ in range(RUNS)), strict=True)
    )
    rows = [
        ("p99 to 1,000 at 20 posts/s", " ms", at_most(P99_TARGETS[engine])),
        ("p99 to 10,000 at 2 posts/s", " ms", at_most(1.5)),
        ("memory for each of 10,000 idle streams", " kB", at_most(2)),
        ("deliveries in a burst to 1,000", "/s", at_least(BURST_TARGETS[engine])),
    ]
    for (what, unit, target), own, nchans in zip(rows, ours, theirs, strict=True):
        report(what, own, unit)
        report("  Nchan", nchans, unit)
        report("  Threadlog / Nchan", ratios(own, nchans), "x", target)
