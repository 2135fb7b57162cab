"""What Threadlog needs of its connections to Redis, on the event loop that its processes use."""

import asyncio
import socket
import struct
from contextlib import suppress
from math import inf

import pytest
import uvloop
from redis.asyncio import Redis as RedisClient

from infra.database.redis import redis_pool
from infra.jobs.redis import RedisQueue


class Relay:
    """Passes so many requests on to Redis. Then it resets every connection, or falls silent."""

    def __init__(self, port, silently):
        self.port, self.silently, self.requests_left = port, silently, inf

    async def serve(self, from_client, to_client):
        if self.requests_left:
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self.port)
            replies = asyncio.create_task(self.pass_replies(from_redis, to_client))
            with suppress(OSError):
                while (request := await from_client.read(65536)) and self.requests_left:
                    self.requests_left -= 1
                    to_redis.write(request)
            replies.cancel()
            to_redis.close()
        with suppress(OSError):
            if self.silently:
                await from_client.read()
        reset(to_client)

    async def pass_replies(self, from_redis, to_client):
        while reply := await from_redis.read(65536):
            to_client.write(reply)
            if not (self.requests_left or self.silently):
                reset(to_client)
                break


def reset(writer):
    if not writer.is_closing():
        at_once = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        writer.transport.abort()


@pytest.mark.parametrize("silently", [False, True], ids=["reset", "silent"])
def test_redis_may_fail_at_any_step_of_an_offer(redis, silently):
    """A reset once ended the worker, and a silence kept a connection from its pool for good."""

    async def main():
        relay, direct = Relay(redis.port, silently), redis.fresh_url()
        listener = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
        relayed = direct.replace(f":{redis.port}/", f":{listener.sockets[0].getsockname()[1]}/")
        queue = RedisQueue(f"{relayed}?max_connections=1&socket_timeout=0.1", "test")
        async with listener, RedisClient.from_url(direct) as client:
            for step in (0, 1, 2, 3, inf):
                relay.requests_left = inf
                await client.flushdb()
                async with asyncio.timeout(20):
                    while not await client.keys("test:jobs:*"):
                        await queue.offer("job", "while it is well")
                relay.requests_left = step
                await queue.offer("job", "as it fails")
                await queue.offer("job", "after it has failed")

    uvloop.run(main())


def test_a_task_that_uses_redis_can_be_cancelled_at_any_moment(redis):
    """A run never ended if the task that repeats its words lost its cancellation."""

    async def main():
        client = RedisClient.from_pool(redis_pool(redis.fresh_url()))

        async def publish_for_ever():
            while not over:
                await client.publish("topic", "text")

        for turns in range(60):
            task, over = asyncio.create_task(publish_for_ever()), False
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            over = True
            await asyncio.wait([task])
            assert task.cancelled()
            assert await client.echo("my own reply") == b"my own reply"
        await client.aclose()

    uvloop.run(main())
