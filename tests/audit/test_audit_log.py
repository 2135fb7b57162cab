import pytest
from pydantic import TypeAdapter, ValidationError

from api.http.times import Since, Until
from tests.harness.people import data, position, refused

LOG = "/api/audit-log"


def test_an_entry_says_who_did_what_and_holds_no_text(owner, member, channel):
    answer = member.post(
        channel.messages, json={"content": "marker"}, headers={"User-Agent": "ua/1"}
    )
    message = data(answer)["message"]
    member.edit(channel, message, "marker two")
    owner.remove(channel, message)
    listed = owner.get(LOG, params={"resourceType": "Message", "resourceId": message["id"]})
    deleted, edited, posted = data(listed)
    assert "marker" not in listed.text
    assert posted == {
        "id": posted["id"],
        "position": position(answer),
        "createdAt": message["createdAt"],
        "organizationId": owner.me["context"]["organizationId"],
        "actorType": "user",
        "actorId": member.id,
        "action": "message.posted",
        "resourceType": "message",
        "resourceId": message["id"],
        "version": 1,
        "outcome": "success",
        "channelId": channel.id,
        "requestId": posted["requestId"],
        "ipAddress": "127.0.0.1",
        "userAgent": "ua/1",
        "causedByPosition": None,
        "actorName": data(owner.get(f"/api/users/{member.id}"))["displayName"],
        "targetId": None,
        "targetName": None,
        "channelLabel": data(owner.get(channel.path))["label"],
        "metadata": {"threadId": channel.thread_id, "channelId": channel.id, "userId": member.id}
        | {"runId": None, "rootMessageId": None, "attachmentIds": [], "originalAt": None},
    }
    assert (edited["action"], edited["version"]) == ("message.edited", 2)
    assert (deleted["action"], deleted["actorId"]) == ("message.deleted", owner.id)
    assert data(owner.get(f"{LOG}/{posted['id']}")) == posted
    for wrong in (message["id"], "ffffffff-ffff-8fff-8fff-ffffffffffff", "x"):
        assert refused(owner.get(f"{LOG}/{wrong}")) == (404, "NOT_FOUND")


def test_filters(owner, member):
    channel = owner.new_channel(members=[member])
    message = member.say(channel, "one")
    owner.remove(channel, message)

    def actions(**query):
        return [e["action"] for e in owner.everything(LOG, limit=2, channelId=channel.id, **query)]

    assert actions(actorId=member.id) == ["message.posted"]
    assert actions(userId=member.id) == [
        "message.deleted",
        "message.posted",
        "channel.member_added",
    ]
    assert actions(action=" Channel.Created") == ["channel.created"]
    assert actions(outcome="denied") == []
    assert len(actions(outcome="success")) == 6
    at = message["createdAt"]
    assert actions(actorId=member.id, **{"from": at, "to": at}) == ["message.posted"]
    assert actions(actorId=member.id, **{"from": at[:10], "to": at[:10]}) == ["message.posted"]
    assert actions(to="2001-01-01") == actions(**{"from": "2999-01-01"}) == []
    backwards = owner.get(LOG, params={"from": "2026-02-02", "to": "2026-02-01"})
    assert (backwards.status_code, "after" in backwards.json()["error"]["message"]) == (400, True)


def test_who_may_read_it(owner, member):
    auditor, accounts = owner.new_user("auditor"), {"organizationId": "instance"}
    assert refused(member.get(LOG)) == (403, "FORBIDDEN")
    assert refused(auditor.get(LOG, params=accounts)) == (403, "FORBIDDEN")
    assert data(auditor.get(LOG, params={"action": "account.created"})) == []
    assert data(auditor.get(LOG, params={"action": "user.created", "userId": member.id}))
    listed = owner.get(LOG, params=accounts | {"action": "account.created", "userId": member.id})
    (entry,) = data(listed)
    assert "argon2" not in listed.text and member.email not in listed.text
    assert refused(auditor.get(f"{LOG}/{entry['id']}")) == (404, "NOT_FOUND")


@pytest.mark.parametrize(
    "typed",
    [
        "2026-09-16T09:04:00Z",
        "2026-09-16t09:04z",
        "2026-09-16 09:04",
        "2026/9/16 09:04:00 UTC",
        "2026-09-16T11:04:00+02:00",
        "2026-09-16T11:04:00.000 02:00",
        "2026-09-16 04:04-0500",
    ],
)
def test_times_as_people_type_them(typed):
    assert TypeAdapter(Since).validate_python(typed) == "2026-09-16T09:04:00.000Z"


def test_a_bare_date_is_its_whole_day_and_an_ambiguous_one_is_refused():
    assert TypeAdapter(Since).validate_python("2026-09-16") == "2026-09-16T00:00:00.000Z"
    assert TypeAdapter(Until).validate_python("20260916") == "2026-09-16T23:59:59.999Z"
    for typed, cause in {
        "01/02/2026": "ambiguous",
        "soon": "not a date",
        "2026-02-30": "not a",
    }.items():
        with pytest.raises(ValidationError, match=cause):
            TypeAdapter(Since).validate_python(typed)
