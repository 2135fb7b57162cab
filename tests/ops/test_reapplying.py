"""`threadlog log reapply`. tests/ops/test_backup_and_move.py runs it in both restore runbooks."""

import json
import re
import shutil

import pytest

from api.cli.host import execute
from commands.audit import holds
from commands.audit.erasure import request_for_person
from commands.audit.hold import Scope
from commands.identity.membership import Membership, membership_id
from tests.harness.agents import body
from tests.harness.auditing import AUDIT
from tests.harness.deployment import everything_stored, files_under
from tests.harness.governance import KNOWLEDGE, new_page, new_space
from tests.harness.holds import HOLDS, held_texts, place_hold, try_erase
from tests.harness.in_process import InProcess
from tests.harness.people import PASSWORD, data, refused
from tests.harness.retention import RETENTION, retain, seed_old_message, try_retain
from tests.harness.waiting import wait_for

NEW_PASSWORD = {"currentPassword": PASSWORD, "newPassword": "another long password"}


class Story:
    """A store that is backed up, changed and then restored."""

    def __init__(self, deployment):
        self.deployment, self.old = deployment, deployment.directory / "old"
        self.server = deployment.serve()
        self.owner = self.server.bootstrap()

    def back_up(self):
        self.deployment.run("log", "export", self.deployment.directory / "backup")

    def restore(self):
        key = self.deployment.run("key", "show").stdout.strip()
        self.server.stop()
        self.deployment.data_dir.rename(self.old)
        self.deployment.run("log", "import", self.deployment.directory / "backup", secret_key=key)

    def serve(self):
        self.server = self.deployment.serve()
        return self.server.stranger().sign_in(self.owner.email)

    def reapply(self, *options, source=None, status=0):
        done = self.deployment.run("log", "reapply", source or self.old, *options, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def events(self):
        return list(map(json.loads, self.deployment.run("log", "tail").stdout.splitlines()))

    def export(self, name, **query):
        path = self.deployment.directory / name
        path.write_bytes(self.owner.get(f"{AUDIT}/export", params=query).content)
        return path


@pytest.fixture
def story(in_process):
    return Story(in_process)


def test_the_net_effect_of_removals_is_repeated_once_and_no_right_is_given(story, tmp_path):
    owner = story.owner
    left, back, lowered, raised, moved = (
        owner.new_user(role) for role in ("member", "member", "admin", "viewer", "member")
    )
    channel, archived = owner.new_channel("private", [left, back]), owner.new_channel()
    context = owner.me["context"]
    groups = [f"/api/{kind}s/{context[f'{kind}Id']}/members" for kind in ("project", "team")]
    for group in groups:
        owner.post(group, json={"userId": left.id})
    message, page = owner.say(channel, "regretted"), new_page(owner, new_space(owner))
    secret = data(
        owner.post(
            "/api/secrets", json={"name": "key", "value": "one", "scopeType": "organization"}
        )
    )
    secret = f"/api/secrets/{secret['id']}"
    for person in (left, back):
        data(owner.post(f"{secret}/grants", json={"userId": person.id, "permission": "manage"}))
    hook = data(owner.post(f"{channel.path}/hooks", json={"name": "CI"}))
    agent = f"/api/agents/{data(owner.post('/api/agents', json={'name': 'helper'}))['id']}"
    data(owner.post(f"{agent}/bindings", json={"channelId": channel.id}))
    project = body(owner.post("/projects", json={"cwd": str(tmp_path)}))["project_id"]
    session = body(owner.post("/sessions", json={"project_id": project}))["metadata"]["session_id"]
    story.back_up()

    data(lowered.post("/api/auth/password", json=NEW_PASSWORD))
    for person in (left, back):
        data(owner.delete(f"{channel.path}/members/{person.id}"))
    data(owner.post(f"{channel.path}/members", json={"userId": back.id}))
    for path in (
        *(f"{group}/{left.id}" for group in groups),
        f"{secret}/grants/{left.id}",
        f"{channel.messages}/{message['id']}",
        f"{KNOWLEDGE}/pages/{page['id']}",
        f"{channel.path}/hooks/{hook['id']}",
        f"{agent}/bindings/{channel.id}",
        f"/sessions/{session}",
    ):
        assert owner.delete(path).is_success, path
    data(owner.post(f"{secret}/grants", json={"userId": back.id}))
    data(owner.post(f"{secret}/rotate", json={"value": "two"}))
    for person, role in ((lowered, "member"), (raised, "admin"), (moved, "auditor")):
        data(owner.patch(person.path, json={"role": role}))
    for path in (left.path, back.path, owner.new_user().path):
        data(owner.post(f"{path}/deactivate"))
    for path in (f"{back.path}/reactivate", f"{archived.path}/archive", f"{secret}/revoke"):
        data(owner.post(path))
    story.restore()

    source, before = files_under(story.old), story.events()
    rehearsed = story.reapply("--dry-run")
    assert story.events() == before
    printed = story.reapply()
    assert rehearsed.replace("Would be repeated", "Repeated").endswith(printed)
    assert re.search(r"something away:\n  secret.rotated: 1\n    secret:.*\nTo see to", printed)
    assert f"  deactivations: 1\n    user:{left.id}:" in printed
    added = story.events()[len(before) :]
    assert {(one["actor"], one["body"]["actor_type"]) for one in added} == {(None, "operator")}
    names = [one["name"] for one in added]
    for name in (
        *("user.deactivated", "account.password_changed", "channel.archived", "hook.revoked"),
        *(f"{kind}.member_removed" for kind in ("channel", "team", "project")),
        *(f"{kind}.deleted" for kind in ("message", "page", "agent_session")),
        *("secret.grant_withdrawn", "secret.granted", "secret.revoked", "agent.binding_changed"),
    ):
        assert names.count(name) == 1, name
    assert "Nothing was repeated" in story.reapply()
    assert story.events() == before + added and files_under(story.old) == source

    owner = story.serve()
    people = [data(owner.get(one.path)) for one in (left, back, lowered, raised, moved)]
    assert [one["active"] for one in people] == [False, True, True, True, True]
    assert [one["role"] for one in people[2:]] == ["member", "viewer", "viewer"]
    assert story.server.stranger().sign_in(back.email).get(channel.path).is_success
    assert story.server.stranger().sign_in(lowered.email, NEW_PASSWORD["newPassword"])
    data(owner.post(f"{left.path}/reactivate"))
    assert f"after the restore:\n  deactivations: user:{left.id}" in story.reapply()
    assert data(owner.get(left.path))["active"]


def test_holds_and_erasures_come_out_as_they_did(story):
    owner = story.owner
    erased, held, investigator = owner.new_user(), owner.new_user(), owner.new_user("auditor")
    channel = owner.new_channel()
    erased.say(channel, "words-of-the-erased")
    freed, kept = (held.say(channel, text) for text in ("words-that-were-freed", "evidence"))
    first = place_hold(owner, [held])
    story.back_up()
    data(owner.post(f"{erased.path}/erase"), 200)
    data(owner.post(f"{first}/release"))
    data(try_erase(owner, freed), 200)
    second = place_hold(owner, [owner.new_user()], [channel], [investigator])
    without_content, whole = story.export("bare"), story.export("whole", include="content")
    story.restore()

    printed = story.reapply("--dry-run", source=without_content, status=3)
    assert "does not show whom" in printed and "released holds: legal_hold:" in printed
    assert "earlier passwords work again" in story.reapply(source=whole)
    assert "Nothing was repeated" in story.reapply()
    owner = story.serve()
    wanted = {"email": erased.email, "password": PASSWORD}
    assert owner.post("/api/auth/session", json=wanted).status_code == 401
    assert len(owner.everything(HOLDS)) == 2 and data(owner.get(first))["releasedAt"]
    assert data(owner.get(second))["investigatorIds"] == []
    assert refused(try_erase(owner, kept)) == (409, "LEGAL_HOLD")
    assert ["evidence"] in held_texts(owner, second)
    wait_for(lambda: len(owner.everything(AUDIT, action="erasure.completed")) == 2)
    stored = everything_stored(story.deployment)
    assert "words-of-the-erased" not in stored and "words-that-were-freed" not in stored


def test_an_erasure_that_a_hold_had_stopped_stays_stopped(story):
    owner = story.owner
    person, channel = owner.new_user(), owner.new_channel()
    person.say(channel, "evidence")
    story.back_up()
    story.server.stop()

    async def erase_and_hold(unit):
        found = await unit.get(Membership, membership_id(person.id, owner.organization))
        await request_for_person(unit, store.keys, found)
        scope = Scope(channel_ids=frozenset([channel.id]))
        return await holds.place_hold(unit, owner.organization, "A case", scope, [])

    with story.deployment.store() as store:
        hold = execute(store, erase_and_hold)
    story.restore()
    owner = story.serve()
    story.reapply()
    names = [event["name"] for event in story.events()]
    assert names.index("legal_hold.placed") < names.index("erasure.requested")
    wait_for(lambda: "a legal hold has stopped an erasure" in story.server.output)
    assert held_texts(owner, f"{HOLDS}/{hold.id}") == [["evidence"]]


def test_a_refused_step_stops_no_other_and_a_wal_is_read_but_not_written(story, tmp_path):
    owner = story.owner
    heir, other = owner.new_user(), owner.new_user()
    story.back_up()
    data(owner.patch(heir.path, json={"role": "owner"}))
    for person in (owner, other):
        data(heir.post(f"{person.path}/deactivate"))
    # These are the files that a crash would leave, with the last commits only in the WAL.
    (crashed := tmp_path / "crashed").mkdir()
    for file in story.deployment.data_dir.glob("log.db*"):
        shutil.copy(file, crashed)
    story.restore()
    for options in (["--dry-run"], []):
        source = files_under(crashed)
        printed = story.reapply(*options, source=crashed, status=3)
        assert "one active owner" in printed and "epeated:\n  deactivations: 1" in printed
        assert files_under(crashed) == source
        (crashed / "log.db-shm").unlink(missing_ok=True)


def test_a_source_that_cannot_be_trusted_changes_nothing(story, tmp_path):
    leaver = story.owner.new_user()
    story.back_up()
    data(story.owner.post(f"{leaver.path}/deactivate"))
    filtered, forged = story.export("filtered", action="user.deactivated"), story.export("forged")
    forged.write_text(forged.read_text().replace(leaver.id, story.owner.id))
    with InProcess(tmp_path / "other") as other:
        foreign = Story(other).export("export")
    story.restore()
    (damaged := tmp_path / "damaged").mkdir()
    (damaged / "log.db").write_text("text" * 100)
    before = story.events()
    for source, cause in [
        (filtered, "is filtered"),
        (forged, "not the one that was sealed"),
        (foreign, "not of this store"),
        (other.data_dir, "not of this store"),
        (damaged, "cannot be read"),
        (damaged / "log.db", "not an audit export"),
        (tmp_path / "missing", "not a directory with a log.db"),
        (story.deployment.data_dir, "this store itself"),
    ]:
        assert cause in story.deployment.refusal("log", "reapply", source)
    swapped = story.deployment.refusal(
        "log", "reapply", story.deployment.data_dir, data_dir=story.old
    )
    assert "check which is which" in swapped and story.events() == before


def test_a_restore_pauses_retention_until_its_lost_hold_is_back(story):
    owner = story.owner
    held, channel = owner.new_user(), owner.new_channel()
    retain(owner, 365)
    with story.deployment.store() as store:
        seed_old_message(store, owner, channel, "zqxj expired", 100)
        seed_old_message(store, held, channel, "evidence", 100)
    story.back_up()
    place_hold(owner, [held])
    retain(owner, 30)
    story.restore()
    # By the restored policy this has expired, and only the lost hold keeps it.
    with story.deployment.store() as store:
        seed_old_message(store, held, channel, "older evidence", 400)

    owner = story.serve()
    assert data(owner.get(RETENTION))["paused"]
    assert data(try_retain(owner, 365, dryRun=True))["erased"]["messages"] == 1
    printed = story.reapply()
    assert re.search(
        r"Repeated:\n  batches of expired messages: 1\n.*\n  legal holds: 1\n", printed
    )
    assert "taken something away:\n  retention.changed: 1" in printed and '"days":30' in printed
    assert "Nothing was repeated" in story.reapply()
    wait_for(lambda: "zqxj" not in everything_stored(story.deployment))

    with story.deployment.store() as store:
        seed_old_message(store, owner, channel, "expires once resumed", 400)
    retain(owner, 365)
    assert not data(owner.get(RETENTION))["paused"]
    assert [one["content"] for one in owner.history(channel)] == [
        "",
        "evidence",
        "older evidence",
        "",
    ]


def test_a_source_that_was_itself_restored_is_pointed_out(story):
    story.back_up()
    story.restore()
    first_old = story.old.rename(story.old.with_name("first"))
    story.serve()
    story.restore()
    assert "was itself restored" in story.reapply()
    assert "was itself restored" not in story.reapply(source=first_old)
