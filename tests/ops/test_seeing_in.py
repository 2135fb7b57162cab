"""Metrics, overload and draining."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from api.node import MAX_REQUESTS
from tests.harness.load import posts, send_all
from tests.harness.people import position, refused
from tests.harness.services import accepts
from tests.harness.waiting import wait_for

POSTING = {"method": "POST", "route": "/api/threads/{threadId}/messages"}


@pytest.mark.sqlite_only
def test_metrics_need_a_super_admin_or_the_token(server, owner):
    assert refused(server.stranger().get("/metrics")) == (401, "AUTH_REQUIRED")
    wrong = {"Authorization": "Bearer wrong"}
    assert refused(server.stranger().get("/metrics", headers=wrong)) == (401, "TOKEN_INVALID")
    assert refused(owner.new_user("owner").get("/metrics")) == (403, "FORBIDDEN")
    assert "threadlog_log_head" in owner.get("/metrics").text


def test_metrics_follow_what_happens(deployment):
    """On a server of its own, since a shared one goes on appending for earlier tests."""
    server = deployment.serve()
    owner = server.bootstrap()
    owner.say(channel := owner.new_channel(), "first")
    requests = server.metric("threadlog_request_seconds_count", status="201", **POSTING)
    commits = server.metric("threadlog_commit_seconds_count")
    head = position(owner.try_say(channel, "second"))
    assert server.metric("threadlog_request_seconds_count", status="201", **POSTING) == requests + 1
    assert server.metric("threadlog_commit_seconds_count") == commits + 1
    assert server.metric("threadlog_log_head") == head
    wait_for(lambda: server.metric("threadlog_projection_lag_events") == 0)
    assert channel.thread_id not in owner.get("/metrics").text
    assert '"level": "error"' not in server.output


def test_overload_is_refused_while_the_rest_waits(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel, count = owner.new_channel(), MAX_REQUESTS + 100
    with deployment.store() as store, ThreadPoolExecutor() as pool:
        with store.recorder.ordering_lock():
            sending = pool.submit(
                send_all, server.port, posts(owner, channel, ["x"] * count), count
            )
            # A post that has waited too long for the lock gets a 503 too.
            wait_for(lambda: "OVERLOADED" in server.output)
            wait_for(lambda: server.metric("threadlog_request_seconds_count", status="503"))
            assert owner.get("/health").is_success
        answers = sending.result()
    overloaded = [answer for answer in answers if b"OVERLOADED" in answer.body]
    assert overloaded and all(b"retry-after: 1" in answer.head for answer in overloaded)
    accepted = sum(answer.status == 201 for answer in answers)
    assert len(owner.history(channel)) == accepted > 0


def test_sigterm_finishes_the_requests_in_hand(deployment):
    server = deployment.serve()
    owner = server.bootstrap()
    channel = owner.new_channel()

    def contents():
        for number in range(2000):
            if number == 500:
                server.popen.terminate()
            yield str(number)

    answers = send_all(server.port, posts(owner, channel, contents()), connections=32)
    assert (server.popen.wait(5), accepts(server.port)) == (0, False)
    # Whatever was not answered was not done.
    acknowledged = {answer.data["message"]["id"] for answer in answers if answer}
    assert {
        message["id"] for message in owner.on(deployment.serve()).history(channel)
    } == acknowledged


def test_the_openapi_command_needs_no_store(embedded):
    document = json.loads(embedded.run("openapi").stdout)
    assert not embedded.data_dir.exists()
    assert document == embedded.serve().stranger().get("/openapi.json").json()
