"""An admin's work, and one's own account."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import Tab, new_context
from tests.harness.mcp_server import KeyedMcpServer
from tests.harness.model import Say
from tests.harness.people import PASSWORD, data
from tests.harness.receiver import Receiver

pytestmark = pytest.mark.sqlite_only


def test_an_invitation_and_a_reset_link_lead_to_signing_in(tab, browser, device, owner):
    email = f"ada-{device}@example.com"
    tab.enter(owner, "admin").press("Invite people")
    tab.field("E-mail addresses").fill(f"Ada {device} <{email}>\nnobody")
    tab.press("Make links")
    tab.sees("nobody: This is not an e-mail address.")
    link = tab.field(f"Link for {email}").input_value()
    with new_context(browser, device) as context:
        (theirs := Tab(context, tab.server)).page.goto(link)
        expect(theirs.field("Your name")).to_have_value(f"Ada {device}")
        theirs.fill(Choose_a_password=PASSWORD)
        theirs.check("invitation")
        theirs.press("Join")
        theirs.sees("Alerts")
        theirs.page.goto(link)
        theirs.sees("it has been used")

        tab.press("Done", f"Edit Ada {device}")
        tab.choose("Role", "Viewer: only reads")
        tab.press("Save", f"More for Ada {device}", "Make a password-reset link")
        theirs.page.goto(tab.field("Link").input_value())
        theirs.fill(New_password="a new password")
        theirs.press("Set password")
        theirs.sees("Alerts")
        assert "reset" not in theirs.page.url
        ada = tab.server.stranger().sign_in(email, "a new password")
        assert ada.me["user"]["roleIds"] == ["viewer"]
        tab.press(
            "Done",
            f"More for Ada {device}",
        )
        tab.confirm("Deactivate")
        theirs.sees("Your login has ended.")


def test_ones_own_name_password_and_logins(tab, member):
    tab.enter(member, "account").fill(Your_name="Renamed", Handle=f"h{member.id[-8:]}")
    tab.press("Save", "Dismiss", "Change password")
    assert data(member.get(member.path))["displayName"] == "Renamed"
    tab.fill(Your_present_password="wrong", New_password="a new password")
    tab.press("Change")
    expect(tab.page.locator("dialog").get_by_role("alert")).to_contain_text("password")
    tab.fill(Your_present_password=PASSWORD)
    tab.press("Change")
    tab.sees("Your password has been changed.")
    other = tab.server.stranger().sign_in(member.email, "a new password")
    tab.press("Dismiss")
    tab.follow_in_menu("Logins")
    tab.press("End", "End it")
    expect(tab.page.locator("tbody tr")).to_have_count(1)
    assert other.get("/api/auth/me").status_code == 401
    tab.press(*["Menu"] * tab.is_phone, "Sign out")
    expect(tab.page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.parametrize("device", ["desktop"])
def test_an_agent_from_its_provider_to_its_cost(embedded, tab, model):
    tab.server = embedded.serve()
    owner, name = tab.server.bootstrap(), model.script(Say("Good morning.", usage=(1000, 1000)))
    tab.enter(owner, "admin/spending").press("New price")
    tab.fill(Model=name, Input="500", Output="1500.5")
    tab.press("Save price", "Set the budget")
    tab.fill(Most_cost="10")
    tab.press("Save budget")
    tab.sees("out of 10.00")
    tab.open("admin/secrets").press("New secret")
    tab.fill(Name="Notes key", Value="the-key")
    tab.press("Store")
    tab.sees("Active")

    tab.open("admin/agents").press("New agent")
    tab.fill(Name="local", Base_URL=model.url)
    tab.press("Save provider")
    tab.fill(Model=name)
    tab.press("Save model")
    tab.fill(Instructions="Be brief.", Name="Helper")
    tab.field("#general").check()
    tab.press("Save agent", "New trigger")
    tab.fill(What_to_ask_the_agent="Greet everyone.", Cron_line="every day")
    tab.press("Save trigger")
    expect(tab.field("Cron line")).to_have_attribute("aria-invalid", "true")
    tab.fill(Cron_line="0 9 1 1 *")
    tab.press("Save trigger")
    tab.sees("0 9 1 1 *, in America/Los_Angeles")
    tab.button("Run now").dblclick()
    tab.press("History")
    expect(tab.page.locator("dialog tbody tr")).to_have_text([re.compile("Completed")])
    with KeyedMcpServer("the-key") as remote:
        tab.press("Close", "New MCP server")
        tab.fill(Name="notes", URL=remote.url, Allowed_tools="note")
        tab.choose("Its key", "Notes key")
        tab.press("Connect and save")
        tab.sees(remote.url)

    tab.open("admin/policy").press("New rule")
    tab.choose("To", "Use the tool “note of notes”")
    tab.choose("Is", "Allowed")
    tab.press("Add rule")
    tab.sees("Every agent may use the tool “note of notes”")
    tab.open("admin/spending")
    expect(tab.page.get_by_role("img")).to_have_accessible_name(re.compile(r"^Cost.*: 2\.00$"))
    tab.open("admin/models").press("New model")
    tab.fill(Model="fallback")
    tab.press("Save model", "Edit Default")
    tab.choose("If that fails", "fallback")
    tab.press("Save profile")
    tab.sees(f"{name}, then fallback")


def test_a_rule_takes_the_box_away(tab, browser, owner, member, channel):
    label = data(owner.get(channel.path))["label"]
    tab.enter(owner, "admin/policy").press("New rule")
    tab.choose("For", "Members")
    tab.choose("Where", f"#{label}")
    tab.press("Add rule")
    expect(tab.page.get_by_role("row", name=label)).to_contain_text("Members may not post messages")
    with new_context(browser) as context:
        theirs = Tab(context, tab.server).enter(member, f"chat/{channel.id}")
        theirs.sees("You can read here, but not write.")


def test_a_webhook_shows_its_backlog_until_its_receiver_is_back(tab, owner, channel):
    with Receiver() as receiver:
        tab.enter(owner, "admin/webhooks").press("New webhook")
        tab.fill(URL=receiver.url, Only_these_events="message.*")
        tab.press("Create webhook")
        receiver.trust(tab.field("Secret").input_value())
        owner.say(channel, "for the receiver")
        tab.open("operations").sees(re.compile(r"Failed \d time"))
        expect(backlog := tab.page.locator("[data-label=Backlog]")).to_contain_text("event")
        receiver.start()
        expect(backlog).to_have_text("None")
        assert [one["data"]["action"] for one in receiver.events] == ["message.posted"]
        tab.confirm("Delete")
        tab.sees("No webhooks")
