"""The feed of everything that someone can see: resuming it, and holding it open."""

import asyncio
import statistics
import time
from itertools import cycle, islice
from typing import NamedTuple

import psutil
import uvloop

from bench.rig import RUNS, at_most, fresh_deployment, ratios, report, wait_until_caught_up
from bench.subscribers import MARK, Audience
from tests.harness.load import request, send_all
from tests.harness.people import Channel
from tests.harness.seeding import seed_messages

FEED = "/api/events/stream"
FEW, MANY, SEEN = 20_000, 200_000, 100
CHANNELS, BUSY_CHANNELS, STREAMS = 2000, 100, 500


class Workspace(NamedTuple):
    """Each person is given by their token."""

    owner: str
    """Sees every message, in the busy channels and in one that is public."""
    member: str
    """Sees only the messages of the public channel."""
    joiner: str
    """Sees the same as `member`, but is also in thousands of quiet private channels."""
    quiet: str
    """The path for posting to one of those."""
    head: int


def private_channels(server, person, count):
    wanted = ({"label": f"{person.id}-{n}", "visibility": "private"} for n in range(count))
    made = send_all(
        server.port, (request("POST", "/api/channels", person.token, c) for c in wanted)
    )
    return [Channel(answer.data["id"], answer.data["defaultThreadId"]) for answer in made]


def fill(server, store, owner, chat):
    """The public messages are spread among the last `FEW`, so both replays deliver the same."""
    member, joiner, public = owner.new_user(), owner.new_user(), owner.new_channel()
    quiet = private_channels(server, joiner, CHANNELS)
    busy = cycle(private_channels(server, owner, BUSY_CHANNELS))

    def posts():
        for number, line in enumerate(islice(cycle(chat), MANY)):
            is_public = number >= MANY - FEW and number % (FEW // SEEN) == 0
            yield owner, public if is_public else next(busy), MARK + line.content.replace(MARK, "")

    seed_messages(store, posts())
    wait_until_caught_up(store)
    head = store.recorder.head()
    return Workspace(owner.token, member.token, joiner.token, quiet[0].messages, head)


def resume(port, token, after, messages):
    """Seconds until `ready`, which must come after exactly this many messages."""

    async def read():
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
        began, count, end = time.perf_counter(), 0, b""
        writer.write(Audience(port, FEED, token).opening(after))
        while b"event: ready" not in end:
            received = await reader.read(2**20)
            assert received, "the stream ended"
            count, end = count + received.count(MARK.encode()), (end + received[-200:])[-200:]
        seconds = time.perf_counter() - began
        writer.close()
        assert count == messages
        return seconds

    return uvloop.run(read())


def report_growth(what, milliseconds_past):
    runs = [(milliseconds_past(FEW), milliseconds_past(MANY)) for _ in range(RUNS)]
    few, many = zip(*runs, strict=True)
    report(f"resuming past 200,000 hidden events, {what}", many, " ms")
    report("  past 20,000", few, " ms")
    report("  200,000 / 20,000", ratios(many, few), "x", at_most(1.5))


def measure_resuming(serve, workspace):
    for who, token in (("", workspace.member), (" in 2,000 channels", workspace.joiner)):

        def past(events, server, token=token):
            return 1000 * resume(server.port, token, workspace.head - events, SEEN)

        def on_a_new_node(events):
            server = serve()
            milliseconds = past(events, server)
            server.stop()
            return milliseconds

        report_growth(f"cold{who}", on_a_new_node)
        warm = serve()
        report_growth(
            f"warm{who}",
            lambda events, at=warm: statistics.median(past(events, at) for _ in range(9)),
        )
        warm.stop()
    server, everything = serve(), (workspace.owner, workspace.head - MANY, MANY)
    rates = [MANY / resume(server.port, *everything) for _ in range(RUNS)]
    report("replaying 200,000 events of 100 channels", rates, "/s")
    server.stop()


async def kilobytes_for_a_stream(server, token):
    audience, sizes = Audience(server.port, FEED, token), []
    for count in (50, STREAMS):
        await audience.grow(count)
        await asyncio.to_thread(resume, server.port, token, None, 0)  # It is ready after the rest.
        sizes.append(psutil.Process(server.pid).memory_full_info().uss)
    audience.close()
    return (sizes[1] - sizes[0]) / STREAMS / 1000


def measure_memory(serve, workspace):
    def on_a_new_node(token):
        server = serve()
        kilobytes = uvloop.run(kilobytes_for_a_stream(server, token))
        server.stop()
        return [kilobytes]

    many, few = on_a_new_node(workspace.joiner), on_a_new_node(workspace.member)
    report("memory for an idle stream of someone in 2,000 channels", many, " kB")
    report("  of someone in none", few, " kB")
    report("  2,000 / none", ratios(many, few), "x", at_most(1.5))


def run(engine, chat):
    with fresh_deployment(engine) as deployment, deployment.store() as store:
        server = deployment.serve(auth_token_ttl=86_400)
        workspace = fill(server, store, server.bootstrap(), chat)
        server.stop()
        measure_resuming(deployment.serve, workspace)
        measure_memory(deployment.serve, workspace)
