"""Channels' lives, direct messages, threads, replies, reactions and read markers."""

from concurrent.futures import ThreadPoolExecutor

import emoji

from commands.chat.reactions import canonical_emoji
from tests.harness.feeds import follow_everything
from tests.harness.people import Channel, data, refused


def unread(person, channel):
    return data(person.get(channel.path))["unreadCount"]


def test_renaming_archiving_and_joining(owner, member):
    channel, other = member.new_channel(), data(owner.get(owner.new_channel().path))
    old = data(member.get(channel.path))["label"]
    assert refused(member.patch(channel.path, json={"label": other["label"].upper()})) == (
        409,
        "CHANNEL_SLUG_CONFLICT",
    )
    assert refused(member.patch(channel.path, json={"visibility": "private"})) == (
        400,
        "VALIDATION_ERROR",
    )
    assert (
        data(member.patch(channel.path, json={"label": f" Über {old} "}))["label"] == f"Über {old}"
    )
    owner.new_channel(label=old)
    assert data(member.post(f"{channel.path}/archive"))["archivedAt"]
    for wanted, found in (({}, []), ({"includeArchived": "True"}, [channel.id])):
        assert [
            c["id"] for c in owner.everything("/api/channels", q=f"uber {old}", **wanted)
        ] == found
    assert refused(member.try_say(channel, "no")) == (409, "CHANNEL_ARCHIVED")
    assert data(member.post(f"{channel.path}/unarchive"))["archivedAt"] is None
    assert data(owner.post(f"{channel.path}/join"))["viewerIsMember"]
    assert refused(owner.post(f"{member.new_channel('private').path}/join")) == (404, "NOT_FOUND")


def test_a_direct_channel_is_made_once_and_is_only_for_its_two(owner):
    one, two = owner.new_user(name="One"), owner.new_user(name="Two")
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda a, b: a.post(f"/api/dm/{b.id}"), [one, two] * 3, [two, one] * 3)
        )
    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [201]
    assert [(data(a)["label"], data(a)["type"]) for a in answers[:2]] == [
        ("Two", "dm"),
        ("One", "dm"),
    ]
    (channel,) = {Channel(data(a)["id"], data(a)["defaultThreadId"]) for a in answers}
    one.say(channel, "hello")
    assert unread(two, channel) == 1
    assert refused(owner.get(channel.messages)) == (404, "NOT_FOUND")
    assert refused(one.delete(f"{channel.path}/members/{one.id}")) == (403, "FORBIDDEN")


def test_replies_and_reactions(owner, member, channel):
    root, elsewhere = owner.say(channel, "root"), owner.say(owner.new_channel(), "elsewhere")
    replies = [member.say(channel, text, rootMessageId=root["id"]) for text in "ab"]
    assert refused(member.try_say(channel, "x", rootMessageId=replies[0]["id"])) == (
        400,
        "VALIDATION_ERROR",
    )
    assert refused(owner.get(channel.messages, params={"rootMessageId": elsewhere["id"]})) == (
        404,
        "NOT_FOUND",
    )
    reactions = f"{channel.messages}/{root['id']}/reactions"
    with owner.follow(channel) as stream:
        stream.ready()
        for person, name in (
            (owner, "❤"),
            (member, "❤️"),
            (member, ":Heart:"),
            (member, "thumbsup"),
        ):
            data(person.put(f"{reactions}/{name}"), 204)
        data(member.delete(f"{reactions}/👍"), 204)
        told = [(f.data["emoji"], f.data["added"]) for f in stream.take(4)]
    assert told == [("❤️", True), ("❤️", True), ("👍", True), ("👍", False)]
    assert refused(member.put(f"{reactions}/<b>")) == (400, "VALIDATION_ERROR")
    (listed,) = owner.everything(channel.messages)
    assert (listed["replyCount"], listed["reactions"]) == (
        2,
        [{"emoji": "❤️", "count": 2, "userIds": [owner.id, member.id]}],
    )
    assert owner.history(channel, rootMessageId=root["id"]) == replies


def test_markers_move_forward_only_and_are_private(owner, member, channel):
    further = Channel(
        channel.id, data(member.post(f"{channel.path}/threads", json={"title": "More"}), 201)["id"]
    )
    assert [t["title"] for t in owner.everything(f"{channel.path}/threads")] == [None, "More"]
    said = [owner.say(channel, text) for text in "abc"]
    last = owner.say(further, "d")
    assert data(member.get(channel.path))["lastMessageAt"] == last["createdAt"]
    with follow_everything(owner) as others, member.follow(channel) as own:
        others.ready(), own.ready()
        for message in (said[1], said[0]):
            assert member.mark(channel, message)["lastReadMessageId"] == said[1]["id"]
        assert unread(member, channel) == 2
        owner.remove(channel, said[0])
        assert unread(member, channel) == 2
        assert [frame.event for frame in own.take(2)] == ["thread.read", "message.deleted"]
        assert next(others).event == "message.deleted"
    member.mark(further)
    assert (unread(member, channel), unread(owner, channel)) == (1, 0)
    wrong = {"lastReadMessageId": last["id"]}
    assert refused(member.post(f"/api/threads/{channel.thread_id}/read", json=wrong)) == (
        404,
        "NOT_FOUND",
    )
    assert said[1]["id"] not in owner.get("/api/audit-log", params={"action": "thread.read"}).text


def test_no_emoji_becomes_another():
    def bare(text):
        return text.replace("\ufe0f", "")

    assert [e for e in emoji.EMOJI_DATA if bare(canonical_emoji(e)) != bare(e)] == []
