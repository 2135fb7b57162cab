"""What the Python client costs, beside the HTTP library that it is built on."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice

import httpx2
from threadlog_client import AsyncThreadlog, Threadlog

from bench.rig import RUNS, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.seeding import seed_messages

REQUESTS, FRAMES = 1000, 30_000
FROM_THE_START = {"Last-Event-ID": "0"}


class Blocking:
    def __init__(self, url, token, channel):
        self.channel, self.client = channel, Threadlog(url, token=token)
        self.http = httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {token}"})

    def requests(self):
        for _ in range(REQUESTS):
            assert self.client.get_channel(self.channel.id).data

    def bare_requests(self):
        for _ in range(REQUESTS):
            assert self.http.get(self.channel.path).json()["data"]

    def frames(self):
        for frame in self.client.stream_thread(self.channel.thread_id, after=0):
            if frame.event == "ready":
                break

    def bare_frames(self):
        with self.http.sse(self.channel.stream, headers=FROM_THE_START) as events:
            for event in events:
                if json.loads(event.data) and event.event == "ready":
                    break


class OnAsyncio:
    def __init__(self, url, token, channel):
        self.channel, self.client = channel, AsyncThreadlog(url, token=token)
        self.http = httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {token}"})

    async def requests(self):
        for _ in range(REQUESTS):
            assert (await self.client.get_channel(self.channel.id)).data

    async def bare_requests(self):
        for _ in range(REQUESTS):
            assert (await self.http.get(self.channel.path)).json()["data"]

    async def frames(self):
        async for frame in self.client.stream_thread(self.channel.thread_id, after=0):
            if frame.event == "ready":
                break

    async def bare_frames(self):
        async with self.http.sse(self.channel.stream, headers=FROM_THE_START) as events:
            async for event in events:
                if json.loads(event.data) and event.event == "ready":
                    break


def compare(what, ours, bare, measure, library="httpx2"):
    """Measure the two in turns, so that changes in the machine's speed touch both alike."""
    with_ours, with_bare = zip(*((measure(ours), measure(bare)) for _ in range(RUNS)), strict=True)
    report(what, with_ours)
    report(f"  {library} alone", with_bare)
    report(f"  the client / {library} alone", ratios(with_ours, with_bare), "x")


def compare_rates(kind, user, finish):
    def rate(count, work):
        began = time.perf_counter()
        finish(work())
        return count / (time.perf_counter() - began)

    compare(
        f"requests a second, {kind}", user.requests, user.bare_requests, partial(rate, REQUESTS)
    )
    compare(f"frames a second, {kind}", user.frames, user.bare_frames, partial(rate, FRAMES))


def import_milliseconds(module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    command = [sys.executable, "-E", "-c", code]  # With -E, bytecode is cached as it is for users.
    return min(float(subprocess.check_output(command)) for _ in range(3)) * 1000


@contextmanager
def filled_channel(engine, chat):
    """Yield a server, its owner, and a channel of `FRAMES` messages."""
    with fresh_deployment(engine) as deployment, deployment.store() as store:
        server = deployment.serve()
        owner = server.bootstrap()
        channel = owner.new_channel()
        seed_messages(store, ((owner, channel, one.content) for one in islice(cycle(chat), FRAMES)))
        wait_until_caught_up(store)
        yield server, owner, channel


def run(engine, chat):
    with filled_channel(engine, chat) as (server, owner, channel):
        compare_rates("blocking", Blocking(server.url, owner.token, channel), lambda done: done)
        with asyncio.Runner() as runner:
            compare_rates("on asyncio", OnAsyncio(server.url, owner.token, channel), runner.run)
    compare("milliseconds to import", "threadlog_client", "httpx2", import_milliseconds)
