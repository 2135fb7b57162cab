import http.client
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.load import request, send_all
from tests.harness.people import data, refused


def test_a_private_channel_is_hidden_from_everyone_else_even_the_owner(owner, member):
    channel = member.new_channel("private")
    message = member.say(channel, "between us")
    missing = owner.get(f"/api/channels/{owner.id}")
    for answer in (
        owner.get(channel.path),
        owner.get(f"{channel.path}/members"),
        owner.post(f"{channel.path}/members", json={"userId": owner.id}),
        owner.get(channel.messages),
        owner.get(channel.stream),
        owner.try_say(channel, "hello"),
        owner.remove(channel, message),
    ):
        assert (refused(answer), answer.text) == ((404, "NOT_FOUND"), missing.text)
    assert channel.id not in [found["id"] for found in owner.everything("/api/channels")]
    assert channel.id in [found["id"] for found in member.everything("/api/channels")]


def test_members_come_and_go(owner, member):
    guest = owner.new_user(name="Guest")
    channel = member.new_channel("private", [guest, guest])
    members = member.get(f"{channel.path}/members")
    assert [m["displayName"] for m in data(members)] == ["member", "Guest"]
    assert members.json()["meta"]["total"] == 2
    seen = data(guest.get(channel.path))
    assert (seen["viewerIsMember"], seen["viewerCanManage"]) == (True, False)
    assert refused(guest.post(f"{channel.path}/members", json={"userId": owner.id})) == (
        403,
        "FORBIDDEN",
    )
    assert refused(guest.delete(f"{channel.path}/members/{member.id}")) == (403, "FORBIDDEN")
    assert refused(member.post(f"{channel.path}/members", json={"userId": channel.id})) == (
        404,
        "NOT_FOUND",
    )
    assert guest.delete(f"{channel.path}/members/{guest.id.upper()}").status_code == 204
    assert refused(guest.get(channel.messages)) == (404, "NOT_FOUND")
    assert [m["userId"] for m in data(member.get(f"{channel.path}/members"))] == [member.id]


@pytest.mark.sqlite_only
def test_anyone_reads_a_public_channel_and_viewers_cannot_write(owner, member, channel):
    member.say(channel, "not a member, and welcome")
    reader = owner.new_user("viewer")
    assert len(reader.history(channel)) == 1
    assert refused(reader.try_say(channel, "no")) == (403, "FORBIDDEN")
    assert refused(reader.post("/api/channels", json={"label": "no"})) == (403, "FORBIDDEN")


def test_a_label_is_unique_whatever_its_case_or_spacing(owner):
    tag = secrets.token_hex(4)
    labels = [f"Café Talk {tag}", f" café-talk\u200b {tag}", f"#CAFE\u0301  TALK {tag}"] * 2
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda label: owner.post("/api/channels", json={"label": label}), labels)
        )
    assert [refused(a) for a in answers if not a.is_success] == [(409, "CHANNEL_SLUG_CONFLICT")] * 5
    for label in (f"日本語{tag}", f"中文{tag}"):
        made = data(
            owner.post("/api/channels", json={"label": label, "visibility": "Private"}), 201
        )
        assert (made["label"], made["visibility"]) == (label, "private")
        assert data(owner.get(f"/api/channels/{made['id']}")) == made
    for label in ("", " ", "--", "a\nb", "a\x9bb", "\u200b", "x" * 101):
        assert refused(owner.post("/api/channels", json={"label": label})) == (
            400,
            "VALIDATION_ERROR",
        )


def test_lists_sort_and_search_without_case_or_accents(owner):
    tag = secrets.token_hex(4)
    for name in ("zebra", "Émile", "apple", "100%"):
        owner.new_channel(label=f"{name} {tag}")

    def labels(**query):
        return [c["label"].split()[0] for c in owner.everything("/api/channels", limit=2, **query)]

    assert labels(q=tag) == ["100%", "apple", "Émile", "zebra"]
    assert labels(q=tag, sort="createdAt", order="DESC") == ["100%", "apple", "Émile", "zebra"]
    assert labels(q=tag, order="desc") == ["zebra", "Émile", "apple", "100%"]
    assert labels(q=f"EMILE {tag}") == ["Émile"]
    assert labels(q=f"% {tag}") == ["100%"]
    assert owner.get("/api/channels", params={"q": tag}).json()["meta"]["total"] == 4


@pytest.mark.sqlite_only
def test_unread_counts_what_others_said_and_still_stands(owner, member, channel):
    gone = member.say(channel, "one")
    member.say(channel, "two")
    last = owner.say(channel, "three")
    member.remove(channel, gone)
    for person in (owner, member):
        seen = data(person.get(channel.path))
        assert (seen["unreadCount"], seen["lastMessageAt"]) == (1, last["createdAt"])


def test_a_list_that_waits_for_its_read_model_shows_nothing_from_after_a_removal(embedded):
    server = embedded.serve()
    owner = server.bootstrap()
    member, (worker,) = owner.new_user(), server.children()
    channel = owner.new_channel("private", [member])
    embedded.freeze(worker)
    owner.say(channel, "before")
    waiting = http.client.HTTPConnection("127.0.0.1", server.port)
    waiting.request("GET", channel.messages, headers={"Authorization": f"Bearer {member.token}"})
    member.get("/api/auth/me")  # The list has been let in by the time that this is answered.
    owner.delete(f"{channel.path}/members/{member.id}")
    owner.say(channel, "after")
    worker.resume()
    answer = waiting.getresponse()
    assert (answer.status, json.load(answer)["error"]["code"]) == (404, "NOT_FOUND")


def test_one_person_creating_many_channels_at_once(in_process):
    server = in_process.serve()
    token = server.bootstrap().token
    work = [request("POST", "/api/channels", token, {"label": str(n)}) for n in range(150)]
    assert {answer.status for answer in send_all(server.port, work, connections=150)} == {201}


@pytest.mark.sqlite_only
def test_a_private_channels_label_is_not_in_the_revision_log(owner, member):
    channel = member.new_channel("private", label=f"marker {member.id}")
    entries = owner.get("/api/audit-log", params={"channelId": channel.id})
    assert data(entries) and "marker" not in entries.text


def test_a_label_that_grows_when_folded_still_pages(owner):
    tag = secrets.token_hex(4)
    for last in "ab":
        owner.new_channel(label=tag + "\ufdfa" * 91 + last)
    assert len(owner.everything("/api/channels", q=tag, limit=1)) == 2


def test_a_search_finds_a_direct_channel_by_the_other_persons_name(owner):
    seeker, zoe = owner.new_user(name="Zoë's friend"), owner.new_user(name="Zoë")
    with_zoe, _ = (data(seeker.post(f"/api/dm/{other.id}"))["id"] for other in (zoe, owner))
    assert [found["id"] for found in seeker.everything("/api/channels", q="ZOE")] == [with_zoe]
