"""The access log has a line for every request, and nothing that a client wrote."""

import json
import socket

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.harness.hooks import new_hook
from tests.harness.people import PASSWORD, data
from tests.harness.waiting import wait_for

MESSAGES = "/api/threads/{threadId}/messages"


def lines_of(server):
    whole = server.output.splitlines(keepends=True)
    return [json.loads(one) for one in whole if '"request",' in one and one.endswith("\n")]


def test_it_is_off_by_default(embedded):
    server = embedded.serve()
    server.bootstrap().new_channel()
    server.stop()
    assert '"serving"' in server.output and not lines_of(server)


def test_every_kind_of_request(embedded):
    server = embedded.serve(access_log="true", rate_limit_thread_message_ip="1/hour")
    owner, stranger = server.bootstrap(), server.stranger()
    hook = new_hook(owner, channel := owner.new_channel())
    seen = 3
    wait_for(lambda: len(lines_of(server)) == seen)
    user, no_one = ("user", owner.id), ("anonymous", None)

    def logged():
        nonlocal seen
        (line,) = wait_for(lambda: lines_of(server)[seen:], what="a line")
        seen += 1
        assert line["seconds"] >= 0 and line["request"] and line["address"] == "127.0.0.1"
        return line["method"], line["route"], line["status"], (line["actor_type"], line["actor"])

    with owner.follow(channel) as stream:
        stream.ready()
        message = owner.say(channel, "marker")
        assert logged() == ("POST", MESSAGES, 201, user)
        assert next(stream).data == message
    assert logged() == ("GET", "/api/threads/{threadId}/stream", 200, user)
    (entry,) = data(owner.get("/api/audit-log", params={"action": "message.posted"}))
    assert logged() == ("GET", "/api/audit-log", 200, user)
    posting, streaming = lines_of(server)[3:5]
    assert posting["request"] == entry["requestId"] and streaming["seconds"] > posting["seconds"]

    owner.try_say(channel, "marker")
    assert logged() == ("POST", MESSAGES, 429, user)
    owner.get("/api/messages/search?q=marker")
    assert logged() == ("GET", "/api/messages/search", 200, user)
    hook.say("marker")
    assert logged() == ("POST", "/api/hooks/{token}", 200, ("hook", hook.id))
    stranger.post(f"{hook.url}marker")
    assert logged() == ("POST", "/api/hooks/{token}", 404, no_one)
    stranger.get(channel.messages, headers={"Authorization": "Bearer marker"})
    assert logged() == ("GET", MESSAGES, 401, no_one)
    stranger.get("/health")
    assert logged() == ("GET", "/health", 200, no_one)

    stranger.post(f"{hook.url}/marker")
    assert logged() == ("POST", None, 404, no_one)
    stranger.post(hook.url, headers={"Host": "marker.example"})
    assert logged() == ("POST", None, 403, no_one)
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"GET /marker\0 HTTP/1.1\r\n\r\n")
        assert logged() == (None, None, 400, no_one)

    activity = f"ws://127.0.0.1:{server.port}/api/activity?token="
    with connect(activity + owner.token, proxy=None):
        pass
    assert logged() == ("GET", "/api/activity", 101, user)
    with pytest.raises(InvalidStatus):
        connect(activity + "marker", proxy=None)
    assert logged() == ("GET", "/api/activity", 401, no_one)

    with owner.follow(channel) as stream:
        stream.ready()
        server.stop()
    assert logged() == ("GET", "/api/threads/{threadId}/stream", 200, user)
    output = server.output.partition("curl ")[2].partition("\n")[2]  # This follows the set-up link.
    for secret in ("marker", PASSWORD, owner.token, hook.token, channel.thread_id):
        assert secret not in output and "/health" in output
