"""What a past release stored opens, whole, in today's code."""

import copy
import shutil

import pytest

from tests.harness.agents import Agent, body
from tests.harness.auditing import AUDIT, Auditor
from tests.harness.deployment import Deployment
from tests.harness.governance import resolve
from tests.harness.mcp_server import HttpMcpServer
from tests.harness.people import PASSWORD, data, refused
from tests.harness.provider import IdentityProvider
from tests.harness.releases import run
from tests.released import sessions, workspace
from tests.released.answers import REVISIONS, SUMMARY, differences, read, replay, rows_of
from tests.released.old_store import OldStore, events_in
from tests.released.reshaped import reshaped

ME = "/api/auth/me"
CREDENTIALS = {ME, "/api/auth/sessions", "/api/mcp/agent-access"}
"""The routes that show logins and credentials, all of which a restore ends."""


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def services(request):
    names = ["postgres", "redis"] if request.param == "postgresql" else []
    return [request.getfixturevalue(name) for name in names]


@pytest.fixture(scope="module")
def old(release, services, model, tmp_path_factory):
    with (
        IdentityProvider() as identity_provider,
        HttpMcpServer() as mcp_server,
        Deployment(tmp_path_factory.mktemp("old"), *services) as deployment,
    ):
        yield OldStore(release, deployment, model, identity_provider, mcp_server)


@pytest.fixture
def empty(old, services, tmp_path):
    providers = old.deployment.settings["auth_providers"]
    with Deployment(tmp_path, *services, auth_providers=providers) as deployment:
        yield deployment


def test_the_store_holds_every_kind_of_event(old):
    assert {event["name"] for event in old.events} == set(old.ask_internals("events").split())


def test_every_route_had_something_to_show(old):
    def shows_something(answer):
        return rows_of(answer) or (isinstance(answer, dict) and answer.get("data", answer))

    shown = {
        route
        for answers in old.answers.values()
        for route, by_url in answers.items()
        if any(map(shows_something, by_url.values()))
    }
    assert shown == set(old.routes)


def test_every_list_gave_a_cursor(old):
    paged = {route for route, parameters in old.routes.items() if "cursor" in parameters}
    with_cursor = {
        route
        for answers in old.answers.values()
        for route, by_url in answers.items()
        if any("cursor=" in url and rows_of(answer) for url, answer in by_url.items())
    }
    assert with_cursor == paged - {SUMMARY}


def test_the_store_opens_in_place(old):
    server = migrate_and_serve(old.deployment)
    people = {person: person.on(server) for person in old.answers}
    assert_shows_the_same(old, people, restored=False)
    # The read models that the old release built have the rows that today's code would give them.
    old.deployment.run("projections", "verify")
    assert_goes_on(old, old.deployment, server, people)

    for person in (*people.values(), old.linked.on(server)):
        assert data(person.get(ME))["user"]["id"] == person.id
        assert data(person.refresh().get(ME))["user"]["id"] == person.id
    assert use_devices(old, server) == [200, 200]

    bot, run_id, approval = old.waiting
    bot.admin = old.outsider.on(server)
    data(resolve(bot.admin, approval))
    assert (bot.ended(run_id)["status"], bot.replies()) == ("completed", ["published"])


def test_a_backup_is_restored(old, empty):
    if empty.postgres:
        empty.settings["secret_key"] = old.secret_key
        pg_restore, url = empty.postgres.programs / "pg_restore", empty.settings["database_url"]
        run(pg_restore, "--no-owner", f"--dbname={url}", old.backup)
        shutil.copytree(old.blobs, empty.directory / "blobs")
        empty.run("log", "fence")
    else:
        empty.run("restore", old.backup)
    assert_is_a_whole_copy(old, empty)


def test_a_log_export_is_imported(old, empty):
    empty.settings["secret_key"] = old.secret_key
    empty.run("log", "import", old.log_export)
    assert_is_a_whole_copy(old, empty)


def test_audit_exports_verify_against_a_checkpoint(old, empty):
    auditor = Auditor(empty, server=None, person=None)
    for export in (old.whole_audit_export, old.filtered_audit_export):
        verdict = auditor.offline(export, old.checkpoint, against=True).splitlines()[0]
        assert verdict.startswith("Valid") and "first format" in verdict
        forged = export.replace(b"an edited needle", b"a forged needle")
        assert not auditor.offline(forged, old.checkpoint, against=True).startswith("Valid")


def migrate_and_serve(deployment):
    deployment.run("migrate")
    server = deployment.serve()
    server.wait_until_ready()
    return server


def assert_is_a_whole_copy(old, deployment):
    server = migrate_and_serve(deployment)
    for person in (*old.answers, old.linked):
        assert refused(person.on(server).get(ME)) == (401, "TOKEN_REVOKED")
        assert refused(person.on(server).post("/api/auth/refresh")) == (401, "REFRESH_INVALID")
    assert use_devices(old, server) == [401, 401]
    people = {person: server.stranger().sign_in(person.email) for person in old.answers}
    assert_shows_the_same(old, people, restored=True)
    assert_goes_on(old, deployment, server, people)


def assert_shows_the_same(old, people, restored):
    """Ask for each URL and each replay again, with the old cursors and `Last-Event-ID`s."""
    found = []
    for person, answers in old.answers.items():
        for route in answers.keys() - (CREDENTIALS if restored else set()):
            for url, before in answers[route].items():
                after = read(people[person], url)
                if route == sessions.MCP_SERVERS and isinstance(before, list):
                    before = {"servers": before}
                if route == REVISIONS:
                    before, after = revisions_of(old, before), revisions_of(old, after)
                found += differences(lasting(old, before, restored), after, f"{person.email} {url}")
    for (person, feed, last_id), before in old.replays.items():
        after = replay(people[person], feed, last_id)
        where = f"{person.email} {feed} after {last_id}"
        found += differences(lasting(old, before, restored), after, where)
    assert not found, "\n".join(found)


def lasting(old, shown, restored):
    """An old answer, without the few fields that are meant to change."""
    if isinstance(shown, list):
        return [lasting(old, item, restored) for item in shown]
    if not isinstance(shown, dict):
        return shown
    shown = reshaped(shown)
    # A restore starts a new epoch.
    changing = {"epoch_id"} if restored else set()
    if shown.get("id") == old.team.erased_page_id:
        # Release 0.1.0 shows a page as published even after its published version is erased.
        changing |= {"status", "publishedRevision"}
    return {key: lasting(old, shown[key], restored) for key in shown if key not in changing}


def revisions_of(old, shown):
    """Those that the old release wrote. `changes` has stored fields, which a release may change."""
    if isinstance(shown, int):
        return shown
    return [
        {key: value for key, value in revision.items() if key != "changes"}
        for revision in shown["data"]
        if revision["position"] <= old.last_position
    ]


def assert_goes_on(old, deployment, server, people):
    """Check what no list shows: the log itself, files, keys, credentials and proofs."""
    team, owner, member = old.team, people[old.owner], people[old.team.member]
    events = events_in(deployment.run("log", "tail").stdout)
    assert not list(differences(old.events, events[: len(old.events)], "the log"))
    assert member.get(f"/api/attachments/{team.file['id']}").content == workspace.FILE
    (frame,) = replay(member, team.channel.stream, old.lost_id)
    assert frame["event"] == "reset"

    (removal,) = owner.everything(AUDIT, action="channel.member_removed", userId=member.id)
    for at, was_in in ((removal["position"] - 1, True), (removal["position"], False)):
        then = data(owner.get(f"{AUDIT}/state/channel/{removal['channelId']}", params={"at": at}))
        assert (member.id in [one["userId"] for one in then["access"]["members"]]) == was_in

    # Idempotency keys, and the claims on unique values, still hold.
    retry = member.try_say(team.channel, workspace.TEXT, key="a-key")
    assert data(retry, 200)["message"]["id"] == team.keyed_message["id"]
    assert "Idempotency-Mismatch" not in retry.headers
    session = Agent(owner, old.session.id)
    assert body(sessions.prompt_with_key(session))["run_id"] == old.session.keyed_run_id
    twin = {"email": member.email, "displayName": "Twin", "password": PASSWORD}
    assert refused(owner.post("/api/users", json=twin)) == (409, "USER_ALREADY_EXISTS")

    # Passwords, linked accounts, encrypted keys and the vault still work.
    assert member.again().id == member.id
    assert old.identity_provider.sign_in(server, "linked").id == old.linked.id
    bot = copy.copy(team.bot)
    bot.admin = owner
    assert bot.answer(member) == "an answer"
    assert bot.asked[-1].headers["authorization"] == f"Bearer {workspace.PROVIDER_KEY}"
    assert session.run()["response"] == "still here"
    assert old.session.asked[-1].headers["authorization"] == f"Bearer {sessions.MODEL_KEY}"
    assert "from the inbox" in old.session.asked[-1].text
    texts = session.texts()
    fork = session.fork(texts.index("from the inbox"))
    assert (fork.run("forked")["response"], fork.texts()[:-2]) == ("still here", texts[:8])
    assert old.session.asked[-1].headers["authorization"] == f"Bearer {sessions.MODEL_KEY}"
    assert not body(session.send("POST", "/revert", message_idx=0))["workspace_restored"]
    assert body(owner.post(f"{sessions.MCP_SERVERS}/authorized/connect"))["status"] == "connected"

    # Today's events extend the tree that the old release signed, under the same key.
    auditor = Auditor(deployment, server, owner)
    verdict = data(owner.get(f"{AUDIT}/verify"))
    assert (verdict["valid"], verdict["filesWithoutDigest"] > 0) == (True, True)
    export = auditor.export(include="content")
    assert auditor.offline(export, old.checkpoint, against=True).startswith("Valid")


def use_devices(old, server):
    """The status with which the member's MCP client and voice device are each answered."""

    def post(path, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        headers["Accept"] = "application/json, text/event-stream"
        return server.stranger().post(path, headers=headers, **options).status_code

    return [
        post("/mcp", old.team.mcp_token, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
        post("/api/voice/device-token/refresh", old.team.voice_token),
    ]
