import re

import pytest

from infra.log.codec import private_values
from infra.log.model import EVENTS
from tests.harness.agents import Agent, body
from tests.harness.auditing import AUDIT, Auditor, lines_of
from tests.harness.people import data, refused


@pytest.fixture
def auditor(server, owner):
    return Auditor(server.deployment, server, owner.new_user("auditor"))


def changes(revision):
    return {change["field"]: (change["before"], change["after"]) for change in revision["changes"]}


def test_revisions_and_state_at_any_time(auditor, owner, member, channel):
    file = member.upload("a.txt", b"bytes")
    message = member.say(channel, "first", attachmentIds=[file["id"]])
    member.edit(channel, message, "second")
    owner.remove(channel, message)
    path = f"Message/{message['id']}"
    posted, edited, deleted = auditor.person.everything(f"{AUDIT}/revisions/{path}", limit=2)
    assert [r["actorId"] for r in (posted, edited, deleted)] == [member.id, member.id, owner.id]
    assert changes(edited) == {
        "content": ("first", "second"),
        "editedAt": (None, edited["createdAt"]),
    }
    assert (changes(posted)["content"], changes(deleted)["content"]) == (
        (None, "first"),
        ("second", None),
    )
    for at, content in (
        (posted["position"], "first"),
        (deleted["position"] - 1, "second"),
    ):
        assert auditor.get(f"state/{path}", at=at)["state"]["content"] == content
    assert auditor.get(f"state/{path}")["state"]["content"] is None
    assert auditor.get(f"state/{path}", at=edited["createdAt"].replace("T", " "))["version"] == 2
    for at, refusal in (
        (posted["position"] - 1, (404, "NOT_FOUND")),
        ("2001-01-01", (404, "NOT_FOUND")),
        ("01/02/2026", (400, "VALIDATION_ERROR")),
    ):
        assert refused(auditor.person.get(f"{AUDIT}/state/{path}", params={"at": at})) == refusal
    assert refused(auditor.person.get(f"{AUDIT}/revisions/channel/{message['id']}")) == (
        404,
        "NOT_FOUND",
    )
    assert auditor.person.get(f"{AUDIT}/attachments/{file['id']}").content == b"bytes"
    summary = {
        by: auditor.get("summary", groupBy=by, resourceId=message["id"])
        for by in ("ACTORID", "outcome", "day")
    }
    assert {group["key"]: group["count"] for group in summary["ACTORID"]} == {
        member.id: 2,
        owner.id: 1,
    }
    assert (summary["outcome"], summary["day"][0]["key"]) == (
        [{"key": "success", "count": 3}],
        posted["createdAt"][:10],
    )


def test_every_kind_of_resource_has_revisions_and_none_shows_a_secret(deployment, tmp_path):
    server = deployment.serve()
    owner, hidden = server.bootstrap(), "a-value-that-stays-hidden"
    secret = data(
        owner.post("/api/secrets", json={"name": "n", "value": hidden, "scopeType": "personal"})
    )
    owner.post(f"/api/secrets/{secret['id']}/rotate", json={"value": hidden})
    config = body(
        owner.post(
            "/model-configs",
            json={"name": "c", "backend": "openai-responses", "model": "m", "api_key": hidden},
        )
    )
    body(owner.post("/projects", json={"cwd": str(tmp_path)}))
    body(
        owner.post(
            "/mcp_library/servers",
            json={"name": "m", "command": "x", "env": {"A": hidden}, "enabled": False},
        )
    )
    session = Agent(
        owner, body(owner.post("/sessions", json={"behavior": "direct"}))["metadata"]["session_id"]
    )
    goal = body(session.send("POST", "/goal", objective="Ship it"))
    session.settled()
    owner.mark(channel := owner.new_channel(), owner.say(channel, "text"))
    auditor, seen = Auditor(deployment, server, owner), {}
    for scope in ({}, {"organizationId": "instance"}):
        for kind, id in {
            (e["resourceType"], e["resourceId"]) for e in owner.everything(AUDIT, **scope)
        }:
            seen[kind, id] = (
                auditor.get(f"revisions/{kind}/{id}", limit=100, **scope),
                auditor.get(f"state/{kind}/{id}", **scope),
            )
    assert {kind for kind, _ in seen} >= {
        "account",
        "login",
        "user",
        "goal",
        "workdir",
        "marker",
        "mcp_library",
    }
    with deployment.store() as store:
        rows = [row for rows in store.recorder.batches(0, store.recorder.head()) for row in rows]
    secrets = [
        v
        for row in rows
        for n, v in private_values(row).items()
        if n in EVENTS[row.name].SECRET and len(v) > 40
    ]
    assert len(secrets) >= 5 and not any(value in str(seen) for value in [*secrets, hidden])
    before, after = changes(seen["secret", secret["id"]][0][1])["sealedValue"]
    assert (before[:7], before != after, ("model_config", config["config_id"]) in seen) == (
        "[hidden",
        True,
        True,
    )
    created, blocked = seen["goal", goal["goal_id"]][0]
    assert (changes(created)["objective"], changes(blocked)["status"]) == (
        (None, "Ship it"),
        ("active", "blocked"),
    )
    assert "goal.created" in [
        revision["action"] for revision in seen["agent_session", session.id][0]
    ]
    other = Auditor(deployment, server, owner.new_user("owner"))
    assert other.get(f"state/goal/{goal['goal_id']}")["withheld"]
    assert (
        "Ship it"
        not in str(other.get(f"revisions/agent_session/{session.id}"))
        + other.export(include="content").decode()
    )


def test_private_text_is_for_members_and_for_owners_on_record(
    server, auditor, owner, member, outsider
):
    private = member.new_channel("private")
    file = member.upload("private name", b"private bytes")
    message = member.say(private, "private words", attachmentIds=[file["id"]])
    paths = [f"{AUDIT}/{view}/message/{message['id']}" for view in ("revisions", "state")]
    paths += [
        f"{AUDIT}/export?include=content&resourceId={message['id']}&format={f}"
        for f in ("csv", "jsonl")
    ]
    paths += [f"{AUDIT}/revisions/attachment/{file['id']}", f"{AUDIT}/attachments/{file['id']}"]

    def shown_to(person):
        return [bool(re.search("private (words|name|bytes)", person.get(p).text)) for p in paths]

    def reads_by(person):
        return [
            e["metadata"]["resourceId"]
            for e in owner.everything(
                AUDIT, action="audit.text_read", actorId=person.id, order="asc"
            )
        ]

    admin, other_owner = owner.new_user("admin"), owner.new_user("owner")
    assert (
        shown_to(auditor.person)
        == shown_to(admin)
        == shown_to(outsider)
        == shown_to(member)
        == [False] * 6
    )
    assert data(admin.get(paths[0]))[0]["withheld"] == ["content"]
    assert shown_to(other_owner) == [True] * 6
    assert reads_by(other_owner) == [message["id"]] * 2 + [file["id"]] * 2
    member.post(f"{private.path}/members", json={"userId": admin.id})
    assert (shown_to(admin), reads_by(admin)) == ([*[True] * 4, False, True], [file["id"]])
    assert set(lines_of(auditor.export(resourceId=message["id"]))[1]["private"]) == {
        "@address",
        "@user_agent",
    }
