"""Many streams, slow readers, and readers that have gone."""

import asyncio
import http.client
import json
import selectors
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import cycle

import httpx
import psutil
import pytest
import uvloop

from tests.harness.deployment import BOOTSTRAP_TOKEN, THREADLOG, Deployment, is_gone
from tests.harness.load import post_all, posts, request
from tests.harness.nodes import serving_here, streams_waiting
from tests.harness.people import Person, refused
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.usefixtures("processes")

LARGE = "𝄞" * 4000  # Four bytes each, and nothing for search to index.
UPGRADE = (
    b"Upgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def slow_socket(server, person, channel, after=None):
    """A stream with a tiny receive buffer, which is read only when the test says so."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.sock = socket.socket()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
    connection.sock.settimeout(60)
    connection.sock.connect(("127.0.0.1", server.port))
    headers = {"Authorization": f"Bearer {person.token}"}
    headers |= {} if after is None else {"Last-Event-ID": str(after)}
    connection.request("GET", channel.stream, headers=headers)
    response = connection.getresponse()
    response.connection = connection
    return response


def read_message_ids(response, count):
    ids = []
    while len(ids) < count:
        line = response.readline()
        assert line, "the stream ended"
        if line.startswith(b'data: {"id"'):
            ids.append(json.loads(line[6:])["id"])
    return ids


def client_ports(server):
    sockets = psutil.Process(server.pid).net_connections("tcp")
    return {s.raddr.port for s in sockets if s.raddr and s.laddr.port == server.port}


def accepted_sockets(stack, server, count):
    address = ("127.0.0.1", server.port)
    crowd = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(count)]
    wait_for(lambda: {one.getsockname()[1] for one in crowd} <= client_ports(server))
    return crowd


def open_streams(stack, person, channel, count):
    return [stack.enter_context(person.follow(channel, 0)).ready() for _ in range(count)]


def outcomes_of(sockets, since):
    """For each socket, the start of its answer and the seconds until it came. Empty if cut off."""
    outcomes = {}
    with selectors.DefaultSelector() as selector:
        for one in sockets:
            selector.register(one, selectors.EVENT_READ)
        while len(outcomes) < len(sockets):
            ready = selector.select(60)
            assert ready, "some were neither answered nor cut off"
            seconds = time.monotonic() - since
            for key, _ in ready:
                start = b""
                with suppress(ConnectionResetError):
                    start = key.fileobj.recv(12)
                outcomes[key.fileobj] = start, seconds
                selector.unregister(key.fileobj)
    return outcomes


def test_open_streams_hold_no_database_connection(server, member, channel):
    with ExitStack() as stack:
        streams = open_streams(stack, member, channel, 200)
        message = member.say(channel, "to all")
        assert member.history(channel) == [message]
        assert [next(stream).data for stream in streams] == [message] * 200


def test_150_streams_and_concurrent_posts_with_256_descriptors(deployment):
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *THREADLOG]
    server = deployment.serve(program=limited)
    assert psutil.Process(server.pid).rlimit(psutil.RLIMIT_NOFILE) == (256, 256)
    owner = server.bootstrap()
    channel = owner.new_channel()
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        streams = open_streams(stack, owner, channel, 150)
        lists = pool.map(owner.get, [channel.messages, "/api/channels", "/api/audit-log"] * 10)
        post_all(server, owner, channel, map(str, range(100)), connections=32)
        assert {listed.status_code for listed in lists} == {200}
        expected = owner.replay(channel)
        assert all(stream.take(100) == expected for stream in streams)


def test_a_stalled_reader_costs_bounded_memory_and_loses_nothing(embedded):
    server = embedded.serve(program=THREADLOG)  # A fork's memory would tell of its parent's.
    owner = server.bootstrap()
    channel, process = owner.new_channel(), psutil.Process(server.pid)
    # The same load first with no reader, so that caches and pools are already at their size.
    post_all(server, owner, owner.new_channel(), [LARGE] * 2500)
    before = process.memory_info().rss
    stalled = [slow_socket(server, owner, channel) for _ in range(4)]
    with owner.follow(channel) as healthy, ThreadPoolExecutor() as pool:
        reading = pool.submit(healthy.ready().take, 3200)
        post_all(server, owner, channel, [LARGE] * 3200)  # 51 MB
        frames = reading.result(60)
    expected = [frame.data["id"] for frame in frames]
    assert process.memory_info().rss - before < 30e6
    before = process.memory_info().rss
    stalled += [slow_socket(server, owner, channel, after=0) for _ in range(30)]
    assert [read_message_ids(replay, 1) for replay in stalled[4:]] == [expected[:1]] * 30
    assert process.memory_info().rss - before < 80e6
    # On a slow machine it has been dropped by now, and resumes.
    read = []
    with suppress(http.client.IncompleteRead, ConnectionResetError):
        while len(read) < 3200:
            read += read_message_ids(stalled[0], 1)
    resumed = slow_socket(server, owner, channel, after=frames[len(read) - 1].id if read else 0)
    assert read + read_message_ids(resumed, 3200 - len(read)) == expected


def test_a_long_replay_to_a_slow_reader_holds_up_no_one(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    # This is ten of the longest pages, and several times what the buffers on the way can hold.
    with deployment.store() as store:
        seed_messages(store, ((owner, channel, str(number)) for number in range(10_000)))
    posted = []
    slow = slow_socket(server, owner, channel, after=0)
    with owner.follow(channel) as other:
        other.ready()
        ids = []
        for _ in range(50):
            ids += read_message_ids(slow, 200)
            posted.append(owner.say(channel, "meanwhile"))
            assert next(other).data == posted[-1]
    ids += read_message_ids(slow, 50)
    assert len(set(ids)) == 10_050
    assert ids[-50:] == [message["id"] for message in posted]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_aborted_streams_are_forgotten(server, member, channel):
    with member.follow(channel) as stream:
        stream.ready()
        wait_for(lambda: server.metric("threadlog_open_streams") == 1)
    ports = set()
    for _ in range(1000):
        with closing(slow_socket(server, member, channel)) as response:
            ports.add(response.connection.sock.getsockname()[1])
            response.connection.close()
    # These leave while they are still waiting for their turn to open.
    crowd = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(200)]
    upgrade = request("GET", "/api/activity", member.token).replace(b"Host:", UPGRADE + b"Host:")
    for one, opening in zip(crowd, cycle([request("GET", channel.stream, member.token), upgrade])):
        one.sendall(opening)
    for one in crowd:
        one.close()
    with member.follow(channel) as stream:
        stream.ready()
    wait_for(lambda: server.metric("threadlog_open_streams") == 0)
    wait_for(lambda: not ports & client_ports(server), what="the sockets to close")


def test_a_crowd_of_new_connections_waits_behind_an_old_one_and_is_all_served(embedded):
    server = embedded.serve()
    owner, process = server.bootstrap(), psutil.Process(server.pid)
    channel, numbers = owner.new_channel(), [str(number) for number in range(301)]
    with ExitStack() as stack:
        old, *crowd = accepted_sockets(stack, server, 301)
        old.sendall(request("GET", "/health"))
        # The head and the body may arrive apart, and none of them may be left in the socket.
        with http.client.HTTPResponse(old) as response:
            response.begin()
            assert response.status == 200 and response.read()
        process.suspend()
        for one, post in zip([*crowd, old], posts(owner, channel, numbers), strict=True):
            one.sendall(post)
        process.resume()
        assert {one.recv(4096)[:12] for one in (old, *crowd)} == {b"HTTP/1.1 201"}
    stored = [message["content"] for message in owner.history(channel)]
    assert sorted(stored, key=int) == numbers
    assert stored.index("300") < 150


def test_streams_past_the_bound_on_waiting_are_refused_and_can_come_back(embedded):
    """The server runs in this process, so that tasks can stand in for 16,384 sockets."""

    def assert_refused(owner, channel):
        with closing(owner.try_follow(channel)) as answer:
            assert answer.status_code == 503
            answer.read()
            assert refused(answer) == (503, "OVERLOADED")

    async def check(store):
        async with serving_here(embedded, store) as (node, url):
            owner = await asyncio.to_thread(Person(url).bootstrap, BOOTSTRAP_TOKEN)
            channel = await asyncio.to_thread(owner.new_channel)
            async with streams_waiting(node.hub, 16_384) as crowd:
                await asyncio.to_thread(assert_refused, owner, channel)
                assert not any(one.done() for one in crowd), "one within the bound was refused"
            with ExitStack() as stack:
                await asyncio.to_thread(open_streams, stack, owner, channel, 10)

    with embedded.store() as store:
        uvloop.run(check(store))


def test_sigterm_gives_a_waiting_crowd_two_and_a_half_seconds(embedded):
    """How many are answered in that time depends on the machine, so this is what it checks.

    Each request is answered, or is cut off no sooner than promised. If the machine had time for a
    request that came after the whole crowd, then it had time for all of them.
    """
    server = embedded.serve()
    owner, process = server.bootstrap(), psutil.Process(server.pid)
    channel = owner.new_channel()
    post = request("POST", channel.messages, owner.token, {"content": LARGE})
    with ExitStack() as stack:
        (stream,) = open_streams(stack, owner, owner.new_channel(), 1)
        last, unfinished, *crowd = everyone = accepted_sockets(stack, server, 452)
        process.suspend()
        for one in everyone:
            one.sendall(post[:-1] if one in (last, unfinished) else post)
        signalled_at = time.monotonic()
        process.terminate()
        process.resume()
        with suppress(StopIteration, httpx.TransportError, ConnectionError):
            next(stream)  # It is told to close as the server begins to stop.
            last.sendall(post[-1:])
        outcomes = outcomes_of(everyone, signalled_at)
    answered = {one for one, (start, _) in outcomes.items() if start == b"HTTP/1.1 201"}
    for start, seconds in (outcomes[one] for one in everyone if one not in answered):
        assert (start, seconds >= 2.5) == (b"", True), f"{start} came after {seconds} s"
    assert unfinished not in answered
    if last in answered:
        assert answered >= set(crowd)
    assert server.popen.wait(15) == 0


def test_sigterm_tells_each_stream_and_leaves_no_child(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel, busy, children = owner.new_channel(), owner.new_channel(), server.children()
    stalled = slow_socket(server, owner, busy)
    post_all(server, owner, busy, [LARGE] * 400)
    with ExitStack() as stack, closing(stalled):
        streams = open_streams(stack, owner, channel, 50)
        assert server.stop() == 0
        for stream in streams:
            assert [frame[1:] for frame in stream] == [("closed", {"reason": "shutdown"})]
    wait_for(lambda: children and all(map(is_gone, children)))
    assert '"level": "error"' not in server.output


def watch_a_quiet_a_slow_and_a_stalled_reader(server):
    owner = server.bootstrap()
    quiet, busy = slow_socket(server, owner, owner.new_channel()), owner.new_channel()
    stalled = slow_socket(server, owner, busy)
    port, began = stalled.connection.sock.getsockname()[1], time.monotonic()
    post_all(server, owner, busy, [LARGE] * 600)
    slow = slow_socket(server, owner, busy, after=0)

    def read_slowly_past_the_limit():
        assert slow.read(2048)
        return time.monotonic() - began > 36 and port not in client_ports(server)

    wait_for(read_slowly_past_the_limit, 60, "the stalled reader to be dropped")
    assert any(line.startswith(b":") for line in quiet)
    # The kernel's list of connections can skip one while others come and go.
    kept = {reader.connection.sock.getsockname()[1] for reader in (quiet, slow)}
    wait_for(lambda: kept <= client_ports(server), 5, "both readers to be listed")
    return server


@pytest.fixture(scope="module", autouse=True)
def watching_readers(request, tmp_path_factory):
    """A stalled reader has 30 seconds, so the last test's wait passes while the others run."""
    last_test = test_quiet_and_slow_readers_stay_and_a_stalled_one_is_dropped.__name__
    if not any(item.name == last_test for item in request.session.items):
        yield None
        return
    with ThreadPoolExecutor() as pool, Deployment(tmp_path_factory.mktemp("stall")) as deployment:
        yield pool.submit(watch_a_quiet_a_slow_and_a_stalled_reader, deployment.serve())


def test_quiet_and_slow_readers_stay_and_a_stalled_one_is_dropped(watching_readers):
    server = watching_readers.result()  # This raises any assertion that failed there.
    assert '"level": "error"' not in server.output
