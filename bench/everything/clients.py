"""Posting, listing and subscribing through each client, in the busy channel."""

import asyncio
import time

from threadlog_client import AsyncThreadlog, Threadlog

from bench.javascript_client import seconds_for

TIMES = 20


def use(office, stopwatch):
    server, person, thread_id = office.server, office.writer, office.busy.thread_id

    def add(name, work):
        began = time.perf_counter()
        for _ in range(TIMES):
            work()
        stopwatch.add(f"client {name}", (time.perf_counter() - began) / TIMES)

    with Threadlog(server.url, token=person.token) as client:
        add("post, Python", lambda: client.post_message(thread_id, content="hello"))
        add("list, Python", lambda: client.list_messages(thread_id))
        add("subscribe, Python", lambda: _until_live(client.subscribe_to_thread(thread_id)))
    with asyncio.Runner() as runner:
        client, run = AsyncThreadlog(server.url, token=person.token), runner.run
        add("post, asyncio", lambda: run(client.post_message(thread_id, content="hello")))
        add("list, asyncio", lambda: run(client.list_messages(thread_id)))
        add("subscribe, asyncio", lambda: run(_when_live(client.subscribe_to_thread(thread_id))))
        run(client.close())
    for work in ("post", "list", "subscribe"):
        seconds = seconds_for(work, server, person, office.busy, TIMES)
        stopwatch.add(f"client {work}, JavaScript", seconds / TIMES)


def _until_live(subscription):
    for frame in subscription:
        if frame.event == "ready":
            return


async def _when_live(subscription):
    async for frame in subscription:
        if frame.event == "ready":
            return
