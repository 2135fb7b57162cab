"""A crowd that reconnects shares the latest frames, and each gets what they would have alone."""

import asyncio
import random
from contextlib import closing
from types import SimpleNamespace

import pytest
import uvloop

from api.streams.hub import CROWD
from projections.frames.feeds.pages import Pages
from projections.frames.feeds.recent import MAX_EVENTS
from tests.harness.feeds import EVERYTHING, Socket, follow_everything, scope_of
from tests.harness.nodes import serving_here, streams_waiting
from tests.harness.people import data, position
from tests.harness.seeding import seed_messages
from tests.streams.test_three_feeds import VERBS, Chat


@pytest.fixture
def own_reads(monkeypatch):
    """The pages that subscribers of this process have read from the log for themselves."""
    reads, read = [], Pages._read
    monkeypatch.setattr(Pages, "_read", lambda *how: reads.append(how) or read(*how))
    return reads


def in_a_crowd(deployment, store, check):
    """Call `check` with a second node of the store, on which a crowd is waiting."""

    async def run():
        async with serving_here(deployment, store) as (node, url), streams_waiting(node.hub, CROWD):
            await asyncio.to_thread(check, SimpleNamespace(url=url))

    uvloop.run(run())


def replayed(stream):
    with closing(stream.response):
        return stream.until("ready")[:-1]


def test_each_gets_the_frames_of_a_lone_replay(deployment, store, own_reads):
    owner, rng = deployment.serve().bootstrap(), random.Random(3)
    chat = Chat(owner, [owner.new_user() for _ in range(3)], store)
    feeds = [
        follow_everything,
        lambda person, after: person.follow(chat.public, after),
        lambda person, after: Socket(person).subscribe(
            EVERYTHING, scope_of(chat.public), after=after
        ),
    ]

    def check(crowded):
        events = set()
        for _ in range(20):
            for _ in range(10):
                verb = rng.choice([verb for verb in VERBS if verb != "switch"])
                chat.act(rng, verb, rng.choice(chat.people), rng.choice(chat.channels))
            for follow in feeds:
                person, after = rng.choice(chat.people), rng.randint(0, store.recorder.head())
                with person.on(crowded) as there:
                    frames = replayed(follow(there, after))
                assert frames == replayed(follow(person, after))
                events.update(frame.event for frame in frames)
        assert events >= {"message.deleted", "channel.removed", "alert.created", "thread.read"}

    in_a_crowd(deployment, store, check)
    assert len(own_reads) < 10


def test_shared_frames_show_nothing_that_has_changed_since(embedded, own_reads):
    owner = embedded.serve().bootstrap()
    channel = owner.new_channel()
    edited, deleted, erased = (owner.say(channel, f"old-{n}") for n in range(3))
    changes = {
        "old-0": lambda: owner.edit(channel, edited, "new"),
        "old-1": lambda: owner.remove(channel, deleted),
        "old-2": lambda: owner.post(f"/api/messages/{erased['id']}/erase"),
        "old-name": lambda: owner.patch(owner.path, json={"displayName": "new"}),
        "old-label": lambda: owner.patch(channel.path, json={"label": "new"}),
    }
    data(owner.patch(owner.path, json={"displayName": "old-name"}))
    data(owner.patch(channel.path, json={"label": "old-label"}))

    def check(crowded):
        with owner.on(crowded) as there:
            for text, change in changes.items():
                assert text in str(replayed(follow_everything(there, 0)))
                data(change())
                assert text not in str(replayed(follow_everything(there, 0)))

    with embedded.store() as store:
        in_a_crowd(embedded, store, check)
    assert len(own_reads) < len(changes)


@pytest.mark.parametrize(("missed", "is_shared"), [(MAX_EVENTS, True), (MAX_EVENTS + 1, False)])
def test_a_long_replay_in_a_crowd_is_whole(embedded, own_reads, missed, is_shared):
    owner = embedded.serve().bootstrap()
    channel = owner.new_channel()
    start = position(owner.try_say(channel, "before"))

    def check(crowded):
        with owner.on(crowded) as there:
            ids = [frame.id for frame in replayed(there.follow(channel, start))]
        assert ids == list(range(start + 1, start + 1 + missed))

    with embedded.store() as store:
        seed_messages(store, ((owner, channel, str(number)) for number in range(missed)))
        in_a_crowd(embedded, store, check)
    assert bool(own_reads) != is_shared
