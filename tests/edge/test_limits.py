"""Past each stated limit, under a cap on memory that taking the input in would break."""

import itertools
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from websockets import ConnectionClosed

from api.node import MAX_REQUESTS
from infra.runtime.processes import tune_process
from tests.harness.feeds import Socket
from tests.harness.governance import KNOWLEDGE, new_space
from tests.harness.load import posts, send_all
from tests.harness.people import refused
from tests.harness.waiting import wait_for

MEGABYTE = 2**20
ROOM = 150 * MEGABYTE


def status_of_flood(server, head, chunk):
    """Sends twice the room, unless the server hangs up first."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        with suppress(ConnectionError):
            for piece in (head.encode(), *itertools.repeat(chunk, 2 * ROOM // len(chunk))):
                connection.sendall(piece)
        return int(connection.recv(12)[9:])


def test_each_limit_is_refused_without_the_memory_to_hold_the_input(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    channel, process = owner.new_channel(), psutil.Process(server.pid)
    pages = f"{KNOWLEDGE}/spaces/{new_space(owner)}/pages"
    owner.upload("loads what uploads need", bytes(10 * MEGABYTE))
    process.rlimit(resource.RLIMIT_DATA, (cap := process.memory_info().data + ROOM, cap))

    def head(path, *more):
        return "\r\n".join(
            [
                f"POST {path} HTTP/1.1",
                "Host: 127.0.0.1",
                f"Authorization: Bearer {owner.token}",
                *more,
            ]
        )

    raw, chunked = b"x" * MEGABYTE, "Transfer-Encoding: chunked\r\n\r\n"
    chunk = b"%x\r\n%b\r\n" % (MEGABYTE, raw)
    part = '--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    upload = head(
        "/api/uploads",
        "Content-Type: multipart/form-data; boundary=b",
        f"{chunked}{len(part):x}",
        part,
        "",
    )
    assert status_of_flood(server, head(channel.messages, "X-Long: "), raw) == 431
    assert (
        status_of_flood(server, head(channel.messages, f"Content-Length: {2**40}\r\n\r\n"), raw)
        == 413
    )
    assert status_of_flood(server, head(channel.messages, chunked), chunk) == 413
    assert status_of_flood(server, upload, chunk) == 413
    invalid = (400, "VALIDATION_ERROR")
    for answer, refusal in (
        (owner.post(channel.messages, content=b"[" * MEGABYTE), invalid),
        (owner.try_say(channel, "@" * 500_000), (413, "MESSAGE_TOO_LARGE")),
        (owner.try_say(channel, "", attachmentIds=[channel.id] * 20_000), invalid),
        (owner.post(pages, json={"title": "t", "body": "x" * 500_000}), (413, "PAYLOAD_TOO_LARGE")),
        (owner.get("/api/messages/search", params={"q": "a " * 5000}), invalid),
    ):
        assert refused(answer) == refusal
    with Socket(owner) as activity, pytest.raises(ConnectionClosed):
        activity.say(raw + b"x")
        activity.hear()
    assert owner.say(channel, "still here")
    assert "MemoryError" not in server.output


def test_twice_the_load_gets_503s_in_flat_memory_and_it_recovers(embedded):
    tune_process()
    server = embedded.serve()
    owner = server.bootstrap()
    channel, process, statuses, memory = owner.new_channel(), psutil.Process(server.pid), [], []

    def flood():
        answers = send_all(server.port, posts(owner, channel, ["text"] * 8000), 2 * MAX_REQUESTS)
        statuses.extend(answer.status for answer in answers)
        memory.append(process.memory_info().rss)

    # A client that is short of CPU cannot outrun the server, so commits wait until it has.
    with ThreadPoolExecutor() as pool, embedded.store() as store, store.recorder.ordering_lock():
        first = pool.submit(flood)
        wait_for(lambda: "OVERLOADED" in server.output, 60)
    first.result()
    assert server.metric("threadlog_request_seconds_count", status="503")
    for _ in range(3):
        flood()
    assert set(statuses) == {201, 503}
    assert memory[-1] - memory[1] < 20 * MEGABYTE
    total = wait_for(lambda: owner.get(channel.messages).json().get("meta"))["total"]
    assert total == statuses.count(201)
    assert owner.say(channel, "recovered")
