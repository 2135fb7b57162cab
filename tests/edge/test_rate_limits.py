import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.deployment import DEFAULT_LIMITS, Deployment
from tests.harness.load import posts, request, send_all
from tests.harness.people import PASSWORD, refused
from tests.harness.services import Redis
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.shipped_hash

LIMITED = (429, "RATE_LIMITED")
OFFICE = 300
BEHIND_A_PROXY = DEFAULT_LIMITS | {"trusted_proxies": " 127.0.0.1/32, ::1"}


def sign_in(server, email, password, address):
    body, headers = {"email": email, "password": password}, {"X-Forwarded-For": address}
    return server.stranger().post("/api/auth/session", json=body, headers=headers)


def statuses(answers):
    return sorted(getattr(answer, "status", None) or answer.status_code for answer in answers)


def test_the_defaults_by_address_and_by_account(deployment):
    server = deployment.serve(**BEHIND_A_PROXY)
    owner = server.bootstrap()
    # One IPv6 /64 is one address.
    failures = (sign_in(server, f"{n}@example.com", "x", f"2001:db8::{n}") for n in range(11))
    assert statuses(failures) == [401] * 10 + [429]
    assert refused(sign_in(server, owner.email, PASSWORD, "2001:db8::99")) == LIMITED
    assert sign_in(server, owner.email, PASSWORD, "2001:db8:0:1::1").is_success
    with ThreadPoolExecutor(8) as pool:
        at_once = pool.map(
            lambda n: sign_in(server, owner.email, PASSWORD, f"203.0.113.{n}"), range(8)
        )
    assert statuses(at_once) == [200] * 8
    for email in (owner.email, "nobody@example.com"):
        with ThreadPoolExecutor(8) as pool:
            guesses = pool.map(
                lambda n, e=email: sign_in(server, " " * n + e.upper(), "x", f"192.0.2.{n}"),
                range(8),
            )
        assert statuses(guesses) == [401] * 5 + [429] * 3
    locked = sign_in(server, owner.email, PASSWORD, "192.0.2.99")
    assert refused(locked) == LIMITED
    assert 500 < int(locked.headers["retry-after"]) <= 601

    def from_anywhere(number, path, **more):
        return owner.post(path, headers={"X-Forwarded-For": f"198.51.100.{number}"}, **more)

    refreshes = (from_anywhere(n % 2, "/api/auth/refresh") for n in range(301))
    assert statuses(refreshes) == [200] * 300 + [429]
    change = {"currentPassword": "wrong", "newPassword": PASSWORD}
    assert statuses(from_anywhere(n, "/api/auth/password", json=change) for n in range(6)) == [
        401
    ] * 5 + [429]
    channel = owner.new_channel()
    assert (
        statuses(send_all(server.port, posts(owner, channel, ["x"] * 70)))
        == [201] * 60 + [429] * 10
    )
    assert len(owner.replay(channel)) == 60
    assert from_anywhere(1, channel.messages, json={"content": "from elsewhere"}).is_success

    assert server.metric("threadlog_rate_limited_total", limit="THREAD_MESSAGE_IP") == 10
    assert server.output.count("THREADLOG_RATE_LIMIT_THREAD_MESSAGE_IP") == 1

    deployment.run("user", "reset-password", owner.email, typed="a new password\n")
    assert sign_in(server, owner.email, "a new password", "192.0.2.99").is_success


def test_an_office_signs_in_and_posts_from_one_address(deployment):
    """Everyone at once, and in a cluster through both nodes."""
    nodes = (
        deployment.start_cluster(**DEFAULT_LIMITS)
        if deployment.postgres
        else [deployment.serve(**DEFAULT_LIMITS)] * 2
    )
    owner = nodes[0].bootstrap()
    channel, emails = owner.new_channel(), [f"{n}@example.com" for n in range(OFFICE)]
    users = ({"email": email, "displayName": email, "password": PASSWORD} for email in emails)
    added = send_all(nodes[0].port, (request("POST", "/api/users", owner.token, u) for u in users))
    assert statuses(added) == [201] * OFFICE

    def arrive(number):
        with nodes[number % 2].stranger() as person:
            if number % 10 == 0:
                typo = {"email": emails[number], "password": PASSWORD.upper()}
                mistyped = person.post(f"{nodes[1].url}/api/auth/session", json=typo)
                assert refused(mistyped) == (401, "INVALID_CREDENTIALS")
            assert refused(person.post("/api/auth/refresh")) == (401, "NO_REFRESH_TOKEN")
            return person.sign_in(emails[number]).refresh()

    with ThreadPoolExecutor(40) as pool:
        people = list(pool.map(arrive, range(OFFICE)))
    greetings = (post for person in people for post in posts(person, channel, ["hello"] * 5))
    assert statuses(send_all(nodes[0].port, greetings)) == [201] * 5 * OFFICE
    scripts = send_all(nodes[0].port, [request("GET", "/console/main.js")] * 1500)
    assert statuses(scripts) == [200] * 1500

    def guess(number):
        return sign_in(nodes[number % 2], emails[number], "a guess", "ignored")

    with ThreadPoolExecutor(50) as pool:
        assert statuses(pool.map(guess, range(100))) == [401] * 10 + [429] * 90


def test_signing_in_forgives_only_that_accounts_own_mistakes(in_process):
    server = in_process.serve(**DEFAULT_LIMITS)
    owner = server.bootstrap()
    for number in range(10):
        assert sign_in(server, owner.email, PASSWORD, "ignored").is_success
        assert refused(sign_in(server, f"{number}@example.com", "x", "ignored")) == (
            401,
            "INVALID_CREDENTIALS",
        )
    assert refused(sign_in(server, "another@example.com", "x", "ignored")) == LIMITED


def test_only_a_forged_cookie_counts_against_an_address(in_process):
    server = in_process.serve(**DEFAULT_LIMITS)
    owner = server.bootstrap()
    ended = owner.cookies["nessie_refresh"]
    assert owner.delete("/api/auth/session").is_success

    def refresh(cookie):
        headers = {"Cookie": f"nessie_refresh={cookie}"}
        return server.stranger().post("/api/auth/refresh", headers=headers)

    assert statuses(refresh(ended) for _ in range(35)) == [401] * 35
    assert statuses(refresh(f"{ended}0") for _ in range(35)) == [401] * 30 + [429] * 5


def test_a_refusal_comes_before_the_body_and_passes_with_its_window(embedded):
    server = embedded.serve(
        rate_limit_login_ip=" 1 per 5 Seconds ", rate_limit_public_route_ip="2/hour"
    )
    assert refused(sign_in(server, "a@example.com", "x", "192.0.2.1")) == (
        401,
        "INVALID_CREDENTIALS",
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as connection:
        head = "POST /api/auth/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: 500\r\n"
        # No proxy is trusted, so this header changes nothing.
        connection.sendall(f"{head}X-Forwarded-For: 192.0.2.2\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 429")
    wait_for(lambda: sign_in(server, "a@example.com", "x", "192.0.2.1").status_code == 401)
    paths = ["/docs", "/api/auth/providers", "/openapi.json", "/metrics", "/health", "/readyz"]
    assert [server.stranger().get(path).status_code for path in paths] == [
        200,
        200,
        429,
        429,
        200,
        200,
    ]


def test_nodes_share_their_counts_and_keep_counting_without_redis(tmp_path, postgres):
    with Redis() as redis, Deployment(tmp_path, postgres, redis, **BEHIND_A_PROXY) as cluster:
        # So that a Redis that is only slow is not taken to be away.
        patience = "?socket_timeout=10&socket_connect_timeout=10&timeout=10"
        nodes = cluster.start_cluster(redis_url=cluster.settings["redis_url"] + patience)
        owner = nodes[0].bootstrap()
        channel = owner.new_channel()
        with ThreadPoolExecutor() as pool:
            batches = pool.map(
                lambda node: send_all(node.port, posts(owner, channel, ["x"] * 50)), nodes
            )
            assert statuses(a for batch in batches for a in batch) == [201] * 60 + [429] * 40

        def guesses(email):
            return statuses(
                sign_in(node, email, "x", f"192.0.2.{n}") for n, node in enumerate(nodes * 6)
            )

        assert guesses("one@example.com") == [401] * 5 + [429] * 7
        redis.kill()
        assert guesses("two@example.com") == [401] * 10 + [429] * 2
        redis.start()
        emails = (f"{number}@example.com" for number in range(1000))
        addresses = iter(range(10**6))

        def shared_again():
            email = next(emails)
            answers = [sign_in(n, email, "x", f"2001:db8:{next(addresses):x}::") for n in nodes * 3]
            return statuses(answers) == [401] * 5 + [429]

        wait_for(shared_again)


def test_a_flood_of_wrong_passwords_is_refused_while_others_go_on(embedded):
    """With the limits out of reach, as if it came from many addresses. `make bench` times it."""
    server = embedded.serve()
    owner = server.bootstrap()
    channel, enough = owner.new_channel(), []

    def flood():
        for number in range(200_000):
            if not enough:
                yield request(
                    "POST",
                    "/api/auth/session",
                    body={"email": f"{number}@x.example", "password": "x"},
                )

    with owner.follow(channel) as stream, ThreadPoolExecutor() as pool:
        stream.ready()
        flooding = pool.submit(send_all, server.port, flood(), 100)
        try:
            wait_for(lambda: server.metric("threadlog_request_seconds_count", status="503"))
            for number in range(20):
                assert owner.say(channel, str(number)) == next(stream).data
                assert owner.get(channel.messages).is_success
        finally:
            enough.append(True)
        assert {answer.status for answer in flooding.result()} == {401, 503}
    assert server.output.count("\n") < 100
