"""What a signed-in user feels while 100 connections guess passwords without pause."""

import itertools
import multiprocessing
import statistics
import time

from bench.rig import RUNS, fresh_deployment, report
from tests.harness.load import request, send_all
from tests.harness.waiting import wait_for

POSTS, CONNECTIONS, MOST_GUESSES = 300, 100, 1_000_000


def flood(port, enough):
    """The limits are out of reach, as if the guesses came from many addresses."""
    guesses = (
        request("POST", "/api/auth/session", body={"email": f"{n}@example.com", "password": "x"})
        for n in range(MOST_GUESSES)
    )
    send_all(port, itertools.takewhile(lambda _: not enough.is_set(), guesses), CONNECTIONS)


def post_to_delivery_p99(person, channel, stream, chat):
    times = []
    for line in chat[:POSTS]:
        began = time.perf_counter()
        assert person.say(channel, line.content) == next(stream).data
        times.append((time.perf_counter() - began) * 1000)
    return statistics.quantiles(times, n=100)[-1]


def sign_in_ms(person, email):
    began = time.perf_counter()
    answer = person.post("/api/auth/session", json={"email": email, "password": "wrong"})
    assert answer.status_code == 401
    return (time.perf_counter() - began) * 1000


def run(engine, chat):
    with fresh_deployment(engine) as deployment:
        server = deployment.serve()
        owner = server.bootstrap()
        known, unknown = zip(
            *(
                (sign_in_ms(owner, owner.email), sign_in_ms(owner, f"{n}@x.example"))
                for n in range(50)
            ),
            strict=True,
        )
        report("refusing a wrong password", known, " ms")
        report("refusing an unknown address", unknown, " ms")
        channel, quiet, flooded = owner.new_channel(), [], []
        stream, spawn = owner.follow(channel).ready(), multiprocessing.get_context("fork")

        def refusals():
            return server.metric("threadlog_request_seconds_count", status="503") or 0

        for _ in range(RUNS):
            quiet.append(post_to_delivery_p99(owner, channel, stream, chat))
            enough, before = spawn.Event(), refusals()
            flooding = spawn.Process(target=flood, args=(server.port, enough))
            flooding.start()
            try:
                wait_for(lambda before=before: refusals() > before)
                flooded.append(post_to_delivery_p99(owner, channel, stream, chat))
                assert flooding.is_alive()
            finally:
                enough.set()
                flooding.join()
        report("p99 from post to delivery", quiet, " ms")
        report("the same during the flood", flooded, " ms")
