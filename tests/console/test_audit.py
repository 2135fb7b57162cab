"""An auditor's work: finding entries, reading histories, holds, retention and proofs."""

import json
import re
import shlex
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.harness.auditing import Auditor
from tests.harness.browser import ZONE, Tab, new_context
from tests.harness.people import data
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def auditor(owner):
    return owner.new_user("auditor")


def rows(tab):
    return tab.page.locator("a.entry > span:first-of-type")


def offline(tab, folder, *arguments):
    """Run `threadlog audit verify` on downloads, by default as the console says to."""
    if not arguments:
        arguments = shlex.split(tab.field("Command").input_value())[3:]
    paths = [folder / one if re.search(r"\.(jsonl?|zip)$", one) else one for one in arguments]
    nowhere = {"data_dir": "/nowhere", "database_url": "none"}
    return tab.server.deployment.run("audit", "verify", *paths, **nowhere).stdout


def test_rows_are_sentences_with_names_and_an_entry_has_an_address(tab, owner, auditor):
    channel = owner.new_channel(label=(label := f"room-{auditor.id[-6:]}"))
    tab.enter(auditor, "audit/proofs").sees("SHA256:")
    late, gone = owner.new_user(name="Latecomer"), owner.new_user(name="Leaver")
    late.say(channel, "an unusual phrase")
    gone.say(channel, "goodbye")
    data(owner.post(f"{gone.path}/erase"))
    tab.open("audit").choose("Channel", f"#{label}")
    tab.choose("Action", "Messages posted")
    posts = [f"{who} posted a message in {label}" for who in ("Erased user", "Latecomer")]
    expect(rows(tab)).to_have_text(posts)
    rows(tab).last.click()
    tab.page.reload()
    expect(tab.page.get_by_role("complementary")).to_contain_text("127.0.0.1")
    tab.link("History of the message").click()
    tab.sees("an unusual phrase")
    tab.open(f"audit?channelId={channel.id}").fill(Words_in_a_message="unusual")
    expect(rows(tab)).to_have_text([f"Latecomer in #{label}: an unusual phrase"])


# At any time, one of these has a date other than UTC's.
@pytest.mark.parametrize(("device", "zone"), [("desktop", "Etc/GMT+12"), ("phone", "Etc/GMT-14")])
def test_a_date_is_a_day_in_the_viewers_zone(browser, server, owner, auditor, device, zone):
    message = owner.say(owner.new_channel(), "dated")
    day = datetime.fromisoformat(message["createdAt"]).astimezone(ZoneInfo(zone)).date()
    with new_context(browser, device, timezone_id=zone) as context:
        tab = Tab(context, server).enter(auditor, f"audit?resourceId={message['id']}")
        for days, count in ((-1, 0), (0, 1), (1, 0)):
            tab.fill(From=(typed := str(day + timedelta(days))), To=typed)
            expect(tab.page).to_have_url(re.compile(f"from={typed}.*to={typed}"))
            tab.sees(f"{day:%b} {day.day}, {day.year}" if count else "No entry matches")
            expect(rows(tab)).to_have_count(count)
        link = tab.page.url.replace(typed, str(day))
    with new_context(browser, device, timezone_id="UTC") as context:
        (elsewhere := Tab(context, server).enter(auditor)).page.goto(link)
        elsewhere.sees(f"A day in {zone}")
        expect(rows(elsewhere)).to_have_count(1)


def test_a_slow_page_is_not_added_under_another_filter(tab, owner, auditor, channel):
    for number in range(60):
        message = owner.say(channel, f"number {number}")
    owner.edit(channel, message, "edited")
    held = []
    tab.page.route("**/api/audit-log?*cursor=*", lambda route: held.append(route))
    tab.enter(auditor, f"audit?channelId={channel.id}").press("Show more")
    wait_for(lambda: tab.page.title() and held)
    tab.choose("Action", "Messages edited")
    expect(rows(tab)).to_have_count(1)
    held[0].continue_()
    rows(tab).click()
    tab.sees("What happened")
    expect(rows(tab)).to_have_count(1)


def test_a_history_has_differences_and_a_slider_and_says_what_is_withheld(tab, owner, auditor):
    channel, private = owner.new_channel(), owner.new_channel("private")
    message, secret = owner.say(channel, "meet on Monday"), owner.say(private, "not for you")
    owner.edit(channel, message, "meet on Friday")
    tab.enter(auditor, f"chat/{channel.id}").use_tool("meet on", "Its history")
    expect(tab.page.locator("p.typed > :is(del, ins)")).to_have_text(["Monday", "Friday"])
    expect(state := tab.page.locator(".state")).to_contain_text("meet on Friday")
    tab.page.get_by_role("slider").press("ArrowLeft")
    expect(state).to_contain_text("meet on Monday")
    tab.fill(Or_at_a_time="2001-01-01T10:00")
    expect(state).to_have_text(re.compile("^It was not in the log yet"))
    later = datetime.now(ZoneInfo(ZONE)) + timedelta(minutes=2)
    tab.fill(Or_at_a_time=f"{later:%Y-%m-%dT%H:%M}")
    expect(state).to_contain_text("meet on Friday")
    tab.open(f"audit/history/message/{secret['id']}")
    expect(state).to_contain_text("ContentWithheld")
    tab.open(f"audit/history/channel/{private.id}")
    expect(state).to_contain_text("Who could read itOwnerLast")
    data(owner.post(f"{private.path}/members", json={"userId": auditor.id}))
    data(owner.delete(f"{private.path}/members/{auditor.id}"))
    tab.page.reload()
    tab.link("Owner added auditor to a private channel").click()
    expect(state).to_contain_text("Who could read itOwner and auditor")


def test_downloads_are_what_the_filters_show_and_verify_offline(tab, owner, auditor, tmp_path):
    message = owner.say(owner.new_channel(), "the evidence")
    tab.enter(auditor, "audit/proofs")
    kept = tab.download("Save a checkpoint", tmp_path)
    owner.say(owner.new_channel(), "something else")
    tab.press("Export the whole log")
    whole = tab.download("Export", tmp_path)
    assert offline(tab, tmp_path).startswith("Valid")
    assert offline(tab, tmp_path, whole.name, "--checkpoint", kept.name).startswith("Valid")

    tab.open("audit").text("More filters").click()
    tab.field("Resource’s id").fill(message["id"])
    tab.press("Export")
    tab.field("Size of a checkpoint that you kept").fill(re.search(r"\d+", kept.name)[0])
    _, entry, _ = map(json.loads, tab.download("Export", tmp_path).read_text().splitlines())
    assert entry["private"]["content"][2] == "the evidence"
    assert offline(tab, tmp_path).startswith("Valid")

    tab.press("Done", "Export")
    tab.choose("Format", "CSV, for a spreadsheet")
    tab.field("Include what people wrote").uncheck()
    tab.sees("hold no text")
    _, row = tab.download("Export", tmp_path).read_text().splitlines()
    assert (message["id"] in row, "the evidence" in row) == (True, False)


def test_verifying_says_that_the_log_is_whole_or_was_altered(embedded, tab):
    tab.server = embedded.serve()
    owner = tab.server.bootstrap()
    owner.say(owner.new_channel(), "the truth")
    tab.enter(owner, "audit/proofs").press("Verify")
    tab.sees("The log is whole.")
    lie = "UPDATE events SET private = replace(private, 'the truth', 'a lie')"
    ((at,),) = Auditor(embedded, tab.server, owner).sql(
        f"{lie} WHERE name = 'message.posted' RETURNING position"
    )
    tab.press("Verify")
    tab.sees(f"The log was altered at position {at}.")
    tab.misses("The log is whole.")


def test_a_case_from_its_hold_to_the_erasure(tab, owner, channel, tmp_path):
    person = owner.new_user(name=(name := f"Subject {channel.id[-6:]}"))
    message = person.say(channel, "pay him 100")
    person.edit(channel, message, "pay him nothing")
    person.remove(channel, message)
    person.say(channel, "unrelated")
    tab.enter(owner, "audit/holds").press("Place a hold")
    tab.fill(Name_of_the_case="Case 12")
    tab.page.get_by_role("group", name="People").get_by_label(name).check()
    tab.press("Place the hold")
    expect(tab.page.locator(".held")).to_have_count(2)
    tab.fill(Words="100")
    expect(tab.page.locator(".held")).to_have_text([re.compile("Deleted on.*100nothing")])
    tab.download("Download the bundle", tmp_path)
    assert offline(tab, tmp_path).startswith("Valid")
    hold, history = tab.page.url, f"audit/history/message/{message['id']}"

    tab.open(history).press("Erase")
    tab.sees("A legal hold keeps it.")
    tab.page.goto(hold)
    tab.confirm("Release")
    tab.sees("Released")
    tab.open(history).press("Erase")
    tab.sees("This erases 1 message")
    tab.press("Erase")
    expect(tab.page.locator(".state")).to_contain_text("Erased")
    tab.misses("pay him")


def test_retention_is_counted_before_it_is_set(tab, owner):
    def is_read(route):
        return route.request.method == "GET"

    tab.enter(owner, "audit/retention").press("Change")
    tab.fill(Days_to_keep_them="365")
    tab.press("Count what would go")
    tab.sees("This erases nothing now.")
    assert data(owner.get("/api/retention"))["days"] is None
    # The page reads the new period late, and the exception must not bring the old one back.
    held = []
    tab.page.route("**/api/retention", lambda r: held.append(r) if is_read(r) else r.fallback())
    with tab.page.expect_response(lambda answer: answer.request.method == "PUT"):
        tab.press("Apply")
    wait_for(lambda: tab.page.title() and held)
    expect(tab.page.locator("dialog")).to_be_visible()
    tab.page.unroute_all()
    tab.press("Add an exception")
    tab.choose("Channel", "#general")
    tab.press("Count what would go", "Apply")
    expect(tab.page.locator("tbody tr")).to_have_text([re.compile("#generalFor ever")])
    assert data(owner.get("/api/retention"))["days"] == 365
    data(owner.put("/api/retention", json={"days": None, "channels": []}))
