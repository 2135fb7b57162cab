"""The first owner, identity providers, and consent to MCP clients."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import HTML, Tab
from tests.harness.deployment import BOOTSTRAP_TOKEN
from tests.harness.devices import CodeClient, Device, query_of
from tests.harness.invitations import invite, try_link
from tests.harness.people import PASSWORD, data, refused
from tests.harness.provider import IdentityProvider

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def device():
    return "desktop"


@pytest.fixture
def provider():
    with IdentityProvider() as running:
        running.describe("first", name="First")
        running.describe("second", name="Second")
        yield running


@pytest.fixture
def federated(embedded, context, provider):
    """A tab on an empty server whose people sign in at the provider."""
    return Tab(context, embedded.serve(mode="selfHosted", auth_providers=provider.setting()))


def continue_as(tab, subject):
    """The provider's own page would load a style sheet from elsewhere."""
    form = {"content-type": "application/x-www-form-urlencoded"}
    tab.page.route(
        re.compile("/oauth2/authorize"),
        lambda route: route.continue_(method="POST", post_data=f"sub={subject}", headers=form),
    )
    tab.page.get_by_role("button", name="Continue with").click()


def test_the_first_owner_follows_the_printed_link(embedded, context):
    tab = Tab(context, embedded.serve())
    tab.page.goto(re.search(r"http\S+/#/setup/\S+", tab.server.output)[0])
    tab.fill(Your_name="Owner", Password=PASSWORD, **{"E-mail": "owner@example.com"})
    tab.check("first-run")
    tab.page.keyboard.press("Enter")
    tab.link("Write a first message").click()
    tab.say("hello")
    expect(tab.said()).to_have_text(["hello"])


def test_a_wrong_password_is_said_to_be_wrong(tab, member):
    tab.open("chat").sign_in(member.email, "wrong")
    expect(tab.page.get_by_role("alert")).to_contain_text("password")
    tab.check("sign-in")
    tab.sign_in(member.email)
    tab.sees("Alerts")


def test_a_device_is_allowed_by_its_code(tab, member):
    device = Device(tab.server)
    tab.enter(member).page.goto(device.asked["verification_uri"])
    tab.fill(The_code_that_your_own_client_shows=device.asked["user_code"])
    tab.press("Continue", "Allow")
    tab.sees("Allowed.")
    assert device.token()


def test_consent_to_an_mcp_client_after_a_password_and_revoking_it(tab, server, member):
    page, callback = tab.page, f"{server.url}/health"
    client = CodeClient(server, callback, client_name=HTML)
    page.goto(link := str(client.authorize(state="a/b c").url))
    tab.sign_in(member.email)
    for text in (HTML, "A program on this device", callback):
        tab.sees(text)
    tab.field("Post messages").uncheck()
    tab.check("consent")
    tab.press("Allow")
    page.wait_for_url(f"{callback}?*")
    answer = query_of(page.url)
    granted = "channels:read knowledge:read knowledge:write messages:read"
    assert (answer["state"], client.redeem(answer["code"])["scope"]) == ("a/b c", granted)

    page.goto(link)
    tab.press("Refuse")
    page.wait_for_url(f"{callback}?error=access_denied*")

    page.goto(str(CodeClient(server, "https://app.example.com/cb").authorize().url))
    expect(tab.text("app.example.com", exact=True)).to_be_visible()
    page.goto(str(CodeClient(server, "com.example.editor:/cb").authorize().url))
    tab.sees("Whatever opens com.example.editor: links")

    tab.open("connect").sees(HTML)
    tab.confirm("Revoke")
    tab.sees("No client acts for you")
    assert data(member.get("/api/mcp/agent-access"))[0]["revokedAt"]


def test_the_first_owner_and_then_a_consent_go_through_a_provider(federated):
    tab = federated.open(f"setup/{BOOTSTRAP_TOKEN}")
    continue_as(tab, "first")
    tab.link("Account").click()
    expect(tab.field("Your name")).to_have_value("First")
    expect(tab.button("Change password")).to_have_count(0)
    tab.press("Sign out")
    expect(tab.page.get_by_role("heading", name="Sign in")).to_be_visible()

    client = CodeClient(tab.server, f"{tab.server.url}/health")
    tab.page.goto(str(client.authorize(state="theirs").url))
    continue_as(tab, "first")
    tab.press("Allow")
    tab.page.wait_for_url(f"{client.redirect_uri}?*")
    assert query_of(tab.page.url)["state"] == "theirs"
    assert "access_token" in client.redeem(query_of(tab.page.url)["code"])


def test_an_invitation_is_accepted_through_a_provider(federated, provider):
    tab, server = federated, federated.server
    owner = provider.sign_in(server, "first", bootstrapToken=BOOTSTRAP_TOKEN)
    link = invite(owner, "invited@example.com")
    assert refused(try_link(server, link)) == (403, "PASSWORD_AUTH_DISABLED")
    tab.page.goto(link["url"])
    continue_as(tab, "second")
    tab.link("Account").click()
    expect(tab.field("Your name")).to_have_value("Second")
    assert provider.sign_in(server, "second").email == "invited@example.com"
