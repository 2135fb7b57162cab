"""One bad event halts one projection."""

import secrets

import pytest

from tests.harness.load import post_all
from tests.harness.manual import run_section
from tests.harness.people import data, position, refused
from tests.harness.releases import make_release
from tests.harness.waiting import wait_for

MODEL, OPS = "projections/chat/messages.py", "/api/ops/projections"
BROKEN = '__import__("os").path.exists("broken")'
INSERT, DELETE = "    yield Insert(", '    yield Update(MESSAGES, event.id, {"content": None'
FAULTS = [
    (MODEL, INSERT, f'    if event.content == "poison" and {BROKEN}: int(event.content)\n{INSERT}'),
    (MODEL, ": event.original_at", ': None if event.content == "unfit" else event.original_at'),
    (MODEL, DELETE, f"    assert not {BROKEN}\n{DELETE}"),
]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Its fold fails on some events for as long as the working directory has a file `broken`."""
    return make_release(tmp_path_factory.mktemp("faulty"), FAULTS)


def halted(owner):
    return wait_for(lambda: [row for row in data(owner.get(OPS)) if row["state"] == "halted"])


def contents(owner, channel):
    return [message["content"] for message in owner.history(channel)]


def test_only_that_projection_halts_and_a_retry_after_the_fix_converges(deployment, faulty):
    (fault := deployment.directory / "broken").touch()
    server = deployment.serve(program=faulty)
    owner = server.bootstrap()
    channel = owner.new_channel()
    post_all(server, owner, channel, ["before"] * 300)
    at = position(owner.try_say(channel, "poison"))
    owner.say(channel, "after")
    (row,) = halted(owner)
    assert (row["name"], row["position"], row["error"]) == (
        "messages",
        at - 1,
        f"at position {at}: ValueError",
    )
    assert row in deployment.status()
    assert "poison" not in server.output

    assert refused(owner.get(channel.messages)) == (503, "PROJECTION_BEHIND")
    stale = owner.get(channel.messages, headers={"X-Consistency": "Eventual"})
    assert (stale.json()["meta"]["total"], position(stale)) == (300, at - 1)
    assert [frame.data["content"] for frame in owner.replay(channel, at - 1)] == ["poison", "after"]
    assert data(owner.get("/api/audit-log"))[0]["position"] == at + 1
    assert owner.get("/api/channels").is_success and owner.get("/readyz").is_success

    data(owner.post(f"{OPS}/messages/retry"), 202)
    assert halted(owner)[0]["error"] == row["error"]
    fault.unlink()
    run_section("docs/operations.md", "A halted projection", deployment, {"48212": at - 1})
    assert contents(owner, channel)[-2:] == ["poison", "after"]
    fault.touch()
    owner.say(channel, "poison")
    halted(owner)
    fault.unlink()
    data(owner.post(f"{OPS}/messages/retry"), 202)
    assert contents(owner, channel)[-3:] == ["poison", "after", "poison"]
    assert "not halted" in deployment.run("projections", "retry", "messages").stdout
    deployment.run("projections", "verify")


def test_a_skip_is_an_event_that_rebuilds_honour(deployment, faulty):
    owner = deployment.serve(program=faulty).bootstrap()
    channel = owner.new_channel()
    assert "is not halted" in deployment.refusal("projections", "skip", "messages", 1)
    at = position(owner.try_say(channel, "unfit"))
    doomed = owner.say(channel, "after")
    assert halted(owner)[0]["error"].startswith(f"at position {at}: ")
    assert f"halted, but at position {at}" in deployment.refusal(
        "projections", "skip", "messages", at + 1
    )
    run_section("docs/operations.md", "Skip an event", deployment, {"48213": at})
    assert contents(owner, channel) == ["after"]
    # This release could fold it, and still leaves it out.
    deployment.run("projections", "verify")
    deployment.run("projections", "rebuild", "messages")
    assert contents(owner, channel) == ["after"]
    query = {"organizationId": "instance", "action": "projection.event_skipped"}
    (entry,) = data(owner.get("/api/audit-log", params=query))
    assert entry["metadata"] == {"projection": "messages", "skippedPosition": at}

    (deployment.directory / "broken").touch()
    deleted_at = position(owner.remove(channel, doomed))
    halted(owner)
    assert "cannot be skipped" in deployment.refusal("projections", "skip", "messages", deleted_at)
    assert halted(owner)[0]["haltedAt"] == deleted_at
    for asked, why in ((deleted_at, "cannot be skipped"), (at, "has not halted at")):
        answer = owner.post(f"{OPS}/messages/skip", json={"position": asked})
        assert (answer.is_client_error, why in answer.text) == (True, True), answer.text


def test_an_eventual_read_still_checks_access_at_the_head(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    member, (worker,) = owner.new_user(), server.children()
    channel = owner.new_channel("private", [member])
    member.headers["X-Consistency"] = "eventual"
    owner.everything("/api/channels")
    assert len(data(member.get("/api/channels"))) == 2
    embedded.freeze(worker)
    owner.delete(f"{channel.path}/members/{member.id}")
    assert refused(member.get(channel.messages)) == (404, "NOT_FOUND")
    assert len(data(member.get("/api/channels"))) == 1


def test_a_value_past_the_databases_limits_halts_and_is_not_retried_for_ever(cluster, tmp_path):
    index = '    Index("by_content", "content"),\n    Index("messages_by_parent"'
    release = make_release(tmp_path / "release", [(MODEL, '    Index("messages_by_parent"', index)])
    owner = cluster.serve(program=release).bootstrap()
    at = position(owner.try_say(owner.new_channel(), secrets.token_urlsafe(2900)))
    assert halted(owner)[0]["error"] == f"at position {at}: ProgramLimitExceeded"
    line = cluster.refusal("projections", "rebuild", "messages", program=release)
    assert "ProgramLimitExceeded while indexing" in line
