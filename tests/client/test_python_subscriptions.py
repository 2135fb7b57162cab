"""The Python client's subscriptions."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import httpx2
import pytest
from threadlog_client import ThreadlogError
from threadlog_client import frames as frame_types

from tests.harness.people import data
from tests.harness.proxy import Proxy
from tests.harness.releases import ROOT
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only

CONTROL = ("ready", "progress", "replay_boundary", "reconnecting")


def news(subscription):
    return (frame for frame in subscription if frame.event not in CONTROL)


def until(event, frames):
    return next(frame for frame in frames if frame.event == event)


def stream(text):
    return httpx2.Response(200, text=text, headers={"Content-Type": "text/event-stream"})


def test_a_snapshot_comes_first_unless_it_resumes(client, owner, channel):
    owner.say(channel, "before")
    subscription = client.subscribe_to_thread(channel.thread_id)
    frames = news(subscription)
    assert [message["content"] for message in next(frames).data.data] == ["before"]
    first, second = (owner.say(channel, text) for text in ("one\u2028line", "two"))
    assert next(frames).data == first
    subscription.close()
    assert list(frames) == []
    for resumed in (
        client.subscribe_to_thread(channel.thread_id, after=subscription.position),
        client.subscribe_to_events(after=subscription.position),
    ):
        assert next(news(resumed)).data == second


def test_a_session_resumes_from_its_saved_position(client, tmp_path):
    id = client.create_session(cwd=str(tmp_path), behavior="direct").data["metadata"]["session_id"]
    subscription = client.subscribe_to_session(id)
    frames = news(subscription)
    start = next(frames).data.data["thread_event_boundary"]["sequence_id"]
    for mode in ("auto_approve", "manual"):
        client.set_approval_mode(id, mode=mode)
    assert next(frames).data["sequence_id"] == start + 1
    saved = json.loads(json.dumps(subscription.position))
    assert next(news(client.subscribe_to_session(id, after=saved))).data["sequence_id"] == start + 2


def test_a_restore_brings_a_new_snapshot_or_a_reset(connect, embedded, tmp_path):
    server = embedded.serve()
    owner = server.bootstrap()
    owner.say(channel := owner.new_channel(), "kept")
    with Proxy(server.port) as proxy:
        client = connect(f"http://127.0.0.1:{proxy.port}", owner)
        session = client.create_session(cwd=str(tmp_path)).data["metadata"]["session_id"]
        embedded.run("backup", tmp_path / "backup")
        thread = news(client.subscribe_to_thread(channel.thread_id))
        events = news(client.subscribe_to_session(session))
        plain = news(client.stream_thread(channel.thread_id, after=0))
        owner.say(channel, "lost")
        assert until("snapshot", thread).data.meta["total"] == 2
        assert [next(plain).data["content"] for _ in range(2)] == ["kept", "lost"]
        epoch = next(events).data.data["thread_event_boundary"]["epoch_id"]

        server.stop()
        embedded.run("restore", tmp_path / "backup", data_dir=tmp_path / "restored")
        restored = embedded.serve(data_dir=tmp_path / "restored")
        restored.stranger().sign_in(owner.email).say(channel, "meanwhile")
        proxy.target_port = restored.port
        assert [one["content"] for one in next(thread).data.data] == ["meanwhile", "kept"]
        assert next(events).data.data["thread_event_boundary"]["epoch_id"] != epoch
        assert next(plain).event == "reset" and next(plain).data["content"] == "meanwhile"
        client.post_message(channel.thread_id, content="after")
        assert [next(frames).data["content"] for frames in (thread, plain)] == ["after"] * 2
        client.set_approval_mode(session, mode="auto_approve")
        assert next(events).event == "session_event"


def test_a_silent_connection_is_replaced(connect, server, owner, channel):
    with Proxy(server.port) as proxy:
        client = connect(f"http://127.0.0.1:{proxy.port}", owner, silence_timeout=0.3)
        frames = iter(client.stream_thread(channel.thread_id))
        until("ready", frames)
        assert "ReadTimeout" in until("reconnecting", frames).data["message"]
        message = owner.say(channel, "meanwhile")
        assert next(news(frames)).data == message


def test_it_outlives_its_login_but_not_its_access(connect, server, owner, member):
    channel = owner.new_channel("private", [member])
    frames = iter(connect(server.url, member).stream_thread(channel.thread_id))
    until("ready", frames)
    data(member.post("/api/auth/sessions/revoke-all"))
    message = owner.say(channel, "to the next login")
    assert next(news(frames)).data == message
    until("ready", frames)
    data(owner.delete(f"{channel.path}/members/{member.id}"))
    with pytest.raises(ThreadlogError) as raised:
        next(news(frames))
    assert (raised.value.code, raised.value.details) == ("STREAM_CLOSED", {"reason": "forbidden"})
    with pytest.raises(ThreadlogError, match="NOT_FOUND"):
        next(iter(connect(server.url, member).stream_thread(channel.thread_id)))


def test_closing_the_client_wakes_a_loop_that_waits(connect, server, owner, channel):
    client, seen = connect(server.url, owner), []
    subscription = client.stream_thread(channel.thread_id)
    with ThreadPoolExecutor() as pool:
        loop = pool.submit(seen.extend, (frame.event for frame in subscription))
        wait_for(lambda: seen)
        socket = subscription._response.extensions["network_stream"].get_extra_info("socket")
        with socket.dup() as same_connection:
            client.close()
            assert same_connection.recv(1) == b""
        loop.result()
    assert set(seen) <= {"ready", "progress"}


def test_a_frame_that_was_cut_short_is_asked_for_again_and_damage_is_final(connect):
    answers = iter(
        [
            stream('id: 5\nevent: a\ndata: 1\n\n: heartbeat\n\nid: 6\nevent: b\ndata: {"cu'),
            httpx2.Response(500, json={"error": {"code": "INTERNAL_ERROR", "message": "No."}}),
            stream('event: live\ndata: 2\n\nevent: closed\ndata: {"reason": "shutdown"}\n\n'),
            stream('id: 6\nevent: b\ndata: 3\n\nevent: closed\ndata: {"reason": "damaged"}\n\n'),
        ]
    )
    client, seen = connect(token="t", answer=lambda _: next(answers)), []
    with pytest.raises(ThreadlogError) as raised:
        seen.extend(frame.data for frame in news(client.stream_events(after=0)))
    assert (seen, raised.value.details) == ([1, 2, 3], {"reason": "damaged"})
    assert [request.headers["Last-Event-ID"] for request in client.sent] == ["0", "5", "5", "5"]


def test_every_frame_in_the_manual_has_a_type():
    rows = re.findall(r"^\| (`[^|]*`) \|", (ROOT / "docs/realtime.md").read_text(), re.M)
    documented = set(re.findall(r"`([a-z]+\.[a-z]+)`", " ".join(rows)))
    frames = get_args(frame_types.WorkspaceFrame | frame_types.AuditFrame)
    typed = {event for frame in frames for event in get_args(get_args(frame)[0]) if "." in event}
    assert typed == documented | {"audit.entry"}


def test_the_revision_log_with_a_filter(client, owner, channel):
    message = owner.say(channel, "words")
    frames = news(client.stream_audit_entries(resource_id=message["id"], after=0))
    assert next(frames).data["action"] == "message.posted"
    owner.say(channel, "another")
    owner.remove(channel, message)
    assert next(frames).data["action"] == "message.deleted"
