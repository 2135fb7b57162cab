"""Checkpoints and restoring them, on real repositories and with no server."""

import os
import random
import shutil

import pytest
import uvloop

from infra.errors import NotFound
from infra.git.checkpoints import (
    MAX_FILE_BYTES,
    MAX_READ_BYTES,
    forget_checkpoints,
    take_checkpoint,
)
from infra.git.repository import GitFailed, open_repository
from infra.git.restoring import read_checkpoint, restore
from infra.shells.local import LocalShell
from tests.harness.repositories import git, new_repository, tree_of, users_state, write_files
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.usefixtures("processes")

NAMES = ["a", "b c", "-rf", "line\nbreak", 'q"\\', ":(top)*", "é", os.fsdecode(b"\xff"), "x.txt"]


class Workspace:
    def __init__(self, cwd, data_dir=None):
        self.repository = uvloop.run(
            open_repository(LocalShell(str(cwd)), data_dir or cwd.parent / "data")
        )

    def checkpoint(self):
        return uvloop.run(take_checkpoint(self.repository, "session"))

    def read(self, commit):
        return uvloop.run(read_checkpoint(self.repository, commit))

    def restore(self, commit):
        current = self.read(self.checkpoint())
        return uvloop.run(restore(self.repository, current, self.read(commit)))


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def change_something(work, chance):
    paths = sorted(tree_of(work))
    folders = [
        work,
        *(work / p for p in paths if (work / p).is_dir() and not (work / p).is_symlink()),
    ]
    path = chance.choice(folders) / chance.choice(NAMES)
    act = chance.choice(["file", "file", "file", "folder", "folder", "link", "remove", "chmod"])
    if act == "chmod" and paths and not (path := work / chance.choice(paths)).is_symlink():
        path.chmod(
            chance.choice([0o700, 0o755, 0o2775] if path.is_dir() else [0o600, 0o755, 0o444])
        )
        return
    remove(path)
    if act == "file":
        path.write_bytes(chance.choice([b"", b"one\r\n", b"two\r\n", b"$Id$\n", b"\0\xff"]))
    elif act == "folder":
        path.mkdir()
    elif act == "link":
        path.symlink_to(chance.choice([".", "a", "nowhere"]))


@pytest.mark.parametrize("seed", range(4))
def test_any_state_is_restored_exactly_from_any_other(work, seed):
    chance, states = random.Random(seed), []
    git(work, "init", "-q")
    git(work, "config", "core.autocrlf", "true")
    write_files(work, {".git/info/attributes": "* text=auto ident\n"})
    workspace = Workspace(work)
    for number in range(6):
        for _ in range(12):
            change_something(work, chance)
        if number == 2:
            git(work, "add", "-A")
        states.append((workspace.checkpoint(), tree_of(work)))
    before = users_state(work)
    for commit, tree in chance.sample(states, len(states)):
        assert workspace.restore(commit) == []
        assert tree_of(work) == tree
    assert users_state(work) == before


def test_a_change_of_permissions_alone_is_seen_in_a_file_of_any_age(work):
    new_repository(work, {"old": "1", "shared": "1"})
    for name in ("old", "shared"):
        (work / name).chmod(0o664)
    workspace = Workspace(work)
    wait_for(lambda: not workspace.read(workspace.checkpoint()).manifest.recent)
    write_files(work, {"new": "1"})
    (work / "new").chmod(0o600)
    commit, before = workspace.checkpoint(), tree_of(work)
    (work / "old").chmod(0o640)
    (work / "new").chmod(0o666)
    (work / "shared").unlink()
    workspace.restore(commit)
    assert tree_of(work) == before


def test_ignored_files_are_left_alone_whenever_they_were_ignored(work):
    new_repository(work, {".gitignore": ".env\n*.log\n", "was a file": "1"})
    write_files(work, {".env": "secret", "logs/a.log": "1", "tracked.log": "1", "notes": "1"})
    git(work, "add", "-f", "tracked.log")
    commit = (workspace := Workspace(work)).checkpoint()
    (work / "was a file").unlink()
    changes = {".gitignore": "*.log\nnotes\nbuild/\n", "tracked.log": "2", "logs/new.py": "2"}
    kept = {".env": "2", "logs/a.log": "2", "notes": "2", "build/out": "2", "was a file/b.log": "2"}
    write_files(work, changes | kept)
    assert workspace.restore(commit) == [".env", "build", "notes", "was a file"]
    contents = {name: content for name, (_, content, _) in tree_of(work).items() if content}
    restored = {".gitignore": b".env\n*.log\n", "tracked.log": b"1"}
    assert contents == restored | dict.fromkeys(kept, b"2")


def test_what_a_restored_rule_no_longer_covers_stays_ignored(work):
    new_repository(work, {"app/a": "1", "app/.gitignore": "*.log\n"})
    commit = (workspace := Workspace(work / "app")).checkpoint()
    secrets = [f"{name}.key " for name in NAMES]
    write_files(work / "app", {".gitignore": "*.log\n*.key?\n", "new.log": "1"})
    write_files(work / "app", dict.fromkeys(secrets, "secret"))
    assert workspace.restore(commit) == sorted(secrets)
    assert (git(work, "status", "--short"), (work / "app/a.key ").exists()) == ("", True)


def test_large_files_other_repositories_and_our_own_data_are_left_alone(work):
    new_repository(work, {"grows": "small"})
    write_files(work, {"shrinks": "", "data/log.db": "1", "inner/file": "1"})
    git(work / "inner", "init", "-q")
    os.truncate(work / "shrinks", MAX_FILE_BYTES + 1)
    commit = (workspace := Workspace(work, data_dir=work / "data")).checkpoint()
    assert git(work, "ls-tree", "-r", "--name-only", commit) == "grows\n"
    write_files(work, {"shrinks": "small", "data/log.db": "2", "inner/file": "2"})
    os.truncate(work / "grows", MAX_FILE_BYTES + 1)
    before = tree_of(work)
    assert workspace.restore(commit) == ["grows", "inner", "shrinks"]
    assert tree_of(work) == before


def test_too_much_to_keep_is_refused_before_anything_is_read(work):
    git(work, "init", "-q")
    for number in range(MAX_READ_BYTES // MAX_FILE_BYTES + 1):
        (work / str(number)).touch()
        os.truncate(work / str(number), MAX_FILE_BYTES)
    with pytest.raises(GitFailed, match="2 GiB"):
        Workspace(work).checkpoint()
    assert git(work, "count-objects").startswith("0 objects")
    assert list((work / ".git/threadlog").iterdir()) == []


def test_only_the_sessions_directory_is_kept_in_a_linked_worktree_too(work, tmp_path):
    new_repository(work, {"mine/a": "1", "theirs/a": "1"})
    git(work, "worktree", "add", "-q", linked := tmp_path / "linked")
    commit = (workspace := Workspace(linked / "mine")).checkpoint()
    write_files(linked, {"mine/a": "2", "theirs/a": "2"})
    workspace.restore(commit)
    assert git(linked, "status", "--short") == " M theirs/a\n"
    assert git(work, "ls-tree", "-r", "--name-only", commit) == "mine/a\n"


def test_nothing_that_the_repository_configures_is_run(work, tmp_path):
    new_repository(work, {"a": "1", ".gitattributes": "* filter=x diff=x\n"})
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    program.chmod(0o755)
    (work / ".git/hooks").mkdir()
    for hook in ("reference-transaction", "post-index-change", "post-checkout"):
        shutil.copy(program, work / ".git/hooks" / hook)
    for name in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor", "gpg.program"):
        git(work, "config", name, program)
    git(work, "config", "commit.gpgSign", "true")
    commit = (workspace := Workspace(work)).checkpoint()
    write_files(work, {"a": "2"})
    workspace.restore(commit)
    uvloop.run(forget_checkpoints(workspace.repository, "session"))
    assert ((work / "a").read_text(), (tmp_path / "ran").exists()) == ("1", False)


def test_a_checkpoint_outlives_garbage_collection_until_it_is_forgotten(work):
    git(work, "init", "-q", "--object-format=sha256")
    write_files(work, {"folder/a": "1"})
    commit = (workspace := Workspace(work)).checkpoint()
    git(work, "gc", "-q", "--prune=now")
    assert list(workspace.read(commit).files) == ["folder/a"]
    uvloop.run(forget_checkpoints(workspace.repository, "session"))
    git(work, "gc", "-q", "--prune=now")
    with pytest.raises(NotFound):
        workspace.read(commit)
    # The cached index now names objects that are gone.
    assert git(work, "show", f"{workspace.checkpoint()}:folder/a") == "1"
