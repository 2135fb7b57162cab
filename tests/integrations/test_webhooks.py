"""Outgoing webhooks, against a receiver that verifies each request."""

import re
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import uvloop

from commands.integrations.webhooks import MAX_WEBHOOKS
from infra import clock
from infra.webhooks import receiver as posting
from projections.frames.render import FRAME_NAMES
from tests.harness.deployment import everything_stored
from tests.harness.feeds import follow_everything
from tests.harness.people import data, position, refused
from tests.harness.receiver import IDLE_WEBHOOK, Receiver
from tests.harness.waiting import wait_for

WEBHOOKS = "/api/webhooks"


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:

        def new(admin, *arguments, is_up=True, **more):
            receiver = stack.enter_context(Receiver())
            receiver.subscribe(admin, *arguments, **more)
            return receiver.start() if is_up else receiver

        yield new


@pytest.fixture
def subscribed(owner, new_receiver):
    """For the shared server, which must not go on sending after the test."""
    made = []
    yield lambda *given, **more: made.append(new_receiver(owner, *given, **more)) or made[-1]
    for receiver in made:
        owner.delete(receiver.path)


def test_it_gets_what_its_creators_stream_gets(owner, member, channel, subscribed):
    receiver, hidden = subscribed(), member.new_channel("private")
    member.say(hidden, "not for the owner")
    message = member.say(channel, "one")
    data(owner.put(f"{channel.messages}/{message['id']}/reactions/👍"))
    last = position(member.try_say(channel, "two"))

    shown = receiver.shown_once(lambda view: view["position"] >= last)

    with follow_everything(owner, receiver.created["position"]) as stream:
        frames = [frame for frame in stream.until("ready")[:-1] if frame.id <= last]
    got = [(one["position"], one["type"], one["data"]) for one in receiver.events]
    assert got[: len(frames)] == frames and receiver.texts == ["one", "two"]
    assert receiver.events[0]["timestamp"] == message["createdAt"]
    assert (shown["status"], shown["failures"], shown["lastError"]) == ("active", 0, None)
    assert shown["lastDeliveredAt"] and "secret" not in shown
    assert receiver.created["id"] in [one["id"] for one in owner.everything(WEBHOOKS)]


def test_the_audit_feed_is_the_list_and_comes_to_rest(owner, channel, subscribed):
    receiver = subscribed("audit", batchSize=10)
    owner.say(channel, "words")

    shown = receiver.shown_once(lambda view: view["lag"] == 0 and view["lastDeliveredAt"])

    listed = owner.everything("/api/audit-log", after=receiver.created["position"])
    entries = [one for one in listed if one["position"] <= shown["position"]]
    assert [one["data"] for one in receiver.events][: len(entries)] == entries
    assert [one["action"] for one in listed if "webhook" in one["action"]] == ["webhook.created"]
    assert "t0ken" not in str(listed) and "words" not in str(receiver.events)


@pytest.mark.sqlite_only
def test_events_and_channels_narrow_a_feed(owner, channel, subscribed):
    other = owner.new_channel("private")
    of_other = subscribed(channelIds=[other.id], events=["Message.*"])
    deletions = subscribed("audit", events=["message.deleted"])
    owner.say(channel, "elsewhere")
    owner.mark(other, message := owner.say(other, "here"))
    last = position(owner.remove(other, message))
    for receiver in (of_other, deletions):
        receiver.shown_once(lambda view: view["position"] >= last)
    assert [one["type"] for one in of_other.events] == ["message.new", "message.deleted"]
    assert [one["data"]["resourceId"] for one in deletions.events] == [message["id"]]


@pytest.mark.parametrize("batch_size", [None, 5])
def test_a_retry_has_the_same_id_and_no_withdrawn_text(owner, channel, subscribed, batch_size):
    receiver = subscribed(batchSize=batch_size, is_up=False)
    receiver.status = 500
    message = owner.say(channel, "regretted")
    assert "refused" in receiver.shown_once(lambda view: view["failures"])["lastError"]
    receiver.start()
    data(owner.post(f"{receiver.path}/resume"))
    shown = receiver.shown_once(lambda view: "500" in view["lastError"])
    assert shown["lag"] > 0 and shown["nextAttemptAt"]
    first = receiver.deliveries[0]
    assert shown["failedPosition"] >= first.payload["position"] > shown["position"]

    owner.remove(channel, message)
    owner.say(channel, "later")
    receiver.status = 200
    data(owner.post(f"{receiver.path}/resume"))
    wait_for(lambda: "later" in receiver.texts)

    retry = next(one for one in receiver.deliveries if one.status == 200)
    assert retry.id == first.id and len(retry.events) == len(first.events) == 1
    assert "regretted" in str(first) and "regretted" not in str(receiver.events)


@pytest.mark.sqlite_only
def test_what_is_withdrawn_while_an_earlier_event_is_being_sent(owner, member, subscribed):
    kept, left = owner.new_channel(), member.new_channel("private", [owner])
    began = position(owner.try_say(kept, "first"))
    edited, erased = owner.say(kept, "a draft"), owner.say(kept, "a mistake")
    member.say(left, "for members")
    owner.say(kept, "last")
    receiver = subscribed(after=began - 1, events=["message.new"], is_up=False)
    receiver.allowed = 0
    receiver.start()
    wait_for(lambda: receiver.deliveries)

    assert member.delete(f"{left.path}/members/{owner.id}").is_success
    owner.edit(kept, edited, "final")
    data(owner.post(f"/api/messages/{erased['id']}/erase"))
    receiver.allowed = 100

    wait_for(lambda: "last" in receiver.texts)
    assert [text or None for text in receiver.texts] == ["first", "final", None, "last"]


@pytest.mark.sqlite_only
def test_a_receiver_that_hangs_delays_no_other(owner, channel, subscribed):
    hung, healthy = subscribed(), subscribed()
    hung.allowed = 0
    for text in ("one", "two"):
        owner.say(channel, text)
    wait_for(lambda: healthy.texts == ["one", "two"] and hung.deliveries)
    assert hung.texts == ["one"]


def test_pausing_resuming_and_replaying(owner, channel, subscribed):
    receiver, witness = subscribed(events=["message.new"]), subscribed()
    first = position(owner.try_say(channel, "one"))
    wait_for(lambda: receiver.texts)
    assert data(owner.post(f"{receiver.path}/pause"))["pausedBecause"] == "requested"
    owner.say(channel, "two")
    wait_for(lambda: "two" in witness.texts)
    assert receiver.shown_once(lambda view: view["position"] >= first)["lag"] > 0
    assert receiver.texts == ["one"]

    assert data(owner.post(f"{receiver.path}/resume"))["status"] == "active"
    wait_for(lambda: len(receiver.texts) == 2)
    replayed = data(owner.post(f"{receiver.path}/replay", json={"after": first - 1}))
    wait_for(lambda: len(receiver.texts) == 4)

    assert replayed["position"] == first - 1
    assert receiver.texts == ["one", "two"] * 2 and len(receiver.deliveries) == 4
    other = owner.new_user("owner").post(f"{receiver.path}/replay", json={"after": 0})
    assert refused(other) == (403, "FORBIDDEN")


@pytest.mark.sqlite_only
def test_a_redirect_a_retry_after_and_gone(server, owner, channel, subscribed):
    target, receiver = subscribed("audit", events=["log.restored"]), subscribed()
    receiver.status, receiver.headers = 307, {"Location": target.url, "Retry-After": "600"}
    owner.say(channel, "one")
    shown = receiver.shown_once(lambda view: view["failures"])
    assert "redirect" in shown["lastError"] and not target.deliveries and not target.faults
    assert shown["nextAttemptAt"] > clock.from_seconds(time.time() + 500)

    measured = partial(server.metric, webhook=shown["id"])
    assert measured("threadlog_webhook_failures") == 1 <= measured("threadlog_webhook_lag_events")

    receiver.status = 410
    data(owner.post(f"{receiver.path}/resume"))
    assert receiver.shown_once(lambda view: view["status"] == "paused")["pausedBecause"] == "gone"
    assert measured("threadlog_webhook_paused", reason="gone") == 1


@pytest.mark.sqlite_only
def test_the_entries_of_accounts_with_a_header_that_other_admins_cannot_see(owner, subscribed):
    key = {"Authorization": "Bearer k3y"}
    receiver = subscribed("audit", organizationId="instance", headers=key)
    admin, other_owner = owner.new_user("admin"), owner.new_user("owner")
    wait_for(lambda: admin.id in [one["data"]["resourceId"] for one in receiver.events])

    assert {one["data"]["organizationId"] for one in receiver.events} == {"instance"}
    assert receiver.authorizations == {key["Authorization"]}
    assert "k3y" not in owner.get(receiver.path).text and "t0ken" in owner.get(receiver.path).text
    assert "t0ken" not in admin.get(receiver.path).text
    assert refused(other_owner.delete(receiver.path)) == (403, "FORBIDDEN")
    assert refused(admin.post(f"{subscribed('audit').path}/pause")) == (403, "FORBIDDEN")
    assert refused(owner.try_say(owner.new_channel(), receiver.created["secret"]))[0] == 422


@pytest.mark.sqlite_only
def test_what_is_refused(owner, member, outsider):
    def fault(person=owner, **changes):
        wanted = {"url": "http://127.0.0.1:9/", "feed": "messages"} | changes
        answer = person.post(WEBHOOKS, json=wanted)
        assert answer.is_client_error
        return answer.text

    assert "PRIVATE_ADDRESS" in fault(outsider)
    assert "FORBIDDEN" in fault(outsider, feed="audit", organizationId="instance")
    assert "password" in fault(url="https://me:secret@127.0.0.1/")
    assert "http or https" in fault(url="file:///etc/passwd")
    assert "Did you mean message.new" in fault(events=["message.nwe"])
    assert "message.new is not known" in fault(feed="audit", events=["message.new"])
    assert "Did you mean events" in fault(event=["message.new"])
    assert "past the end" in fault(after=2**53 - 1)
    assert "not a channel" in fault(channelIds=[member.new_channel("private").id])
    assert "only for" in fault(feed="audit", channelIds=[owner.new_channel().id])


def test_each_connection_checks_the_address_again():
    async def post(url):
        sender = posting.Receiver(url, {}, b"key", public_only=True)
        with pytest.raises(posting.DeliveryFailed, match="private address"):
            await sender.post("id", b"{}")
        await sender.aclose()

    with Receiver().start() as receiver:
        uvloop.run(post(receiver.url))
        assert not receiver.deliveries


def test_the_names_that_a_webhook_may_ask_for_are_the_clients():
    frames = Path("client/src/frames.ts").read_text().partition("interface SessionData")[0]
    named = set(re.findall(r'^  "([a-z.]+)":', frames, re.MULTILINE))
    assert set(FRAME_NAMES) == {name for name in named if not name.startswith("stream.")}


def test_it_stops_with_its_creators_rights_and_an_organization_has_a_limit(
    in_process, new_receiver
):
    server = in_process.serve()
    creator = server.bootstrap()
    successor, channel = creator.new_user("owner"), creator.new_channel()
    receiver = new_receiver(creator)
    receiver.admin = successor
    successor.say(channel, "before")
    wait_for(lambda: receiver.texts)
    role = f"/api/users/{creator.id}"

    data(successor.patch(role, json={"role": "member"}))
    successor.say(channel, "meanwhile")
    assert data(successor.get(receiver.path))["pausedBecause"] == "creator_not_admin"
    assert refused(successor.post(f"{receiver.path}/resume")) == (409, "CONFLICT")
    wait_for(lambda: data(successor.get(receiver.path))["lastDeliveredAt"])
    assert receiver.texts == ["before"]
    data(successor.patch(role, json={"role": "admin"}))
    wait_for(lambda: receiver.texts == ["before", "meanwhile"])

    secret = receiver.created["secret"].removeprefix("whsec_")
    for hidden in (secret, "t0ken"):
        assert hidden not in server.output + everything_stored(in_process)
    answers = [creator.post(WEBHOOKS, json=IDLE_WEBHOOK).status_code for _ in range(MAX_WEBHOOKS)]
    assert answers == [201] * (MAX_WEBHOOKS - 1) + [409]
