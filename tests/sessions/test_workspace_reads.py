"""A workspace's status, files and diffs agree with git's, and reading them changes nothing."""

import asyncio
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvloop

from api.http.call import Request
from api.sessions.workspace import workspace_of
from infra.errors import Invalid, NotFound
from infra.git import files
from infra.git.diffs import diff_between
from infra.git.names import escaped, unescaped, workspace_path
from infra.git.patches import MAX_LINES
from infra.git.reading import MAX_FILE_BYTES
from infra.git.repository import open_repository
from infra.git.status import MAX_CHANGES, MAX_PATHSPECS, status_of
from infra.shells.local import LocalShell
from infra.shells.location import WorkLocation
from projections.sessions.workspace_views import diff_view
from tests.harness.agents import CHAT, Agent, body
from tests.harness.people import refused
from tests.harness.repositories import commit, configure, contents, git, new_repository, write_files

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("processes")]

POEM = "".join(f"line {number}\n" * (number % 7 > 0) or "\n" for number in range(40))
NAMES = ["a b", " padded ", "two\nlines\n", "-rf", ":(top)x", "*", "[ab]", "'\"$(id)\\n", "tab\té"]
SIGNS = {"context": " ", "delete": "-", "insert": "+"}


def changed(session):
    found = session.get("/workspace")
    assert (found["error"], found["truncated"]) == (None, False)
    rows = found["changed_files"]
    assert found["total_additions"] == sum(row["additions"] or 0 for row in rows)
    assert found["total_deletions"] == sum(row["deletions"] or 0 for row in rows)
    return {row["path"]: (row["status"], row["additions"], row["deletions"]) for row in rows}


def ask(session, route, **query):
    return session.person.get(f"{session.path}/workspace/{route}", params=query)


def read(session, route, **query):
    return body(ask(session, route, **query))


def sections(session, path, **query):
    found = read(session, "diff", path=path, **query)
    assert found["path"] == path
    return {section["stage"]: section for section in found["sections"]}


def refusal(session, route, **query):
    return refused(ask(session, route, **query))


def as_patch(section):
    """Print the hunks as git does, and check each line's numbers on the way."""
    text = ""
    for hunk in section["hunks"]:
        ranges = []
        for side in ("old", "new"):
            start, count = hunk[f"{side}_start"], hunk[f"{side}_lines"]
            numbers = [line[f"{side}_lineno"] for line in hunk["lines"]]
            assert [n for n in numbers if n is not None] == list(range(start, start + count))
            ranges.append(start if count == 1 else f"{start},{count}")
        text += "@@ -{} +{} @@\n".format(*ranges)
        for line in hunk["lines"]:
            text += f"{SIGNS[line['kind']]}{line['content']}\n"
            text += "" if line["has_trailing_newline"] else "\\ No newline at end of file\n"
    assert (section["additions"], section["deletions"]) == (text.count("\n+"), text.count("\n-"))
    return text


def gits_patch(folder, *arguments):
    text = git(folder, "--literal-pathspecs", "diff", *arguments, check=False)
    hunks = "".join(text.partition("\n@@ ")[1:]).removeprefix("\n")
    return re.sub(r"(?m)^(@@ .*? @@).*", r"\1", hunks)


def test_status_and_diffs_agree_with_git(agent, place, work):
    before = dict.fromkeys(["both", "undone"], POEM) | {"old": POEM.upper(), "gone": "x\n"}
    before |= {"mode": "m\n", "crlf": "a\r\nb\r\n", "tail": "a\nb", "latin": b"caf\xe9\n"}
    new_repository(work, before | {"tricky": "-- a\n\\ b\n", ".gitignore": "*.log\n"})
    git(work, "mv", "old", "renamed")
    write_files(work, {"both": POEM.replace("line 2\n", ""), "renamed": POEM.upper() + "more\n"})
    write_files(work, {"added": "1\n2\n", "undone": "other\n"})
    git(work, "add", "--all")
    write_files(
        work, {"both": "first\n" + POEM.replace("line 30", "x"), "gone": None, "undone": POEM}
    )
    write_files(work, {"crlf": "a\r\nb\n", "tail": "a\nb\n", "latin": b"caf\xe8\n", "x.log": "x\n"})
    write_files(work, {"tricky": "++ a\n@@ -1 +1 @@\n\f\n", "new/file": "1\n2\n3", "empty": ""})
    (work / "mode").chmod(0o755)
    session = agent(**place)

    assert changed(session) == {
        "added": ("A", 2, 0),
        "both": ("M", 2, 1),
        "crlf": ("M", 1, 1),
        "gone": ("D", 0, 1),
        "latin": ("M", 1, 1),
        "mode": ("M", 0, 0),
        "renamed": ("R", 1, 0),
        "tail": ("M", 1, 1),
        "tricky": ("M", 3, 2),
        "undone": ("M", 0, 0),
        "empty": ("?", 0, 0),
        "new/file": ("?", 3, 0),
    }
    statuses = {}
    for path in [*changed(session), "old", ".gitignore", "x.log", "new", "nowhere"]:
        for stage, section in sections(session, path).items():
            statuses[path, stage] = section["status"]
            arguments = {
                "staged": ["--cached", "--", path, *["old"] * (path == "renamed")],
                "unstaged": ["--", path],
                "untracked": ["--no-index", "--", os.devnull, path],
            }
            assert as_patch(section) == gits_patch(work, *arguments[stage]), (path, stage)
    modified = ("both", "crlf", "latin", "mode", "tail", "tricky", "undone")
    assert statuses == {(path, "unstaged"): "modified" for path in modified} | {
        ("added", "staged"): "added",
        ("both", "staged"): "modified",
        ("undone", "staged"): "modified",
        ("renamed", "staged"): "renamed",
        ("old", "staged"): "deleted",
        ("gone", "unstaged"): "deleted",
        ("empty", "untracked"): "untracked",
        ("new/file", "untracked"): "untracked",
    }
    assert read(session, "diff", path="renamed")["old_path"] == "old"
    mode = sections(session, "mode")["unstaged"]
    assert (mode["old_mode"], mode["new_mode"]) == ("100644", "100755")
    (narrow,) = sections(session, "both", stage="unstaged", context=0).values()
    assert as_patch(narrow) == gits_patch(work, "-U0", "both") != gits_patch(work, "both")
    assert session.get("/workspace/files") == {
        "files": sorted({*changed(session), ".gitignore"} - {"gone"}),
        "truncated": False,
    }


def test_names_stay_names(agent, place, work):
    names = [*NAMES, "caf\udce9", "caf\ufffdE9"]
    new_repository(work, dict.fromkeys([*names, "a"], "old\n"))
    write_files(work, {name: f"{number}\n" for number, name in enumerate(names)} | {"a": "other\n"})
    write_files(work, {f"new/{name}": "1\n2\n" for name in names})
    session = agent(**place)
    shown = [*NAMES, "caf\ufffdE9", "caf\ufffdEF\ufffdBF\ufffdBDE9"]
    expected = dict.fromkeys([*shown, "a"], ("M", 1, 1)) | {f"new/{n}": ("?", 2, 0) for n in shown}
    assert changed(session) == expected
    assert sorted(session.get("/workspace/files")["files"]) == sorted(expected)
    for number, name in enumerate(shown):
        assert read(session, "file", path=name)["content"] == f"{number}\n"
        assert as_patch(sections(session, name)["unstaged"]) == f"@@ -1 +1 @@\n-old\n+{number}\n"
    assert [unescaped(escaped(name)) for name in names] == names


def test_reads_run_and_change_nothing_whatever_is_configured(agent, place, work):
    new_repository(work / "sub", {"f": "a\n", ".gitattributes": "* filter=own\n"})
    new_repository(work, dict.fromkeys(["é", "staged", "touched"], POEM) | {"blob": b"\0"})
    write_files(work, {"staged": POEM + "more\n"})
    git(work, "add", "staged")
    write_files(work, {"é": POEM.replace("line 8", "line X"), "new/file": "1\n", "sub/f": "b\n"})
    for name in ("touched", "blob", "sub/f"):
        os.utime(work / name, (1, 1))
    write_files(work, {".git/info/attributes": "* filter=a=b diff=x\nnew/* filter=long\n"})
    session = agent(**place)

    def everything():
        paths = ("é", "staged", "touched", "new/file", "sub", "sub/f")
        routes = ("/workspace", "/workspace/files", "/workspace/branches")
        return [*map(session.get, routes), *(sections(session, path) for path in paths)]

    plain = everything()
    assert changed(session) == {"é": ("M", 1, 1), "staged": ("M", 1, 0), "new/file": ("?", 1, 0)}
    mark = f"touch {work}/RAN"
    write_files(
        work, {"hooks/post-index-change": f"#!/bin/sh\n{mark}\n", ".git/info/exclude": "hooks\n"}
    )
    (work / "hooks/post-index-change").chmod(0o755)
    configure(work / "sub", f'[core]\nfsmonitor = {mark}\n[filter "own"]\nclean = {mark}\n')
    configure(
        work,
        f"""
        [core]
        fsmonitor = {mark}\npager = {mark}\nhooksPath = hooks\nquotePath = false\nabbrev = 5
        splitIndex = true\nuntrackedCache = true\nignoreStat = true\nbigFileThreshold = 1
        [hook "configured"]\nevent = post-index-change\ncommand = {mark}
        [filter "a=b"]\nclean = {mark}\nsmudge = {mark}\nrequired = true
        [filter "long"]\nprocess = {mark}
        [diff "x"]\ntextconv = {mark}\ncommand = {mark}
        [diff]
        external = {mark}\nnoprefix = true\nalgorithm = patience\ncontext = 9\nrenames = copies
        suppressBlankEmpty = true\nsubmodule = diff\nignoreSubmodules = none\norderFile = none
        [color]\nui = always
        [status]\nshowUntrackedFiles = no\nshowStash = true\nsubmoduleSummary = true\nshort = true
        [column]\nui = always
        """,
    )
    before = contents(work)
    assert everything() == plain
    assert contents(work) == before
    git(work, "status", check=False)
    assert (work / "RAN").exists()


def test_paths_outside_are_refused_and_links_are_not_followed(agent, place, work):
    write_files(work.parent, {"outside/secret": "secret\n"})
    new_repository(work, {"folder/file": "text\n"})
    for name, target in {"out": "../outside", "link": "../outside/secret", "in": ".git"}.items():
        (work / name).symlink_to(target)
    os.mkfifo(work / "pipe")
    session = agent(**place)
    for path in ("../outside/secret", f"{work}/link", "folder/../..", ".git/config", ".", ""):
        for route in ("file", "diff"):
            assert refusal(session, route, path=path) == (400, "VALIDATION_ERROR"), path
    for path in ("out/secret", "in/config", "folder", "pipe"):
        assert refusal(session, "file", path=path) == (400, "VALIDATION_ERROR"), path
        assert sections(session, path) == {}
    for path in ("none", "none/none", "folder/file/none"):
        assert refusal(session, "file", path=path) == (404, "NOT_FOUND")
    for route in ("files", "file", "diff"):
        assert refusal(session, route, path="link", revision=7) == (404, "NOT_FOUND")
    assert read(session, "file", path="./link") == {
        "path": "link",
        "content": "../outside/secret",
        "size": 17,
        "binary": False,
        "too_large": False,
        "symlink": True,
    }
    assert as_patch(sections(session, "out")["untracked"]).startswith(
        "@@ -0,0 +1 @@\n+../outside\n"
    )
    assert changed(session) == dict.fromkeys(["in", "link", "out"], ("?", 1, 0))


def test_binary_huge_and_long_files(agent, work):
    limit = "x" * (MAX_FILE_BYTES - 1) + "\n"
    new_repository(work, {"binary": b"\0a", "was huge": limit + "x", "grown": "a\n", "vast": "a\n"})
    write_files(work, {"binary": b"\0b", "was huge": "a\n", "grown": limit + "x", "limit": limit})
    write_files(work, {"long": "a\n" * (MAX_LINES + 1), "whole": "a\n" * MAX_LINES, "sparse": ""})
    for name in ("sparse", "vast"):
        os.truncate(work / name, 1 << 40)  # Nothing that reads it whole could ever answer.
    session = agent()
    uncounted = dict.fromkeys(["binary", "was huge", "grown", "vast"], ("M", None, None))
    assert changed(session) == uncounted | {
        "limit": ("?", 1, 0),
        "long": ("?", MAX_LINES + 1, 0),
        "whole": ("?", MAX_LINES, 0),
        "sparse": ("?", None, None),
    }
    for path, expected in {
        "binary": (["binary"], 0, 0),
        "was huge": (["too_large"], 0, 0),
        "grown": (["too_large"], 0, 0),
        "sparse": (["too_large"], 0, 0),
        "vast": (["too_large"], 0, 0),
        "limit": ([], 1, 1),
        "long": (["truncated"], MAX_LINES + 1, MAX_LINES),
        "whole": ([], MAX_LINES, MAX_LINES),
    }.items():
        (section,) = sections(session, path).values()
        flags = [flag for flag in ("binary", "too_large", "truncated") if section[flag]]
        lines = sum(len(hunk["lines"]) for hunk in section["hunks"])
        assert (flags, section["additions"], lines) == expected, path
    for path, expected in {
        "binary": (None, 2, True, False),
        "grown": (None, MAX_FILE_BYTES + 1, False, True),
        "sparse": (None, 1 << 40, True, True),
        "limit": (limit, MAX_FILE_BYTES, False, False),
    }.items():
        file = read(session, "file", path=path)
        assert (file["content"], file["size"], file["binary"], file["too_large"]) == expected


def test_from_no_repository_to_a_conflict(agent, work):
    write_files(work, {"f": "1\n", "ignored": "", ".gitignore": "ignored\n"})
    session = agent()
    found = session.get("/workspace")
    assert "not in a git repository" in found["error"] and found["changed_files"] == []
    assert session.get("/workspace/files")["files"] == [".gitignore", "f"]
    assert read(session, "file", path="f")["content"] == "1\n"
    for route in ("diff", "branches"):
        assert refusal(session, route, path="f") == (409, "NOT_A_REPOSITORY")

    new_repository(work, None, "--object-format=sha256")
    git(work, "add", "f")
    assert changed(session) == {"f": ("A", 1, 0), ".gitignore": ("?", 1, 0)}
    assert as_patch(sections(session, "f")["staged"]) == "@@ -0,0 +1 @@\n+1\n"
    assert session.get("/workspace/branches") == {"current": "main", "dirty": True, "branches": []}

    commit(work, {"dropped": "1\n"})
    git(work, "switch", "-qc", "other")
    commit(work, {"f": "theirs\n", "dropped": "2\n"})
    git(work, "switch", "-q", "--detach", "main")
    assert (session.get("/workspace")["branch"], changed(session)) == (None, {})
    commit(work, {"f": "ours\n", "dropped": None})
    git(work, "merge", "other", check=False)
    assert changed(session) == {"f": ("U", 4, 0), "dropped": ("U", 1, 0)}
    (section,) = sections(session, "f").values()
    assert (section["status"], as_patch(section)) == ("conflicted", gits_patch(work, "--ours", "f"))
    assert as_patch(sections(session, "dropped")["unstaged"]) == "@@ -0,0 +1 @@\n+2\n"
    assert session.get("/workspace/files")["files"] == [".gitignore", "dropped", "f"]


def test_files_that_become_folders_links_and_submodules(agent, work):
    new_repository(work / "sub", {"f": "1\n"})
    new_repository(work, {"a": "was a file\n", "b/c": "was in a folder\n", "d": "text\n"})
    write_files(work, {"a": None, "b/c": None, "d": None})
    (work / "b").rmdir()
    write_files(work, {"a/x": "1\n", "b": "2\n"})
    (work / "d").symlink_to("b")
    git(work, "add", "--all")
    moved_to = commit(work / "sub", {"f": "2\n"})
    new_repository(work / "nested", {"f": "1\n"})
    session = agent()
    assert as_patch(sections(session, "a")["staged"]) == "@@ -1 +0,0 @@\n-was a file\n"
    assert as_patch(sections(session, "b")["staged"]) == "@@ -0,0 +1 @@\n+2\n"
    assert re.findall("(?m)^[-+].*", as_patch(sections(session, "d")["staged"])) == ["-text", "+b"]
    assert f"+Subproject commit {moved_to}\n" in as_patch(sections(session, "sub")["unstaged"])
    found = changed(session)
    assert (found["sub"], found["nested/"]) == (("M", 1, 1), ("?", None, None))
    assert session.get("/workspace/files")["files"] == ["a/x", "b", "d"]


def test_the_workspace_is_the_directory_without_threadlogs_data(work):
    inner, names = work / "in\nner*", ["outside", "in\nner*/f", "in\nner*/da*/tracked"]
    head = new_repository(work, dict.fromkeys(names, "1\n"))
    write_files(work, dict.fromkeys([*names, "new", "in\nner*/da*/key", "in\nner*/dare"], "2\n"))
    (inner / "link").symlink_to("da*")
    place = LocalShell(str(inner)), inner / "da*"
    repository = uvloop.run(open_repository(*place))
    assert (repository.top, repository.git_dir) == (str(work), f"{work}/.git")
    for staging, status in [
        ("--dry-run", "untracked"),
        ("--intent-to-add", "added"),
        ("-v", "added"),
    ]:
        git(work, "add", "--all", staging)
        found = {c.path: (c.status, c.additions) for c in uvloop.run(status_of(*place)).changes}
        assert found == {"f": ("modified", 1), "dare": (status, 1), "link": (status, 1)}
    assert uvloop.run(files.list_files(*place)).paths == ["dare", "f", "link"]
    assert uvloop.run(files.list_files_in(*place, head)).paths == ["f"]
    for attempt in (workspace_path(*place, "./da*//key"), files.read_file(*place, "link/key")):
        with pytest.raises(Invalid):
            uvloop.run(attempt)


def test_files_and_diffs_of_commits(work):
    inner = work / "inner"
    old = new_repository(work, {"inner/old": POEM, "inner/same": "1\n", "inner/-*": "a\r\n"})
    (inner / "link").symlink_to("same")
    write_files(inner, {"old": None, "dir/new": POEM + "more", "huge": "x" * (MAX_FILE_BYTES + 1)})
    new = commit(inner, {"-*": "b\r\n"})
    write_files(inner, {"-*": "uncommitted\n", "dir/new": None})
    place = LocalShell(str(inner)), work / "no-store"

    def diff(path):
        return diff_view(path, uvloop.run(diff_between(*place, path, old, new, 3)))

    def file_in(commit, path):
        return uvloop.run(files.read_file_in(*place, commit, path))

    listed = uvloop.run(files.list_files_in(*place, new)).paths
    assert listed == ["-*", "dir/new", "huge", "link", "same"]
    assert [file_in(sha, "-*").text for sha in (old, new)] == ["a\r\n", "b\r\n"]
    assert file_in(new, "link") == files.File(
        4, "same", binary=False, too_large=False, symlink=True
    )
    assert file_in(new, "huge").too_large and diff("huge")["sections"][0]["too_large"]
    for paths in (["-*"], ["dir/new", "old"]):
        (section,) = diff(paths[0])["sections"]
        assert as_patch(section) == gits_patch(inner, old, new, "--", *paths) != ""
    assert (diff("dir/new")["old_path"], diff("same")["sections"]) == ("old", [])
    for path in ("old", "dir", "s*"):
        with pytest.raises(NotFound, match="no such file"):
            file_in(new, path)
    lost = "1" * len(new)
    for attempt in (
        files.list_files_in(*place, lost),
        files.read_file_in(*place, lost, "same"),
        diff_between(*place, "same", lost, new, 3),
        diff_between(*place, "same", old, lost, 3),
    ):
        with pytest.raises(NotFound, match="no longer has"):
            uvloop.run(attempt)


def test_a_status_of_many_files(work):
    tracked = [f"tracked/{number}" for number in range(MAX_PATHSPECS + 1)]
    new_repository(work, dict.fromkeys(tracked, "1\n") | {"touched": b"\0"})
    write_files(
        work, dict.fromkeys([*tracked, *(f"new/{n}" for n in range(MAX_CHANGES))], "2\n3\n")
    )
    os.utime(work / "touched", (1, 1))
    status = uvloop.run(status_of(LocalShell(str(work)), work / "no-store"))
    assert status.truncated and len(status.changes) == MAX_CHANGES
    assert {change.path for change in status.changes[: len(tracked)]} == set(tracked)
    assert {change.additions for change in status.changes} == {2}


def test_concurrent_requests_share_a_status_that_began_after_them(work, monkeypatch):
    new_repository(work, {"f": "1\n"})
    trips, run = [], LocalShell.run

    class Node:
        settings = SimpleNamespace(data_dir=work / "no-store")

    node, session = Node(), SimpleNamespace(place=WorkLocation(str(work)))

    def request():
        call = SimpleNamespace(node=node, request=Request(node, {}, {}, None))
        return asyncio.create_task(workspace_of(call, session))

    async def scenario():
        late = []

        async def counted(shell, *arguments, **options):
            trips.append(await run(shell, *arguments, **options))
            if not late:
                write_files(work, {"f": "2\n"})
                late.extend(request() for _ in range(5))
            return trips[-1]

        monkeypatch.setattr(LocalShell, "run", counted)
        return [*await asyncio.gather(*(request() for _ in range(5))), *await asyncio.gather(*late)]

    assert [found["total_additions"] for found in uvloop.run(scenario())] == [0] * 5 + [1] * 5
    assert len(trips) == 3  # A clean status takes one, and one with changes takes two.


def test_a_directory_that_cannot_be_reached_is_an_error_in_the_status(agent, place, work):
    session = agent(**place)
    work.rmdir()
    assert str(work) in session.get("/workspace")["error"]


def test_an_unreadable_file_and_then_an_unreachable_host(owner, model, sshd, work):
    new_repository(work, {"tracked": "1\n"})
    write_files(work, {"tracked": "2\n3\n", "new": "1\n", "readable": "1\n"})
    for name in ("tracked", "new"):
        (work / name).chmod(0)
    key = shutil.copy(sshd.directory / "key", work.parent)
    where = {"cwd": str(work), "ssh_host": "box", "ssh_identity_file": key}
    config = {"name": "test", "backend": CHAT, "model": "unused", "base_url": model.url}
    config_id = body(owner.post("/model-configs", json=config))["config_id"]
    created = owner.post("/sessions", json=where | {"model_config_id": config_id})
    session = Agent(owner, body(created)["metadata"]["session_id"])
    assert changed(session) == {
        "tracked": ("M", None, None),
        "new": ("?", None, None),
        "readable": ("?", 1, 0),
    }
    assert refusal(session, "file", path="new") == (400, "VALIDATION_ERROR")
    Path(key).unlink()
    assert "SSH to box failed" in session.get("/workspace")["error"]
    assert refusal(session, "files") == (502, "SSH_FAILED")
