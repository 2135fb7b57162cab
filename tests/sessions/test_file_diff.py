"""The diff that the result of a `write` or an `edit` carries."""

import random

import pytest

from infra.shells.file_diff import MAX_CHARACTERS, MAX_MATCHED_LINES, file_diff
from tests.harness.model import call
from tests.harness.repositories import git


def test_git_applies_any_diff_to_give_the_new_file(tmp_path, processes):
    chance, patch, wanted = random.Random(1), "", {}

    def lines(count):
        return [chance.choice(["a\n", "b\r\n", "\n", "-- é\n", "\f@@\n"]) for _ in range(count)]

    for number in range(60):
        old = lines(chance.choice([0, 1, 5, 40]) if number else MAX_MATCHED_LINES + 20)
        new = list(old)
        for at in [chance.randint(0, len(old)) for _ in range(2)] if number else [5, len(old) - 9]:
            new[at : at + chance.randint(0, 2)] = [*lines(chance.randint(0, 2)), f"{at}\n"]
        before, after = (
            ("".join(text) + chance.choice(["", "end"])).encode() for text in (old, new)
        )
        name = chance.choice(["{}", "-{} x", '{}\n"\\']).format(number)
        if before:
            (tmp_path / name).write_bytes(before)
        patch += file_diff(name, before or None, after, dotenv=False)
        wanted[name] = after
    (tmp_path / "patch").write_bytes(patch.encode())
    git(tmp_path, "apply", "patch")
    assert {name: (tmp_path / name).read_bytes() for name in wanted} == wanted


def test_a_large_or_binary_change_is_cut_short():
    assert file_diff("a", b"\0", b"text", dotenv=False) == "Binary files a/a and b/a differ\n"
    large = file_diff("a", None, b"line\n" * MAX_CHARACTERS, dotenv=False)
    assert (len(large) < MAX_CHARACTERS + 100, large.endswith("left out]\n")) == (True, True)


@pytest.mark.sqlite_only
def test_results_carry_diffs_without_credentials_and_the_model_sees_none(agent, work):
    (work / ".env").write_text("password=hunter2hunter2\nPORT=1\n")
    edit = call("edit", path=".env", old_text="PORT=1", new_text="PORT=2")
    session = agent(edit, call("write", path="new", content="text"), "done")
    session.run()
    diffs = [event["diff"] for event in session.events("tool_call_finished")]
    assert diffs == [
        "--- a/.env\n+++ b/.env\n@@ -1,2 +1,2 @@\n password=[credential]\n-PORT=1\n+PORT=2\n",
        "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+text\n\\ No newline at end of file\n",
    ]
    assert [m["diff"] for m in session.get("/messages")["messages"] if "diff" in m] == diffs
    assert "password" not in str(session.asked[-1].body)
