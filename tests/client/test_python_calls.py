"""The Python client's calls: signing in, retries, pages and files."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from types import SimpleNamespace
from uuid import UUID, uuid4

import httpx2
import pytest
from threadlog_client import Threadlog, ThreadlogError
from threadlog_client._sync import transport

from tests.harness.deployment import BOOTSTRAP_TOKEN
from tests.harness.people import PASSWORD, data, position
from tests.harness.proxy import Proxy
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("unused_server")]


def error_of(call, *arguments, **keywords):
    with pytest.raises(ThreadlogError) as raised:
        call(*arguments, **keywords)
    return raised.value


def count(client, path):
    return sum(request.url.path == path for request in client.sent)


def failure(status, code, **headers):
    return httpx2.Response(
        status, json={"error": {"code": code, "message": "No."}}, headers=headers
    )


def in_turn(*answers):
    remaining = iter(answers)

    def answer(_):
        if isinstance(one := next(remaining), Exception):
            raise one
        return httpx2.Response(one.status_code, headers=one.headers, content=one.content)

    return answer


def test_a_field_that_is_left_out_is_kept_and_none_clears_it(client, owner, channel):
    client.change_channel(channel.id, topic="a topic", description="a description")
    changed = client.change_channel(channel.id, topic=None)
    assert (changed.data["topic"], changed.data["description"]) == (None, "a description")
    assert changed.position == position(owner.get("/api/channels"))
    assert client.request("get", channel.path).data == {"data": changed.data}


def test_a_refusal_has_the_servers_code_on_either_surface(client, channel):
    invalid = error_of(client.post_message, channel.thread_id, content="x" * 4001)
    assert (invalid.status, invalid.outcome_unknown) == (413, False)
    invalid = pickle.loads(pickle.dumps(error_of(client.create_channel, label="")))
    assert (invalid.code, list(invalid.details["fieldErrors"])) == ("VALIDATION_ERROR", ["label"])
    missing = error_of(client.get_session, channel.id)
    assert (missing.status, missing.code) == (404, "NOT_FOUND")


def test_an_id_cannot_lead_to_another_route(client, owner, channel):
    for id in ("", ".", "..", None):
        assert error_of(client.get_channel, id).code == "VALIDATION_ERROR"
    assert client.sent == []
    assert error_of(client.get_channel, f"{channel.id}?").status in (400, 404)
    message = owner.say(channel, "hello")
    assert client.add_reaction(channel.thread_id, message["id"], "#️⃣").data is None


def test_wrong_settings_are_refused_at_once():
    for url, settings in (
        ("127.0.0.1:5454", {}),
        ("http://127.0.0.1", {"email": "a@example.com"}),
        ("http://127.0.0.1", {"email": "a@example.com", "password": "p", "token": "t"}),
        ("http://127.0.0.1", {"attempts": 0}),
    ):
        with pytest.raises(ValueError):
            Threadlog(url, **settings)


def test_an_error_does_not_quote_the_token(connect, server):
    error = error_of(connect(server.url, token="a secret\n").me)
    assert (error.code, "secret" in repr(error), error.__cause__) == (
        "VALIDATION_ERROR",
        False,
        None,
    )


def test_calls_that_meet_an_expiry_together_share_one_refresh(connect, in_process):
    server = in_process.serve(auth_token_ttl=1)
    with Proxy(server.port) as proxy, ThreadPoolExecutor(8) as pool:
        client = connect(f"http://127.0.0.1:{proxy.port}")
        owner = {"email": "owner@example.com", "display_name": "Owner", "password": PASSWORD}
        first = client.bootstrap(bootstrap_token=BOOTSTRAP_TOKEN, **owner).data
        server.stop()
        server = in_process.serve(auth_refresh_grace=0)  # The next token will last.
        proxy.target_port = server.port
        headers, stranger = {"Authorization": f"Bearer {first['token']}"}, server.stranger()
        wait_for(lambda: stranger.get("/api/auth/me", headers=headers).status_code == 401)
        with proxy.holding(b"POST /api/auth/refresh", reply=True):
            calls = [pool.submit(client.me) for _ in range(7)]
            # The server refuses the token before it has read this file.
            upload = pool.submit(client.upload_file, ("large", bytes(8 * 2**20)))
            wait_for(lambda: count(client, "/api/auth/me") + count(client, "/api/uploads") >= 8)
        logins = {call.result().data["session"]["sessionId"] for call in calls}
        assert upload.result().response.status_code == 201
    assert logins == {first["me"]["session"]["sessionId"]}
    assert (count(client, "/api/auth/refresh"), count(client, "/api/auth/session")) == (1, 0)


def test_it_signs_in_again_to_the_same_context_until_the_password_is_wrong(
    connect, server, owner, member
):
    team = data(owner.post("/api/teams", json={"name": member.id}))
    data(owner.post(f"/api/teams/{team['id']}/members", json={"userId": member.id}))
    client = connect(server.url, member)
    client.switch_context(organization_id=member.organization, team_id=team["id"])
    before = client.me().data
    data(member.post("/api/auth/sessions/revoke-all"))
    after = client.me().data
    assert after["session"]["sessionId"] != before["session"]["sessionId"]
    assert after["context"] == before["context"] != member.me["context"]

    change = {"currentPassword": PASSWORD, "newPassword": "another password"}
    data(member.again().post("/api/auth/password", json=change))
    assert {error_of(client.me).code for _ in range(3)} == {"INVALID_CREDENTIALS"}
    assert count(client, "/api/auth/session") == 3
    client.sign_in(email=member.email, password="another password")
    assert client.me().data["user"]["id"] == member.id


def test_signing_out_ends_the_login_and_forgets_the_password(connect, server, member):
    client = connect(server.url, member)
    assert len(client.list_logins().data) == 2
    client.sign_out()
    assert len(data(member.get("/api/auth/sessions"))) == 1
    assert error_of(client.me).code == "AUTH_REQUIRED"


def test_a_token_is_replaced_only_if_it_came_from_a_function(connect, server, member):
    fixed = connect(server.url, token=member.token)
    renewed = connect(server.url, token=lambda: member.again().token)
    assert fixed.me().data["user"] == renewed.me().data["user"]
    data(member.post("/api/auth/sessions/revoke-all"))
    assert error_of(fixed.me).code == "TOKEN_REVOKED"
    assert renewed.me().data["user"]["id"] == member.id


def test_after_a_lost_answer_only_a_write_with_a_key_is_repeated(connect, server, owner, channel):
    with Proxy(server.port) as proxy:
        client = connect(f"http://127.0.0.1:{proxy.port}", owner)
        proxy.lose_reply_to(b"POST /api/auth/session")
        assert client.create_thread(channel.id, title="first").response.status_code == 201
        proxy.lose_reply_to(b"POST /api/threads")
        assert client.post_message(channel.thread_id, content="one").response.status_code == 200
        proxy.lose_reply_to(b"POST /api/channels")
        error = error_of(client.create_thread, channel.id, title="second")
        assert (error.code, error.outcome_unknown) == ("NETWORK_ERROR", True)
        proxy.lose_reply_to(b"POST /api/threads")
        once = client.with_options(attempts=1)
        error = error_of(once.post_message, channel.thread_id, content="two")
        client.post_message(channel.thread_id, content="two", idempotency_key=error.idempotency_key)
        assert proxy.cuts == 4
    assert [message["content"] for message in owner.history(channel)] == ["one", "two"]
    titles = [thread["title"] for thread in owner.everything(f"{channel.path}/threads")]
    assert (titles.count("first"), titles.count("second")) == (1, 1)


@pytest.mark.parametrize(
    ("answer", "writes", "reads", "outcome_unknown"),
    [
        (httpx2.ConnectError("refused"), 4, 4, False),
        (httpx2.ReadTimeout("silent"), 1, 4, True),
        (failure(503, "OVERLOADED"), 4, 4, False),
        (failure(503, "OUTCOME_UNKNOWN"), 1, 4, True),
        (failure(500, "INTERNAL_ERROR"), 1, 1, True),
        (failure(502, "BAD_GATEWAY"), 1, 1, False),
        (failure(429, "RATE_LIMITED", **{"Retry-After": "900"}), 1, 1, False),
        (httpx2.Response(504, text="<h1>A proxy's page</h1>"), 1, 4, True),
        (httpx2.Response(200, text="<h1>A proxy's page</h1>"), 1, 1, True),
        (httpx2.Response(307, headers={"Location": "/elsewhere"}), 1, 1, False),
    ],
)
def test_what_is_retried(connect, answer, writes, reads, outcome_unknown):
    client = connect(token="t", answer=in_turn(*[answer] * 8))
    assert error_of(client.create_team, name="a").outcome_unknown == outcome_unknown
    assert not error_of(client.me).outcome_unknown
    assert (count(client, "/api/teams"), count(client, "/api/auth/me")) == (writes, reads)


def test_a_doubt_outlasts_a_later_refusal(connect):
    answer = in_turn(httpx2.ReadError("reset"), failure(403, "FORBIDDEN"))
    error = error_of(connect(token="t", answer=answer).post_message, "a", content="b")
    assert (error.code, error.outcome_unknown) == ("FORBIDDEN", True)


def test_it_waits_as_long_as_the_server_asks(monkeypatch):
    waits = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=waits.append))
    answer = in_turn(failure(429, "RATE_LIMITED", **{"Retry-After": "7"}), httpx2.Response(204))
    with httpx2.Client(transport=httpx2.MockTransport(answer)) as http:
        Threadlog("http://127.0.0.1", token="t", http=http).delete_agent("a")
    assert [int(seconds) for seconds in waits] == [7]


def test_iterating_goes_through_every_page(client, owner, channel):
    ids = [owner.say(channel, str(number))["id"] for number in range(7)]

    def listed(**query):
        return [m["id"] for m in client.list_messages(channel.thread_id, limit=2, **query)]

    assert listed(order="asc") == ids
    assert count(client, channel.messages) == 4
    assert listed(order="asc", direction="backward") == [ids[n] for n in (5, 6, 3, 4, 1, 2, 0)]
    around = listed(order="asc", around=ids[3])
    assert around in (ids[2:], ids[3:])
    page = client.list_messages(channel.thread_id, limit=6)
    assert (len(page.data), page.meta["total"], page.next_page().next_page()) == (6, 7, None)


def test_iterating_follows_the_links_of_the_session_routes(client, tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        client.create_workdir(cwd=str(tmp_path / name), name=name)
        client.create_session(cwd=str(tmp_path), behavior="direct")
    for list_all in (client.list_sessions, client.list_workdirs):
        everything, first = list_all().data, list_all(limit=1)
        assert (len(everything) >= 3, first.data, list(first)) == (True, everything[:1], everything)


def test_options_reach_every_page_and_leave_the_first_client_alone(client, owner, channel):
    root = owner.say(channel, "root")
    replies = [owner.say(channel, text, rootMessageId=root["id"])["id"] for text in "ab"]
    other = client.with_options(query={"rootMessageId": root["id"]}, headers={"X-Trace": "1"})
    assert [one["id"] for one in other.list_messages(channel.thread_id, limit=1)] == replies[::-1]
    assert [one["id"] for one in client.list_messages(channel.thread_id)] == [root["id"]]
    assert [request.headers.get("X-Trace") for request in client.sent[1:]] == ["1", "1", None]


def test_plain_text_is_read_whole(client):
    assert client.metrics().data.startswith("# HELP")


def test_a_file_goes_up_and_comes_down(client, tmp_path):
    content = bytes(range(256)) * 1000
    (tmp_path / "a file.bin").write_bytes(content)
    attachment = client.upload_file(tmp_path / "a file.bin").data
    assert attachment["filename"] == "a file.bin"
    client.download_file(attachment["id"]).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content
    assert client.download_file(attachment["id"], range="bytes=1-3").read() == content[1:4]


def test_a_download_that_breaks_off_leaves_no_file(connect, tmp_path):
    class Broken(httpx2.SyncByteStream, httpx2.AsyncByteStream):
        def __iter__(self):
            yield b"a part"
            raise httpx2.ReadError("reset")

        async def __aiter__(self):
            for chunk in self:
                yield chunk

    client = connect(token="t", answer=lambda _: httpx2.Response(200, stream=Broken()))
    error = error_of(client.export_audit_entries().save, tmp_path / "log")
    assert (error.code, list(tmp_path.iterdir())) == ("NETWORK_ERROR", [])


def test_arguments_as_people_pass_them(connect, server, owner, channel, monkeypatch):
    client, root = connect(f"{server.url}/api/", owner), owner.say(channel, "root")
    posted = [
        client.post_message(
            channel.thread_id, content="a", root_message_id=UUID(root["id"]), idempotency_key=key
        )
        for key in (uuid4(), "ré-1", "ré-1")
    ]
    assert [answer.response.status_code for answer in posted] == [201, 201, 200]
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        since = datetime.now() - timedelta(minutes=5)  # noqa: DTZ005
        found = client.list_audit_entries(resource_id=root["id"], from_=since)
    time.tzset()
    assert len(found.data) == 1
    page = client.request("GET", "/api/audit-log?limit=1", query={"order": "asc"})
    assert len(page.data["data"]) == 1


@pytest.mark.parametrize("answer", [httpx2.Response(204), httpx2.Response(200, json={})])
def test_another_service_at_the_address(connect, answer):
    client = connect(answer=in_turn(answer), email="a@example.com", password="a")
    assert error_of(client.list_channels).code == "HTTP_ERROR"
