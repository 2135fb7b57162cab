"""One long replay, and 5,000 subscribers who all come back at once."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice

import uvloop

from bench.rig import (
    RUNS,
    at_least,
    at_most,
    fresh_deployment,
    p99,
    ratios,
    report,
    wait_until_caught_up,
)
from bench.subscribers import MARK, Audience, Poster
from infra.log.row import COLUMNS
from tests.harness.load import request
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

EVENTS, STORM, BEHIND, POSTS_A_SECOND = 100_000, 5000, 100, 100
REPLAY_TARGETS = {"sqlite": 0.3, "postgresql": 0.5}


def resume(port, path, token, after, subscribers, events, over=None):
    """Seconds until each has exactly these events. `over` is set before they leave."""

    async def all_at_once():
        audience, began = Audience(port, path, token, after), time.perf_counter()
        try:
            await audience.grow(subscribers, at_once=subscribers)
            ended = await audience.until_each_has(events)
        finally:
            if over:
                over.touch()
        assert audience.ids() == {tuple(range(after + 1, after + 1 + events))}
        audience.close()
        return ended - began

    return uvloop.run(all_at_once())


def bare_read(store, thread_id):
    with store.database.connect() as connection:
        cursor, began = connection.connection.cursor(), time.perf_counter()
        sql = f"SELECT {COLUMNS} FROM events WHERE thread = ? ORDER BY position"
        cursor.execute(store.database.placeholders(sql), (thread_id,))
        count = sum(map(len, iter(lambda: cursor.fetchmany(1000), [])))
        assert count >= EVENTS
        return time.perf_counter() - began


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


def run(engine, chat):
    elsewhere = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with fresh_deployment(engine) as deployment, deployment.store() as store, elsewhere:
        server = deployment.serve()
        owner = server.bootstrap()
        long, other = owner.new_channel(), owner.new_channel()
        texts = (MARK + line.content.replace(MARK, "") for line in islice(cycle(chat), EVENTS))
        seed_messages(store, ((owner, long, text) for text in texts))
        head, stream = store.recorder.head(), (server.port, long.stream, owner.token)
        wait_until_caught_up(store)
        replays, bare = zip(
            *(
                (
                    EVENTS / resume(*stream, head - EVENTS, 1, EVENTS),
                    EVENTS / bare_read(store, long.thread_id),
                )
                for _ in range(RUNS)
            ),
            strict=True,
        )
        report("replaying 100,000 events to one reader", replays, "/s")
        report("  the bare driver reading those rows", bare, "/s")
        report("  replay / driver", ratios(replays, bare), "x", at_least(REPLAY_TARGETS[engine]))

        post = request("POST", other.messages, owner.token, {"content": "meanwhile"})
        elsewhere.submit(resume, *stream, head - 1, 1, 1).result()

        def one_storm():
            calm = uvloop.run(posting_p99(server.port, post, lambda count: count == 400))
            (over := deployment.directory / "over").unlink(missing_ok=True)
            storm = elsewhere.submit(resume, *stream, head - BEHIND, STORM, BEHIND, over)
            stormy = uvloop.run(posting_p99(server.port, post, lambda _: over.exists()))
            seconds = storm.result()
            wait_for(lambda: server.metric("threadlog_open_streams") == 0)
            return calm, stormy, seconds

        calm, stormy, seconds = zip(*(one_storm() for _ in range(RUNS)), strict=True)
    report("until 5,000 have each had their 100 events", seconds, " s")
    report("posting p99 during that storm", stormy, " ms")
    report("  with no storm", calm, " ms")
    report("  storm / calm", ratios(stormy, calm), "x", at_most(5))
