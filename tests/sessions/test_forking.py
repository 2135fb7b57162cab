"""Forks: what they copy, that they go their own way, and that erasure reaches them."""

import pytest

from commands.sessions import forking
from commands.sessions.model.transcript_events import MessageCopied
from tests.harness.agents import Agent, body, new_agent
from tests.harness.deployment import everything_stored
from tests.harness.model import Say, call
from tests.harness.people import data, refused
from tests.harness.repositories import new_repository
from tests.harness.waiting import wait_for
from tests.harness.world import refused_with


def test_a_fork_has_a_turn_with_its_results_and_then_goes_its_own_way(agent):
    writes = Say(
        "writing", call("write", path="a", content="1\n").calls + call("glob", pattern="*").calls
    )
    source = agent(writes, "written", "in the fork", "in the source", api_key="a-key")
    source.run("write")
    fork, original = source.fork(1), source.get("/messages")
    copied = fork.get("/messages")
    for part in ("messages", "created_at"):
        assert copied[part] == original[part][:4]
    link = {"session_id": source.id, "source_message_idx": 1}
    assert fork.summary()["forked_from"] == fork.get()["metadata"]["forked_from"] == link
    assert (fork.summary()["last_user_prompt"], fork.summary()["total_tokens"]) == ("write", 0)
    assert fork.get("/permissions")["approval_mode"] == "auto_approve"

    assert fork.run("go on")["response"] == "in the fork"
    asked = source.asked[-1]
    assert ("writing" in asked.text, "written" in asked.text) == (True, False)
    assert asked.headers["authorization"] == "Bearer a-key"
    assert source.get("/messages") == original
    listed = {"session_id": fork.id, "source_message_idx": 1, "title": None, "deleted": False}
    assert source.get()["forks"] == [listed]
    second = fork.fork(5)
    body(fork.send("DELETE"))
    assert (source.get()["forks"], second.texts()[-1]) == (
        [listed | {"deleted": True}],
        "in the fork",
    )


@pytest.mark.sqlite_only
def test_a_fork_has_its_sources_summary_and_checkpoints(agent, work, processes):
    new_repository(work, {"a": "1"})
    source = agent("early", "a summary", call("write", path="a", content="2"), "late", "forked")
    source.run("first")
    body(source.send("POST", "/compact"))
    source.run("second")
    (fork := source.fork(5)).run("third")
    shown = [text in source.asked[-1].text for text in ("early", "a summary", "second", "late")]
    assert shown == [False, True, True, True]
    assert body(fork.send("POST", "/revert", message_idx=2))["workspace_restored"]
    assert ((work / "a").read_text(), fork.texts()) == ("1", ["first", "early"])


@pytest.mark.sqlite_only
def test_a_fork_gets_a_copy_of_a_sandboxs_own_folder(agent, processes):
    steps = [
        call("exec_command", cmd="echo kept > a; mkfifo pipe"),
        "ok",
        call("read", path="a"),
        "ok",
    ]
    source = agent(*steps, sandbox={"enabled": True, "no_mount_cwd": True})
    source.run()
    fork = source.fork(3)
    body(source.send("DELETE"))
    fork.run()
    assert fork.results()[-1] == "kept\n"


def test_a_fork_that_would_be_too_large_is_refused():
    def transcript(count, text):
        fields = {"created_at": "", "role": "assistant", "content": text}
        return [MessageCopied(message_index=index, **fields) for index in range(count)]

    many, long = transcript(forking.MAX_MESSAGES + 1, ""), transcript(2, "x" * 2**24)
    for events in (many, long):
        assert forking.part_to_copy(events, len(events) - 2) == events[:-1]
        with refused_with("PAYLOAD_TOO_LARGE"):
            forking.part_to_copy(events, len(events) - 1)


def test_erasing_a_person_erases_the_forks_that_have_their_words(embedded, model, work):
    server = embedded.serve()
    owner = server.bootstrap()
    person = owner.new_user("owner")
    embedded.run("user", "grant-super-admin", person.email)
    source = new_agent(owner, model, work, "a reply")
    source.run("the owner's words")
    # A prompt from the inbox is copied into its run by whoever ends the one before.
    body(Agent(person, source.id).send("POST", "/inbox", delivery="queue", prompt="zebra-quartz"))
    source.settled()
    # Forking does not make the copied words the person's own.
    before, after = Agent(owner, Agent(person, source.id).fork(1).id), source.fork(3)
    of_fork = after.fork(3)
    body(after.send("DELETE"))
    assert "zebra-quartz" in everything_stored(embedded)

    wait_for(lambda: data(owner.post(f"{person.path}/erase"))["completedAt"])
    for erased in (source, of_fork):
        assert refused(owner.get(erased.path)) == (404, "NOT_FOUND")
    assert before.texts() == ["the owner's words", "a reply"]
    assert "zebra-quartz" not in everything_stored(embedded)
    assert data(owner.get("/api/audit-log/verify"))["valid"]
