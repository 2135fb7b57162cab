"""A private channel always has someone who manages it, or else an owner can recover it."""

from tests.harness.auditing import AUDIT
from tests.harness.people import data, refused

FORBIDDEN, NOT_FOUND = (403, "FORBIDDEN"), (404, "NOT_FOUND")


def managers(channel, *people):
    """Those who are told that they manage it, which must be those who may rename it."""
    found = []
    for person in people:
        shown = data(person.get(channel.path))
        renamed = person.patch(channel.path, json={"label": shown["label"]})
        question = {"resourceType": "channel", "action": "manage", "channelId": channel.id}
        allowed = data(person.post("/api/policy/check", json=question))["allowed"]
        assert shown["viewerCanManage"] == allowed == renamed.is_success, renamed.text
        found += [person] * allowed
    return found


def test_the_member_who_joined_first_takes_over_from_a_deactivated_creator(owner):
    creator, second, first = (owner.new_user() for _ in range(3))
    channel = creator.new_channel("private", [first, second])
    assert managers(channel, creator, first, second) == [creator]
    data(owner.post(f"{creator.path}/deactivate"))
    assert managers(channel, first, second) == [first]
    data(first.post(f"{channel.path}/members", json={"userId": owner.new_user().id}), 204)
    assert refused(second.post(f"{channel.path}/archive")) == FORBIDDEN
    data(first.delete(f"{channel.path}/members/{first.id}"))
    assert managers(channel, second) == [second]


def test_an_owner_recovers_a_channel_with_no_active_member_on_record(owner, outsider):
    leaver, gone, heir = (owner.new_user() for _ in range(3))
    admin = owner.new_user("admin")
    left, deserted, in_use = (one.new_channel("private") for one in (leaver, gone, heir))
    direct = data(gone.post(f"/api/dm/{gone.id}"))["id"]
    gone.say(deserted, "kept")
    data(leaver.delete(f"{left.path}/members/{leaver.id}"))
    data(owner.post(f"{gone.path}/deactivate"))

    def orphans(person=owner):
        ours = {left.id, deserted.id, in_use.id, direct}
        listed = person.everything("/api/channels", orphaned=True)
        assert {(one["unreadCount"], one["lastMessageAt"]) for one in listed} <= {(0, None)}
        return ours & {one["id"] for one in listed}

    def add(by, channel_id, person):
        return by.post(f"/api/channels/{channel_id}/members", json={"userId": person.id})

    assert (orphans(), orphans(outsider)) == ({left.id, deserted.id}, set())
    assert refused(admin.get("/api/channels?orphaned=true")) == FORBIDDEN
    assert refused(add(admin, left.id, admin)) == NOT_FOUND
    for path in (deserted.path, deserted.messages, f"{deserted.path}/members"):
        assert refused(owner.get(path)) == NOT_FOUND
    assert refused(add(owner, left.id, gone)) == (409, "USER_DEACTIVATED")

    data(add(owner, deserted.id, heir), 204)
    assert (orphans(), managers(deserted, heir)) == ({left.id}, [heir])
    assert [message["content"] for message in heir.history(deserted)] == ["kept"]
    assert refused(add(owner, deserted.id, owner)) == NOT_FOUND
    (entry,) = owner.everything(AUDIT, action="channel.recovered", channelId=deserted.id)
    assert (entry["actorId"], entry["metadata"]["userId"]) == (owner.id, heir.id)
