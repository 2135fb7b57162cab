"""Every screen of the demo: light and dark, wide and narrow, by each role, and by keyboard."""

import pytest
from playwright.sync_api import expect

from examples.demo.team import demo
from tests.harness.agents import listed_sessions
from tests.harness.browser import Tab, new_context

SMALL_TARGETS = """() => [...document.querySelectorAll("button, select, a.icon, a.row, a.nav-link")]
    .filter((one) => one.checkVisibility() && !one.matches(".skip") && one.offsetHeight < 40)
    .map((one) => one.outerHTML)"""


@pytest.fixture(scope="module")
def team(tmp_path_factory, processes):
    with demo(tmp_path_factory.mktemp("demo")) as started:
        yield started


def signed_in(context, team, person):
    tab = Tab(context, team.server).open("chat")
    tab.sign_in(person.email, team.password)
    tab.sees("Alerts")
    return tab


def screens(team):
    """Each screen's address, and something that it shows of the demo."""
    alice, general, engineering = team.alice, team.channel("general"), team.channel("engineering")
    (bug,) = [one["id"] for one in alice.history(engineering) if "a cent" in one["content"]]
    (edit,) = alice.everything("/api/audit-log", action="message.edited")
    (session,), (hold,) = listed_sessions(alice), alice.everything("/api/legal-holds")
    (agent,) = alice.everything("/api/agents")
    return {
        "home": ("chat", "Carol wrote to you"),
        "channel": (f"chat/{engineering.id}", "Ship at 10:00"),
        "picture": (f"chat/{general.id}", "Our best week"),
        "replies": (f"chat/{engineering.id}?replies={bug}", "It rounds each line"),
        "settings": (f"chat/{engineering.id}/settings", "@carol"),
        "search": ("chat/search?q=release", "Bob in #engineering"),
        "browse": ("chat/browse", "What customers ask"),
        "sessions": ("sessions", "scripted-coder"),
        "session": (f"sessions/{session}", "It now rounds"),
        "details": (f"sessions/{session}?details=1", "Review and commit"),
        "changes": (f"sessions/{session}/changes", "sum(prices)"),
        "projects": ("sessions/projects", "/shop"),
        "session-models": ("sessions/models", "scripted-coder"),
        "servers": ("sessions/servers", "No MCP servers yet"),
        "log": ("audit", "Alice signed in"),
        "entry": (f"audit?action=message.*&entry={edit['id']}", "History of the message"),
        "history": (f"audit/history/message/{edit['resourceId']}", "Dave edited a message"),
        "proofs": ("audit/proofs", "SHA256:"),
        "holds": ("audit/holds", "Supplier dispute"),
        "hold": (f"audit/holds/{hold['id']}", "Edited on"),
        "retention": ("audit/retention", "For ever"),
        "people": ("admin", "erin@example.com"),
        "invitations": ("admin/invitations", "No one has been invited"),
        "policy": ("admin/policy", "No rules"),
        "agents": ("admin/agents", "In 2 channels"),
        "agent": (f"admin/agents/{agent['id']}", "Morning summary"),
        "models": ("admin/models", "scripted-chat"),
        "spending": ("admin/spending", "Cost for each day"),
        "webhooks": ("admin/webhooks", "No webhooks"),
        "secrets": ("admin/secrets", "No secrets"),
        "operations": ("operations", "Up to date"),
        "profile": ("account", "alice@example.com"),
        "logins": ("account/logins", "This one"),
        "clients": ("connect", "No client acts for you"),
    }


@pytest.mark.parametrize(("device", "scheme"), [("desktop", "light"), ("phone", "dark")])
def test_every_screen_shows_the_demo_and_is_accessible(browser, team, device, scheme):
    with new_context(browser, device, color_scheme=scheme) as context:
        tab = signed_in(context, team, team.alice)
        for name, (address, text) in screens(team).items():
            tab.open(address).sees(text)
            tab.check(f"{device}-{name}")
            assert not tab.is_phone or tab.page.evaluate(SMALL_TARGETS) == [], name


@pytest.mark.parametrize(
    ("name", "offered"),
    [("bob", ["Audit", "Admin"]), ("carol", []), ("erin", ["Audit"])],
)
def test_a_role_is_offered_only_what_it_can_use(browser, team, name, offered):
    with new_context(browser) as context:
        tab = signed_in(context, team, getattr(team, name))
        rail = tab.page.locator(".rail a > span:not(.avatar, .count)")
        expect(rail).to_have_text(["Chat", *offered, "Account"])
        expect(tab.button("New channel")).to_have_count(int(name != "erin"))
        tab.open("operations").sees("This screen is not open to you")
        tab.open(f"chat/{team.channel('general').id}")
        expect(tab.text("You can read here, but not write.").or_(tab.box())).to_be_visible()
        (message := tab.page.locator("article").last).hover()
        tools = {
            "bob": ["React", "Reply", "Copy a link", "Delete", "Its history"],
            "carol": ["React", "Reply", "Copy a link"],
            "erin": ["Copy a link", "Its history"],
        }[name]
        expect(shown := message.locator(".tools > *")).to_have_count(len(tools))
        assert [one.get_attribute("aria-label") for one in shown.all()] == tools
        if offered:
            tab.open("audit/retention").sees("For ever")
            expect(tab.page.locator("main").get_by_role("button")).to_have_count(0)
        if name == "bob":
            tab.open("admin")
            expect(tab.button("Edit Carol")).to_be_visible()
            expect(tab.button("Edit Alice")).to_have_count(0)


def test_chat_and_the_audit_work_by_keyboard_alone(browser, team):
    with new_context(browser) as context:
        tab = signed_in(context, team, team.alice)
        tab.page.mouse.move(0, 0)
        keys, focused = tab.page.keyboard, tab.page.locator(":focus")

        def reach(target, key="Tab"):
            expect(target).to_be_attached()
            for _ in range(60):
                if target.evaluate("it => it === document.activeElement"):
                    return
                keys.press(key)
            raise AssertionError(f"{key} never reaches {target}")

        def jump(words, place):
            keys.press("Control+k")
            expect(tab.page.get_by_role("combobox", name="Jump or search")).to_be_focused()
            keys.type(words)
            # Until the channels have loaded, the only choice is to search for the words.
            expect(tab.page.get_by_role("option", selected=True)).to_contain_text(place)
            keys.press("Enter")

        jump("supp", "support")
        expect(tab.box()).to_be_focused()
        keys.type("thanks @ca")
        expect(tab.page.get_by_role("option")).to_have_text(["Carol@carol"])
        keys.press("Enter")
        keys.press("Enter")
        expect(tab.said().last).to_have_text("thanks @carol")
        reach(tab.page.get_by_role("region", name="Messages"), "Shift+Tab")
        keys.press("End")
        expect(tab.said().last).to_be_in_viewport()
        keys.press("ArrowUp")
        expect(focused).to_contain_text("thanks @carol")
        reach(tab.button("React"))
        keys.press("Enter")
        expect(focused).to_have_text("👍")
        keys.press("Enter")
        expect(tab.button("👍 1: Alice")).to_be_visible()
        reach(tab.link("Its history"))
        keys.press("Enter")
        tab.sees("Alice posted a message in support")
        reach(tab.page.get_by_role("slider"))

        jump("audit", "Audit")
        reach(tab.link("Alice posted a message in support").first)
        keys.press("Enter")
        tab.sees("What happened")
        keys.press("Escape")
        tab.misses("What happened")
        reach(tab.button("Export"))
        keys.press("Enter")
        expect(tab.field("Format")).to_be_focused()
        keys.press("Escape")
        expect(tab.button("Export")).to_be_focused()
