"""A subscriber misses nothing and sees nothing twice."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.load import post_all
from tests.harness.mirror import apply_frames
from tests.harness.people import as_framed, data, position, refused
from tests.harness.waiting import wait_for


@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_a_reader_that_drops_at_random_gets_each_message_once_in_order(server, member, channel):
    rng, frames, last_id = random.Random(7), [], 0
    with ThreadPoolExecutor() as pool:
        posting = pool.submit(post_all, server, member, channel, map(str, range(800)), 4)
        while len(frames) < 800:
            with member.follow(channel, last_id) as stream:
                for _ in range(rng.randint(0, 60)):
                    frame = next(stream)
                    last_id = frame.id
                    frames += [frame] if frame.event != "ready" else []
                    if len(frames) == 800:
                        break
    assert apply_frames([], frames) == member.history(channel)
    assert {frame.data["id"] for frame in frames} == {m["id"] for m in posting.result()}
    assert member.replay(channel, last_id) == []


def test_without_an_id_the_stream_starts_live(owner, member, channel):
    before = position(member.try_say(channel, "before"))
    for after in (None, ""):
        with member.follow(channel, after) as stream:
            ready = next(stream)
            assert ready == (ready.id, "ready", {"position": ready.id})
            assert ready.id >= before
            member.say(owner.new_channel(), "elsewhere")
            answer = member.try_say(channel, "after")
            assert next(stream) == (position(answer), "message.new", data(answer)["message"])
    assert stream.response.headers["content-type"].startswith("text/event-stream")


def test_a_position_is_refused_or_reset_but_never_met_with_silence(member, channel):
    for garbage in ("abc", "-1", "1.5", "1e3", "+1", "1_0", "1 2", str(2**53), "9" * 5000):
        answer = member.get(channel.stream, headers={"Last-Event-ID": garbage})
        assert refused(answer) == (400, "VALIDATION_ERROR"), garbage
        assert "Last-Event-ID" in answer.json()["error"]["message"]
    head = position(member.try_say(channel, "at the head"))
    assert member.replay(channel, head) == []
    with member.follow(channel, head + 1) as stream:
        assert stream.take(2) == [(head, event, {"position": head}) for event in ("reset", "ready")]
        member.say(channel, "live again")
        assert next(stream).data["content"] == "live again"


def test_awkward_text_is_one_intact_event(member, channel):
    texts = [
        "a\rb",
        "a\r\n\r\nb",
        "a\u2028b\u2029",
        "a\u0085b",
        "\nid: 9\n\ndata: x\n\n",
        "\ufeffa\x1c",
    ]
    with member.follow(channel) as stream:
        stream.ready()
        for text in texts:
            member.say(channel, text)
        live = stream.take(len(texts))
    assert [frame.data["content"] for frame in live] == texts
    assert member.replay(channel) == live
    assert [message["content"] for message in member.history(channel)] == texts
    # A client that splits on every Unicode line break also sees whole lines.
    lines = member.try_follow(channel, 0).iter_lines()
    assert [next(lines)[:4] for _ in range(4 * len(texts))] == ["id: ", "even", "data", ""] * len(
        texts
    )


@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_a_list_taken_during_edits_resumes_exactly(owner, member, channel):
    messages = [member.say(channel, str(number)) for number in range(10)]
    enough = threading.Event()

    def keep_editing(seed):
        rng = random.Random(seed)
        for number in range(2000):
            data(member.edit(channel, rng.choice(messages), f"{seed}.{number}"))
            if enough.is_set():
                return

    def list_at_a_new_position():
        listed = owner.get(channel.messages, params={"order": "asc"})
        return position(listed) not in map(position, lists) and listed

    with ThreadPoolExecutor() as pool:
        editors = [pool.submit(keep_editing, seed) for seed in range(3)]
        lists = []
        for _ in range(10):
            lists.append(wait_for(list_at_a_new_position))
        enough.set()
        assert [editor.result() for editor in editors] == [None] * 3
    fresh, everything = owner.history(channel), owner.replay(channel)
    for listed in lists:
        frames = owner.replay(channel, position(listed))
        assert frames == [frame for frame in everything if frame.id > position(listed)]
        assert apply_frames(map(as_framed, data(listed)), frames) == fresh


def test_replay_shows_no_text_that_was_edited_away_or_deleted(owner, member, channel):
    with member.follow(channel) as stream:
        stream.ready()
        message = owner.say(channel, "marker one")
        for text in ("marker two", "marker three"):
            owner.edit(channel, message, text)
        deleted = data(owner.remove(channel, message))
        live = stream.take(4)
    events = ["message.new", "message.updated", "message.updated", "message.deleted"]
    assert [frame.event for frame in live] == events
    for start, after in enumerate([0, *(frame.id for frame in live)]):
        assert member.replay(channel, after) == [f._replace(data=deleted) for f in live[start:]]
    assert "marker" not in str(deleted)


@pytest.mark.usefixtures("processes")  # It posts 10 MB, which would slow the quick tests.
def test_a_message_deleted_during_a_replay_is_not_shown_when_the_reader_gets_there(
    server, member, channel
):
    post_all(server, member, channel, ["𝄞" * 4000] * 600)
    with member.follow(channel, 0) as paused, member.follow(channel) as live:
        live.ready()
        marker = member.say(channel, "marker")
        assert next(live).data == marker
        deleted = data(member.remove(channel, marker))
        assert next(live).data == deleted
        assert [frame.data for frame in paused.until("ready")[600:-1]] == [deleted, deleted]
