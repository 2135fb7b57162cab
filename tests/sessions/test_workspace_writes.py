"""Committing and switching branches. Each is an event, and a refusal changes nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvloop

from infra.git.branches import switch_branch
from infra.git.committing import commit_all
from infra.git.repository import GitFailed, open_repository
from infra.shells.local import LocalShell
from tests.harness.agents import body, listed_sessions, new_agent
from tests.harness.model import Say
from tests.harness.people import data, refused
from tests.harness.repositories import commit, configure, contents, git, new_repository, write_files
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout"),
    *("post-index-change", "reference-transaction"),
)


def send_commit(session, message="Save"):
    return session.send("POST", "/workspace/commit", message=message)


def switch(session, name, **more):
    return session.send("POST", "/workspace/branches", name=name, **more)


def recorded(session):
    """The names of the session's workspace events in the log, oldest first."""
    query = {"resourceId": session.id, "limit": 100}
    actions = [
        entry["action"] for entry in data(session.person.get("/api/audit-log", params=query))
    ]
    return [
        a for a in reversed(actions) if a in ("workspace.committed", "workspace.branch_switched")
    ]


def refusal_of(work, attempt, *arguments, **more):
    """Return the refusal, and check that it left the index, the refs and the files as they were."""
    before = contents(work, leftovers=False)
    answer = refused(attempt(*arguments, **more))
    assert contents(work, leftovers=False) == before
    return answer


def test_commit_and_switch_without_hooks(agent, place, work):
    new_repository(work)
    write_files(work, {".gitignore": "ignored\n", "ignored": "", "-f": "1\n", "gone": "x\n"})
    hooks = {f".git/hooks/{name}": f"#!/bin/sh\ntouch {work}/.git/RAN\n" for name in HOOKS}
    write_files(work, hooks)
    for name in hooks:
        (work / name).chmod(0o755)
    events = "".join(f"event = {name}\n" for name in HOOKS)
    configure(work, f'[hook "configured"]\ncommand = >{work}/.git/RAN :\n{events}')
    session = agent(**place)
    first = body(send_commit(session))
    assert (first["branch"], first["files_changed"], first["additions"]) == ("main", 3, 3)

    assert body(switch(session, "topic/é", create=True)) == {
        "current": "topic/é",
        "dirty": False,
        "branches": [
            {"name": "main", "is_current": False},
            {"name": "topic/é", "is_current": True},
        ],
    }
    write_files(work, {"-f": "2\n3\n", "gone": None, "two\nlines\udcff": b"\0"})
    message = "--amend $(id)\n\n# Not a comment"
    second = body(send_commit(session, message))
    assert second == {
        "sha": git(work, "rev-parse", "topic/é").strip(),
        "branch": "topic/é",
        "files_changed": 3,
        "additions": 2,
        "deletions": 2,
    }
    assert git(work, "log", "-1", "--format=%P %an %B") == f"{first['sha']} Ada {message}\n\n"
    write_files(work, {"carried": "along\n"})
    for _ in range(2):
        found = body(switch(session, "main"))
        assert (found["current"], found["dirty"]) == ("main", True)
    assert not (work / ".git/RAN").exists()
    assert ((work / "-f").read_text(), git(work, "status", "-s")) == ("1\n", "?? carried\n")
    assert recorded(session) == ["workspace.committed", "workspace.branch_switched"] * 2
    git(work, "switch", "-q", "--detach")
    assert body(send_commit(session))["branch"] is None
    assert git(work, "rev-parse", "main").strip() == first["sha"]


def test_commit_and_switch_run_filters(agent, work):
    new_repository(work)
    configure(work, '[filter "case"]\nclean = tr a-z A-Z\nsmudge = tr A-Z a-z\nrequired = true\n')
    commit(work, {".gitattributes": "*.txt filter=case\n"})
    git(work, "branch", "before")
    write_files(work, {"f.txt": "quiet\n"})
    session = agent()
    body(send_commit(session))
    assert git(work, "show", "HEAD:f.txt") == "QUIET\n"
    body(switch(session, "before"))
    assert body(switch(session, "main"))["dirty"] is False
    assert (work / "f.txt").read_text() == "quiet\n"


@pytest.mark.parametrize("ignored", ["", "da*\n"])
@pytest.mark.parametrize("folder", ["", "in*/"])
def test_a_commit_takes_nothing_outside_and_none_of_threadlogs_data(work, folder, ignored):
    new_repository(work, {"inner/changed": "1\n", "inner/gone": "1\n", ".gitignore": ignored})
    write_files(work, {"inner/changed": "2\n", "inner/gone": None, "inner/new": "3\n"})
    write_files(work, {f"{folder}daté*/staged": "4\n"})
    git(work, "add", "--all", "--force")
    write_files(work, {f"{folder}f": "5\n", f"{folder}daté*/key": "secret\n"})
    place = LocalShell(str(work / folder)), work / folder / "daté*"
    uvloop.run(commit_all(uvloop.run(open_repository(*place)), "Save"))

    def names(*arguments):
        return set(git(work, *arguments, "-z", "--name-only", "--no-renames").split("\0")[:-1])

    others = {"inner/changed", "inner/gone", "inner/new"}
    assert names("diff", "HEAD~", "HEAD") == {f"{folder}f"} | (set() if folder else others)
    assert names("diff", "--cached") == {f"{folder}daté*/staged"} | (others if folder else set())
    assert "secret" not in git(work, "cat-file", "--batch-all-objects", "--batch")


def test_a_switch_leaves_threadlogs_data_alone(work):
    new_repository(work, {"f": "1\n"})
    git(work, "branch", "before")
    commit(work, {"data/key": "secret\n"})
    repository = uvloop.run(open_repository(LocalShell(str(work)), work / "data"))
    with pytest.raises(GitFailed, match="Threadlog's data"):
        uvloop.run(switch_branch(repository, "before", create=False))
    assert (work / "data/key").exists()


def test_refused_commits_change_nothing(agent, owner, model, work):
    session = agent(sandbox={"enabled": True})  # The sandbox has no global identity.
    assert refusal_of(work, send_commit, session) == (409, "NOT_A_REPOSITORY")
    new_repository(work)
    assert refusal_of(work, send_commit, session) == (409, "NOTHING_TO_COMMIT")
    commit(work, {"f": "1\n"})
    write_files(work, {"f": "staged\n"})
    git(work, "add", "f")
    write_files(work, {"f": "1\n"})
    assert refusal_of(work, send_commit, session) == (409, "NOTHING_TO_COMMIT")
    (work / "empty").mkdir()
    inner = new_agent(owner, model, work / "empty")
    assert refusal_of(work, send_commit, inner) == (409, "NOTHING_TO_COMMIT")

    write_files(work, {"f": "2\n", "new": "3\n"})
    assert refusal_of(work, send_commit, session, " \n") == (400, "VALIDATION_ERROR")
    chosen = refusal_of(work, session.send, "POST", "/workspace/commit", message="a", paths=["f"])
    assert chosen == (400, "VALIDATION_ERROR")
    usual = (work / ".git/config").read_text()
    failing = usual + '[filter "x"]\nclean = false\nrequired = true\n'
    for files, code in [
        ({".git/config": usual.replace("email", "other")}, "NO_GIT_IDENTITY"),
        (
            {".git/config": usual + "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n"},
            "GIT_FAILED",
        ),
        ({".git/config": failing, ".gitattributes": "new filter=x\n"}, "GIT_FAILED"),
        ({".git/config": usual, ".git/index.lock": ""}, "GIT_FAILED"),
    ]:
        write_files(work, files)
        assert refusal_of(work, send_commit, session) == (409, code), files
    assert recorded(session) == []


def test_refused_switches_change_nothing(agent, work):
    new_repository(work, {"f": "1\n", ".gitignore": "ignored\n"})
    git(work, "switch", "-qc", "other")
    commit(work, {"f": "theirs\n", "new": "theirs\n", "ignored": "theirs\n", ".gitignore": ""})
    git(work, "switch", "-q", "main")
    git(work, "tag", "tag")
    session = agent()
    for name in ("", "-f", "--detach", "@", "HEAD", "@{-1}", "a..b", "a b", "a\nb", "other~"):
        for create in (False, True):
            answer = refusal_of(work, switch, session, name, create=create)
            assert answer == (400, "VALIDATION_ERROR"), name
    for name in ("none", "tag", "f"):
        assert refusal_of(work, switch, session, name) == (404, "NOT_FOUND")
    assert refusal_of(work, switch, session, "other", create=True) == (409, "BRANCH_EXISTS")
    assert refusal_of(work, switch, session, "other/x", create=True) == (409, "GIT_FAILED")
    for name, before in {"f": "1\n", "new": None, "ignored": None}.items():
        write_files(work, {name: "mine\n"})
        assert refusal_of(work, switch, session, "other") == (409, "UNCOMMITTED_CHANGES"), name
        write_files(work, {name: before})

    commit(work, {"f": "ours\n"})
    git(work, "merge", "other", check=False)
    for _ in range(2):
        assert refusal_of(work, switch, session, "x", create=True) == (409, "MERGE_IN_PROGRESS")
        assert refusal_of(work, send_commit, session) == (409, "MERGE_IN_PROGRESS")
        git(work, "merge", "--quit")  # The conflict stays, as it does after `git stash pop`.
    assert recorded(session) == []


@pytest.mark.parametrize("meanwhile", ["run", "delete"])
def test_a_commit_is_recorded_once_whatever_happens_meanwhile(agent, owner, work, meanwhile):
    new_repository(work, {".gitattributes": "f filter=slow\n"})
    wait = "touch .git/began; until [ -e .git/go ]; do sleep 0.01; done; cat"
    configure(work, f'[filter "slow"]\nclean = "{wait}"\n')
    write_files(work, {"f": "1\n"})
    gate = threading.Event()
    session = agent(Say("busy", gate=gate))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(send_commit, session)
        try:
            wait_for((work / ".git/began").exists, what="the commit to begin")
            if meanwhile == "run":
                session.prompt()
                assert refused(send_commit(session)) == (409, "RUN_ACTIVE")
                assert refused(switch(session, "x", create=True)) == (409, "RUN_ACTIVE")
            else:
                body(session.send("DELETE"))
        finally:
            (work / ".git/go").touch()
        assert body(answer.result())["sha"] == git(work, "rev-parse", "HEAD").strip()
    gate.set()
    assert recorded(session) == ["workspace.committed"]
    assert (session.id in listed_sessions(owner)) == (meanwhile == "run")


def test_a_linked_worktree_commits_to_its_own_branch(agent, work):
    first = new_repository(work.parent / "primary", {"f": "1\n"})
    git(work.parent / "primary", "worktree", "add", "-qb", "linked", work)
    write_files(work, {"f": "2\n"})
    session = agent()
    assert body(send_commit(session))["branch"] == "linked"
    assert (git(work, "status", "-s"), git(work, "rev-parse", "main").strip()) == ("", first)
    assert refusal_of(work, switch, session, "main") == (409, "GIT_FAILED")
