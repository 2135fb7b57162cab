"""Following and steering coding sessions."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.harness.agents import body, listed_sessions, new_agent
from tests.harness.browser import HTML
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.model import Fail, Say, call
from tests.harness.repositories import git, new_repository
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def start(tab, owner, model, tmp_path):
    """Make a session whose model follows these steps, and open it."""

    def started(*steps, **config):
        session = new_agent(owner, model, tmp_path, *steps, **config)
        tab.enter(owner, f"sessions/{session.id}").sees("Nothing has happened yet")
        return session

    return started


def silence():
    return Say(gate=threading.Event())


def open_details(tab):
    if tab.is_phone:
        tab.link("Goal, changes and settings").click()


def test_a_double_click_acts_once(tab, start, tmp_path):
    commands = [call("exec_command", cmd=f"touch {name}").calls[0] for name in ("one", "two")]
    session = start(Say(calls=commands), silence(), auto=False)
    tab.say("go", "Prompt")
    tab.button("Allow once").dblclick(delay=150)
    expect(tab.page.locator(".asking")).to_contain_text("touch two")
    expect(tab.page.locator(f".nav-link[href$='{session.id}']")).to_contain_text("Needs you")
    tab.check("permission")
    assert [(tmp_path / name).exists() for name in ("one", "two")] == [True, False]
    tab.press("Reject")
    tab.sees("Rejected")
    tab.sees("Waiting for the model")

    for prompt in ("first", "second", "third"):
        tab.box("Prompt").fill(prompt)
        tab.press("Queue")
    expect(tab.button("Withdraw")).to_have_count(3)
    tab.button("Withdraw").last.dblclick(delay=150)
    expect(tab.button("Withdraw")).to_have_count(2)
    tab.button("Stop").dblclick(delay=150)
    tab.sees("The run was stopped.")
    expect(tab.box("Prompt")).to_have_value("first\nsecond")
    assert (len(session.events("run_cancelled")), len(session.events("run_started"))) == (1, 1)
    assert session.summary()["title"] == "go"
    session.send("DELETE")


def test_a_prompt_steers_the_run_under_way(tab, start):
    (reading := call("glob", pattern="*")).gate = threading.Event()
    session = start(reading, Say("Understood.", reasoning="Private thoughts."))
    tab.say("go", "Prompt")
    expect(tab.button("Steer")).to_be_visible()
    wait_for(lambda: session.asked)  # An earlier steer would go into the first step, and not wait.
    tab.say("use tabs", "Prompt")
    tab.sees("Steers the next step")
    reading.gate.set()
    tab.sees("Understood.")
    assert (len(session.events("run_started")), len(session.events("run_steered"))) == (1, 1)
    tab.misses("Private thoughts.")
    tab.text("Reasoning").click()
    tab.sees("Private thoughts.")


def test_the_transcript_says_how_each_thing_ended(tab, start):
    delegating = call("subagent", description=HTML, prompt="p", background=True)
    failing = Fail(401, "authentication_error", "The key is wrong.")
    session = start(
        *(failing, call("exec_command", cmd="touch made; exit 3"), delegating, "Finished."),
        child=["What the child found."],
    )
    session.run()
    session.run()
    wait_for(lambda: len(session.events("run_completed", "run_steered")) == 2)
    tab.page.reload()
    expect(tab.page.locator(".notice.bad")).to_have_text(re.compile(r"^The run failed\.[^{]+$"))
    tab.sees("The key is wrong.")
    tab.sees("Failed, exit 3")
    report = tab.page.locator(".card").filter(has_text="What the child found.")
    expect(report).to_contain_text(f"Report from {HTML}")
    expect(tab.page.locator(".prompt")).to_have_count(2)


def test_the_title_outlasts_a_reload_and_a_rename(tab, start):
    session = start("unused")
    tab.press("Rename")
    tab.fill(Title=HTML)
    tab.press("Rename")
    expect(tab.page.get_by_role("heading", name=HTML)).to_be_visible()
    held, is_holding = [], True
    tab.page.route(
        re.compile(r"/sessions(\?.*)?$"),
        lambda route: held.append(route) if is_holding else route.continue_(),
    )
    tab.page.reload()
    tab.press("Rename")
    wait_for(lambda: tab.page.title() and held)
    expect(tab.page.locator("dialog")).to_have_count(0)  # It needs the list of sessions.
    is_holding = False
    for route in held:  # The page may have asked once more before it was reloaded.
        route.continue_()
    expect(tab.field("Title")).to_have_value(HTML)
    tab.press("Rename")
    expect(tab.page.locator("dialog")).to_have_count(0)
    assert session.summary()["title"] == HTML


@pytest.mark.parametrize("device", ["desktop"])
def test_a_dialog_closes_though_the_session_changes_faster_than_it_loads(tab, start):
    session = start(call("glob", pattern="*"))
    tab.press("Set a goal")
    tab.fill(Objective="Tidy up")

    def answer_after_more_steps(route):
        steps = len(session.asked)
        wait_for(lambda: len(session.asked) > steps + 2)
        route.continue_()

    tab.page.route(f"**/sessions/{session.id}?*", answer_after_more_steps)
    tab.press("Set the goal")
    expect(tab.page.locator("dialog")).to_have_count(0)
    tab.page.unroute_all(behavior="wait")
    tab.press("Pause")
    expect(tab.button("Resume")).to_be_visible()


def test_a_goal_pauses_while_it_counts_and_its_budget_is_raised(tab, start):
    (step := call("glob", pattern="*")).pings = 1
    session = start(lambda asked: call("glob", pattern=f"{len(asked.turns)}*"), step)
    open_details(tab)
    tab.press("Set a goal")
    tab.fill(Objective="Tidy up", Token_budget="10")
    tab.press("Set the goal", "Raise the budget")
    tab.fill(Token_budget="1000000")
    tab.press("Save and resume")
    tab.button("Pause").focus()
    counted = tab.text(re.compile("of 1,000,000 tokens"))
    expect(counted).not_to_have_text(counted.inner_text())
    expect(tab.button("Pause")).to_be_focused()
    tab.button("Pause").click(delay=300)
    expect(tab.button("Resume")).to_be_focused()
    assert session.get("/goal")["status"] == "paused"
    session.send("DELETE")


def test_a_grant_is_shown_and_a_background_child_is_stopped(tab, start):
    delegating = call("subagent", description="slow one", prompt="p", background=True)
    steps = call("exec_command", cmd="true"), delegating, "Started."
    session = start(*steps, child=[silence()], auto=False)
    tab.say("go", "Prompt")
    tab.press("Always allow this")
    tab.sees("Started.")
    open_details(tab)
    tab.press("Revoke", "Stop slow one")
    tab.sees("Cancelled")
    wait_for(lambda: session.get("/permissions")["grants"] == [])


def test_edits_are_diffs_and_are_reverted_committed_and_forked(tab, start, tmp_path):
    new_repository(tmp_path, {"a.txt": "one\ntwo\n"})
    edit = call("edit", path="a.txt", old_text="two", new_text="2")
    session = start(edit, "Edited.", edit, "Edited again.")
    tab.say("change it", "Prompt")
    expect(tab.page.locator(".line.insert, .line.delete")).to_have_text(["-two", "+2"])
    tab.press("Revert to before this", "Revert")
    expect(tab.box("Prompt")).to_have_value("change it")
    assert (tmp_path / "a.txt").read_text() == "one\ntwo\n"
    tab.press("Dismiss", "Send")
    tab.sees("Edited again.")
    tab.press("Fork from here")
    tab.sees("This is a fork.")
    assert session.id not in tab.page.url
    tab.press("Dismiss")
    open_details(tab)
    tab.link("Review and commit").click()
    tab.press("Commit")
    tab.fill(Commit_message="Use a digit")
    (tmp_path / "unseen.txt").touch()
    tab.press("Commit")
    tab.sees("unseen.txt changed meanwhile.")
    tab.press("Commit")
    tab.sees("Nothing has changed")
    assert git(tmp_path, "log", "-1", "--format=%s").strip() == "Use a digit"


def test_from_no_model_to_a_session_and_back(embedded, tab, model, tmp_path):
    tab.server = embedded.serve()
    owner = tab.server.bootstrap()
    (work := tmp_path / "work").mkdir()
    tab.enter(owner, "sessions")
    tab.page.locator("main").get_by_role("button", name="New session").dblclick()
    tab.fill(Model=model.script("Hello."), Base_URL=model.url)
    tab.press("Save model")
    tab.fill(Folder=str(work))
    tab.press("Save project")
    tab.button("Start session").dblclick()
    tab.say("greet me", "Prompt")
    tab.sees("Hello.")
    assert len(listed_sessions(owner)) == 1
    open_details(tab)
    tab.press("Delete the session", "Delete")
    tab.sees("No sessions yet")

    tab.open("sessions/models").press("Edit")
    tab.fill(Name_in_lists="Renamed")
    tab.press("Save model")
    tab.sees("Renamed")
    tab.open("sessions/projects").sees("work")
    tab.confirm("Delete")
    tab.sees("No projects yet")
    with KeyedMcpServer("the-key") as remote:
        tab.open("sessions/servers").press("New server")
        tab.fill(Name="notes", URL=remote.url, Headers="Authorization: Bearer the-key")
        tab.press("Save server", "Tools")
        tab.field("note").uncheck()
        tab.press("Save")
        expect(tab.page.locator("dialog")).to_have_count(0)
        (saved,) = body(owner.get("/mcp_library/servers"))["servers"]
        assert [tool["name"] for tool in saved["tools"] if not tool["offered"]] == ["note"]
