"""Failed sign-ins and refused admin actions reach the revision log, at a bounded rate."""

from commands.access.denials import IN_A_WINDOW
from tests.harness.people import data


def test_denials_are_bounded_counted_and_hide_no_one_elses(in_process):
    server = in_process.serve()
    owner = server.bootstrap()
    noisy, quiet, channel = owner.new_user(), owner.new_user("viewer"), owner.new_channel()
    for _ in range(20):
        noisy.post("/api/teams", json={"name": "mine"})
        server.stranger().post(
            "/api/auth/session", json={"email": noisy.email, "password": "marker"}
        )
    quiet.get("/api/audit-log")
    quiet.try_say(channel, "no admin action")
    server.stranger().post(
        "/api/auth/session", json={"email": "marker@example.com", "password": "x"}
    )

    def denied(**query):
        return owner.everything("/api/audit-log", outcome="denied", **query)

    assert len(denied()) == 2 * IN_A_WINDOW + 1
    (entry,) = denied(actorId=quiet.id)
    assert (entry["action"], entry["ipAddress"]) == ("access.denied", "127.0.0.1")
    assert entry["metadata"] == {
        "attempted": "read_audit_log",
        "route": "GET /api/audit-log",
        "suppressed": 0,
        "userId": None,
        "channelId": None,
    }
    (unknown,) = denied(organizationId="instance")
    assert (unknown["actorType"], unknown["metadata"]["reason"]) == (
        "anonymous",
        "INVALID_CREDENTIALS",
    )

    server.stop()  # Which closes the window, as a minute does.
    owner = owner.on(in_process.serve())
    for action in ("access.denied", "session.denied"):
        entries = denied(action=action, userId=noisy.id)
        assert len(entries) == IN_A_WINDOW + 1
        assert sum(1 + entry["metadata"]["suppressed"] for entry in entries) == 20
    assert "marker" not in in_process.run("log", "tail").stdout
    assert data(owner.get("/api/teams"))[0]["name"] == "General"


def test_a_denial_is_found_by_the_person_and_the_channel_that_it_was_aimed_at(owner, member):
    target = owner.new_user()
    channel = owner.new_channel("private", [member, target])
    assert member.post(f"{target.path}/deactivate").status_code == 403
    assert member.delete(f"{channel.path}/members/{target.id}").status_code == 403

    def aimed_at(**query):
        entries = owner.everything("/api/audit-log", outcome="denied", **query)
        return [(entry["actorId"], entry["targetId"], entry["channelId"]) for entry in entries]

    removal, deactivation = (member.id, target.id, channel.id), (member.id, target.id, None)
    assert aimed_at(userId=target.id) == [removal, deactivation]
    assert aimed_at(channelId=channel.id) == [removal]


def test_a_denial_that_is_recorded_late_brings_no_erased_address_back(in_process):
    server = in_process.serve()
    owner = server.bootstrap()
    leaver = owner.new_user()
    for _ in range(IN_A_WINDOW + 1):
        leaver.get("/api/audit-log")
    data(owner.post(f"{leaver.path}/erase"))
    server.stop()
    entries = owner.on(in_process.serve()).everything("/api/audit-log", outcome="denied")
    assert (len(entries), entries[0]["ipAddress"]) == (IN_A_WINDOW + 1, None)
