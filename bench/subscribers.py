"""Many readers of server-sent events, cheap enough to share two cores with the server.

They parse nothing while timed. Each message holds one `MARK`, and they count those.
"""

import asyncio
import re
import time

from tests.harness.load import request

MARK = "~"
_MESSAGE_ID = re.compile(rb"id: (\d+)\nevent: message")


class Subscriber(asyncio.Protocol):
    def __init__(self, audience, after=None):
        self.audience, self.after, self.count, self.received = audience, after, 0, []
        self.opened = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        transport.write(self.audience.opening(self.after))

    def data_received(self, received):
        if not self.opened.done():
            self.opened.set_result(received[9:12])
        if self.after is not None:
            self.received.append(received)
        if count := received.count(b"~"):
            self.audience.arrivals.append((self.count, count, time.perf_counter()))
            self.count += count
            self.audience.delivered += count

    def ids(self):
        return list(map(int, _MESSAGE_ID.findall(b"".join(self.received))))


class Audience:
    def __init__(self, port, path, token=None):
        self._request = request("GET", path, token)
        self.port, self.subscribers, self.arrivals, self.delivered = port, [], [], 0

    def opening(self, after):
        resuming = b"" if after is None else b"Last-Event-ID: %d\r\n" % after
        headers = b"Accept: text/event-stream\r\n" + resuming + b"Content-Type"
        return self._request.replace(b"Content-Type", headers)

    async def grow(self, count, at_once=250):
        for start in range(0, count, at_once):
            await self.resume_from([None] * min(at_once, count - start))

    async def resume_from(self, afters):
        async def join(after):
            self.subscribers.append(subscriber := Subscriber(self, after))
            loop = asyncio.get_running_loop()
            await loop.create_connection(lambda: subscriber, "127.0.0.1", self.port)
            assert await subscriber.opened == b"200"

        await asyncio.gather(*map(join, afters))

    def forget(self):
        self.arrivals, self.delivered = [], 0
        for subscriber in self.subscribers:
            subscriber.count = 0

    async def until_delivered(self, total):
        """Return the time at which the last of that many messages arrived."""
        async with asyncio.timeout(120):
            while self.delivered < total:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return self.arrivals[-1][2]

    async def until_each_has(self, count):
        ended = await self.until_delivered(count * len(self.subscribers))
        assert {subscriber.count for subscriber in self.subscribers} == {count}
        return ended

    def close(self):
        for subscriber in self.subscribers:
            subscriber.transport.abort()


class Poster:
    """One connection, for one request at a time."""

    @classmethod
    async def connect(cls, port):
        poster = cls()
        poster._reader, poster.writer = await asyncio.open_connection("127.0.0.1", port)
        return poster

    async def send(self, payload):
        self.writer.write(payload)
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        assert head[9:12] in (b"201", b"202"), head
        await self._reader.readexactly(
            int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        )
