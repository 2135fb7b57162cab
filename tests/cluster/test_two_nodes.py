"""Two API nodes and two workers behave as one server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from projections.chat.messages import messages
from tests.harness.deployment import Deployment
from tests.harness.load import posts, request, send_all
from tests.harness.people import PASSWORD, data, position, refused
from tests.harness.proxy import Proxy
from tests.harness.traffic import traffic
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def shared(tmp_path_factory, postgres, redis):
    with Deployment(tmp_path_factory.mktemp("two-nodes"), postgres, redis) as deployment:
        deployment.nodes = deployment.start_cluster()
        deployment.owner = deployment.nodes[0].bootstrap()
        yield deployment


@pytest.fixture
def nodes(shared):
    return shared.nodes


@pytest.fixture
def owner(shared):
    """Who, like everyone that they create, uses the first node."""
    return shared.owner


def test_16_writers_on_two_nodes_agree_in_every_view(shared, nodes, owner, channel):
    def write(node):
        work = []
        for number in range(250):
            work += posts(owner, channel, [str(number) * (1000 if number % 7 == 0 else 1)])
            if number % 20 == 0:
                label = {"label": f"{node.port} {number}"}
                work.append(request("POST", "/api/channels", owner.token, label))
        return send_all(node.port, work, connections=8)

    streams = [owner.on(node).follow(channel).ready() for node in nodes]
    with ThreadPoolExecutor() as pool:
        streaming = [pool.submit(stream.take, 500) for stream in streams]
        answers = [answer for batch in pool.map(write, nodes) for answer in batch]
        first, second = (frames.result(60) for frames in streaming)
    assert {answer.status for answer in answers} == {201}
    assert first == second == owner.replay(channel)
    streamed = [frame.data for frame in first]
    acknowledged = [answer.data["message"] for answer in answers if "message" in answer.data]
    assert sorted(acknowledged, key=str) == sorted(streamed, key=str)
    assert owner.history(channel) == streamed
    shared.run("projections", "rebuild", "--all")
    assert owner.on(nodes[1]).history(channel) == streamed


def test_a_write_on_one_is_in_the_next_read_on_the_other_during_a_rebuild(
    shared, nodes, owner, channel
):
    with shared.store() as store, traffic(channel, *map(owner.on, nodes)) as flowing:
        with closing(store.catalog.open(store.catalog.begin(messages))) as build, build.lead():
            flowing.goes_on()  # Held open, so that traffic surely meets an unfinished build.
        shared.run("projections", "rebuild", "--all")
        shared.run("projections", "verify")


def test_a_sign_out_on_one_is_refused_at_once_on_the_other(nodes, member):
    for _ in range(20):
        here = member.again()
        there = here.on(nodes[1])
        assert there.get("/api/auth/me").is_success
        here.delete("/api/auth/session")
        assert refused(there.get("/api/auth/me")) == (401, "TOKEN_REVOKED")


@pytest.mark.parametrize("loss", ["sign-out", "removal", "deactivation", "a new password"])
def test_access_lost_on_one_ends_a_stream_on_the_other(nodes, owner, member, loss):
    channel = owner.new_channel("private", [member])
    change = {"currentPassword": PASSWORD, "newPassword": "another password"}
    lose, reason = {
        "sign-out": (lambda: member.delete("/api/auth/session"), "revoked"),
        "removal": (lambda: owner.delete(f"{channel.path}/members/{member.id}"), "forbidden"),
        "deactivation": (lambda: owner.post(f"{member.path}/deactivate"), "forbidden"),
        "a new password": (
            lambda: member.again().post("/api/auth/password", json=change),
            "revoked",
        ),
    }[loss]
    refusal = {"removal": (404, "NOT_FOUND"), "deactivation": (403, "ACCOUNT_DEACTIVATED")}.get(
        loss, (401, "TOKEN_REVOKED")
    )
    with member.on(nodes[1]).follow(channel) as stream:
        stream.ready()
        assert owner.say(channel, "before") == next(stream).data
        data(lose())
        owner.say(channel, "after")
        assert [frame[1:] for frame in stream] == [("closed", {"reason": reason})]
    for node in nodes:
        assert refused(member.on(node).get(channel.stream)) == refusal


@pytest.mark.parametrize("moment", ["their membership is being loaded", "their post is on its way"])
def test_a_removal_on_one_overtakes_a_request_on_the_other(shared, postgres, owner, member, moment):
    channel, loading = owner.new_channel("private", [member]), "loaded" in moment
    marker = f"user:{member.id}:".encode() if loading else b"message.posted"
    with Proxy(postgres.port) as proxy, ThreadPoolExecutor() as pool:
        url = postgres.url(shared.database, through=proxy)
        delayed = shared.serve("--api-only", database_url=url)
        with proxy.holding(marker, reply=loading) as is_held:
            posting = pool.submit(member.on(delayed).try_say, channel, "too late")
            wait_for(is_held)
            data(owner.delete(f"{channel.path}/members/{member.id}"))
            data(owner.on(delayed).get(channel.path))  # Its tail has now seen the removal.
        assert refused(posting.result()) == (404, "NOT_FOUND")
        assert refused(member.on(delayed).get(channel.messages)) == (404, "NOT_FOUND")
        delayed.stop()
    assert owner.history(channel) == []


def test_two_owners_racing_to_remove_each_other_leave_one(shared, nodes):
    survivor = shared.new_organization(nodes[0])
    for turn in range(10):
        pair = [survivor.on(nodes[0]), survivor.new_user("owner").on(nodes[1])]

        def step_down(person, turn=turn, pair=pair):
            target = person if turn % 2 else pair[person is pair[0]]
            if turn % 4 < 2:
                return person.patch(target.path, json={"role": "admin"})
            return person.post(f"{target.path}/deactivate")

        with ThreadPoolExecutor(2) as pool:
            won, lost = sorted(pool.map(step_down, pair), key=lambda answer: answer.status_code)
        by_the_other = "FORBIDDEN" if turn % 4 < 2 else "ACCOUNT_DEACTIVATED"
        assert refused(lost) == ((400, "LAST_OWNER") if turn % 2 else (403, by_the_other))
        (survivor,) = [person for person in pair if person.id != data(won)["id"]]
        owners = [
            u for u in survivor.everything("/api/users") if u["role"] == "owner" and u["active"]
        ]
        assert [user["id"] for user in owners] == [survivor.id]


def test_a_position_from_one_resumes_on_the_other(nodes, owner, channel):
    for number in range(30):
        here, there = owner.on(nodes[number % 2]), owner.on(nodes[1 - number % 2])
        since = position(here.try_say(channel, "seen"))
        assert [here.say(channel, "missed")] == [
            frame.data for frame in there.replay(channel, since)
        ]


def test_racing_one_key_across_nodes(nodes, member, channel):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda n: member.on(n).try_say(channel, "once", "k"), nodes * 10))
    assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
    assert [data(answer)["message"] for answer in answers] == member.history(channel) * 20


def test_racing_one_refresh_cookie_across_nodes(nodes, member):
    with ThreadPoolExecutor(20) as pool:
        tabs = list(pool.map(lambda node: member.on(node).refresh(), nodes * 10))
    assert len({tab.cookies["nessie_refresh"] for tab in tabs}) == 1
    assert all(tab.get("/api/auth/me").is_success for tab in tabs)
    tabs[1].refresh()
    assert refused(member.post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    assert {refused(tab.get("/api/auth/me")) for tab in tabs} == {(401, "TOKEN_REVOKED")}


def test_expiry_and_reuse_after_the_grace_period_across_nodes(cluster):
    here, there = cluster.start_cluster(auth_token_ttl=5, auth_refresh_grace=1)
    owner = here.bootstrap()
    channel, spent = owner.new_channel(), owner.on(there)
    with owner.refresh().on(there).follow(channel) as stream:
        assert [frame.data for frame in stream.ready()] == [{"reason": "token_expired"}]
    assert refused(spent.post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    assert refused(owner.post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
