"""Bounded load on loopback, from a client cheap enough to share two cores with the server."""

import asyncio
import time
from typing import NamedTuple

import orjson
import uvloop


class Answer(NamedTuple):
    status: int
    head: bytes
    body: bytes
    seconds: float

    @property
    def data(self):
        return orjson.loads(self.body)["data"]


def request(method, path, token=None, body=None, key=None):
    content = b"" if body is None else orjson.dumps(body)
    lines = [f"{method} {path} HTTP/1.1", "Host: 127.0.0.1", "User-Agent: threadlog-load"]
    lines += [f"Authorization: Bearer {token}"] if token else []
    lines += [f"Idempotency-Key: {key}"] if key else []
    lines += ["Content-Type: application/json", f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(lines).encode() + content


def posts(person, channel, contents):
    return (request("POST", channel.messages, person.token, {"content": c}) for c in contents)


class _Client(asyncio.Protocol):
    def __init__(self, work, answers, done):
        self.work, self.answers, self.done, self.buffer = work, answers, done, b""

    def connection_made(self, transport):
        self.transport = transport
        self.send_next()

    def send_next(self):
        self.index, payload = next(self.work, (None, None))
        if payload is None:
            self.transport.close()
        else:
            self.sent_at = time.perf_counter()
            self.transport.write(payload)

    def data_received(self, received):
        self.buffer += received
        head, whole, body = self.buffer.partition(b"\r\n\r\n")
        length = head.lower().partition(b"content-length: ")[2].partition(b"\r\n")[0]
        unended = not length and b"chunked" in head and not body.endswith(b"0\r\n\r\n")
        if whole and len(body) >= int(length or 0) and not unended:
            self.buffer = b""
            seconds = time.perf_counter() - self.sent_at
            self.answers[self.index] = Answer(int(head[9:12]), head, body, seconds)
            self.send_next()

    def connection_lost(self, error):
        self.done.set_result(None)


def send_all(port, requests, connections=16, seconds=600):
    """An answer for each request, in order. None for one that was sent and never answered."""

    async def run():
        loop = asyncio.get_running_loop()
        endings = [loop.create_future() for _ in range(connections)]
        async with asyncio.timeout(seconds):
            for done in endings:
                try:
                    await loop.create_connection(
                        lambda done=done: _Client(work, answers, done), "127.0.0.1", port
                    )
                except ConnectionError:
                    done.set_result(None)
            await asyncio.gather(*endings)

    def numbered():
        for index, payload in enumerate(requests):
            answers.append(None)
            yield index, payload

    answers = []
    work = numbered()
    uvloop.run(run())
    return answers


def post_all(server, person, channel, contents, connections=16):
    answers = send_all(server.port, posts(person, channel, contents), connections)
    assert {answer and answer.status for answer in answers} == {201}
    return [answer.data["message"] for answer in answers]
