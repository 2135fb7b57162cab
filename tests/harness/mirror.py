"""The check for any mutation: old state plus streamed frames, a fresh read and a rebuild agree."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import deepcopy

from projections.registry import PROJECTIONS
from tests.harness import client_state
from tests.harness.agents import Agent
from tests.harness.alerts import wait_for_alerts
from tests.harness.feeds import follow_everything
from tests.harness.lists import Lists
from tests.harness.people import position
from tests.released.answers import read, rows_of
from workers.projections.rebuild import finish_build


def apply_frames(messages, frames):
    """What a client does. It fails on a frame that is repeated, out of order or out of place."""
    _assert_in_order(frames)
    state = {message["id"]: message for message in messages}
    for frame in frames:
        assert (frame.data["id"] in state) == (frame.event != "message.new"), frame
        state[frame.data["id"]] = frame.data
    return list(state.values())


def _assert_in_order(frames):
    ids = [frame.id for frame in frames]
    assert ids == sorted(set(ids))


def rebuild_all(store):
    for projection in PROJECTIONS.values():
        for _ in finish_build(store, projection, store.catalog.begin(projection)):
            pass


@contextmanager
def mirrored(deployment, admin, channel, fills_every_list=False):
    """Wrap any mutation in this. No run may be making progress as it begins or ends.

    `admin` must be able to post to the channel throughout. Sessions are checked only if `admin` is
    a super admin. With `fills_every_list`, it also fails if any list is empty when it is compared.
    """
    wait_for_alerts(deployment)
    since = position(admin.get(channel.messages))
    with _sessions_mirrored(admin, since), _workspace_mirrored(admin, channel, since):
        yield
        wait_for_alerts(deployment)
    lists = Lists(admin.get("/openapi.json").json())
    fresh = lists.read(admin)
    if fills_every_list:
        empty = lists.empty_in(fresh)
        assert not empty, f"the mutations must put a row in these lists: {empty}"
    with deployment.store() as store:
        rebuild_all(store)
    for answers in fresh.values():
        for url, answer in answers.items():
            assert read(admin, url) == answer, f"a rebuild changed {url}"


@contextmanager
def _workspace_mirrored(admin, channel, since):
    old, last_words = client_state.read_workspace(admin), f"end {secrets.token_hex(4)}"

    def until_the_last_words(stream):
        frames = [next(stream)]
        while frames[-1].data.get("content") != last_words:
            frames.append(next(stream))
        return frames

    with (
        admin.follow(channel, since) as of_thread,
        follow_everything(admin, since) as of_everything,
        ThreadPoolExecutor() as pool,
    ):
        streams = (of_thread.ready(), of_everything.ready())
        reading = [pool.submit(until_the_last_words, stream) for stream in streams]
        try:
            yield
        finally:
            admin.say(channel, last_words)
        live_in_thread, live = (frames.result() for frames in reading)

    fresh = client_state.read_workspace(admin)
    with follow_everything(admin, since) as stream:
        replayed = stream.until("ready")[:-1]
    for frames, in_thread in ((live, live_in_thread), (replayed, admin.replay(channel, since))):
        state = _after(old, _logged(frames))
        for part in fresh:
            assert state[part] == fresh[part], f"the frames and a fresh read differ on {part}"
        # A thread's own stream does not say that an author has been renamed.
        renames = [frame for frame in frames if frame.event == "user.updated"]
        state = _after(old, sorted(_logged(in_thread) + renames, key=lambda frame: frame.id))
        assert state["messages"][channel.thread_id] == fresh["messages"][channel.thread_id]


def _logged(frames):
    """Leave out an agent's unfinished words, which are not in the log and have no id."""
    logged = [frame for frame in frames if not frame.event.startswith("stream.")]
    _assert_in_order(logged)
    return logged


def _after(old, frames):
    state = deepcopy(old)
    for frame in frames:
        client_state.apply_to_workspace(state, frame)
    return state


@contextmanager
def _sessions_mirrored(admin, since):
    """Each session is replayed, and one that is there from the start is also followed live."""

    def sessions():
        ids = [row["summary"]["session_id"] for row in rows_of(read(admin, "/sessions"))]
        return [Agent(admin, id) for id in ids]

    with ExitStack() as stack:
        old = {one.id: client_state.read_session(one) for one in sessions()}
        live = {id: [stack.enter_context(Agent(admin, id).follow(since))] for id in old}
        yield
        for session in sessions():
            fresh = client_state.read_session(session)
            with session.follow(since) as replay:
                for stream in (*live.get(session.id, ()), replay):
                    state = deepcopy(old.get(session.id) or client_state.new_session_state())
                    while state["sequence_id"] < fresh["sequence_id"]:
                        client_state.apply_to_session(state, stream.until("session_event")[-1].data)
                    assert state == fresh, "the frames and a fresh read differ on a session"
