"""The console while the server is away, is limiting it, or has ended its login."""

import pytest
from playwright.sync_api import expect

from tests.harness.agents import new_agent
from tests.harness.browser import Tab
from tests.harness.people import data

pytestmark = pytest.mark.sqlite_only

FILE = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a"}


def test_what_is_sent_in_an_outage_arrives_once_and_nothing_else(
    embedded, context, model, tmp_path
):
    server = embedded.serve()
    owner = server.bootstrap()
    channel, session = owner.new_channel(), new_agent(owner, model, tmp_path, "an answer")
    chat = Tab(context, server).enter(owner, f"chat/{channel.id}")
    chat.say("before")
    expect(chat.said()).to_have_text(["before"])
    coding = Tab(context, server).open(f"sessions/{session.id}")
    coding.sees("Nothing has happened yet")

    server.discard()
    coding.say("while away", "Prompt")
    chat.field("Attach files").set_input_files(FILE)
    chat.sees("notes.txt")
    chat.say("a caption")
    chat.box().fill("half typed")
    for tab in (chat, coding):
        tab.sees("The server is away")
        tab.sees("Sending…")
    with chat.page.expect_event("dialog") as warning:
        chat.page.close(run_before_unload=True)
    assert warning.value.type == "beforeunload"
    warning.value.dismiss()

    owner = owner.on(embedded.serve(port=server.port))
    expect(chat.said()).to_have_text(["before", "a caption"])
    coding.sees("an answer")
    for tab in (chat, coding):
        tab.misses("The server is away")
        tab.misses("Sending…")
    chat.page.reload()
    expect(chat.box()).to_have_value("half typed")
    posted = [(one["content"], len(one["attachments"])) for one in owner.history(channel)]
    assert posted == [("before", 0), ("a caption", 1)]
    assert session.texts() == ["while away", "an answer"]


@pytest.mark.parametrize("device", ["desktop"])
def test_a_file_waits_out_a_full_disk_and_says_why(tab, member, channel):
    full = {"error": {"code": "STORE_FULL", "message": "The store's disk is full."}}
    tab.page.route("**/api/uploads", lambda route: route.fulfill(status=503, json=full))
    tab.enter(member, f"chat/{channel.id}").field("Attach files").set_input_files(FILE)
    tab.sees("notes.txt")
    tab.say("with a file")
    tab.sees("disk is full")
    tab.page.unroute("**/api/uploads")
    expect(tab.said()).to_have_text(["with a file"])
    tab.misses("disk is full")


def test_a_rate_limited_refresh_is_waited_out(tab, member):
    limited = {"error": {"code": "RATE_LIMITED", "message": "Too many requests."}}
    answer = {"status": 429, "json": limited, "headers": {"Retry-After": "1"}}
    tab.page.route("**/api/auth/refresh", lambda route: route.fulfill(**answer))
    tab.enter(member).sees("The server is limiting requests.")
    expect(tab.field("Password")).to_have_count(0)
    tab.page.unroute("**/api/auth/refresh")
    tab.sees("Alerts")


def test_a_new_role_changes_what_is_offered(tab, owner, channel):
    auditor = owner.new_user("auditor")
    tab.enter(auditor, "audit/retention").sees("For ever")
    data(owner.patch(auditor.path, json={"role": "viewer"}))
    tab.sees("This screen is not open to you")
    tab.open(f"chat/{channel.id}").sees("You can read here, but not write.")
    data(owner.patch(auditor.path, json={"role": "member"}))
    tab.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.box()).to_be_visible()


def test_a_login_that_ends_leaves_nothing_on_show(tab, owner):
    auditor = owner.new_user("auditor")
    tab.enter(auditor, "audit").sees("auditor signed in")
    data(auditor.post("/api/auth/sessions/revoke-all"))
    tab.sees("Your login has ended.")
    tab.misses("signed in")
    tab.sign_in(auditor.email)
    tab.sees("auditor signed in")
