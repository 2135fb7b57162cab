"""A subscriber gets past any number of events that it may not see, and is told how far it is."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from api.streams.hub import Hub
from api.streams.sink import HEARTBEAT, FrameSink, at_position
from api.streams.stream import PROGRESS_EVENTS
from infra.log.log import following
from tests.harness.feeds import EVERYTHING, Socket, follow_everything, scope_of
from tests.harness.people import data, position
from tests.harness.seeding import seed_messages


def test_a_replay_past_hidden_messages_reports_progress_and_resumes_from_it(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    member = owner.new_user()
    hidden, public = owner.new_channel("private"), owner.new_channel()
    shared, lost = (owner.new_channel("private", [member]) for _ in range(2))
    start = position(owner.try_say(public, "before"))
    with deployment.store() as store:

        def say_much_in_private():
            seed_messages(store, [(owner, hidden, "hidden")] * (2 * PROGRESS_EVENTS))

        say_much_in_private()
        seed_messages(store, [(owner, public, "in public"), (owner, shared, "shared")])
        say_much_in_private()
    data(owner.delete(f"{lost.path}/members/{member.id}"))

    def replay(after):
        with follow_everything(member, after).with_progress() as stream:
            return stream.until("ready")

    def shown(frames):
        return [f.data.get("content", f.event) for f in frames if f.event != "progress"]

    with ThreadPoolExecutor(50) as pool:
        replays = list(pool.map(replay, [start] * 50))
    for frames in replays:
        assert shown(frames) == ["in public", "shared", "channel.removed", "ready"]
        ids = [frame.id for frame in frames[:-1]]
        assert ids == sorted(set(ids))

    frames = replays[0]
    assert frames[0] == (frames[0].id, "progress", {"position": frames[0].id})
    for number, frame in enumerate(frames[:-1]):
        assert shown(replay(frame.id)) == shown(frames[number + 1 :])

    for scope, expected in ((EVERYTHING, shown(frames)), (scope_of(shared), ["shared", "ready"])):
        with Socket(member).subscribe(scope, after=start).with_progress() as socket:
            heard = socket.until("ready")
        assert (heard[0].event, shown(heard)) == ("progress", expected)


def test_each_live_feed_reports_progress_in_place_of_a_heartbeat(embedded):
    owner = embedded.serve().bootstrap()
    member, quiet, hidden = owner.new_user(), owner.new_channel(), owner.new_channel("private")
    with ExitStack() as stack:
        opened = member.follow(quiet), follow_everything(member), Socket(member)
        opened[-1].subscribe(EVERYTHING)
        feeds = [stack.enter_context(feed).ready().with_progress() for feed in opened]
        reached = position(owner.try_say(hidden, "not for them"))
        for feed in feeds:
            assert next(feed) == (reached, "progress", {"position": reached})


class Recording(FrameSink):
    def __init__(self):
        self.frames = []

    @staticmethod
    def pack(frames):
        return frames

    def try_send(self, packed):
        self.frames += packed
        return True


def test_a_subscriber_that_waits_for_a_page_gets_heartbeats(in_process):
    async def frames_written(store):
        async with following(store.recorder, store.signals) as log:
            hub, sink = Hub(log), Recording()
            with hub.subscribing(sink, 5, takes_progress=True) as subscriber:
                hub.send_heartbeats()
                subscriber.position = 9
                hub.send_heartbeats()
                hub.send_heartbeats()
            hub.send_heartbeats()
        return sink.frames

    with in_process.store() as store:
        written = asyncio.run(frames_written(store))
    assert written == [HEARTBEAT, at_position("progress", 9), HEARTBEAT]
