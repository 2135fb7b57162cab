"""An agent in chat starts a coding session, in a sandbox and a clone of its project."""

import subprocess
import threading
from pathlib import Path

import pytest

from tests.harness.agents import body
from tests.harness.auditing import AUDIT
from tests.harness.deployment import everything_stored
from tests.harness.governance import Bot, new_inference, resolve
from tests.harness.holds import try_erase
from tests.harness.model import Say, call
from tests.harness.people import data, refused
from tests.harness.repositories import git, new_repository, tree_of, users_state, write_files
from tests.harness.triggers import new_trigger
from tests.harness.waiting import wait_for

START = call("start_coding_session", task="Fix the sum.")
FIX = call("edit", path="sum.py", old_text="a - b", new_text="a + b")


@pytest.fixture
def checkout(tmp_path, processes):
    new_repository(folder := tmp_path / "checkout", {"sum.py": "result = a - b\n", "a.txt": "a\n"})
    write_files(folder, {"a.txt": "not yet committed\n", ".env": "PRIVATE=1\n"})
    return folder


def new_coder(owner, model, checkout, *steps):
    name = model.script(START, child=steps)
    bot = Bot(owner, owner.new_channel(), new_inference(owner, model.url, name)["id"])
    bot.asked = model.requests[name]
    bot.project = body(owner.post("/projects", json={"cwd": str(checkout)}))["project_id"]
    data(owner.put(f"{bot.path}/project", json={"projectId": bot.project}))
    return bot


def sandboxes(deployment):
    return list(Path(deployment.data_dir, "sandboxes").glob("*"))


def branches(checkout):
    return git(checkout, "branch", "--list", "threadlog/*").split()


def test_from_a_webhook_to_a_diff_with_the_worker_killed_midway(cluster, model, checkout):
    server, worker = cluster.serve("--api-only"), cluster.start("worker")
    owner = server.bootstrap()
    hang = call("exec_command", cmd="echo once >> ran; sleep 600")
    look = call("exec_command", cmd=f"cat ran a.txt; rm ran; ls -a . {checkout}")
    bot, member = (
        new_coder(owner, model, checkout, hang, look, FIX, "It adds now."),
        owner.new_user(),
    )
    before = tree_of(checkout), users_state(checkout)

    fired = data(new_trigger(bot, "webhook").post(b'{"bug": "sum"}', X_GitHub_Delivery="d-1"), 202)
    approval = bot.approval()
    assert approval["arguments"] == {"task": "Fix the sum."} and not sandboxes(cluster)
    data(resolve(member, approval))
    wait_for(lambda: any((folder / "ran").exists() for folder in sandboxes(cluster)), 60)
    assert data(member.get(f"/api/runs/{fired['runId']}"))["status"] == "running"
    assert "working on this" in bot.replies()[0]
    worker.kill()
    cluster.start("worker")

    run = bot.ended(fired["runId"])
    status, report = member.history(bot.channel)
    assert (status["content"], report["id"]) == (
        "My coding session has finished.",
        run["replyMessageId"],
    )
    (branch,), (file,) = branches(checkout), report["attachments"]
    assert (
        report["content"]
        == f"It adds now.\n\nFiles changed: 1 (+1 -1). They are on the branch `{branch}`."
    )
    diff = member.get(f"/api/attachments/{file['id']}").text
    assert "-result = a - b\n+result = a + b\n" in diff and diff == git(
        checkout, "diff", "main", branch
    )
    assert (tree_of(checkout), users_state(checkout)) == before
    interrupted, seen, _ = [turn[2] for turn in bot.asked[-1].turns if turn[0] == "result"]
    assert "A crash interrupted" in interrupted and "once\na\n" in seen
    assert ".env" not in seen and "No such file" in seen
    assert refused(member.get(f"/sessions/{run['codingSessionId']}"))[0] == 403
    wait_for(lambda: not sandboxes(cluster))
    (spent,) = data(owner.get("/api/ledger/tokens/summary?groupBy=agent"))["breakdowns"]
    assert (spent["key"], spent["calls"]) == (bot.id, len(bot.asked))

    def entry_at(position):
        return data(owner.get(AUDIT, params={"after": position - 1, "limit": 1}))[0]

    (entry,) = owner.everything(AUDIT, action="message.posted", resourceId=report["id"])
    while entry["causedByPosition"]:
        entry = entry_at(entry["causedByPosition"])
    (delivery,) = owner.everything(AUDIT, action="trigger_delivery.received")
    assert (entry["resourceId"], entry["requestId"]) == (run["id"], delivery["requestId"])
    assert delivery["resourceId"] == fired["delivery"]["id"] == run["deliveryId"]


def test_replies_steer_it_and_erasing_the_report_erases_the_session(deployment, model, checkout):
    owner, gate = deployment.serve().bootstrap(), threading.Event()
    write = call("write", path="new.txt", content="zqxjwritten")
    bot = new_coder(owner, model, checkout, Say("I am done.", gate=gate), write, "Added.")
    member = owner.new_user(name="Ann")
    run_id = bot.ask(member)
    data(resolve(member, bot.approval()))
    wait_for(lambda: len(bot.asked) == 2)
    status = member.history(bot.channel)[-1]
    steer = member.say(bot.channel, f"@{bot.name} zqxjsteer", rootMessageId=status["id"])
    gate.set()

    run = bot.ended(run_id)
    assert len(bot.runs()) == 1 and '"author":"Ann"' in bot.asked[-1].text
    assert "zqxjsteer" in bot.asked[-1].text and steer["id"] in run["readMessageIds"]
    assert [text[:6] for text in bot.replies()] == ["My cod", "Added."]
    assert body(owner.get(f"/sessions/{run['codingSessionId']}"))
    data(try_erase(owner, steer), 200)
    assert "zqxjsteer" not in everything_stored(deployment)
    data(try_erase(owner, {"id": run["replyMessageId"]}), 200)
    assert "zqxj" not in everything_stored(deployment)
    assert owner.get(f"/sessions/{run['codingSessionId']}").status_code == 404
    assert data(owner.get(f"{AUDIT}/verify"))["valid"]


@pytest.mark.parametrize("ending", ["cancel", "unlink", "budget"])
def test_a_session_ends_with_its_run_its_link_or_the_budget(in_process, model, checkout, ending):
    owner, gate = in_process.serve().bootstrap(), threading.Event()
    bot = new_coder(owner, model, checkout, FIX, Say(calls=FIX.calls, gate=gate))
    run_id = bot.ask(owner)
    data(resolve(owner, bot.approval()))
    wait_for(lambda: len(bot.asked) == 3)
    if ending == "cancel":
        data(owner.post(f"/api/runs/{run_id}/cancel"))
    elif ending == "unlink":
        data(owner.delete(f"{bot.path}/project"))
    else:
        data(owner.put("/api/ledger/budget", json={"tokenLimit": 1, "mode": "stop"}))
    gate.set()
    run = bot.ended(run_id)
    wait_for(lambda: not sandboxes(in_process))
    assert len(bot.asked) == 3
    if ending == "budget":
        assert run["failure"] == "quota" and "Files changed: 1" in bot.replies()[1]
    else:
        assert run["status"] == "cancelled" and not branches(checkout)
        assert bot.replies() == ["My coding session was cancelled, and its changes were discarded."]


def test_a_link_that_could_not_work_is_refused(in_process, checkout, tmp_path):
    owner = in_process.serve().bootstrap()
    bot = Bot(owner, owner.new_channel())
    new_repository(empty := tmp_path / "empty")
    for folder, cause in [
        (checkout / "inner", "inside a repository"),
        (empty, "no commit yet"),
        (tmp_path / "plain", "not in a git repository"),
    ]:
        folder.mkdir(exist_ok=True)
        id = body(owner.post("/projects", json={"cwd": str(folder)}))["project_id"]
        assert cause in owner.put(f"{bot.path}/project", json={"projectId": id}).text
    assert "is not a project" in owner.put(f"{bot.path}/project", json={"projectId": bot.id}).text
    assert data(owner.get(f"{bot.path}/project"))["projectId"] is None and not sandboxes(in_process)


def test_it_sees_the_questions_files_and_says_what_it_cannot_deliver(in_process, model, checkout):
    head = git(checkout, "rev-parse", "HEAD").strip()
    git(checkout, "update-index", "--add", "--cacheinfo", f"160000,{head},vendor lib")
    git(checkout, "commit", "-qm", "Add a submodule")
    owner = in_process.serve().bootstrap()
    write = call("exec_command", cmd="echo 1 > 'vendor lib/x'; echo pg://a:s3cr3tPw9@db/x > url")
    bot = new_coder(owner, model, checkout, write, "Done.")
    run_id = bot.ask(owner, attachmentIds=[owner.upload("trace.log", b"zqxj")["id"]])
    data(resolve(owner, bot.approval()))
    bot.ended(run_id)
    assert [asked.text.count("zqxj") for asked in bot.asked[1:]] == [1, 1]
    report = owner.history(bot.channel)[-1]
    assert "submodules was not kept" in report["content"]
    assert "only for reading" in report["content"]
    diff = owner.get(f"/api/attachments/{report['attachments'][0]['id']}").content
    assert b"+pg://a:[credential]@db/x" in diff
    assert subprocess.run(["git", "apply"], input=diff, cwd=checkout).returncode
