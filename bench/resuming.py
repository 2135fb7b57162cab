"""One long replay."""

import time
from bisect import bisect_right
from itertools import cycle, islice

import uvloop

from bench.rig import RUNS, at_least, fresh_deployment, ratios, report, wait_until_caught_up
from bench.subscribers import MARK, Audience
from infra.log.row import COLUMNS
from tests.harness.seeding import seed_messages

EVENTS = 100_000
REPLAY_TARGETS = {"sqlite": 0.3, "postgresql": 0.5}


def resume(port, path, token, ids, afters, over=None):
    """Return the seconds until a subscriber from each of `afters` has exactly the later `ids`.

    The file `over` is made before they leave.
    """
    due = [ids[bisect_right(ids, after) :] for after in afters]

    async def all_at_once():
        audience, began = Audience(port, path, token), time.perf_counter()
        try:
            await audience.resume_from(afters)
            ended = await audience.until_delivered(sum(map(len, due)))
        finally:
            if over:
                over.touch()
        assert [one.ids() for one in audience.subscribers] == list(map(list, due))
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


def run(engine, chat):
    with fresh_deployment(engine) as deployment, deployment.store() as store:
        server = deployment.serve()
        owner = server.bootstrap()
        long = owner.new_channel()
        texts = (MARK + line.content.replace(MARK, "") for line in islice(cycle(chat), EVENTS))
        seed_messages(store, ((owner, long, text) for text in texts))
        head, stream = store.recorder.head(), (server.port, long.stream, owner.token)
        wait_until_caught_up(store)
        replays, bare = zip(
            *(
                (
                    EVENTS / resume(*stream, range(head - EVENTS + 1, head + 1), [head - EVENTS]),
                    EVENTS / bare_read(store, long.thread_id),
                )
                for _ in range(RUNS)
            ),
            strict=True,
        )
        report("replaying 100,000 events to one reader", replays, "/s")
        report("  the bare driver reading those rows", bare, "/s")
        report("  replay / driver", ratios(replays, bare), "x", at_least(REPLAY_TARGETS[engine]))
