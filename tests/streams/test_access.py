"""Nothing appended after a loss of access is delivered, live or replayed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.load import post_all
from tests.harness.people import position, refused


def sign_out(owner, member, channel):
    return member.delete("/api/auth/session")


def remove(owner, member, channel):
    return owner.delete(f"{channel.path}/members/{member.id}")


def deactivate(owner, member, channel):
    return owner.post(f"{member.path}/deactivate")


def revoke_all(owner, member, channel):
    return member.again().post("/api/auth/sessions/revoke-all")


@pytest.mark.parametrize(
    ("lose", "reason", "refusal"),
    [
        (sign_out, "revoked", (401, "TOKEN_REVOKED")),
        (remove, "forbidden", (404, "NOT_FOUND")),
        (deactivate, "forbidden", (403, "ACCOUNT_DEACTIVATED")),
        (revoke_all, "revoked", (401, "TOKEN_REVOKED")),
    ],
)
@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_losing_access_amid_posts(server, owner, member, lose, reason, refusal):
    channel = owner.new_channel("private", [member])
    with member.follow(channel) as stream, ThreadPoolExecutor() as pool:
        stream.ready()
        posting = pool.submit(post_all, server, owner, channel, ["x"] * 600)
        frames = stream.take(20)
        lost_at = position(lose(owner, member, channel))
        owner.say(channel, "after")
        *rest, last = stream
        posting.result()
    assert (last.event, last.data) == ("closed", {"reason": reason})
    frames += rest
    assert frames[-1].id < lost_at
    assert frames == owner.replay(channel)[: len(frames)]
    assert refused(member.get(channel.stream, headers={"Last-Event-ID": "0"})) == refusal


def test_a_stream_closes_when_its_token_expires_and_resumes_with_a_new_one(embedded):
    owner = embedded.serve(auth_token_ttl=5).bootstrap()
    channel = owner.new_channel()
    with owner.follow(channel) as stream:
        ready, closed = stream
    assert (closed.event, closed.data) == ("closed", {"reason": "token_expired"})
    message = owner.refresh().say(channel, "meanwhile")
    assert [frame.data for frame in owner.replay(channel, ready.id)] == [message]


@pytest.mark.usefixtures("processes")  # A race needs the client and the server to run at once.
def test_changes_that_keep_access_do_not_disturb_a_stream(server, owner, member, channel):
    with member.follow(channel) as stream, ThreadPoolExecutor() as pool:
        stream.ready()
        posting = pool.submit(post_all, server, owner, channel, map(str, range(500)), 2)
        while not posting.done():
            member.refresh()
            owner.post(f"{channel.path}/members", json={"userId": member.id})
            remove(owner, member, channel)
        assert stream.take(500) == owner.replay(channel)
