from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

from tests.harness.feeds import EVERYTHING, Socket, follow_everything, scope_of
from tests.harness.load import post_all
from tests.harness.people import position, refused


@pytest.mark.sqlite_only
def test_the_handshake_is_guarded_and_only_it_takes_a_token_in_the_url(server, member):
    for status, options in (
        (401, {"token": "wrong"}),
        (403, {"origin": "https://other.example"}),
        (404, {"path": "/api/events/stream"}),
        (404, {"path": "/health"}),
    ):
        with pytest.raises(InvalidStatus) as failure:
            Socket(member, **options)
        assert (failure.value.response.status_code, failure.value.response.body[:9]) == (
            status,
            b'{"error":',
        )
    for path in ("/api/events/stream", "/api/activity"):
        assert refused(server.stranger().get(path, params={"token": member.token})) == (
            401,
            "AUTH_REQUIRED",
        )
    assert refused(member.get("/api/activity")) == (400, "VALIDATION_ERROR")
    with Socket(member, origin=server.url) as socket:
        socket.say({"type": "ping"})
        assert socket.hear() == {"type": "pong"}
        member.delete("/api/auth/session")
        assert next(socket)[1:] == ("closed", {"reason": "revoked"})
        with pytest.raises(ConnectionClosedOK):
            socket.hear()
    assert member.token not in server.output


@pytest.mark.sqlite_only
def test_a_malformed_message_gets_an_error_and_the_socket_goes_on(owner, member, channel):
    subscribing = {"type": "subscribe", "scopes": [EVERYTHING]}
    with Socket(member).subscribe(scope_of(channel)).ready() as socket:
        for message in (
            *("{", "[]", "", b"\xff", '"\\ud800"', {"type": "dance"}, {"type": "subscribe"}),
            *(subscribing | {"after": after} for after in (-1, "x", 2**53)),
            subscribing | {"scopes": [{"kind": "channel"}]},
            subscribing | {"scopes": [EVERYTHING, scope_of(owner.new_channel("private"))]},
        ):
            socket.say(message)
            assert set(socket.hear()) == {"type", "code", "message"}
        said = owner.say(channel, "still here")
        assert next(socket).data == said
        assert [f.event for f in socket.subscribe(EVERYTHING, after=2**52).take(2)] == [
            "reset",
            "ready",
        ]


def test_overlapping_scopes_repeat_nothing(owner, channel):
    other = owner.new_channel()
    start = position(owner.try_say(other, "before"))
    owner.say(other, "missed")
    with Socket(owner).subscribe(scope_of(channel), after=start).ready() as socket:
        owner.say(channel, "one")
        assert next(socket).data["content"] == "one"
        replayed = socket.subscribe(EVERYTHING, after=str(start)).until("ready")
        assert [frame.data.get("content") for frame in replayed] == ["missed", None]
        owner.say(channel, "two")
        assert next(socket).data["content"] == "two"
        socket.say({"type": "unsubscribe", "scopes": [EVERYTHING]})
        assert socket.hear() == {"type": "subscribed", "scopes": [scope_of(channel)]}
        owner.say(other, "unwanted")
        owner.say(channel, "three")
        assert next(socket).data["content"] == "three"


@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_a_socket_that_fills_or_changes_its_scopes_under_load_loses_nothing(server, owner):
    channels = [owner.new_channel("private"), owner.new_channel()]
    with Socket(owner).subscribe(*map(scope_of, channels)).ready() as socket:
        said = [
            m for channel in channels for m in post_all(server, owner, channel, ["𝄞" * 2000] * 600)
        ]
        heard = []
        while len(heard) < len(said):
            if (message := socket.hear()).get("event") == "message.new":
                heard.append(message)
                if len(heard) % 100 == 0:
                    socket.say({"type": "subscribe", "scopes": [scope_of(channels[0])]})
    assert [m["id"] for m in heard] == sorted({m["id"] for m in heard})
    assert {m["data"]["id"] for m in heard} == {m["id"] for m in said}


def test_changes_to_channels_and_people_and_a_shutdown(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    member = owner.new_user()
    with (
        follow_everything(member).ready() as sse,
        Socket(member).subscribe(EVERYTHING).ready() as socket,
    ):
        channel = owner.new_channel(label="old")
        owner.patch(channel.path, json={"label": "new"})
        owner.post(f"{channel.path}/threads", json={"title": "More"})
        owner.post(f"{channel.path}/archive")
        owner.patch(owner.path, json={"displayName": "Renamed"})
        owner.post(f"/api/dm/{member.id}")
        frames = sse.take(9)
        assert [frame.event.removeprefix("channel.") for frame in frames] == [
            *("created", "joined", "updated", "updated", "updated", "user.updated"),
            *("created", "joined", "joined"),
        ]
        assert socket.take(9) == frames
        with follow_everything(member, frames[0].id - 1) as replay:
            assert next(replay).data["label"] == "new"
        assert server.stop() == 0
        assert next(sse)[1:] == next(socket)[1:] == ("closed", {"reason": "shutdown"})


def test_a_scope_replays_a_channel_that_was_joined_after_the_socket_opened(owner, member):
    said = owner.say(private := owner.new_channel("private"), "history")
    with Socket(member).subscribe(EVERYTHING).ready() as socket:
        owner.post(f"{private.path}/members", json={"userId": member.id})
        assert next(socket).event == "channel.joined"
        replayed = socket.subscribe(scope_of(private), after=0).until("ready")
    assert [f.event for f in replayed] == [
        "channel.created",
        "channel.joined",
        "message.new",
        "ready",
    ]
    assert replayed[2].data == said


@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_joins_and_removals_that_race_posts(server, owner, member):
    private = owner.new_channel("private")
    with ThreadPoolExecutor() as pool, follow_everything(member).ready() as stream:
        posting = pool.submit(post_all, server, owner, private, ["text"] * 700, 4)
        while not posting.done():
            owner.post(f"{private.path}/members", json={"userId": member.id})
            owner.delete(f"{private.path}/members/{member.id}")
        owner.patch(member.path, json={"displayName": "The end"})
        frames = stream.until("user.updated")
    assert posting.result() and [f.id for f in frames] == sorted({f.id for f in frames})
    changes = owner.everything(
        "/api/audit-log", userId=member.id, channelId=private.id, order="asc"
    )
    stays = [
        range(a["position"], b["position"])
        for a, b in zip(changes[::2], changes[1::2], strict=True)
    ]
    assert [f.id for f in frames if f.event == "channel.removed"] == [stay.stop for stay in stays]
    assert all(any(f.id in stay for stay in stays) for f in frames if f.event == "message.new")
