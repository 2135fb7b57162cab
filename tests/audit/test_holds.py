"""Legal holds: what they cover, who knows of them, and reading under one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from commands.audit import erasure
from commands.audit.hold import Scope
from commands.audit.holds import place_hold as place
from projections.frames.feeds.wide_replay import MAX_FOUND
from tests.harness.holds import HOLDS, direct_channel, held_texts, place_hold, try_erase, try_hold
from tests.harness.people import data, position, refused
from tests.harness.seeding import seed_messages
from tests.harness.waiting import wait_for
from workers.audit.eraser import Eraser

HELD = (409, "LEGAL_HOLD")


def test_a_hold_on_a_person_covers_their_words_and_both_sides_of_direct_ones(
    owner, member, channel
):
    friend, auditor = owner.new_user(name="Friend"), owner.new_user("auditor")
    direct, apart = direct_channel(member, friend), direct_channel(owner, friend)
    own, reply = member.say(channel, "the first draft"), friend.say(direct, "a private reply")
    free = [friend.say(channel, "public draft"), friend.say(apart, "private draft")]
    hold = place_hold(owner, [member], investigators=[auditor])
    file = member.upload("ledger.txt", b"figures")
    later = member.say(direct, "", attachmentIds=[file["id"]])

    data(member.edit(channel, own, "the final words"))
    data(member.remove(direct, later))
    for message in (own, reply, later):
        assert refused(try_erase(owner, message)) == HELD
    for person in (member, friend):
        assert refused(owner.post(f"{person.path}/erase")) == HELD

    versions = ["the first draft", "the final words"]
    assert held_texts(auditor, hold, limit=1) == [versions, ["a private reply"], [""]]
    assert held_texts(auditor, hold, q="DRAFT fir") == [versions]
    assert held_texts(auditor, hold, senderId=friend.id) == [["a private reply"]]
    (found,) = auditor.everything(f"{hold}/messages", q="ledger")
    assert found["deletedAt"] and "Friend" in found["channelLabel"]
    assert auditor.get(f"{hold}/attachments/{found['attachments'][0]['id']}").content == b"figures"
    outside = friend.upload("other.txt", b"other")["id"]
    friend.say(apart, "", attachmentIds=[outside])
    assert refused(auditor.get(f"{hold}/attachments/{outside}")) == (404, "NOT_FOUND")
    assert all(try_erase(owner, message).is_success for message in free)

    assert data(owner.post(f"{hold}/release"))["status"] == "released"
    assert refused(auditor.get(f"{hold}/messages")) == (409, "HOLD_RELEASED")
    assert try_erase(owner, own).is_success


@pytest.mark.sqlite_only
def test_a_hold_on_a_channel_for_a_period(owner, member):
    room, bystander = member.new_channel("private"), owner.new_user()
    message = member.say(room, "today")
    today = message["createdAt"][:10]
    past = place_hold(owner, channels=[room], to="2020-01-01")
    assert held_texts(owner, past) == [] and try_erase(owner, member.say(room, "free")).is_success

    hold = place_hold(owner, channels=[room], **{"from": today, "to": today})

    assert held_texts(owner, hold) == [["today"], []]
    assert refused(try_erase(owner, message)) == refused(owner.post(f"{member.path}/erase")) == HELD
    assert owner.post(f"{bystander.path}/erase").is_success


@pytest.mark.sqlite_only
def test_the_people_concerned_are_not_told_and_each_read_is_on_record(owner, channel):
    admin, co_owner, auditor = (owner.new_user(role) for role in ("admin", "owner", "auditor"))
    began = position(admin.try_say(channel, "words"))
    hold = place_hold(owner, [admin, co_owner], investigators=[auditor], name="Project Falcon")
    id = hold.rpartition("/")[2]
    held_texts(auditor, hold, q="falcon")

    for person in (admin, co_owner):
        assert id not in str(person.everything(HOLDS))
        assert refused(person.post(f"{hold}/release")) == (404, "NOT_FOUND")
        entries = person.everything("/api/audit-log", after=began)
        entries = [entry for entry in entries if "hold" in entry["action"]]
        seen = [entries, person.everything(f"/api/audit-log/revisions/legal_hold/{id}")]
        seen += [person.get("/api/audit-log/export?include=content&action=legal_hold.placed").text]
        seen += [person.get("/api/audit-log/export?include=content&action=audit.hold_read").text]
        assert "falcon" not in str(seen).lower() and admin.id not in str(seen)
    (read,) = [entry for entry in entries if entry["action"] == "audit.hold_read"]
    assert (read["actorId"], read["metadata"]["holdId"]) == (auditor.id, id)
    (revision,) = owner.everything(f"/api/audit-log/revisions/audit/{read['resourceId']}")
    assert revision["text"] == {"detail": "falcon"}

    assert [one["name"] for one in auditor.everything(HOLDS)] == ["Project Falcon"]
    assert refused(auditor.post(f"{hold}/release")) == (403, "FORBIDDEN")
    assert data(owner.patch(hold, json={"investigatorIds": []}))["investigatorIds"] == []
    assert refused(auditor.get(f"{hold}/messages")) == (404, "NOT_FOUND")


@pytest.mark.sqlite_only
def test_what_is_refused(owner, member, outsider):
    def fault(*given, **more):
        answer = try_hold(owner, *given, **more)
        assert refused(answer) == (400, "VALIDATION_ERROR")
        return answer.json()["error"]["message"]

    auditor, short = owner.new_user("auditor"), {"from": "2026-01-01", "to": "2026-01-01T22:00Z"}
    assert "needs a scope" in fault(**{"from": "2026-01-01"})
    assert f"{outsider.id} is not a person" in fault([outsider])
    assert "is not a channel" in fault(channels=[outsider.new_channel()])
    assert "at least a day" in fault([member], **short)
    assert "in the future" in fault([member], **{"from": "2999-01-01"})
    short_day = {"from": "2025-03-09", "to": "2025-03-09", "timeZone": "America/Los_Angeles"}
    hold = place_hold(owner, [member], **short_day)
    for wrong in ({"channelId": member.id}, {"senderId": outsider.id}):
        assert refused(owner.get(f"{hold}/messages", params=wrong)) == (400, "VALIDATION_ERROR")
    assert "auditor, admin or owner" in fault([auditor], investigators=[member])
    assert "one of the people held" in fault([auditor], investigators=[auditor])
    assert "Did you mean userIds" in fault(userId=member.id)


def test_a_search_goes_through_a_scope_of_any_size(deployment):
    owner = deployment.serve().bootstrap()
    member, held, free = owner.new_user(), owner.new_channel(), owner.new_channel()
    count, places = 2 * MAX_FOUND, [(member, free), (owner, held), (owner, free)]
    texts = [f"number {n} {'needle' * (n % 1000 == 0)}" for n in range(count)]
    with deployment.store() as store:
        seed_messages(store, ((*places[n % 3], text) for n, text in enumerate(texts)))
    hold = place_hold(owner, [member], [held])
    expected = [[text] for n, text in enumerate(texts) if "needle" in text and n % 3 != 2]
    assert held_texts(owner, hold, q="needle", limit=4) == expected


def test_a_hold_that_races_an_erasure_on_another_node(cluster):
    first, second = cluster.start_cluster()
    owner = first.bootstrap()
    elsewhere, start = owner.on(second), threading.Barrier(2)

    def together(call, *arguments, **more):
        start.wait()
        return call(*arguments, **more)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            message = owner.say(channel := owner.new_channel(), "evidence")
            erasing = pool.submit(together, try_erase, elsewhere, message)
            placed = pool.submit(together, try_hold, owner, channels=[channel]).result()
            found = held_texts(owner, f"{HOLDS}/{data(placed)['id']}")
            if (answer := erasing.result()).is_success:
                assert position(answer) < position(placed) and found == [[]]
            else:
                assert refused(answer) == HELD and found == [["evidence"]]


def test_an_erasure_depends_on_there_being_no_hold_yet(world):
    channel = world.new_channel(world.owner)
    message = world.post(world.owner, channel).message
    world.when(lambda unit: erasure.request_for_message(unit, world.keys, message))
    read = dict(world.unit.expected)
    scope = Scope(channel_ids=frozenset([channel.id]))
    world.when(lambda unit: place(unit, channel.organization, "A case", scope, []))
    assert any(read.get(event.originator_id) == 0 for event, _ in world.unit.events)


def test_a_hold_stops_an_erasure_that_is_under_way_until_it_is_released(in_process, monkeypatch):
    may_begin, run = threading.Event(), Eraser.run

    async def run_later(self, id):
        if may_begin.is_set():
            await run(self, id)

    monkeypatch.setattr(Eraser, "run", run_later)
    server = in_process.serve()
    owner = server.bootstrap()
    member, channel = owner.new_user(), owner.new_channel()
    member.say(channel, "evidence")
    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(owner.again().post, f"{member.path}/erase")
        wait_for(lambda: data(owner.get("/api/audit-log?action=erasure.requested")))
        hold = place_hold(owner, channels=[channel])
        may_begin.set()
        wait_for(lambda: "a legal hold has stopped an erasure" in server.output)
        assert held_texts(owner, hold) == [["evidence"]]

        data(owner.post(f"{hold}/release"))
        assert erasing.result().is_success
    wait_for(lambda: data(owner.post(f"{member.path}/erase"))["status"] == "completed")
    assert [message["content"] for message in owner.history(channel)] == [""]
