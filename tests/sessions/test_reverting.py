"""Revisions, and taking back a transcript together with its files."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.harness.agents import Agent, body, new_agent
from tests.harness.client_state import apply_to_session, read_session
from tests.harness.model import Fail, Say, call
from tests.harness.people import data, refused
from tests.harness.repositories import git, new_repository, tree_of, users_state, write_files
from tests.harness.waiting import wait_for

NEVER = threading.Event()
STATUS = ("--no-optional-locks", "status", "--porcelain")
MARKS = {"context": " ", "delete": "-", "insert": "+"}
PROJECT = Path(__file__).parents[2]


def revert(session, index, route="/revert"):
    return session.send("POST", route, message_idx=index)


def shell(command):
    return call("exec_command", cmd=command)


@pytest.fixture
def repository(work, processes):
    new_repository(work, {"a": "one\n", "folder/b": "two\n", ".gitignore": "*.log\n"})
    return work


@pytest.mark.sqlite_only
def test_three_prompts_are_shown_and_taken_back_in_a_clone_of_this_project(agent, work, place):
    git(work, "clone", "-q", "--no-hardlinks", "--depth=1", f"file://{PROJECT}", ".")
    write_files(work, {"LICENSE": "staged\n", "notes/private": "mine\r\n", ".venv/lib": "ignored"})
    git(work, "add", "LICENSE")
    write_files(work, {"LICENSE": "and then edited\n"})
    (work / "notes/private").chmod(0o600)
    (work / "empty").mkdir()
    steps = [
        *(call("edit", path="README.md", old_text="# Threadlog\n", new_text="# Renamed\n"), "one"),
        call("write", path="new/-odd name\n.txt", content="added\n"),
        *(shell("mv Makefile new/; rm -r notes empty; chmod -x .ci/run"), "two"),
        *(shell("rm -r docs api/web; echo more >> LICENSE; ln -s new docs"), "three"),
    ]
    session, states, untouched = agent(*steps, **place), [], users_state(work)
    for prompt in ("first", "second", "third"):
        states.append((len(session.texts()), tree_of(work), git(work, *STATUS)))
        assert session.run(prompt)["type"] == "run_completed"

    revisions = session.get("/workspace/revisions")
    assert [one["transcript_len"] for one in revisions] == [4, 10, 14]
    for one in revisions:
        counts = git(work, "diff", "--numstat", "-M", one["base_sha"], one["commit_sha"])
        lines = [line.replace("-\t", "0\t").split("\t") for line in counts.splitlines()]
        expected = [len(lines), *(sum(int(line[n]) for line in lines) for n in (0, 1))]
        assert [one["changed_files"], one["additions"], one["deletions"]] == expected
    (edit,) = [m["diff"] for m in session.get("/messages")["messages"][:4] if "diff" in m]
    assert git(work, "diff-files", "-p", "README.md").endswith(edit)
    for one in revisions:
        for file in session.get(f"/workspace/revisions/{one['id']}/changes")["changed_files"][:6]:
            paths = [f":(literal){path}" for path in (file["path"], file["old_path"]) if path]
            patch = git(work, "diff", "-M", one["base_sha"], one["commit_sha"], "--", *paths)
            (section,) = session.get("/workspace/diff", path=file["path"], revision=one["id"])[
                "sections"
            ]
            for hunk in section["hunks"]:
                assert (
                    "".join(f"{MARKS[n['kind']]}{n['content']}\n" for n in hunk["lines"]) in patch
                )
            assert len(section["hunks"]) == patch.count("\n@@ ")
    listed = {file["path"]: file["status"] for file in session.get()["workspace"]["changed_files"]}
    assert [listed[path] for path in ("README.md", "Makefile", "new/Makefile")] == ["M", "D", "?"]

    for index, tree, status in reversed(states):
        removed = len(session.texts()) - index
        assert body(revert(session, index)) == {
            "transcript_len": index,
            "messages_removed": removed,
            "workspace_restored": True,
            "workspace_error": None,
            "left_alone": [],
        }
        assert (tree_of(work), git(work, *STATUS)) == (tree, status)
        assert len(session.texts()) == index
    assert users_state(work) == untouched
    assert [one["kind"] for one in session.get("/workspace/revisions")] == ["before_revert"] * 3


def test_a_revert_keeps_a_persons_edits_and_the_log_keeps_its_words(agent, owner, repository):
    session = agent("kept", call("write", path="a", content="agent\n"), "wrong", "right")
    session.run("first")
    session.run("a mistake")
    write_files(repository, {"a": "my own edit\n", "debug.log": "ignored"})
    client = read_session(session)
    assert body(revert(session, 2))["workspace_restored"]
    assert [(repository / n).read_text() for n in ("a", "debug.log")] == ["one\n", "ignored"]
    first, saved = session.get("/workspace/revisions")
    assert (first["transcript_len"], saved["kind"]) == (2, "before_revert")
    assert git(repository, "show", f"{saved['commit_sha']}:a") == "my own edit\n"
    assert (
        session.get("/workspace/file", path="a", revision=saved["id"])["content"] == "my own edit\n"
    )
    for unknown in ("1/changes", "999/changes", "x/changes"):
        assert refused(session.send("GET", f"/workspace/revisions/{unknown}")) == (404, "NOT_FOUND")
    page = session.send("GET", "/workspace/revisions?limit=1")
    assert (body(page), body(owner.get(page.links["next"]["url"]))) == ([first], [saved])
    summary = session.summary()
    assert (summary["last_user_prompt"], summary["visible_message_count"]) == ("first", 2)

    session.run("again")
    assert session.texts() == ["first", "kept", "again", "right"]
    assert "mistake" not in session.asked[-1].text
    for envelope in session.envelopes()[client["sequence_id"] :]:
        apply_to_session(client, envelope)
    assert client == read_session(session)
    revisions = owner.get(f"/api/audit-log/revisions/agent_session/{session.id}?limit=100")
    assert "a mistake" in str(data(revisions))

    body(session.send("DELETE"))
    assert "threadlog" not in git(repository, "for-each-ref")


def test_regenerate_sends_the_prompt_again_in_the_commit_that_reverts(agent, owner, repository):
    session = agent(shell("echo x >> a"), "first try", shell("echo y >> a"), "second try")
    session.run("try")
    again = body(revert(session, 0, "/regenerate"), 202)
    assert (again["display_prompt"], again["workspace_restored"]) == ("try", True)
    assert session.settled()["response"] == "second try"
    assert ((repository / "a").read_text(), len(session.texts())) == ("one\ny\n", 4)
    entries = {
        e["action"]: e for e in owner.everything("/api/audit-log", resourceId=session.id)[::-1]
    }
    assert entries["transcript.reverted"]["requestId"] == entries["run.started"]["requestId"]
    assert session.get("/workspace/revisions")[-1]["run_id"] == again["run_id"]


@pytest.mark.sqlite_only
def test_a_cancelled_run_and_a_steer_have_checkpoints_too(agent, repository):
    steered = threading.Event()
    steps = [shell("echo 1 >> a"), Say("..", gate=steered), shell("echo 2 >> a")]
    session = agent(*steps, Say("..", gate=NEVER))
    session.prompt()
    wait_for(lambda: len(session.asked) == 2)
    body(session.send("POST", "/steering", instruction="more"))
    assert refused(revert(session, 0)) == (409, "RUN_ACTIVE")
    steered.set()
    wait_for(lambda: len(session.asked) == 4)
    body(session.send("POST", "/cancel-active-run"))
    (revision,) = session.get("/workspace/revisions")
    assert (revision["additions"], revision["transcript_len"]) == (2, 7)
    body(revert(session, session.texts().index("more")))
    assert (repository / "a").read_text() == "one\n1\n"


@pytest.mark.sqlite_only
def test_a_revert_says_why_files_were_not_restored(agent, work, processes):
    session = agent(call("write", path="a", content="1"), "done")
    for prompt in ("outside", "outside too"):
        session.run(prompt)
    assert "not in a git repository" in body(revert(session, 4))["workspace_error"]
    git(work, "init", "-q")
    session.run("with no commit")
    (work / "a").write_text("2")
    assert body(revert(session, 4))["workspace_restored"]
    session.run("in a repository that is then replaced")
    shutil.rmtree(work / ".git")
    git(work, "init", "-q")
    for index, why in ((4, "no longer has"), (0, "No checkpoint")):
        answer = body(revert(session, index))
        assert (answer["workspace_restored"], why in answer["workspace_error"]) == (False, True)
    assert ((work / "a").read_text(), session.texts()) == ("1", [])


@pytest.mark.sqlite_only
def test_bad_requests_change_nothing(agent, repository):
    session = agent(shell("echo x >> a"), "done")
    session.run()
    before = (session.envelopes(), tree_of(repository))
    for route, wrong_role in (("/revert", 1), ("/regenerate", 2), ("/fork", 0)):
        for index in (wrong_role, 4, -1, "one"):
            assert refused(revert(session, index, route)) == (400, "VALIDATION_ERROR")
    (repository / ".git/MERGE_HEAD").write_text(git(repository, "rev-parse", "HEAD"))
    assert refused(revert(session, 0)) == (409, "MERGE_IN_PROGRESS")
    assert (session.envelopes(), tree_of(repository)) == before


@pytest.mark.sqlite_only
def test_a_revert_waits_for_its_directory_and_its_branch_to_be_back(owner, model, repository):
    away = "git switch -qc other; git commit -qm gone ../a; cd ..; rm -r folder"
    session = new_agent(owner, model, repository / "folder", shell(f"echo x >> ../a; {away}"), "ok")
    session.run()
    assert "cannot be entered" in revert(session, 0).json()["error"]
    (repository / "folder").mkdir()
    failed = revert(session, 0)
    assert (refused(failed), "has left main" in failed.text) == ((409, "REVERT_FAILED"), True)
    git(repository, "switch", "-q", "main")
    (repository / "folder").mkdir(exist_ok=True)
    assert body(revert(session, 0))["messages_removed"] == 4
    assert git(repository, *STATUS) == ""


def test_a_summary_of_reverted_messages_is_dropped_and_an_earlier_one_holds_again(agent):
    session = agent("reply A", "summary 1", "reply B", "reply C", "summary 2", "reply D")
    session.run("prompt A")
    body(session.send("POST", "/compact"))
    session.run("prompt B")
    session.run("prompt C")
    body(session.send("POST", "/compact"))
    body(revert(session, 4))
    session.run("prompt D")
    known = ["prompt A", "summary 1", "prompt B", "reply B", "prompt C", "summary 2", "prompt D"]
    shown = [text for text in known if text in session.asked[-1].text]
    assert shown == ["summary 1", "prompt B", "reply B", "prompt D"]


def test_an_orchestrators_threads_forget_what_is_reverted(agent, owner):
    def thread(name, action):
        return call("thread", name=name, action=action)

    plans = [thread("a", "keep"), "ok", thread("a", "undo"), thread("b", "undo"), "ok"]
    plans += [thread("a", "next"), "ok"]
    session = agent(behavior="orchestrator", orchestrator=plans, worker=["kept", "gone"])
    session.run()
    session.run()
    body(revert(session, 4))
    a, b = session.get()["threads"]
    assert [(t["status"], t["result"]) for t in (a, b)] == [
        ("completed", "kept"),
        ("reverted", None),
    ]
    assert Agent(owner, b["session_id"]).texts() == []
    session.run()
    assert Agent(owner, a["session_id"]).texts() == ["keep", "kept", "next", "gone"]


@pytest.fixture
def once(tmp_path, monkeypatch):
    """Have a program that a restore uses do something else, the next time that it is started."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("rmdir", "chmod"):
        instead = f"{folder}/{name}.instead"
        (folder / name).write_text(
            f"#!/bin/sh\nif [ -e {instead} ]; then\n"
            f'  script=$(cat {instead}); rm {instead}; eval "$script"\nfi\n'
            f'exec {shutil.which(name)} "$@"\n'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda name, script: (folder / f"{name}.instead").write_text(script)


def test_a_kill_or_a_failure_in_the_middle_leaves_transcript_and_files_agreeing(
    once, deployment, model, repository, tmp_path
):
    server = deployment.serve(run_lease=1)
    change = "rm -r folder; mkdir new; touch new/c out; echo x >> a; echo out >> .gitignore"
    session = new_agent(
        server.bootstrap(), model, repository, shell(change), "done", Fail(400, "x")
    )
    before = tree_of(repository)
    session.run()
    after = tree_of(repository)

    once("chmod", "echo no room >&2; exit 1")
    failed = revert(session, 0)
    assert (refused(failed), "no room" in failed.text) == ((409, "REVERT_FAILED"), True)
    assert (tree_of(repository), len(session.texts())) == (after, 4)

    stuck = tmp_path / "stuck"
    with ThreadPoolExecutor(1) as threads:
        once("rmdir", f"echo $$ > {stuck}; exec sleep 600")
        reverting = threads.submit(revert, session, 0)
        # The first kill leaves files removed and none written, and the second none with its mode.
        for following in (f"echo $$ > {stuck}; exec sleep 600", ":"):
            program = psutil.Process(int(wait_for(lambda: stuck.exists() and stuck.read_text())))
            stuck.unlink()
            assert (tree_of(repository) in (before, after), len(session.texts())) == (False, 4)
            assert refused(session.send("POST", "/cancel-active-run")) == (409, "RUN_ACTIVE")
            assert refused(session.send("DELETE")) == (409, "RUN_ACTIVE")
            worker = [one for one in program.parents() if one in server.children()][-1]
            worker.kill()
            program.kill()
            once("chmod", following)
        assert body(reverting.result())["workspace_restored"]
    # The file that the agent had git ignore stays.
    assert (tree_of(repository), session.texts()) == (before | {"out": after["out"]}, [])
