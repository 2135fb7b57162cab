"""What would mislead if it were ignored is refused, with the nearest name that is known."""

import pytest

from tests.harness.auditing import AUDIT
from tests.harness.people import data, position, refused

pytestmark = pytest.mark.usefixtures("unused_server")


def fault(answer):
    assert refused(answer) == (400, "VALIDATION_ERROR"), answer.text
    error = answer.json()["error"]
    return error if isinstance(error, str) else error["message"]


@pytest.mark.sqlite_only
def test_the_revision_log_refuses_a_filter_that_it_would_drop(owner):
    before = position(owner.get(AUDIT))
    for route in ("", "/export", "/summary"):
        for query, said in {
            f"user_id={owner.id}": "user_id: is not known. Did you mean userId?",
            "userId=": "userId: is empty",
            "userId=%20&action=user.created": "userId: is empty",
            "from": "from: is empty",
            f"userId={owner.id}&userId={owner.id}": "userId: is given twice",
            "action=message.delete": "Did you mean message.deleted?",
            "resourceType=messages": "Did you mean message?",
            "zzz=": "The known names are: organizationId, timeZone, from, to, action",
        }.items():
            assert said in fault(owner.get(f"{AUDIT}{route}?{query}"))
    assert "at: is empty" in fault(owner.get(f"{AUDIT}/state/user/{owner.id}?at="))
    assert position(owner.get(f"{AUDIT}?cursor=&action=User.Created&resourceType=user")) == before


@pytest.mark.sqlite_only
def test_a_body_that_sets_access_or_a_limit_refuses_unknown_fields(owner, member, tmp_path):
    session = {"cwd": str(tmp_path)}
    rule = {"scope": "organization", "resourceType": "page", "action": "write", "effect": "deny"}
    binding = {"actorType": "role", "actorId": "member", "except": "admin"}
    before = position(owner.get("/api/users"))
    for route, body, said in (
        ("POST /api/channels", {"label": "x", "isPrivate": True}, "label, visibility"),
        ("POST /api/channels", {"label": "x", "visiblity": "private"}, "mean visibility?"),
        (f"PATCH {member.path}", {"password": "a new password"}, "password: is not known"),
        (f"PATCH {member.path}", {"displayName": "x", "active": False}, "active: is not known"),
        ("PUT /api/ledger/budget", {"tokenLimit": 5, "cost_limit": 1}, "mean costLimit?"),
        ("POST /api/policy/rules", rule | {"bindings": [binding]}, "bindings: except is not"),
        ("POST /sessions", session | {"sandboxed": True}, "mean sandbox?"),
        ("POST /sessions", session | {"sandbox": {"enabled": True, "cpus": 1}}, "cpus is not"),
        ("POST /sessions", session | {"sandbox": {"enabled": True, "memory_mib": 1}}, "memory_mib"),
        ("POST /sessions", session | {"sandbox": {"no_mount_cwd": True}}, "unless enabled"),
        ("POST /mcp_library/servers", {"name": "a", "command": "a", "no_tools": 1}, "no_tools"),
        ("POST /api/knowledge-base/spaces", {"name": "x", "visibility": "private"}, "a channel"),
        ("PATCH /api/organizations/current", {"nmae": "x"}, "mean name?"),
        ("PATCH /api/organizations/current", {}, "Give at least one of: name."),
    ):
        assert said in fault(owner.request(*route.split(), json=body))
    assert position(owner.get("/api/users")) == before


@pytest.mark.sqlite_only
def test_elsewhere_unknown_fields_are_ignored_unless_nothing_else_is_given(owner):
    spaces = "/api/knowledge-base/spaces"
    space = data(owner.post(spaces, json={"name": "Notes", "colour": "red"}), 201)
    page = data(owner.post(f"{spaces}/{space['id']}/pages", json={"title": "Page"}), 201)
    path, change = f"/api/knowledge-base/pages/{page['id']}", {"expectedRevision": 1, "text": "new"}
    assert "text: is not known" in fault(owner.patch(path, json=change))
    assert data(owner.patch(path, json=change | {"body": "new"}))["body"] == "new"


def test_a_cursor_fits_only_its_own_list(server):
    owner = server.deployment.new_organization(server)
    channels = [owner.new_channel() for _ in range(2)]
    for name in ("a", "b"):
        data(owner.post("/api/agents", json={"name": name}))
        data(owner.post("/api/knowledge-base/spaces", json={"name": name}))
        owner.say(channels[0], name)
    for own, other in (
        ("/api/agents?", "/api/knowledge-base/spaces?"),
        ("/api/agents?", "/api/agents?q=b&"),
        (f"{AUDIT}/summary?", f"{AUDIT}/summary?groupBy=day&"),
        (f"{channels[0].messages}?", f"{channels[1].messages}?"),
        (f"{AUDIT}?to=2100-01-01&", f"{AUDIT}?to=2100-01-01&outcome=success&"),
    ):
        cursor = owner.get(f"{own}limit=1").json()["meta"]["nextCursor"]
        assert "another list" in fault(owner.get(f"{other}cursor={cursor}"))
        assert data(owner.get(f"{own.replace('2100', '2101')}limit=5&cursor={cursor}"))


def test_lists_that_are_not_in_a_read_model_are_paged_too(server, owner):
    theirs, pricing = server.deployment.new_organization(server), "/api/ledger/tokens/pricing"
    for model in "cab":
        price = {"model": model, "inputPerMillion": 1, "outputPerMillion": 1}
        data(theirs.post(pricing, json=price))

    def page(**query):
        answer = theirs.get(pricing, params={"limit": 2} | query).json()
        return "".join(price["model"] for price in answer["data"]), answer["meta"]

    models, meta = page()
    assert (models, meta["hasMore"], meta["total"]) == ("ab", True, 3)
    models, meta = page(cursor=meta["nextCursor"])
    assert (models, meta["nextCursor"]) == ("c", None)
    assert page(cursor=meta["prevCursor"], direction="backward")[0] == "ab"
    assert len(data(owner.get("/api/ops/projections?limit=2"))) == 2
