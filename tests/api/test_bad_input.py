"""Bad input gets a 4xx in the usual shape that names the cause, and appends nothing."""

import json
import socket

import pytest

from tests.harness.people import PASSWORD, data, position, refused

pytestmark = pytest.mark.usefixtures("unused_server")

BODIES = [
    (b'{"content": ', "not valid JSON"),
    (b"content=hello", "not valid JSON"),
    (b'{"content": "\xff"}', "not valid JSON"),
    (b"[]", "JSON object"),
    (b"", "needs some text"),
    (b'{"content": 5}', "content: Input should be a valid string"),
    (b'{"content": null}', "content"),
    (b'{"content": "a\\u0000b"}', "content: holds a NUL"),
    (b'{"content": "a\x00b"}', "not valid JSON"),
    (b'{"content": "x", "a\\u0000": 1}', "NUL"),
    (b'{"content": "x", "unknown": [{"k": "\\u0000"}]}', "NUL"),
    (b'{"content": "\\ud83d"}', "surrogate"),
    (b'{"content": "x", "\\ude00": 1}', "surrogate"),
    (b'{"content": "x", "a": ' + b"[" * 32 + b"]" * 32 + b"}", "32 levels"),
    (b"[" * 100_000 + b"]" * 100_000, "32 levels"),
]


@pytest.fixture
def nothing_appended(owner, member, channel):
    before = position(owner.get(channel.messages))
    yield
    assert position(owner.get(channel.messages)) == before


def raw_exchange(server, payload):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(payload)
        reply = connection.makefile("rb")
        status, headers = int(reply.readline().split()[1]), {}
        while line := reply.readline().strip():
            headers |= [line.split(b": ", 1)]
        return status, json.loads(reply.read(int(headers[b"content-length"])))["error"]


@pytest.mark.sqlite_only
def test_bodies(member, channel, nothing_appended):
    for body, cause in BODIES:
        answer = member.post(channel.messages, content=body)
        assert refused(answer) == (400, "VALIDATION_ERROR"), body
        error = answer.json()["error"]
        assert cause in error["message"], body
        assert (error["field"], set(error["details"])) == ("body", {"formErrors", "fieldErrors"})


def test_bodies_that_only_look_bad(member, channel):
    nested = b"[" * 31 + b"]" * 31
    for body, content in {
        b'{"content": "\\\\u0000"}': "\\u0000",
        b'{"content": "' + b"[" * 99 + b'"}': "[" * 99,
        b'{"content": "x", "unknown": ' + nested + b"}": "x",
        b'\xef\xbb\xbf{"content": "\\ud83d\\ude00"}\r\n': "😀",
    }.items():
        assert (
            data(member.post(channel.messages, content=body), 201)["message"]["content"] == content
        )


def test_urls(member, channel, nothing_appended):
    for url, cause in {
        f"{channel.messages}/%00": "NUL",
        f"{channel.messages}/%ED%A0%BD": "UTF-8",
        f"{channel.messages}?cursor=%00": "NUL",
        f"{channel.messages}?%00=1": "NUL",
        "/api/channels?q=%F0%9F": "UTF-8",
        "/nowhere/%00": "NUL",
        f"{channel.messages}?limit=0": "limit",
        f"{channel.messages}?limit=many": "limit",
        f"{channel.messages}?direction=up": "direction",
        f"{channel.messages}?senderId=7": "senderId: must be a UUID",
    }.items():
        answer = member.get(url)
        assert refused(answer) == (400, "VALIDATION_ERROR"), url
        assert cause in str(answer.json()["error"])
    assert refused(member.get("/api/threads/'; DROP TABLE events/messages")) == (404, "NOT_FOUND")


@pytest.mark.sqlite_only
def test_headers(server, member, channel, nothing_appended):
    head = f"POST {channel.messages} HTTP/1.1\r\nHost: localhost\r\n".encode()
    head += f"Authorization: Bearer {member.token}\r\nContent-Length: 15\r\n".encode()
    for key, cause in ((b"a\0b", "NUL"), (b"\xed\xa0\xbd", "UTF-8")):
        payload = head + b"Idempotency-Key: " + key + b'\r\n\r\n{"content":"x"}'
        status, error = raw_exchange(server, payload)
        assert (status, error["code"], cause in error["message"]) == (400, "VALIDATION_ERROR", True)


@pytest.mark.sqlite_only
def test_an_oversized_body_is_refused_before_it_is_sent(server, member, channel, nothing_appended):
    head = f"POST {channel.messages} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Authorization: Bearer {member.token}\r\nContent-Length: {2**20 + 1}\r\n\r\n"
    status, error = raw_exchange(server, head.encode())
    assert (status, error["code"], "1 MiB" in error["message"]) == (413, "PAYLOAD_TOO_LARGE", True)
    chunked = member.post(channel.messages, content=iter([b" " * 2**16] * 17))
    assert refused(chunked) == (413, "PAYLOAD_TOO_LARGE")


@pytest.mark.sqlite_only
def test_the_frameworks_own_failures_have_the_usual_shape(member, channel):
    for path in ("/api/nothing", "/api/channels/", "/docs/static/nothing.js"):
        assert refused(member.get(path)) == (404, "NOT_FOUND")
    answer = member.put(channel.messages)
    assert (refused(answer), answer.headers["allow"]) == ((405, "METHOD_NOT_ALLOWED"), "GET, POST")


@pytest.mark.sqlite_only
def test_a_fault_of_ours_is_a_fixed_500_and_logs_hold_nothing_that_users_sent(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()
    message = owner.say(channel, "marker text")
    owner.post(channel.messages, content=b'{"content": "marker text')
    with deployment.store() as store:
        damage = "UPDATE events SET private = ? WHERE name = 'message.posted' RETURNING 1"
        store.database.rows(damage, '{"content": "marker text')
    answer = owner.get(f"{channel.messages}/{message['id']}?q=marker")
    assert refused(answer) == (500, "INTERNAL_ERROR")
    assert answer.json()["error"]["message"] == "Something went wrong on the server."
    server.stop()
    entries = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    (failed,) = [entry for entry in entries if entry["event"] == "request failed"]
    assert (failed["error"], bool(failed["trace"])) == ("JSONDecodeError", True)
    for secret in ("marker", PASSWORD, owner.token, owner.cookies["nessie_refresh"]):
        assert secret not in server.output


@pytest.mark.sqlite_only
def test_oversized_headers_are_refused(server):
    head = b"GET /api/nothing HTTP/1.1\r\nHost: localhost\r\nPadding: "
    assert raw_exchange(server, head + b"x" * 65_000 + b"\r\n\r\n")[0] == 404
    status, error = raw_exchange(server, head + b"x" * 66_000)
    assert (status, "64 KiB" in error["message"]) == (431, True)
