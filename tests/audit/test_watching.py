"""`threadlog audit watch`, against a real server, and its rules against a tree in memory."""

import json
import shutil
import stat
from hashlib import sha256

import pytest

from infra.proofs import merkle, watching
from infra.proofs.notes import Checkpoint, Signer
from infra.proofs.watching import Announcement, CannotCheck, State, check
from tests.harness.auditing import AUDIT, Auditor
from tests.harness.people import PASSWORD, data, position


def watch(deployment, server, person, *options, **more):
    """Run it as on the auditor's own machine, with no store in reach."""
    arguments = ("audit", "watch", server.url, "--state", deployment.directory / "state", *options)
    settings = {"watch_email": person.email, "watch_password": PASSWORD} | more
    return deployment.run(
        *arguments, check=False, data_dir="/nowhere", database_url="none", **settings
    )


def kept_notes(deployment):
    state = json.loads((deployment.directory / "state").read_text())
    return [kept["note"] for kept in state["checkpoints"]]


@pytest.mark.parametrize("engine, announces", [("postgresql", False), ("sqlite", True)])
def test_an_administrator_who_rewrites_history_and_has_it_signed_is_caught(auditor, announces):
    deployment, server, owner = auditor.deployment, auditor.server, auditor.person
    watcher, channel = owner.new_user("auditor"), owner.new_channel()
    assert "Pinned the key" in watch(deployment, server, watcher).stdout
    at = position(owner.try_say(channel, "evidence"))
    assert watch(deployment, server, watcher).returncode == 0
    earlier = kept_notes(deployment)[-1]
    server.stop()
    for statement in (
        "DELETE FROM tiles",
        "DELETE FROM checkpoints",
        "UPDATE sealed SET position = 0",
        f'UPDATE events SET body = replace(body, \'"at":"2\', \'"at":"1\') WHERE position = {at}',
    ):
        assert auditor.sql(f"{statement} RETURNING 1")
    if announces:
        deployment.run("log", "fence")
    server = deployment.serve()
    auditor = Auditor(deployment, server, server.stranger().sign_in(owner.email))
    assert auditor.get("verify")["valid"]

    caught = watch(deployment, server, watcher)
    assert caught.returncode == 3 and "not those that were signed" in caught.stderr
    assert earlier in caught.stderr and auditor.get("checkpoint")["note"] in caught.stderr
    server.stop()
    again = watch(deployment, server, watcher)
    assert (again.returncode, again.stderr) == (3, caught.stderr)


def test_a_restore_is_reported_until_its_loss_is_accepted(embedded):
    owner = (server := embedded.serve()).bootstrap()
    channel, backup = owner.new_channel(), embedded.directory / "backup"
    assert watch(embedded, server, owner).returncode == 0
    embedded.run("backup", backup)
    for text in "abc":
        owner.say(channel, text)
    assert watch(embedded, server, owner).returncode == 0
    sizes = [int(note.split("\n")[1]) for note in kept_notes(embedded)]
    server.stop()
    shutil.rmtree(embedded.data_dir)
    embedded.run("restore", backup)
    server = embedded.serve()

    for _ in range(2):
        found = watch(embedded, server, owner)
        assert found.returncode == 4, found.stderr
        assert f"lost {sizes[1] - sizes[0]} of the {sizes[1]} events" in found.stderr
    owner = server.stranger().sign_in(owner.email)
    (restore,) = data(owner.get(f"{AUDIT}/restores"))["restores"]
    assert "no restore at" in watch(embedded, server, owner, "--accept-restore", 1).stderr
    assert watch(embedded, server, owner, "--accept-restore", restore["position"]).returncode == 0
    server.stop()
    embedded.run("log", "fence")
    harmless = watch(embedded, server := embedded.serve(), owner)
    assert harmless.returncode == 0 and "lost none" in harmless.stdout
    assert "restored" not in watch(embedded, server, owner).stdout


def test_checks_share_one_login_and_an_outage_does_not_pass_for_ever(in_process):
    owner = (server := in_process.serve()).bootstrap()
    state, login = (in_process.directory / name for name in ("state", "state.login"))

    def count(action):
        return len(owner.everything(AUDIT, action=action))

    logins = count("session.started")
    for _ in range(2):
        assert watch(in_process, server, owner).returncode == 0
    saved = json.loads(login.read_text())
    login.write_text(json.dumps(saved | {"token": "expired"}))
    assert watch(in_process, server, owner).returncode == 0
    assert (count("session.started"), count("token.rotated")) == (logins + 1, 1)
    assert stat.S_IMODE(login.stat().st_mode) == 0o600 and saved["token"] not in state.read_text()
    by_token = {"watch_password": None, "watch_token": owner.token}
    assert watch(in_process, server, owner, **by_token).returncode == 0
    assert watch(in_process, server, owner, **by_token | {"watch_token": "x"}).returncode == 5
    assert "THREADLOG_WATCH_EMAIL" in watch(in_process, server, owner, watch_email=None).stderr
    other = Signer("threadlog/other", bytes(32)).verifier
    assert "has pinned" in watch(in_process, server, owner, "--key", other).stderr

    refused = {"watch_token": owner.new_user().token}
    assert watch(in_process, server, owner, **refused).returncode == 5
    overdue = watch(in_process, server, owner, "--max-outage", 0, "--every", 1, **refused)
    assert overdue.returncode == 6 and "403" in overdue.stderr
    assert watch(in_process, server, owner, "--max-outage", 0).returncode == 0
    state.write_text("{")
    assert "is damaged" in watch(in_process, server, owner).stderr and state.read_text() == "{"


class MemoryServer:
    def __init__(self, events):
        self.events, self.announced, self.origin = events, [], "threadlog/one"
        self.signer, self.gives_proofs = Signer(self.origin, bytes(32)), True

    def node(self, height, index):
        if height == 0:
            return sha256(self.events[index].encode()).digest()
        return merkle.parent(*(self.node(height - 1, 2 * index + n) for n in (0, 1)))

    def checkpoint(self):
        size = len(self.events)
        note = self.signer.sign(Checkpoint(self.origin, size, merkle.root(self.node, size)))
        return note, str(self.signer.verifier)

    def consistency(self, size):
        if not self.gives_proofs:
            raise CannotCheck("no proof")
        return self.checkpoint()[0], merkle.consistency_proof(self.node, size, len(self.events))

    def restores(self):
        return self.announced


@pytest.fixture
def watched():
    state, server = State(), MemoryServer("")
    for server.events in ("ab", "abcd", "abcdef", "abcdefgh"):
        check(state, server)
    assert len(state.checkpoints) == 4 and not state.change
    return state, server


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"events": "abcdefg"}, "cut from 8 events to 7"),
        ({"events": "abcdefgX"}, "not those that were signed"),
        ({"events": "Xbcdefghi"}, "not those that were signed"),
        ({"signer": Signer("threadlog/one", b"k" * 32)}, "another key"),
        ({"origin": "threadlog/one/99"}, "another origin"),
        (
            {"events": "abXdeYZ", "origin": "threadlog/one/99", "announced": [Announcement(99, 5)]},
            "kept the first 5 events, but the first 4 are not",
        ),
    ],
)
def test_what_counts_as_changed_history(watched, change, reason):
    state, server = watched
    vars(server).update(change)
    check(state, server)
    assert reason in state.change.reason and not state.restores
    assert state.change.later_note == server.checkpoint()[0]


@pytest.mark.parametrize("events, origin", [("abcdeXYZW", "/99"), ("abcde", "")])
def test_a_restore_or_a_failover_is_measured_and_excuses_only_one_loss(watched, events, origin):
    state, server = watched
    server.events, server.announced = events, [Announcement(99, 5)]
    server.origin += origin
    check(state, server)
    (restore,) = state.restores
    assert restore.is_pending and len(restore.lost) == 2 and not state.change
    assert "lost 3 of the 8" in restore.reason and "The first 4," in restore.reason
    server.events, server.origin = events + "more", "threadlog/one/99"
    check(state, server)
    assert len(state.restores) == 1 and not state.change
    server.events = "abcde"
    check(state, server)
    assert "was cut" in state.change.reason


def test_a_checkpoint_whose_proof_was_withheld_must_be_extended_too(watched):
    state, server = watched
    server.events, server.gives_proofs = "Xbcdefghi", False
    forged = server.checkpoint()[0]
    with pytest.raises(CannotCheck):
        check(state, server)
    assert state.refusals == 1
    server.events, server.gives_proofs = "abcdefghij", True
    check(state, server)
    assert state.change.earlier.note == forged


def test_old_checkpoints_are_thinned_but_the_first_stays(watched):
    state, server = watched
    first = state.checkpoints[0]
    state.checkpoints += state.checkpoints[-1:] * (watching.MAX_KEPT - 4)
    server.events += "i"
    check(state, server)
    assert len(state.checkpoints) < watching.MAX_KEPT and state.checkpoints[0] == first
    assert state.checkpoints[-1].note == server.checkpoint()[0]


def test_events_that_are_deleted_under_their_tree_are_not_a_harmless_restore(embedded):
    owner = (server := embedded.serve()).bootstrap()
    at = position(owner.try_say(owner.new_channel(), "evidence"))
    assert watch(embedded, server, owner).returncode == 0
    server.stop()
    assert Auditor(embedded, server, owner).sql(
        f"DELETE FROM events WHERE position >= {at} RETURNING 1"
    )
    caught = watch(embedded, embedded.serve(), owner)
    assert caught.returncode == 3 and "was cut from" in caught.stderr
