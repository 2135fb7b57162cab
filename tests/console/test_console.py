"""The console in Chromium. With SCREENSHOTS set to a folder, it saves a picture of each screen."""

import json
import os
import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.harness.agents import new_agent
from tests.harness.browser import chromium, new_context
from tests.harness.deployment import BOOTSTRAP_TOKEN
from tests.harness.devices import CodeClient, Device, query_of
from tests.harness.governance import new_bot, new_page, new_space
from tests.harness.invitations import invite, try_link
from tests.harness.model import Fail, Say, call
from tests.harness.people import PASSWORD, Channel, data, refused
from tests.harness.provider import IdentityProvider
from tests.harness.waiting import wait_for

HTML = '<img src=x onerror="document.title=1">'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(processes):
    with chromium() as launched:
        yield launched


@pytest.fixture
def context(browser):
    faults = []
    with new_context(browser) as opened:
        opened.on("weberror", lambda error: faults.append(error.error))
        opened.on(
            "console",
            lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        )
        opened.on(
            "request",
            lambda sent: re.search("//(127.0.0.1|localhost):", sent.url) or faults.append(sent.url),
        )
        yield opened
    assert faults == []


def look(page, name):
    assert (page.locator("img").count(), page.title()) == (0, "Threadlog")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def fill(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label.replace("_", " ")).fill(text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def say(page, text, box="Message"):
    page.get_by_role("textbox", name=box, exact=True).fill(text)
    page.keyboard.press("Enter")


def said(page):
    return page.locator("section").first.locator(".messages .text")


def first_run(context, server):
    page = context.new_page()
    page.goto(re.search(r"http\S+/#/setup/\S+", server.output)[0])
    fill(page, Your_name="Owner", Password=PASSWORD, **{"E-mail": "owner@example.com"})
    look(page, "first-run")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="# general")).to_be_visible()
    return page, server.stranger().sign_in("owner@example.com")


def test_from_an_empty_store_through_every_screen(embedded, context, model, tmp_path):
    server = embedded.serve()
    page, owner = first_run(context, server)
    (listed,) = owner.everything("/api/channels")
    general, member = Channel(listed["id"], listed["defaultThreadId"]), owner.new_user(name=HTML)

    message = member.say(
        general, HTML, attachmentIds=[member.upload(f"{HTML}.html", b"bytes")["id"]]
    )
    member.say(owner.new_channel(label=f"x {HTML}", members=[member]), "unread")
    expect(page.get_by_label("1 unread")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("button", name="File:").click()
    assert Path(download.value.path()).read_bytes() == b"bytes"
    shown = said(page).first.element_handle()
    page.get_by_role("link", name="Reply").click()
    expect(page.get_by_role("heading", name="Replies")).to_be_visible()
    assert shown.evaluate("it => it.isConnected"), "opening replies redrew the thread"
    page.locator("section").last.get_by_label("Attach files").set_input_files(
        {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a"}
    )
    say(page, "a reply with a file", "Reply")
    expect(page.get_by_role("link", name="1 reply")).to_be_visible()
    page.get_by_role("searchbox").fill("onerror")
    page.keyboard.press("Enter")
    expect(page.locator("aside .card")).to_contain_text(HTML)
    look(page, "replies")
    page.get_by_role("link", name="Close").click()
    expect(page.get_by_role("heading", name="Replies")).to_have_count(0)

    gate, draft = threading.Event(), new_page(owner, new_space(owner))
    publish = call("publish_page", page_id=draft["id"], revision=1)
    bot = new_bot(owner, model, general, publish, Say("The page is now published.", gate=gate))
    say(page, f"@{bot.name} publish the page")
    expect(page.get_by_text("An agent asks")).to_be_visible()
    look(page, "approval")
    press(page, "Approve")
    expect(page.get_by_text("The page is n", exact=True)).to_be_visible()
    gate.set()
    expect(said(page).last).to_have_text("The page is now published.")

    member.edit(general, message, f"edited {HTML}")
    page.get_by_role("link", name="Audit").click()
    fill(page, Action="message.edited")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody button").click()
    expect(page.locator("del").first).to_have_text(HTML)
    fill(page, At_a_time=message["createdAt"])
    press(page, "Show state")
    expect(page.locator("aside > pre")).to_contain_text(f'"content": {json.dumps(HTML)}')
    press(page, "Verify")
    expect(page.get_by_text("The log is whole")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export JSON lines")
    assert "message.edited" in Path(download.value.path()).read_text()
    look(page, "audit")
    page.set_viewport_size({"width": 375, "height": 667})
    press(page, "Close")
    look(page, "phone-audit")
    page.set_viewport_size({"width": 1200, "height": 720})

    steps = (
        call("exec_command", cmd="true"),
        call("subagent", description=HTML, prompt="p"),
        call("update_goal", status="complete"),
        f"Done. {HTML}",
    )
    page.get_by_role("link", name="Sessions").click()
    page.get_by_text("New model").click()
    fill(page, Model_name=model.script(*steps, child=["a report"]), Base_URL=model.url)
    press(page, "Save model")
    page.get_by_text("New project").click()
    expect(page.locator("[name=default_model_config_id] option")).to_have_count(1)
    (work := tmp_path / "work").mkdir()
    fill(page, Directory=str(work))
    press(page, "Create project")
    press(page, "New session")
    fill(page, Objective="Tidy up", Token_budget="1000")
    press(page, "Set the goal")
    expect(page.get_by_text("The agent asks")).to_be_visible()
    say(page, "and then this", "Prompt")
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    look(page, "session")
    press(page, "Allow once")
    expect(page.get_by_text(re.compile(r"complete, \d+ of 1,000 tokens"))).to_be_visible()
    expect(page.get_by_role("link", name=HTML)).to_be_visible()
    expect(page.get_by_text(f"Done. {HTML}")).to_have_count(2)

    page.emulate_media(color_scheme="dark")
    page.get_by_role("link", name="Operations").click()
    press(page, "Rebuild")
    expect(page.get_by_text(re.compile("asked for|Rebuil(t|ding)"))).to_be_visible()
    expect(page.locator("polyline").first).to_have_attribute("points", re.compile(r" .* "))
    look(page, "operations")
    started = {"action": "projection.rebuild_started", "organizationId": "instance"}
    assert len(wait_for(lambda: owner.everything("/api/audit-log", **started))) == 1

    device = Device(server)
    page.goto(device.asked["verification_uri"])
    fill(page, The_code=device.asked["user_code"])
    press(page, "Continue")
    press(page, "Allow")
    expect(page.get_by_text("Allowed.")).to_be_visible()
    assert device.token()

    page.set_viewport_size({"width": 375, "height": 667})
    press(page, "Sign out")
    fill(page, Password="wrong", **{"E-mail": member.email})
    press(page, "Sign in")
    expect(page.get_by_role("alert")).not_to_be_empty()
    fill(page, Password=PASSWORD)
    press(page, "Sign in")
    expect(said(page)).to_have_count(3)
    look(page, "phone")
    expect(page.get_by_role("searchbox")).to_be_hidden()
    press(page, "Channels and search")
    look(page, "phone-channels")
    page.get_by_role("link", name="# x <img").click()
    expect(said(page)).to_have_text(["unread"])
    expect(page.get_by_role("searchbox")).to_be_hidden()
    page.set_viewport_size({"width": 1200, "height": 720})
    owner.say(general, "not seen")
    expect(page.get_by_label("1 unread")).to_have_count(1)
    page.get_by_role("link", name="# general").click()
    owner.say(general, "seen")
    expect(said(page).last).to_have_text("seen")
    page.get_by_role("link", name="# x <img").click()
    wait_for(lambda: not any(one["unreadCount"] for one in member.everything("/api/channels")))


def test_a_long_thread_ones_own_messages_and_a_private_channel(embedded, context):
    server = embedded.serve()
    page, owner = first_run(context, server)
    channel = owner.new_channel("private")
    for number in range(120):
        owner.say(channel, f"number {number}")
    page.get_by_role("link", name="(private)").click()
    expect(said(page)).to_have_count(50)
    page.get_by_role("button", name="Show older").scroll_into_view_if_needed()
    reading = page.get_by_text("number 70", exact=True)
    before = reading.bounding_box()["y"]
    press(page, "Show older messages")
    expect(said(page)).to_have_count(100)
    assert abs(reading.bounding_box()["y"] - before) < 2
    say(page, "(see https://example.com/a_(b)).")
    expect(
        page.get_by_role("link", name="https://example.com/a_(b)", exact=True)
    ).to_be_in_viewport()

    last = page.locator(".messages > li").last
    last.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="Edited message").fill("changed")
    owner.say(channel, "meanwhile", rootMessageId=owner.history(channel)[-1]["id"])
    expect(page.get_by_role("link", name="1 reply")).to_be_visible()
    page.keyboard.press("Enter")
    expect(said(page).last).to_have_text("changed")
    page.on("dialog", lambda dialog: dialog.accept())
    last.get_by_role("button", name="Delete").click()
    expect(last).to_contain_text("Deleted.")

    page.get_by_text("New person").click()
    fill(page, Their_name="Second", Their_address="second@example.com", A_first_password=PASSWORD)
    page.get_by_label("Role").select_option("admin")
    press(page, "Add person")
    expect(page.get_by_text("Added second@")).to_be_visible()
    page.get_by_text("Members", exact=True).click()
    press(page, "Add")
    expect(page.get_by_role("button", name="Remove")).to_have_count(2)
    look(page, "members")
    second = server.stranger().sign_in("second@example.com")
    assert len(second.history(channel)) == 121
    owner.delete(f"{channel.path}/members/{owner.id}")
    expect(page.get_by_role("alert")).to_contain_text("no longer have access")
    expect(said(page)).to_have_count(0)
    second.post(f"{channel.path}/members", json={"userId": owner.id})
    expect(said(page)).to_have_count(49)
    owner.patch(channel.path, json={"label": "renamed"})
    expect(page.get_by_role("heading", name="renamed")).to_be_visible()


def test_why_a_run_failed_outlasts_a_reload(embedded, context, model, tmp_path):
    server = embedded.serve()
    page, owner = first_run(context, server)
    session = new_agent(owner, model, tmp_path, Fail(401, "authentication_error"))
    message = session.run()["message"]
    page.goto(f"{server.url}/#/sessions/{session.id}")
    expect(page.locator("p.bad")).to_have_text(message)
    page.get_by_text("Rename this session").click()
    fill(page, Title=HTML)
    press(page, "Rename")
    expect(page.get_by_role("link", name=HTML)).to_be_visible()


def test_two_tabs_agree_after_the_server_is_killed(embedded, context):
    server = embedded.serve()
    one, _ = first_run(context, server)
    (two := context.new_page()).goto(server.url)
    say(two, "before")
    expect(said(one)).to_have_text(["before"])
    server.discard()
    for page in (one, two):
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        say(page, "while away")
    one.get_by_role("textbox", name="Message").fill("half typed")
    two.get_by_role("link", name="Audit").click()
    look(one, "away")
    embedded.serve(port=server.port)
    expect(said(one)).to_have_count(3)
    two.get_by_role("link", name="Chat").click()
    for page in (one, two):
        expect(said(page)).to_have_text(["before", "while away", "while away"])
        expect(page.get_by_text(re.compile("Reconnecting|Sending"))).to_have_count(0)
    one.reload()
    expect(said(one)).to_have_count(3)
    expect(one.get_by_role("textbox", name="Message")).to_have_value("half typed")


def test_a_prompt_and_a_file_wait_for_the_server(embedded, context, model, tmp_path):
    server = embedded.serve()
    chat, owner = first_run(context, server)
    session = new_agent(owner, model, tmp_path, "an answer")
    (page := context.new_page()).goto(f"{server.url}/#/sessions/{session.id}")
    expect(page.get_by_label("Objective")).to_be_visible()
    server.discard()
    say(page, "while away", "Prompt")
    expect(page.get_by_text("Sending: while away")).to_be_visible()
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a"}
    chat.get_by_label("Attach files").set_input_files(file)
    say(chat, "with a file")
    expect(chat.get_by_role("button", name="Uploading")).to_be_visible()
    chat.get_by_role("link", name="Audit").click()
    embedded.serve(port=server.port)
    chat.get_by_role("link", name="Chat").click()
    expect(page.locator("ol .text")).to_have_text(["while away", "an answer"])
    expect(chat.get_by_role("button", name="File: notes.txt")).to_have_count(1)
    expect(said(chat)).to_have_text(["with a file"])


def test_a_file_that_cannot_be_sent_says_why(embedded, context, tmp_path):
    page, _ = first_run(context, embedded.serve())
    file = tmp_path / "notes.txt"
    for spoil in (file.unlink, lambda: os.utime(file, (1, 1))):
        file.write_text("notes")
        page.get_by_label("Attach files").set_input_files(file)
        assert page.get_by_label("Attach files").evaluate("box => box.files[0].size") == 5
        spoil()
        say(page, "with a file")
        expect(page.get_by_text("notes.txt has changed or gone")).to_be_visible()
        page.get_by_label("Attach files").set_input_files([])

    full = {"error": {"code": "STORE_FULL", "message": "The store's disk is full."}}
    page.route("**/api/uploads", lambda route: route.fulfill(status=503, json=full))
    page.get_by_label("Attach files").set_input_files(file)
    say(page, "with a file")
    expect(page.get_by_text("disk is full")).to_be_visible()
    page.unroute("**/api/uploads")
    expect(said(page)).to_have_text(["with a file"])
    expect(page.get_by_text("disk is full")).to_have_count(0)


def answer_the_provider(page, subject):
    """The provider's own page would load a style sheet from elsewhere."""
    page.route(
        re.compile("/oauth2/authorize"),
        lambda route: route.continue_(
            method="POST",
            post_data=f"sub={subject}",
            headers={"content-type": "application/x-www-form-urlencoded"},
        ),
    )


def test_the_first_owner_signs_in_through_a_provider(embedded, context):
    with IdentityProvider() as provider:
        provider.describe("first", name="First")
        server, page = (
            embedded.serve(mode="selfHosted", auth_providers=provider.setting()),
            context.new_page(),
        )
        answer_the_provider(page, "first")
        page.goto(f"{server.url}/#/setup/{BOOTSTRAP_TOKEN}")
        page.get_by_role("button", name="Continue with").click()
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_consent_to_an_mcp_client_after_a_password_and_revoking_it(embedded, context):
    server, page = embedded.serve(), context.new_page()
    owner, callback = server.bootstrap(), f"{server.url}/health"
    client = CodeClient(server, callback, client_name=HTML)
    link = str(client.authorize(state="a/b c").url)
    page.goto(link)
    fill(page, Password=PASSWORD, **{"E-mail": owner.email})
    press(page, "Sign in")
    for text in (HTML, "A program on this device", callback):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
    page.get_by_label("Post messages").uncheck()
    look(page, "consent")
    press(page, "Allow")
    page.wait_for_url(f"{callback}?*")
    answer = query_of(page.url)
    granted = "channels:read knowledge:read knowledge:write messages:read"
    assert (answer["state"], client.redeem(answer["code"])["scope"]) == ("a/b c", granted)

    page.goto(link)
    press(page, "Refuse")
    page.wait_for_url(f"{callback}?error=access_denied*")

    page.goto(str(CodeClient(server, "https://app.example.com/cb").authorize().url))
    expect(page.get_by_text("app.example.com", exact=True)).to_be_visible()
    page.goto(str(CodeClient(server, "com.example.editor:/cb").authorize().url))
    expect(page.get_by_text("Whatever opens com.example.editor: links")).to_be_visible()

    page.goto(f"{server.url}/#/connect")
    expect(page.get_by_text(HTML)).to_be_visible()
    look(page, "connect")
    press(page, "Revoke")
    expect(page.get_by_text("None.")).to_be_visible()
    assert data(owner.get("/api/mcp/agent-access"))[0]["revokedAt"]


def test_consent_to_an_mcp_client_after_signing_in_through_a_provider(embedded, context):
    with IdentityProvider() as provider:
        provider.describe("first", name="First")
        server = embedded.serve(mode="selfHosted", auth_providers=provider.setting())
        answer_the_provider(page := context.new_page(), "first")
        page.goto(f"{server.url}/#/setup/{BOOTSTRAP_TOKEN}")
        page.get_by_role("button", name="Continue with").click()
        press(page, "Sign out")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

        client = CodeClient(server, f"{server.url}/health")
        page.goto(str(client.authorize(state="theirs").url))
        page.get_by_role("button", name="Continue with").click()
        press(page, "Allow")
        page.wait_for_url(f"{client.redirect_uri}?*")
        assert query_of(page.url)["state"] == "theirs"
        assert "access_token" in client.redeem(query_of(page.url)["code"])


def test_an_invitation_and_a_reset_link_lead_to_signing_in(embedded, context):
    server = embedded.serve()
    page, _ = first_run(context, server)
    page.get_by_text("Invite people").click()
    fill(page, Addresses_to_invite="Ada <ada@example.com>\nnobody")
    press(page, "Make links")
    expect(page.get_by_text("nobody: This is not an e-mail address.")).to_be_visible()
    link = page.get_by_label("Link for ada@example.com").input_value()

    page.goto(link)
    expect(page.get_by_label("Your name")).to_have_value("Ada")
    fill(page, Choose_a_password=PASSWORD)
    look(page, "invitation")
    press(page, "Join")
    expect(page.locator("nav .me")).to_have_text("Ada")
    page.goto(link)
    expect(page.get_by_text("it has been used")).to_be_visible()

    page.get_by_role("link", name="Sign in").click()
    press(page, "Sign out")
    fill(page, Password=PASSWORD, **{"E-mail": "owner@example.com"})
    press(page, "Sign in")
    page.get_by_text("Reset link", exact=True).click()
    page.get_by_label("Whose").select_option(label="ada@example.com")
    press(page, "Make link")
    page.goto(page.get_by_label("Reset link for").input_value())
    fill(page, New_password="a new password")
    press(page, "Set password")
    expect(page.locator("nav .me")).to_have_text("Ada")
    assert "reset" not in page.url
    server.stranger().sign_in("ada@example.com", "a new password")


def test_an_invitation_is_accepted_through_a_provider(embedded, context):
    with IdentityProvider() as provider:
        provider.describe("first", name="First")
        provider.describe("second", name="Second")
        server = embedded.serve(mode="selfHosted", auth_providers=provider.setting())
        owner = provider.sign_in(server, "first", bootstrapToken=BOOTSTRAP_TOKEN)
        link = invite(owner, "invited@example.com")
        assert refused(try_link(server, link)) == (403, "PASSWORD_AUTH_DISABLED")
        answer_the_provider(page := context.new_page(), "second")
        page.goto(link["url"])
        page.get_by_role("button", name="Continue with").click()
        expect(page.locator("nav .me")).to_have_text("Second")
        assert provider.sign_in(server, "second").email == "invited@example.com"
