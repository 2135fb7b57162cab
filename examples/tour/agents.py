"""The tour's agent: a goal with a child, whose worker is killed midway."""

import sys

from tests.harness.agents import new_agent
from tests.harness.model import ModelServer, call
from tests.harness.waiting import wait_for


def goal_through_a_crash(server, owner, directory, say):
    directory.mkdir()
    count, note = directory / "count", directory / "note.txt"
    delegating = call("subagent", description="writer", prompt="Write note.txt.")
    parent = [delegating, delegating, call("update_goal", status="complete"), "It is written."]
    child = [
        call("exec_command", cmd="echo ran >> count; sleep 600"),
        call("write", path="note.txt", content="written once"),
        "I wrote it.",
    ]
    with ModelServer() as model:
        session = new_agent(owner, model, directory, *parent, child=child)
        session.send("POST", "/goal", objective="Have note.txt written.")
        wait_for(count.exists, 60, "the child's command")
        say("The model is scripted. Its child is in a long command. SIGKILL to the worker.")
        server.children()[0].kill()
        session.settled()
    outcomes = [found["status"] for found in session.get("/children")]
    goal, runs = session.get("/goal"), count.read_text().count("ran")
    say(f"A new worker took over. The children ended {' and '.join(outcomes)}.")
    say(f"The goal is {goal['status']} after {goal['tokens_used']} tokens.")
    say(f"The command ran {runs} time.")
    if (outcomes, goal["status"], runs, note.exists()) != (
        ["interrupted", "completed"],
        "complete",
        1,
        True,
    ):
        sys.exit("The goal did not survive as it should.")
