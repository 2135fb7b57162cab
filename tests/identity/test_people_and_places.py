import secrets

import pytest

from tests.harness.mirror import mirrored
from tests.harness.people import PASSWORD, data, refused

FORBIDDEN = (403, "FORBIDDEN")


@pytest.mark.sqlite_only
def test_the_live_role_applies_and_only_an_owner_touches_an_owner(owner, member, channel):
    admin, other_owner = owner.new_user("admin"), owner.new_user("owner")
    assert data(admin.patch(member.path, json={"role": "Viewer"}))["role"] == "viewer"
    assert refused(member.try_say(channel, "no")) == FORBIDDEN
    assert refused(admin.patch(admin.path, json={"role": "owner"})) == FORBIDDEN
    assert refused(admin.patch(other_owner.path, json={"displayName": "x"})) == FORBIDDEN
    assert refused(admin.post(f"{other_owner.path}/deactivate")) == FORBIDDEN
    takeover = admin.patch(member.path, json={"email": "x@example.com", "password": "x" * 9})
    assert refused(takeover) == (400, "VALIDATION_ERROR")
    unchanged = data(admin.get(member.path))
    assert (unchanged["email"], member.again().id) == (member.email, member.id)


@pytest.mark.sqlite_only
def test_deactivating_and_reactivating(server, owner, member):
    assert data(owner.post(f"{member.path}/deactivate"))["active"] is False
    answer = server.stranger().post(
        "/api/auth/session", json={"email": member.email, "password": PASSWORD}
    )
    assert refused(answer) == (403, "ACCOUNT_DEACTIVATED")
    assert data(owner.post(f"{member.path}/reactivate"))["active"] is True
    assert member.again().get("/api/auth/me").is_success


def test_the_last_owner_steps_down_only_once_there_is_another(in_process):
    owner = in_process.serve().bootstrap()
    assert refused(owner.patch(owner.path, json={"role": "admin"})) == (400, "LAST_OWNER")
    heir = owner.new_user("owner")
    data(owner.patch(owner.path, json={"role": "admin"}))

    channel = owner.new_channel()
    with mirrored(in_process, heir, channel):
        heir.patch(owner.path, json={"displayName": "Renamed"})
        team = data(heir.post("/api/teams", json={"name": "Team"}))
        heir.patch(f"/api/teams/{team['id']}", json={"name": "A team"})
        heir.post(f"/api/teams/{team['id']}/members", json={"userId": owner.id})
        owner.say(channel, "under a new name")
    assert owner.history(channel)[0]["author"]["displayName"] == "Renamed"


def test_users_are_listed_searched_and_sorted_within_their_organization(owner, outsider):
    tag = secrets.token_hex(4)
    for email, name in (("c", "Zoë"), ("a", "émile"), ("b", "Adam")):
        data(
            owner.post("/api/users", json={"email": f"{email}@{tag}.example", "displayName": name})
        )

    def names(**query):
        return [user["displayName"] for user in owner.everything("/api/users", limit=2, **query)]

    assert names(q=tag) == ["Adam", "émile", "Zoë"]
    assert names(q=tag, sort="EMAIL") == ["émile", "Adam", "Zoë"]
    assert names(q=tag, sort="createdat", order="desc") == ["Adam", "émile", "Zoë"]
    assert "Zoë" in names(q="ZOE")
    assert owner.get("/api/users", params={"q": tag}).json()["meta"]["total"] == 3
    assert outsider.everything("/api/users", q=tag) == []
    assert refused(owner.get("/api/users", params={"sort": "age"})) == (400, "VALIDATION_ERROR")


def test_teams_projects_and_their_members(owner, member, outsider):
    tag = secrets.token_hex(4)
    team = data(owner.post("/api/teams", json={"name": f" Team {tag} "}), 201)
    assert refused(owner.post("/api/teams", json={"name": f"team-{tag}"})) == (
        409,
        "TEAM_NAME_CONFLICT",
    )
    team = data(owner.patch(f"/api/teams/{team['id']}", json={"name": f"Renamed {tag}"}))
    freed = data(owner.post("/api/teams", json={"name": f"Team {tag}"}), 201)
    assert member.everything("/api/teams", q=tag, order="desc") == [freed, team]
    wanted = {"name": "Launch", "teamId": team["id"]}
    assert refused(outsider.post("/api/projects", json=wanted)) == (404, "NOT_FOUND")
    project = data(owner.post("/api/projects", json=wanted), 201)
    assert member.everything("/api/projects", teamId=team["id"]) == [project]
    for path in (f"/api/teams/{team['id']}/members", f"/api/projects/{project['id']}/members"):
        for _ in range(2):
            data(owner.post(path, json={"userId": member.id}), 204)
        assert refused(owner.post(path, json={"userId": outsider.id})) == (404, "NOT_FOUND")
        assert [row["id"] for row in member.everything(path)] == [member.id]
        data(owner.delete(f"{path}/{member.id}"), 204)
        assert member.get(path).json()["meta"]["total"] == 0

    context = {"organizationId": member.organization, "projectId": project["id"]}
    member.adopt(member.post("/api/auth/switch-context", json=context))
    channel = member.new_channel(label="general")
    owner.patch(f"/api/projects/{project['id']}", json={"name": "Landed"})
    (listed,) = member.everything("/api/channels", teamId=team["id"])
    assert (listed["id"], listed["projectName"]) == (channel.id, "Landed")


def test_an_organization_is_renamed_and_sees_only_its_own(owner, outsider, channel):
    before = data(outsider.get("/api/organizations/current"))
    assert data(outsider.patch("/api/organizations/current", json={"name": "New"})) == before | {
        "name": "New"
    }
    assert channel.id not in [found["id"] for found in outsider.everything("/api/channels")]
    assert {e["organizationId"] for e in outsider.everything("/api/audit-log")} == {
        outsider.organization
    }
    foreign = outsider.get("/api/audit-log", params={"organizationId": owner.organization})
    assert refused(foreign) == (404, "NOT_FOUND")


def test_administration_from_the_host(in_process):
    server = in_process.serve()
    create = ("org", "create", "Second", "--owner")
    assert "first owner" in in_process.refusal(*create, "a@example.com", typed=PASSWORD)
    owner = server.bootstrap()
    member = owner.new_user()
    assert "standard input" in in_process.refusal(*create, "new@example.com")
    assert "e-mail address" in in_process.refusal(*create, "nonsense")
    assert "--existing" in in_process.refusal(*create, member.email, typed=PASSWORD)
    assert "slug second" in in_process.run(*create, f" {member.email.upper()}", "--existing").stdout
    assert "already goes by" in in_process.refusal(*create, member.email, "--existing")
    assert len(data(member.get("/api/auth/me"))["user"]["organizationIds"]) == 2

    for command in ("reset-password", "grant-super-admin"):
        assert "no account" in in_process.refusal("user", command, "nobody@example.com")
    in_process.run("user", "grant-super-admin", member.email)
    assert member.get("/api/ops/projections").is_success
    in_process.run("user", "reset-password", member.email, typed=" a new password \r\n")
    assert refused(member.get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    server.stranger().sign_in(member.email, " a new password ")
