"""Reading and writing in chat."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.harness.browser import HTML
from tests.harness.governance import new_bot, new_page, new_space
from tests.harness.model import Say, call
from tests.harness.people import data
from tests.harness.pictures import picture
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only

GIVE_FILE = """(box, [kind, name, type, bytes]) => {
    const files = new DataTransfer();
    files.items.add(new File([new Uint8Array(bytes)], name, { type }));
    box.dispatchEvent(kind === "paste"
        ? new ClipboardEvent(kind, { clipboardData: files, bubbles: true })
        : new DragEvent(kind, { dataTransfer: files, bubbles: true }));
}"""
SCROLL_TO_THE_START = """async (box) => {
    const seen = new Set();
    let most = 0;
    for (let isLast = false; !isLast; await new Promise(requestAnimationFrame)) {
        for (const one of box.querySelectorAll("article .prose")) seen.add(one.textContent);
        most = Math.max(most, document.querySelectorAll("*").length);
        isLast = Boolean(box.querySelector(".beginning"));
        box.scrollTop = 0;
    }
    return [seen.size, most];
}"""


@pytest.fixture
def channel(owner, member):
    return owner.new_channel(members=[member])


def fill(person, channel, numbers):
    return [person.say(channel, f"number {number}") for number in numbers]


def unread(person, channel):
    return data(person.get(channel.path))["unreadCount"]


def test_a_long_channel_opens_at_its_end_and_loads_upwards_in_place(tab, member, channel):
    fill(member, channel, range(120))
    tab.enter(member, f"chat/{channel.id}")
    expect(tab.text("number 119")).to_be_in_viewport()
    expect(tab.box()).to_be_in_viewport(ratio=1)
    held = []
    tab.page.route("**/messages?around=*", lambda route: held.append(route), times=1)
    (reading := tab.text("number 72")).scroll_into_view_if_needed()
    wait_for(lambda: reading.is_visible() and held)
    before = reading.bounding_box()["y"]
    held[0].continue_()
    expect(tab.text("number 60")).to_be_attached()
    assert abs(reading.bounding_box()["y"] - before) < 2
    tab.press("Jump to the latest")
    expect(tab.text("number 119")).to_be_in_viewport()


def test_it_opens_at_the_first_unread_and_only_what_is_seen_is_read(tab, owner, member, channel):
    member.mark(channel, fill(owner, channel, range(150))[29])
    tab.enter(member, f"chat/{channel.id}")
    expect(tab.page.locator("li:has(.divider.new)")).to_contain_text("number 30")
    expect(tab.text("New", exact=True)).to_be_in_viewport()
    wait_for(lambda: tab.page.title() and unread(member, channel) < 120)
    left = unread(member, channel)
    assert left > 80
    expect(tab.page).to_have_title(re.compile(rf"^\({left}\) "))
    tab.press("Jump to the latest")
    expect(tab.page).to_have_title(re.compile(r"^\w+ · Threadlog"))
    assert unread(member, channel) == 0


@pytest.mark.parametrize("device", ["desktop"])
def test_scrolling_through_10000_messages_keeps_the_page_small(tab, server, member, channel):
    with server.deployment.store() as store:
        seed_messages(store, ((member, channel, f"number {number}") for number in range(10_000)))
    member.everything(channel.messages, limit=1, rootMessageId=member.say(channel, "last")["id"])
    tab.enter(member, f"chat/{channel.id}").sees("last")
    seen, most = tab.page.get_by_role("region", name="Messages").evaluate(SCROLL_TO_THE_START)
    assert (seen, most < 2500) == (10_001, True), most


def test_a_reply_to_an_old_message_is_shown_before_it_is_read(tab, owner, member, channel):
    first, *_ = fill(member, channel, range(70))
    owner.say(channel, "a late answer", rootMessageId=first["id"])
    tab.enter(member, f"chat/{channel.id}")
    expect(tab.link("a late answer")).to_be_in_viewport()
    tab.link("a late answer").click()
    expect(tab.said("Replies")).to_have_text(["number 0", "a late answer"])
    tab.say("thanks", "Reply")
    expect(tab.said("Replies").last).to_have_text("thanks")


def test_a_hit_opens_in_its_context_and_goes_when_it_may_not_be_read(tab, owner, member):
    channel = owner.new_channel("private", [member], label := f"plans-{member.id[-6:]}")
    fill(owner, channel, range(40))
    needles = [owner.say(channel, f"the needle {which}") for which in ("one", "two")]
    fill(owner, channel, range(40, 110))
    tab.enter(member, "chat/search?q=needle")
    tab.link(f"Owner in #{label} the needle one").click()
    expect(tab.page.locator(".target")).to_contain_text("the needle one")
    expect(tab.text("number 39")).to_be_in_viewport()
    tab.page.go_back()
    expect(hits := tab.link("the needle")).to_have_count(2)
    owner.remove(channel, needles[0])
    expect(hits).to_have_count(1)
    owner.delete(f"{channel.path}/members/{member.id}")
    expect(hits).to_have_count(0)
    tab.open(f"chat/{channel.id}").sees("You cannot read this channel")


@pytest.mark.parametrize("device", ["desktop"])
def test_a_late_list_does_not_bring_back_a_channel_that_was_taken_away(tab, owner, member):
    channel = owner.new_channel("private", [member])
    tab.enter(member, f"chat/{channel.id}").sees("This is the start of")
    held = []
    tab.page.route("**/api/channels?*", lambda route: held.append((route, route.fetch())), times=1)
    owner.new_channel("private", [member], other := f"other-{member.id[-6:]}")
    wait_for(lambda: tab.page.title() and held)
    owner.delete(f"{channel.path}/members/{member.id}")
    tab.sees("You cannot read this channel")
    route, late = held[0]
    route.fulfill(response=late)
    tab.sees(other)
    tab.sees("You cannot read this channel")


def test_markdown_is_shown_and_html_is_not(tab, owner, member, channel):
    text = f"**bold** {HTML} ![far](https://example.com/a.png) [x](javascript:alert(1))\n"
    owner.say(channel, text + "```\n<b>code</b>\n```\n(see https://example.com/a_(b)).")
    tab.enter(member, f"chat/{channel.id}")
    expect(tab.said().locator("strong")).to_have_text("bold")
    expect(tab.said().locator("pre")).to_have_text("<b>code</b>")
    expect(tab.said()).to_contain_text(HTML)
    links = [one.get_attribute("href") for one in tab.said().locator("a").all()]
    assert links == ["https://example.com/a.png", "https://example.com/a_(b)"]
    expect(tab.page.locator("img")).to_have_count(0)


def test_writing_editing_reacting_and_deleting(tab, member, channel):
    tab.enter(member, f"chat/{channel.id}")
    tab.box().fill("one")
    tab.box().press("Enter" if tab.is_phone else "Shift+Enter")
    tab.box().press_sequentially("two")
    tab.page.get_by_label("Send", exact=True).dblclick()
    expect(tab.said()).to_have_text(["one\ntwo"])
    tab.use_tool("two", "Edit")
    tab.box("Edited message").fill("changed")
    tab.press("Save")
    tab.use_tool("changed", "React")
    tab.press("🎉")
    expect(tab.button("🎉 1: member")).to_have_attribute("aria-pressed", "true")
    tab.use_tool("changed", "Delete")
    assert [one["content"] for one in member.history(channel)] == ["changed"]
    tab.press("Delete")
    tab.sees("This message was deleted.")


def test_files_are_chosen_pasted_or_dropped_and_stay_with_a_draft(tab, member, channel, tmp_path):
    member.new_channel(label=(elsewhere := f"elsewhere-{member.id[-6:]}"))
    tab.enter(member, f"chat/{channel.id}")
    (chosen := tmp_path / "chosen.txt").write_text("notes")
    tab.field("Attach files").set_input_files(chosen)
    tab.sees("chosen.txt")
    chosen.unlink()
    tab.box().evaluate(GIVE_FILE, ["paste", "pasted.png", "image/png", list(picture("PNG"))])
    tab.box().evaluate(GIVE_FILE, ["drop", "dropped.txt", "text/plain", [65]])
    tab.box().fill("a caption")
    tab.follow_in_menu(elsewhere)
    expect(tab.box()).to_have_value("")
    tab.misses("chosen.txt")
    tab.page.go_back()
    expect(tab.page.locator(".chip")).to_have_count(3)
    tab.page.get_by_label("Send", exact=True).click()
    expect(tab.said()).to_have_text(["a caption"])
    expect(tab.page.get_by_alt_text("pasted.png")).not_to_have_js_property("naturalWidth", 0)
    assert tab.download("chosen.txt 5 bytes", tmp_path).read_text() == "notes"


def test_a_direct_message_alerts_and_notifies(tab, owner, member):
    other = owner.new_user(name=f"Other {member.id[-6:]}")
    tab.page.add_init_script("""
        document.hasFocus = () => false;
        window.Notification = class {
            static permission = "default";
            static requestPermission = async () => (this.permission = "granted");
            constructor(title) { document.documentElement.dataset.notified = title; }
        };""")
    tab.enter(member).press("Notify me", *["Menu"] * tab.is_phone, "New conversation")
    tab.page.get_by_label(other.me["user"]["displayName"]).check()
    tab.press("Start conversation")
    tab.say("hello")
    expect(tab.said()).to_have_text(["hello"])
    tab.follow_in_menu("Home")
    (direct,) = [one for one in other.everything("/api/channels") if one["type"] == "dm"]
    other.post(f"/api/threads/{direct['defaultThreadId']}/messages", json={"content": "hi back"})
    sentence = f"{other.me['user']['displayName']} wrote to you"
    expect(tab.page.locator("html")).to_have_attribute("data-notified", sentence)
    expect(tab.page).to_have_title("(1) Home · Threadlog")
    tab.link("hi back").click()
    expect(tab.said()).to_have_text(["hello", "hi back"])
    expect(tab.page).not_to_have_title(re.compile(r"^\("))


def test_an_agent_has_a_name_can_be_stopped_and_shows_who_approved(
    tab, owner, member, channel, model
):
    publish = call("publish_page", page_id=new_page(owner, new_space(owner))["id"], revision=1)
    bot = new_bot(owner, model, channel, publish, Say("It is published.", gate=threading.Event()))
    tab.enter(member, f"chat/{channel.id}").say(f"@{bot.name} publish the page")
    tab.sees(f"{bot.name} asks to publish a page")
    tab.check("approval")
    tab.press("Approve")
    tab.sees(f"member approved {bot.name}’s request")
    tab.sees("It is pu")
    tab.press(f"Stop {bot.name}")
    tab.misses("It is pu")
    assert [run["status"] for run in bot.runs()] == ["cancelled"]


def test_leaving_a_private_channel_asks_first(tab, member):
    channel = member.new_channel("private")
    tab.enter(member, f"chat/{channel.id}/settings").button("Leave").dblclick()
    tab.sees("You are its only member.")
    tab.press("Cancel")
    assert member.get(channel.path).status_code == 200
    tab.confirm("Leave")
    tab.sees("Alerts")
    assert member.get(channel.path).status_code == 404


def test_the_rail_leads_back_to_where_each_screen_was_left(tab, owner, channel):
    tab.enter(owner, f"chat/{channel.id}").sees("This is the start of")
    for name in ("Audit", "Account", "Admin"):
        tab.follow_in_menu(name)
        expect(tab.page).to_have_url(re.compile(f"#/{name.lower()}$"))
    tab.follow_in_menu("Chat")
    tab.sees("This is the start of")


def test_an_error_names_a_field_by_its_label(tab, member):
    tab.enter(member, "chat/browse")
    tab.page.locator("main").get_by_role("button", name="New channel").click()
    tab.fill(Name="x" * 500)
    tab.press("Create channel")
    expect(tab.page.get_by_role("alert")).to_have_text(re.compile(r"^Name [^:]+$"))
    expect(tab.field("Name")).to_be_focused()
    tab.check("dialog")
    tab.open(f"chat/search?q={'x' * 2000}")
    expect(tab.page.get_by_role("alert")).to_have_text(re.compile(r"^The search [^:]+$"))
