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
    def __init__(self, audience):
        self.audience, self.count, self.received = audience, 0, []
        self.opened = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport
        transport.write(self.audience.opening)

    def data_received(self, received):
        if not self.opened.done():
            self.opened.set_result(received[9:12])
        if self.audience.is_resuming:
            self.received.append(received)
        if count := received.count(b"~"):
            self.audience.arrivals.append((self.count, count, time.perf_counter()))
            self.count += count
            self.audience.delivered += count


class Audience:
    def __init__(self, port, path, token=None, after=None):
        headers = "Accept: text/event-stream\r\n" + (
            "" if after is None else f"Last-Event-ID: {after}\r\n"
        )
        self.opening = request("GET", path, token).replace(
            b"Content-Type", headers.encode() + b"Content-Type"
        )
        self.port, self.subscribers, self.arrivals, self.delivered = port, [], [], 0
        self.is_resuming = after is not None

    async def grow(self, count, at_once=250):
        async def join():
            _, subscriber = await asyncio.get_running_loop().create_connection(
                lambda: Subscriber(self), "127.0.0.1", self.port
            )
            self.subscribers.append(subscriber)
            assert await subscriber.opened == b"200"

        for start in range(0, count, at_once):
            await asyncio.gather(*(join() for _ in range(min(at_once, count - start))))

    def forget(self):
        self.arrivals, self.delivered = [], 0
        for subscriber in self.subscribers:
            subscriber.count = 0

    async def until_each_has(self, count):
        """Gives when the last one did."""
        async with asyncio.timeout(120):
            while self.delivered < count * len(self.subscribers):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert {subscriber.count for subscriber in self.subscribers} == {count}
        return self.arrivals[-1][2]

    def ids(self):
        """Each different sequence of them that a resuming subscriber has had."""
        streams = (b"".join(subscriber.received) for subscriber in self.subscribers)
        return {tuple(map(int, _MESSAGE_ID.findall(stream))) for stream in streams}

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
