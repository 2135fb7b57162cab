"""Mentions, alerts, following and muting."""

from datetime import datetime

import pytest

from commands.chat.posting import MAX_MENTIONS
from infra.jobs.leases import Leases
from infra.log.row import MAX_POSITION
from tests.harness.alerts import alerts_of, follow, mute, wait_for_alerts, with_handle
from tests.harness.feeds import follow_everything
from tests.harness.governance import new_bot, new_page, new_space, resolve
from tests.harness.model import call
from tests.harness.people import Channel, data, position, refused
from tests.harness.seeding import seed_members
from tests.harness.waiting import wait_for
from workers.jobs.alerting import BATCH_PEOPLE, STANDBY_SECONDS
from workers.shares import worker_for


@pytest.fixture
def ada(owner):
    return with_handle(owner)


def unread_count(person):
    return data(person.get("/api/alerts/summary"))["unreadCount"]


def test_a_mention_alerts_once_until_it_is_read_or_deleted(owner, ada, channel):
    text = f"@{ada.handle}, and again @{ada.handle.upper()}"
    first, _, second = (owner.say(channel, text, key) for key in ("retried", "retried", None))
    ada.say(channel, f"I am @{ada.handle}")
    newer, older = ada.everything("/api/alerts")
    assert older == {
        "id": older["id"],
        "kind": "mention",
        "createdAt": older["createdAt"],
        "readAt": None,
        "messageId": first["id"],
        "rootMessageId": None,
        "approvalId": None,
        "triggerId": None,
        "threadId": channel.thread_id,
        "channelId": channel.id,
        "channelLabel": data(ada.get(channel.path))["label"],
        "actorUserId": owner.id,
        "actorAgentId": None,
        "actorHookId": None,
        "actorDisplayName": first["author"]["displayName"],
    }
    assert (data(ada.get(channel.path))["mentionCount"], unread_count(ada)) == (2, 2)

    data(owner.post("/api/alerts/read", json={"ids": [newer["id"]]}))
    assert data(ada.post("/api/alerts/read", json={"ids": [older["id"]]})) == {"unreadCount": 1}
    assert alerts_of(ada, unread=True) == [("mention", second["id"])]
    read_at = ada.everything("/api/alerts")[1]["readAt"]
    data(ada.post("/api/alerts/read", json={"all": True}))
    third = owner.say(channel, text)
    assert (ada.everything("/api/alerts")[2]["readAt"], unread_count(ada)) == (read_at, 1)
    data(owner.remove(channel, third))
    assert (len(alerts_of(ada)), data(ada.get(channel.path))["mentionCount"]) == (2, 0)
    for wrong in ({}, {"all": False}, {"all": True, "ids": []}):
        assert refused(ada.post("/api/alerts/read", json=wrong)) == (400, "VALIDATION_ERROR")


@pytest.mark.sqlite_only
def test_a_handle_is_mentioned_by_the_same_rules_as_an_agent(server, owner, ada, channel):
    name, shorter = ada.handle, owner.new_user(name=ada.handle[:-1])
    mentions = [f"@{name}.", f"**@{name}**", f"(@{name.replace('-', ' ')} hello)", f"请@{name}看看"]
    mentions += ["@nobody " * MAX_MENTIONS + f"@{name}"]
    others = [
        f"`@{name}`",
        f"me@{name}",
        f"@{name}x",
        f"https://example.com/@{name}",
        f"@{name}.com",
    ]
    posted = [owner.say(channel, text)["id"] for text in (*others, *mentions)]
    wait_for_alerts(server.deployment)
    assert alerts_of(ada) == [("mention", id) for id in posted[len(others) :]]
    assert alerts_of(shorter) == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("name", "typed", "not_theirs"),
    [
        ("प्रिया शर्मा", "@प्रिया शर्मा", "@प्रिया शर्म"),
        ("สมชาย ใจดี", "สวัสดี@สมชาย ใจดีครับ", "@สมชาย ใจด"),
        ("İpek Işık", "@İpek Işık", "@İpek"),
        ("Seán O'Brien", "@Seán O\u2019Brien's turn", "@Seán O'Briens"),
        ("Bobby Smithers", "\uff20bobby.smithers.", "@bobby.smithers.com"),
    ],
)
def test_a_name_is_mentioned_as_people_type_it(owner, channel, name, typed, not_theirs):
    person = owner.new_user(name=name)
    handle = data(person.get("/api/auth/me"))["user"]["handle"]
    data(person.patch("/api/auth/me", json={"handle": handle}))
    owner.say(channel, not_theirs)
    message = owner.say(channel, typed)
    data(person.post(f"{channel.path}/join"))
    assert alerts_of(person) == [("mention", message["id"])]


@pytest.mark.sqlite_only
def test_each_word_for_everyone_alerts_the_members(owner, ada, channel):
    data(ada.post(f"{channel.path}/join"))
    posted = [owner.say(channel, f"@{word} hi")["id"] for word in ("here", "everyone", "all")]
    wait_for(lambda: sorted(alerts_of(ada)) == [("mention", id) for id in sorted(posted)])


def test_no_one_is_alerted_to_what_they_cannot_read(server, owner, ada):
    private = owner.new_channel("private")
    owner.say(private, f"@{ada.handle} and @channel, before")
    data(owner.post(f"{private.path}/members", json={"userId": ada.id}))
    root = ada.say(private, "a question")
    after = owner.say(private, f"@{ada.handle}, after")
    wait_for_alerts(server.deployment)
    assert alerts_of(ada) == [("mention", after["id"])]
    data(owner.delete(f"{private.path}/members/{ada.id}"))
    owner.say(private, "an answer", rootMessageId=root["id"])
    wait_for_alerts(server.deployment)
    assert (alerts_of(ada), ada.everything("/api/threads/activity")) == ([], [])
    with follow_everything(ada, 0) as stream:
        assert "alert.created" not in [frame.event for frame in stream.until("ready")]
    data(owner.post(f"{private.path}/members", json={"userId": ada.id}))
    assert alerts_of(ada) == []


def test_muting_leaves_only_mentions_by_name(server, owner, ada, member):
    channel, stranger = owner.new_channel(members=[ada, member]), owner.new_user()
    assert mute(ada, channel)["muted"]
    everyone, both = owner.say(channel, "@channel"), owner.say(channel, f"@channel @{ada.handle}")
    wait_for_alerts(server.deployment)
    assert sorted(alerts_of(member)) == [("mention", everyone["id"]), ("mention", both["id"])]
    assert (alerts_of(ada), alerts_of(stranger)) == ([("mention", both["id"])], [])
    assert [data(one.get(channel.path))["muted"] for one in (ada, member)] == [True, False]
    assert not mute(ada, channel, False)["muted"]


def test_replies_alert_those_who_follow(server, owner, ada, member, channel):
    def reply(person):
        posted = person.say(channel, "a reply", rootMessageId=root["id"])
        return "reply", posted["id"]

    def activity(person):
        listed = person.everything("/api/threads/activity")
        return [
            (one["rootMessageId"], one["replyCount"], one["unreadReplyCount"]) for one in listed
        ]

    root, other, watcher = (
        ada.say(channel, "a root"),
        owner.say(channel, "another"),
        owner.new_user(),
    )
    assert activity(ada) == []
    first, second = reply(member), reply(owner)
    for message in (root, other):
        data(follow(watcher, channel, message, True))
    wait_for_alerts(server.deployment)
    data(follow(member, channel, root, False))
    third = reply(owner)
    wait_for_alerts(server.deployment)
    assert [sorted(alerts_of(one)) for one in (ada, member, watcher)] == [
        [first, second, third],
        [second],
        [third],
    ]
    assert [activity(one) for one in (ada, member)] == [[(root["id"], 3, 3)], []]
    assert activity(watcher) == [(root["id"], 3, 1), (other["id"], 0, 0)]

    ada.mark(channel, {"id": first[1]})
    data(owner.remove(channel, {"id": third[1]}))
    assert activity(ada) == [(root["id"], 3, 1)]
    reply(member)
    assert activity(member) == [(root["id"], 4, 0)]
    assert refused(follow(ada, channel, {"id": first[1]}, True)) == (400, "VALIDATION_ERROR")


def test_a_client_that_is_cut_off_between_a_message_and_its_alert_gets_it(owner, ada, member):
    direct = data(owner.post(f"/api/dm/{ada.id}"))
    since = position(ada.get("/api/alerts"))
    with follow_everything(ada, since) as stream:
        stream.ready()
        owner.say(Channel(direct["id"], direct["defaultThreadId"]), "hello")
        message, alert = stream.take(2)
    assert [alert.data] == ada.everything("/api/alerts")
    assert (alert.event, alert.data["kind"]) == ("alert.created", "direct_message")
    data(ada.post("/api/alerts/read", json={"all": True}))
    with follow_everything(ada, message.id) as stream:
        again, read, _ = stream.until("ready")
    assert (again, read.event, read.data["all"]) == (alert, "alert.read", True)
    for other in (owner, member):
        with follow_everything(other, since) as stream:
            assert not [one for one in stream.until("ready") if one.event.startswith("alert.")]


def test_an_approval_alerts_those_who_can_answer_until_one_does(server, owner, ada, member, model):
    viewer = owner.new_user("viewer")
    channel, page = owner.new_channel(members=[member, viewer]), new_page(owner, new_space(owner))
    publish = call("publish_page", page_id=page["id"], revision=1)
    bot = new_bot(owner, model, channel, publish, f"Done, @{ada.handle} and @channel.")
    run_id, approval = bot.ask(ada), bot.approval()
    wait_for_alerts(server.deployment)
    for person in (ada, member):
        (alert,) = person.everything("/api/alerts")
        assert (alert["kind"], alert["approvalId"]) == ("approval", approval["id"])
        assert (alert["actorAgentId"], alert["actorDisplayName"]) == (bot.id, bot.name)
    assert alerts_of(viewer) == []
    data(resolve(member, approval))
    reply_id = bot.ended(run_id)["replyMessageId"]
    wait_for_alerts(server.deployment)
    assert (alerts_of(ada), alerts_of(member)) == ([("mention", reply_id)], [])


def test_a_large_channel_is_alerted_once_though_its_worker_is_killed(deployment):
    owner = (server := deployment.serve()).bootstrap()
    if deployment.postgres:
        deployment.start("worker")
    channel = owner.new_channel()
    with deployment.store() as store:
        ids = seed_members(store, owner, channel, 5 * BATCH_PEOPLE)
        owner.say(channel, "@channel")

        def alerted():
            return [
                row.subject for row in store.recorder.between(0, MAX_POSITION, ["alert.created"])
            ]

        wait_for(alerted)
        server.children()[0].kill()
        wait_for_alerts(deployment)
        assert sorted(alerted()) == sorted(ids)


def test_workers_agree_on_even_shares_of_the_jobs():
    keys, workers = [f"job {number}" for number in range(3000)], ["a", "b", "c"]
    chosen = [worker_for(key, workers) for key in keys]
    assert chosen == [worker_for(key, reversed(workers)) for key in keys]
    assert all(900 < chosen.count(worker) < 1100 for worker in workers)


def test_the_share_of_a_worker_that_raises_no_alerts_is_left_to_it_only_for_a_while(cluster):
    """Such a worker has died within its lease, or is of release 0.1.0."""
    owner = cluster.serve().bootstrap()
    channel, member = owner.new_channel(), owner.new_user()
    root = member.say(channel, "a root")
    with cluster.store() as store, Leases(store.database).holding("idle", 600, store.signals):
        wait_for(lambda: len(Leases(store.database).holders()) == 2)
        replies = [owner.say(channel, "a reply", rootMessageId=root["id"]) for _ in range(30)]
        wait_for_alerts(cluster)
        workers = Leases(store.database).holders()
    alerts = {one["messageId"]: one for one in member.everything("/api/alerts")}
    assert sorted(id for _, id in alerts_of(member)) == sorted(one["id"] for one in replies)
    left = [one for one in replies if worker_for(one["id"], workers) == "idle"]
    waits = [created_at(alerts[one["id"]]) - created_at(one) for one in left]
    assert min(waits).total_seconds() > STANDBY_SECONDS / 2


def created_at(view):
    return datetime.fromisoformat(view["createdAt"])
