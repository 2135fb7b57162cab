"""How fast a webhook drains its backlog, against how fast the server takes posts."""

import asyncio
import itertools
import threading
import time

import httptools
import uvloop

from bench.posting import CHANNELS, PEOPLE, rate
from bench.rig import RUNS, at_least, fresh_deployment, ratios, report, wait_until_caught_up
from tests.harness.feeds import follow_entries
from tests.harness.load import request
from tests.harness.people import data

POSTS, LIVE_POSTS = 10_000, 20


class Accepting(asyncio.Protocol):
    """A receiver that costs next to nothing, since it shares the machine."""

    events = 0

    def connection_made(self, transport):
        self._transport, self._parser = transport, httptools.HttpRequestParser(self)
        self._body = b""

    def data_received(self, received):
        self._parser.feed_data(received)

    def on_body(self, piece):
        self._body += piece

    def on_message_complete(self):
        Accepting.events += self._body.count(b'"timestamp":') - self._body.count(b'"type":"batch"')
        self._body = b""
        self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")


def start_receiver():
    loop = uvloop.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Accepting, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"


def seconds_until_received(count, cause):
    began, goal = time.perf_counter(), Accepting.events + count
    result = cause()
    while Accepting.events < goal:
        assert time.perf_counter() < began + 600
        time.sleep(0.002)
    return time.perf_counter() - began, result


def run(engine, chat):
    url = start_receiver()
    with fresh_deployment(engine) as deployment, deployment.store() as store:
        server = deployment.serve()
        owner = server.bootstrap()
        people = [owner.new_user() for _ in range(PEOPLE)]
        channels = [owner.new_channel() for _ in range(CHANNELS)]
        pairs = itertools.cycle(itertools.product(channels, people))
        posts = [
            request("POST", channel.messages, person.token, {"content": line.content})
            for line, (channel, person) in zip(chat, pairs, strict=False)
            if "@" not in line.content
        ]

        def create(**wanted):
            return data(owner.post("/api/webhooks", json={"url": url} | wanted))["id"]

        def posting():
            return rate(server.port, posts, POSTS, lambda: wait_until_caught_up(store))

        def draining(after, **wanted):
            seconds, id = seconds_until_received(POSTS, lambda: create(after=after, **wanted))
            owner.delete(f"/api/webhooks/{id}")
            return POSTS / seconds

        def streaming(after):
            began = time.perf_counter()
            with follow_entries(owner, after) as stream:
                next(piece for piece in stream.response.iter_bytes() if b"event: ready" in piece)
            return POSTS / (time.perf_counter() - began)

        def beside(**wanted):
            id = create(**wanted)
            _, speed = seconds_until_received(POSTS, posting)
            owner.delete(f"/api/webhooks/{id}")
            return speed

        kinds = {
            "messages, in batches of 100": {"feed": "messages", "batchSize": 100},
            "audit entries, in batches of 100": {"feed": "audit", "batchSize": 100},
            "messages, one to a request": {"feed": "messages"},
        }
        posted, streamed, drained = [], [], {name: [] for name in kinds}
        for _ in range(RUNS):
            after = store.recorder.head()
            posted.append(posting())
            for name, wanted in kinds.items():
                drained[name].append(draining(after, **wanted))
            streamed.append(streaming(after))
        report("posts over HTTP", posted, "/s")
        for name, rates in drained.items():
            report(f"draining {name}", rates, "/s")
            target = at_least(1) if "batchSize" in kinds[name] else None
            report("  / posting", ratios(rates, posted), "x", target)
        report("replaying the revision stream / posting", ratios(streamed, posted), "x")
        for name in list(kinds)[::2]:
            speeds = [beside(**kinds[name]) / posting() for _ in range(RUNS)]
            report(f"posting beside {name} / alone", speeds, "x")

        create(feed="messages")
        waits = [
            seconds_until_received(1, lambda: owner.say(channels[0], "hello"))[0] * 1000
            for _ in range(LIVE_POSTS)
        ]
        report("from a post to its delivery", waits[1:], " ms")
