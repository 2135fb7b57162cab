"""5,000 subscribers who all come back at once, each from its own position, beside 0.1.0."""

import asyncio
import multiprocessing
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import uvloop

from bench.resuming import resume
from bench.rig import RUNS, at_most, fresh_deployment, p99, ratios, report
from bench.subscribers import MARK, Poster
from tests.harness.load import request
from tests.harness.past_releases import PastRelease
from tests.harness.people import position
from tests.harness.waiting import wait_for

STORM, MISSED, POSTS_A_SECOND = 5000, range(1, 200), 100
FEEDS = ("one thread", "everything")


async def posting_p99(port, post, is_over):
    """Each post goes when it is due, on a connection that is free, whatever became of the last."""

    async def send(due):
        poster = idle.pop(0) if idle else await Poster.connect(port)
        await poster.send(post)
        idle.append(poster)
        return time.perf_counter() - due

    idle, sent = [await Poster.connect(port) for _ in range(20)], []
    began = time.perf_counter()
    while not is_over(len(sent)):
        due = began + len(sent) / POSTS_A_SECOND
        await asyncio.sleep(max(due - time.perf_counter(), 0))
        sent.append(asyncio.create_task(send(min(due, time.perf_counter()))))
    waits = await asyncio.gather(*sent)
    for poster in idle:
        poster.writer.close()
    return 1000 * p99(waits)


def one_storm(engine, program, feed, chat, elsewhere):
    """Return posting's p99 before and during a storm on a new server, and the storm's seconds."""
    with fresh_deployment(engine) as deployment:
        server = deployment.serve(program=program)
        owner = server.bootstrap()
        reader, followed, other = (
            owner.new_user(),
            owner.new_channel(),
            owner.new_channel("private"),
        )
        post = request("POST", other.messages, owner.token, {"content": "meanwhile"})
        calm = uvloop.run(posting_p99(server.port, post, lambda count: count == 400))

        texts = (MARK + line.content.replace(MARK, "") for line in cycle(chat))
        ids = [position(owner.try_say(followed, text)) for text in islice(texts, MISSED.stop)]
        afters = [ids[-1 - missed] for missed in random.Random(1).choices(MISSED, k=STORM)]
        path = followed.stream if feed == FEEDS[0] else "/api/events/stream"
        stream, over = (server.port, path, reader.token, ids), deployment.directory / "over"
        elsewhere.submit(resume, *stream, afters[:1]).result()
        wait_for(lambda: server.metric("threadlog_open_streams") == 0)
        storm = elsewhere.submit(resume, *stream, afters, over)
        stormy = uvloop.run(posting_p99(server.port, post, lambda _: over.exists()))
        return calm, stormy, storm.result()


def run(engine, chat):
    elsewhere = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, elsewhere:
        past = PastRelease("0.1.0", "d1e2938", Path(folder)).threadlog
        for feed in FEEDS:
            rounds = [
                [one_storm(engine, program, feed, chat, elsewhere) for program in (None, past)]
                for _ in range(RUNS)
            ]
            ours, theirs = zip(*rounds, strict=True)
            calm, stormy, seconds = zip(*ours, strict=True)
            report(f"until 5,000 who follow {feed} have caught up", seconds, " s")
            report("  0.1.0", before := [one[2] for one in theirs], " s")
            report("  / 0.1.0", ratios(seconds, before), "x", at_most(0.5))
            report("posting p99 during that storm", stormy, " ms")
            report("  with no storm", calm, " ms")
            report("  storm / calm", ratios(stormy, calm), "x", at_most(5))
