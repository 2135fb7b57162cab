"""Topics, the list of joined channels, and direct channels with several people or with agents."""

import pytest

from commands.chat.conversations import MAX_PEOPLE
from tests.harness.alerts import alerts_of
from tests.harness.governance import new_bot
from tests.harness.people import Channel, data, refused
from tests.harness.waiting import wait_for

CONVERSATIONS = "/api/channels/conversations"


def converse(person, *people, agents=(), status=None):
    wanted = {"userIds": [one.id for one in people], "agentIds": list(agents)}
    shown = data(person.post(CONVERSATIONS, json=wanted), status)
    return Channel(shown["id"], shown["defaultThreadId"])


@pytest.mark.sqlite_only
def test_a_topic_and_a_description_are_changed_one_at_a_time(owner, member):
    wanted = {"label": f"about {member.id}", "topic": " Releases ", "description": "What ships"}
    path = f"/api/channels/{data(owner.post('/api/channels', json=wanted))['id']}"
    data(owner.patch(path, json={"description": None}))
    shown = data(member.get(path))
    assert (shown["topic"], shown["description"]) == ("Releases", None)
    assert refused(member.patch(path, json={"topic": "mine"})) == (403, "FORBIDDEN")
    assert refused(owner.patch(path, json={"topic": "x" * 251})) == (400, "VALIDATION_ERROR")
    secret = {"topic": "postgres://app:k3J9x0q2Lm@db.internal/app"}
    assert refused(owner.patch(path, json=secret)) == (422, "SECRET_INTERCEPTED")


def test_the_list_can_be_limited_to_joined_channels(owner, member, channel):
    assert member.everything("/api/channels", joined=True) == []
    data(member.post(f"{channel.path}/join"))
    owner.new_channel()
    assert [one["id"] for one in member.everything("/api/channels", joined=True)] == [channel.id]


def test_a_group_is_found_again_by_any_of_its_people_and_seen_by_no_one_else(owner, outsider):
    ada, bo, cy = (owner.new_user(name=name) for name in ("Ada", "bo", "Cy"))
    group = converse(ada, cy, bo, bo, status=201)
    assert converse(cy, ada, bo, cy, status=200) == group
    assert converse(ada, bo).id == data(bo.post(f"/api/dm/{ada.id}"), 200)["id"] != group.id
    assert [data(one.get(group.path))["label"] for one in (ada, bo)] == ["bo, Cy", "Ada, Cy"]
    message = ada.say(group, "hello both")
    assert alerts_of(bo) == alerts_of(cy) == [("direct_message", message["id"])]
    assert refused(owner.get(group.messages)) == (404, "NOT_FOUND")
    crowd = [f"{ada.id[:-2]}{number:02}" for number in range(MAX_PEOPLE + 1)]
    for wrong, refusal in (
        ({}, (400, "VALIDATION_ERROR")),
        ({"userIds": crowd}, (400, "VALIDATION_ERROR")),
        ({"userIds": [outsider.id]}, (404, "NOT_FOUND")),
        ({"agentIds": [bo.id]}, (404, "NOT_FOUND")),
    ):
        assert refused(ada.post(CONVERSATIONS, json=wrong)) == refusal


def test_an_agent_answers_every_message_in_its_conversation_once(owner, member, channel, model):
    bot = new_bot(owner, model, channel, "an answer")
    talk = converse(member, agents=[bot.id], status=201)
    assert data(member.get(talk.path))["label"] == bot.name
    for text, key in (("no mention", "a"), ("no mention", "a"), (f"@{bot.name} too", None)):
        member.say(talk, text, key)
    wait_for(lambda: len(alerts_of(member)) == 2)
    assert len(member.everything("/api/runs", agentId=bot.id)) == 2
    data(owner.delete(bot.path))
    posted = data(member.try_say(talk, "anyone there?"))
    assert (posted["pendingAgentInvites"], len(member.history(talk))) == ([], 5)
