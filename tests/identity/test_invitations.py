"""Invitations, reset links and e-mail changes over HTTP. Their rules are in test_link_rules.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.deployment import BOOTSTRAP_TOKEN, Deployment, everything_stored
from tests.harness.invitations import ACCEPT, RESET, invite, new_address, token_in, try_link
from tests.harness.people import PASSWORD, data, refused
from tests.harness.waiting import wait_for

INVALID = (401, "LINK_INVALID")


def test_a_pasted_list_is_invited_listed_accepted_and_revoked(server, owner, member):
    ada, bob = new_address(), new_address()
    text = f"Name\tEmail\nAda L\t{ada}\nBob\t{bob}\nAda\t{ada.upper()}\nX\tnone\nM\t{member.email}"
    made = owner.post("/api/invitations", json={"emails": text, "role": "viewer"})
    results = data(made, 201)["results"]
    outcomes = ["header", "invited", "invited", "duplicate", "invalid", "already_member"]
    assert [one["outcome"] for one in results] == outcomes
    _, of_ada, of_bob, *_ = results

    def listed(status):
        return {one["email"] for one in owner.everything("/api/invitations", status=status)} & {
            ada,
            bob,
        }

    assert (listed("pending"), listed("expired")) == ({ada, bob}, set())
    user = data(try_link(server, of_ada))["me"]["user"]
    assert (user["email"], user["displayName"], user["roleIds"]) == (ada, "Ada L", ["viewer"])
    invited = server.stranger().sign_in(ada)
    joined = [channel["label"] for channel in invited.everything("/api/channels", joined=True)]
    assert (invited.id, joined) == (user["id"], ["general"])
    preview = server.stranger().post("/api/invitations/preview", json={"token": of_bob["url"]})
    assert data(preview)["email"] == bob
    data(owner.delete(f"/api/invitations/{of_bob['invitation']['id']}"), 204)
    assert refused(try_link(server, of_bob)) == INVALID
    assert (listed("accepted"), listed("revoked"), listed("pending")) == ({ada}, {bob}, set())
    for too_many_or_few in ("a@b\n" * 1001, " "):
        assert refused(owner.post("/api/invitations", json={"emails": too_many_or_few}))[0] == 400


def test_a_reset_link_ends_logins_and_can_be_revoked(server, owner, member):
    revoked = data(owner.post(f"{member.path}/password-reset"), 201)
    data(owner.delete(f"{member.path}/password-reset"), 204)
    assert refused(try_link(server, revoked, RESET)) == INVALID
    link = data(owner.post(f"{member.path}/password-reset"))
    data(try_link(server, link, RESET, password="a new password"))
    assert refused(member.get("/api/auth/me")) == (401, "TOKEN_REVOKED")
    assert server.stranger().sign_in(member.email, "a new password").id == member.id


def test_a_changed_address_is_searched_and_shown_until_confirmed(owner, member):
    email = new_address()
    change = {"email": email, "currentPassword": PASSWORD}
    assert data(member.post("/api/auth/email", json=change))["user"]["email"] == email
    (found,) = owner.everything("/api/users", q=email)
    assert (found["id"], found["emailConfirmed"]) == (member.id, False)
    assert data(owner.put(f"{member.path}/email", json={"email": email}))["emailConfirmed"]
    assert invite(owner, member.email)["outcome"] == "invited"


def test_an_account_in_another_organization_joins_with_its_password(in_process):
    server = in_process.serve()
    owner, outsider = server.bootstrap(), in_process.new_organization(server)
    link = invite(owner, outsider.email)
    shown = server.stranger().post("/api/invitations/preview", json={"token": token_in(link)})
    assert data(shown)["needsCurrentPassword"]
    assert refused(try_link(server, link, password="not theirs")) == (401, "INVALID_CREDENTIALS")
    assert data(try_link(server, link))["me"]["context"]["organizationId"] == owner.organization

    # Only the host can now recover the account.
    assert refused(owner.post(f"{outsider.path}/password-reset")) == (403, "FORBIDDEN")
    in_process.run("user", "change-email", outsider.email, "moved@example.com")
    assert server.stranger().sign_in("moved@example.com").id == outsider.id


def test_a_link_is_used_once_when_nodes_race(cluster):
    nodes = cluster.start_cluster()
    owner = nodes[0].bootstrap()
    reset = data(owner.post(f"{owner.new_user().path}/password-reset"))
    for link, path in ((invite(owner, new_address()), ACCEPT), (reset, RESET)):
        with ThreadPoolExecutor(6) as pool:
            tries = [pool.submit(try_link, node, link, path) for node in nodes[:2] * 3]
        assert sorted(one.result().status_code for one in tries) == [200] + [401] * 5


@pytest.fixture
def with_shipped_limits(tmp_path, processes):
    with Deployment(tmp_path, defaults=True) as own:
        yield own


def test_guesses_are_limited_and_no_token_or_erased_address_is_kept(with_shipped_limits):
    server = with_shipped_limits.serve(bootstrap_token=BOOTSTRAP_TOKEN)
    owner = server.bootstrap()
    inviter = owner.new_user("admin")
    joins, declines, stays = (new_address() for _ in range(3))
    links = [invite(inviter, joins), invite(owner, joins, replace=True)]
    links += [invite(owner, declines), invite(inviter, stays)]
    joined = data(try_link(server, links[1]))["me"]["user"]["id"]
    links.append(data(owner.post(f"/api/users/{joined}/password-reset")))
    data(owner.put(f"/api/users/{joined}/email", json={"email": (later := new_address())}))
    data(owner.patch(f"/api/users/{joined}", json={"handle": "a-rare-handle"}))
    declined = f"/api/invitations/{links[2]['invitation']['id']}"
    for path in (f"/api/users/{joined}", inviter.path, declined):
        wait_for(lambda path=path: data(owner.post(f"{path}/erase"))["completedAt"])
    assert [one["email"] for one in owner.everything("/api/invitations")] == [stays]
    assert data(owner.get("/api/audit-log/verify"))["valid"]

    # A link that has ended is not a guess, so it does not count.
    assert {refused(try_link(server, links[3])) for _ in range(12)} == {INVALID}
    guesses = [try_link(server, links[3], token=token_in(links[3]) + "0") for _ in range(11)]
    assert [refused(one)[0] for one in guesses] == [401] * 10 + [429]

    server.stop()
    kept = everything_stored(with_shipped_limits) + server.output
    secrets = [token_in(link).partition(".")[2] for link in links]
    texts = [*secrets, joins, later, declines, "a-rare-handle", stays]
    assert [text for text in texts if text in kept] == [stays]
